//! The Rules screen: each label's particles, how dev F1 has gone, and the evidence for a rule.

mod evidence;
mod labels;
mod overview;
mod population;
mod review;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use ratatui::layout::Rect;

use super::background::Deferred;
use super::board::{Desk, Overlay, Pick, Screen};
use super::dialog;
use super::input::{Cursor, Input, Pane, Target};
use super::keys::Action;
use super::paint::{Page, cells, take_left, take_top};
use crate::filter::{Rule, RuleId, Swap};
use crate::session::{Change, Evidence, Phase, Preview, State};
pub use evidence::origin;

const PANES: [Pane; 3] = [Pane::Labels, Pane::Rules, Pane::Cases];

pub struct Rules {
    focus: Pane,
    is_overview: bool,
    /// The labels that pass the filter, and the rows of the selected one.
    labels: Vec<usize>,
    rows: Vec<Pick>,
    label: Cursor,
    row: Cursor,
    case: Cursor,
    /// The selection stays with this label and phrase as the rows are sorted anew.
    followed: Option<(usize, String)>,
    /// For the present rules and the proposed ones.
    evidence: Deferred<usize, HashMap<RuleId, Evidence>>,
    /// What removing the selected rule would do.
    absence: Deferred<(RuleId, usize), (RuleId, Option<Preview>)>,
    /// What the proposal under review would do.
    resampling: Deferred<usize, Option<Preview>>,
}

impl Default for Rules {
    fn default() -> Self {
        let (is_overview, labels, rows, label, row, case, followed, evidence, absence, resampling) =
            Default::default();
        Self {
            focus: Pane::Rules,
            is_overview,
            labels,
            rows,
            label,
            row,
            case,
            followed,
            evidence,
            absence,
            resampling,
        }
    }
}

fn swaps(state: &State) -> &[Swap] {
    match &state.phase {
        Phase::Review(proposal) => &proposal.swaps,
        _ => &[],
    }
}

/// The state once the proposal under review is carried out.
fn resampled(state: &State) -> Option<State> {
    let Phase::Review(proposal) = &state.phase else { return None };
    Some(State { rules: state.rules.resampled(proposal), ..state.clone() })
}

/// A label's rules, the heaviest first; then the proposed ones, and the vetoed.
fn rows(desk: &Desk, label: usize) -> Vec<Pick> {
    let rules = &desk.state.rules;
    let mut own = rules.of(label).to_vec();
    own.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let entering = swaps(&desk.state).iter().filter(|swap| swap.label == label).flat_map(|swap| &swap.enters);
    let rows = (own.into_iter().map(Pick::Rule))
        .chain(entering.map(|rule| Pick::Proposed(Arc::new(rule.clone()))))
        .chain(rules.vetoed(label).map(|text| Pick::Vetoed(label, text.to_owned())));
    let is_named = desk.passes(&rules.labels[label].name);
    rows.filter(|row| is_named || desk.passes(row.text())).collect()
}

impl Rules {
    pub fn selected(&self) -> Option<&Pick> {
        self.rows.get(self.row.at)
    }

    fn selected_label(&self) -> Option<usize> {
        self.labels.get(self.label.at).copied()
    }

    pub fn show(&mut self, rule: &Rule) {
        self.followed = Some((rule.label, rule.text.to_string()));
    }

    fn evidence(&self, rule: &Rule) -> Option<&Evidence> {
        self.evidence.latest()?.get(&rule.id)
    }

    /// Selects a row of the label at a place in the list.
    fn go(&mut self, desk: &Desk, at: usize, row: usize) {
        let Some(&label) = self.labels.get(at) else { return };
        self.rows = rows(desk, label);
        (self.label.at, self.row.at) = (at, row.min(self.rows.len().saturating_sub(1)));
        self.followed = Some((label, self.selected().map_or("", Pick::text).to_owned()));
        self.case = Cursor::default();
    }

    fn ask(&mut self, desk: &Desk) {
        let (background, state) = (&desk.background, &desk.state);
        self.evidence.want(background, desk.revision, || {
            let state = state.clone();
            move || {
                [resampled(&state), Some(state)]
                    .iter()
                    .flatten()
                    .filter_map(State::evidence)
                    .flatten()
                    .collect()
            }
        });
        self.resampling.want(background, desk.revision, || {
            let state = state.clone();
            move || state.compare(&resampled(&state)?)
        });
        if let Some(Pick::Rule(rule)) = self.rows.get(self.row.at) {
            self.absence.want(background, (rule.id, desk.revision), || {
                let (id, state) = (rule.id, state.clone());
                let veto = Change::Veto { label: rule.label, text: rule.text.to_string() };
                move || (id, state.preview(&veto).ok().flatten())
            });
        }
    }
}

impl Screen for Rules {
    fn refresh(&mut self, desk: &mut Desk) {
        let labels = &desk.state.rules.labels;
        let passes = |&label: &usize| desk.passes(&labels[label].name) || !rows(desk, label).is_empty();
        self.labels = (0..labels.len()).filter(passes).collect();
        // What the run is about comes first.
        self.labels
            .sort_by_key(|&label| (labels[label].kind != desk.state.settings.task, labels[label].is_none()));
        let (label, text) = self.followed.as_ref().map_or((None, ""), |(label, text)| (Some(label), text));
        self.label.at = self.labels.iter().position(|other| Some(other) == label).unwrap_or(0);
        self.rows = self.selected_label().map_or(Vec::new(), |label| rows(desk, label));
        let row = self.rows.iter().position(|row| row.text() == text);
        self.row.at = row.unwrap_or(self.row.at).min(self.rows.len().saturating_sub(1));
        self.ask(desk);
    }

    fn take(&mut self, input: &Input, desk: &Desk) -> Result<Option<Overlay>> {
        let (label, row) = (self.label.at, self.row.at);
        if let Input::Click(target) = input {
            self.focus = target.pane().unwrap_or(self.focus);
        }
        if self.is_overview {
            self.focus = Pane::Rules;
        }
        match (input, self.focus) {
            (Input::Action(Action::Add), _) => {
                let dialog = self.selected_label().map(|label| dialog::add(&desk.state, label, ""));
                return Ok(dialog.transpose()?.map(Overlay::from));
            }
            (Input::Action(Action::Overview), _) => self.is_overview ^= true,
            (Input::Action(Action::Back), _) => self.is_overview = false,
            (Input::Action(Action::Left), _) if self.is_overview => self.go(desk, label.wrapping_sub(1), row),
            (Input::Action(Action::Right), _) if self.is_overview => self.go(desk, label + 1, row),
            (Input::Action(Action::PreviousLabel), _) => self.go(desk, label.wrapping_sub(1), 0),
            (Input::Action(Action::NextLabel), _) => self.go(desk, label + 1, 0),
            (Input::Action(Action::Left), Pane::Labels) | (Input::Action(Action::Right), Pane::Cases) => {}
            (
                Input::Action(
                    action @ (Action::Left | Action::Right | Action::NextPane | Action::PreviousPane),
                ),
                _,
            ) => {
                self.focus = self.focus.after(*action, &PANES);
            }
            (Input::Click(Target::Cell(_, row, label)), _) => self.go(desk, *label, *row),
            (_, Pane::Labels) => {
                if self.label.take(input) {
                    self.go(desk, self.label.at, 0);
                }
            }
            // The rules of all labels are one long list.
            (Input::Action(Action::Down), Pane::Rules) if row + 1 >= self.rows.len() => {
                self.go(desk, label + 1, 0)
            }
            (Input::Action(Action::Up), Pane::Rules) if row == 0 => {
                self.go(desk, label.wrapping_sub(1), usize::MAX)
            }
            (_, Pane::Rules) => {
                if self.row.take(input) {
                    self.go(desk, label, self.row.at);
                }
            }
            _ => _ = self.case.take(input),
        }
        Ok(None)
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, desk: &Desk) {
        if self.is_overview {
            return self.draw_overview(page, area, desk);
        }
        let (state, side) = (&desk.state, labels::width(desk, area.width));
        let tallest = self.labels.iter().map(|&label| state.rules.of(label).len() + 3).max().unwrap_or(0);
        let height = cells(tallest.max(self.labels.len()).max(13) + 2).min((area.height * 13 / 20).min(22));
        let mut top = take_top(&mut area, height);
        self.draw_labels(page, take_left(&mut top, side), desk);
        self.draw_population(page, top, desk);
        if area.height >= 26 {
            let height = self.overview_height(area.width, desk).min(area.height - 14);
            self.draw_overview(page, take_top(&mut area, height), desk);
        }

        // A review that is over in a moment would only make the panels jump.
        let is_reviewing = matches!(state.phase, Phase::Review(_)) && desk.is_paused();
        if area.width >= 150 || !is_reviewing {
            page.chart(take_left(&mut area, side), state, desk.baseline(), None);
        }
        if is_reviewing {
            let width = (area.width / 3).max(38);
            self.draw_review(page, take_left(&mut area, width), state);
        }
        self.draw_evidence(page, area, desk);
    }

    fn pick(&self, _: &Desk) -> Option<Pick> {
        self.selected().cloned()
    }

    fn mention(&self, desk: &Desk) -> Option<String> {
        let evidence = self.evidence(self.selected()?.rule()?).filter(|_| self.focus == Pane::Cases)?;
        let case = *evidence::cases(evidence).get(self.case.at)?;
        Some(case.ends[0].of(&desk.state.dev[case.passage].text).to_owned())
    }
}
