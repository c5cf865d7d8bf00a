//! The Mistakes screen: what is wrong on dev, which rules voted for it, and what the model would say.

mod inquest;
mod matrix;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::background::Deferred;
use super::board::{Analysis, Desk, Overlay, Pick, Reply, Screen, Slip};
use super::dialog::{self, Annotator};
use super::input::{Cursor, Input, Pane};
use super::keys::Action;
use super::paint::{Column, Page, Table, Text, cells, span, take_left, take_top, width};
use super::theme::Theme;
use crate::data::{Kind, MistakeClass};
use crate::filter::{NONE, RuleSet};
use crate::session::Query;
use inquest::Inquest;
use matrix::Matrix;

const PANES: [Pane; 4] = [Pane::Mistakes, Pane::Votes, Pane::Phrases, Pane::Matrix];
const CLASSES: [(Option<MistakeClass>, &str); 5] = [
    (None, "all"),
    (Some(MistakeClass::Label), "label"),
    (Some(MistakeClass::Boundary), "boundary"),
    (Some(MistakeClass::Missed), "missed"),
    (Some(MistakeClass::Spurious), "spurious"),
];
/// The model is not asked about mistakes that the user only scrolls past.
const BROWSING: Duration = Duration::from_millis(150);

/// Everything that decides which mistakes are listed.
type Sieve = (usize, Kind, usize, Option<(usize, usize)>, String);

pub struct Mistakes {
    focus: Pane,
    /// In a run on relations, the user has turned to its entities.
    is_on_entities: bool,
    class: usize,
    matrix: Matrix,
    analysis: Option<Arc<Analysis>>,
    listed: (Option<Sieve>, Vec<usize>),
    list: Cursor,
    votes: Cursor,
    phrases: Cursor,
    inquest: Deferred<(usize, Slip), (Slip, Inquest)>,
    described: Reply,
}

impl Default for Mistakes {
    fn default() -> Self {
        let (is_on_entities, class, matrix, analysis, listed, list, votes, phrases, inquest, described) =
            Default::default();
        Self {
            focus: Pane::Mistakes,
            is_on_entities,
            class,
            matrix,
            analysis,
            listed,
            list,
            votes,
            phrases,
            inquest,
            described,
        }
    }
}

/// `LOC → ORG`: gold, and then what was predicted.
fn confusion(theme: &Theme, rules: &RuleSet, slip: &Slip) -> Text {
    let [gold, predicted] = [&slip.gold, &slip.predicted].map(|side| {
        side.as_ref().map_or(span("∅", theme.faint), |side| theme.named(rules, slip.kind, &side.1))
    });
    Line::from(vec![gold, span(" → ", theme.faint), predicted])
}

impl Mistakes {
    fn kind(&self, analysis: &Analysis) -> Kind {
        if self.is_on_entities { Kind::Entity } else { analysis.state.settings.task }
    }

    fn slip(&self) -> Option<(&Arc<Analysis>, &Slip)> {
        let analysis = self.analysis.as_ref()?;
        Some((analysis, analysis.tally(self.kind(analysis)).slips.get(*self.listed.1.get(self.list.at)?)?))
    }

    fn sift(&mut self, desk: &Desk) {
        let Some(analysis) = desk.analysis() else {
            return (self.analysis, self.listed) = Default::default();
        };
        let (kind, cell) = (self.kind(analysis), self.matrix.chosen);
        let sieve = Some((analysis.state.entries, kind, self.class, cell, desk.filter.clone()));
        if self.listed.0 == sieve {
            return;
        }
        let place = |slip: &Slip| (slip.mistake.record, slip.ends());
        let is_same_list = self.listed.0.as_ref().is_some_and(|old| old.0 != analysis.state.entries);
        let followed = self.slip().filter(|_| is_same_list).map(|(_, slip)| place(slip));
        let slips = &analysis.tally(kind).slips;
        let passes = |&at: &usize| {
            let slip = &slips[at];
            let mut labels = [&slip.gold, &slip.predicted].into_iter().flatten().map(|side| &side.1);
            CLASSES[self.class].0.is_none_or(|class| class == slip.mistake.class)
                && cell.is_none_or(|cell| cell == slip.cell)
                && (desk.passes(&analysis.state.dev[slip.mistake.record].text)
                    || labels.any(|l| desk.passes(l)))
        };
        let listed: Vec<_> = (0..slips.len()).filter(passes).collect();
        // A mistake that has just been mended gives way to the next one.
        let at = followed
            .map_or(0, |followed| listed.partition_point(|&at| slips[at].mistake.record < followed.0));
        let same = listed.iter().position(|&at| Some(place(&slips[at])) == followed);
        self.list.at = same.unwrap_or(at).min(listed.len().saturating_sub(1));
        (self.analysis, self.listed) = (Some(analysis.clone()), (sieve, listed));
    }

    /// The label that should have won.
    fn deserving(&self, rules: &RuleSet) -> Result<usize> {
        let (_, slip) = self.slip().context("select a mistake first")?;
        let name = slip.gold.as_ref().map_or(NONE, |gold| &gold.1);
        rules.label(slip.kind, name).with_context(|| format!("the training sample has no label {name}"))
    }

    fn draw_list(&mut self, page: &mut Page, area: Rect, analysis: &Analysis) {
        let (theme, state, kind) = (page.theme, &analysis.state, self.kind(analysis));
        let tally = analysis.tally(kind);
        let longest = cells(tally.labels.iter().map(|label| width(label)).max().unwrap_or(0));
        let labels = Column::left("", (2 * longest + 3).min(area.width * 2 / 5));
        let columns =
            [Column::wide("", if area.width < 60 { 20 } else { 30 }), labels, Column::left("", 8).spare(1)];
        let class = if self.class == 0 { String::new() } else { format!(": {}", CLASSES[self.class].1) };
        let (pane, len, focus) = (Pane::Mistakes, self.listed.1.len(), self.focus);
        let part = if len < tally.slips.len() { format!("{len} of ") } else { String::new() };
        let title = format!("{part}{} mistakes{class}", tally.slips.len());
        let table = Table { pane, columns: &columns, len, cursor: &mut self.list, focus };
        let mut rest = page.table(area, title, table, |row, widths| {
            let slip = &tally.slips[self.listed.1[row]];
            let text = &state.dev[slip.mistake.record].text;
            let sentence =
                slip.ends().map_or_else(|| text.clone().into(), |ends| theme.snippet(text, ends, widths[0]));
            let class =
                CLASSES.iter().find(|class| class.0 == Some(slip.mistake.class)).map_or("", |class| class.1);
            vec![sentence, confusion(theme, &state.rules, slip), span(class, theme.faint).into()]
        });
        let mut keys = page.invite(&[Action::Left, Action::Right], "class").to_vec();
        if state.settings.task == Kind::Relation {
            keys.extend(
                page.invite(&[Action::OtherKind], if self.is_on_entities { "relations" } else { "entities" }),
            );
        }
        page.footnote(area, keys);
        if len == 0 {
            page.paragraph(&mut rest, page.faint("No such mistakes."));
        }
    }
}

impl Screen for Mistakes {
    fn refresh(&mut self, desk: &mut Desk) {
        self.sift(desk);
        let Some((analysis, slip)) = self.slip().map(|(analysis, slip)| (analysis.clone(), slip.clone()))
        else {
            return;
        };
        let text = analysis.state.dev[slip.mistake.record].text.clone();
        let query = slip.ends().map(|ends| Query::Describe { text, kind: slip.kind, ends });
        self.described = query.map_or(Reply::default(), |query| desk.ask(query, BROWSING));
        self.inquest.want(&desk.background, (analysis.state.entries, slip.clone()), || {
            move || (slip.clone(), Inquest::of(&analysis, &slip))
        });
    }

    fn take(&mut self, input: &Input, desk: &Desk) -> Result<Option<Overlay>> {
        if let Input::Click(target) = input {
            self.focus = target.pane().unwrap_or(self.focus);
        }
        match (input, self.focus) {
            (Input::Action(action @ (Action::NextPane | Action::PreviousPane)), _) => {
                self.focus = self.focus.after(*action, &PANES);
            }
            (Input::Action(Action::Adopt), Pane::Matrix) => self.focus = Pane::Mistakes,
            (Input::Action(Action::Adopt), _) => {
                let (rules, phrase) = (&desk.state.rules, self.phrase(&desk.state.rules));
                return Ok(Some(
                    dialog::add(&desk.state, self.deserving(rules)?, &phrase.unwrap_or_default())?.into(),
                ));
            }
            (Input::Action(Action::Correct), _) => {
                let (analysis, slip) = self.slip().context("select a mistake first")?;
                let predicted = &analysis.outcome.predicted[slip.mistake.record];
                return Ok(Some(Annotator::correct(&desk.state, slip, predicted).into()));
            }
            (Input::Action(Action::OtherKind), _) => {
                (self.is_on_entities, self.matrix) = (!self.is_on_entities, Matrix::default());
            }
            (Input::Action(Action::Back), _) => {
                (self.class, self.matrix.chosen, self.focus) = (0, None, Pane::Mistakes)
            }
            (_, Pane::Matrix) => {
                self.class = 0;
                self.matrix.take(input);
            }
            (Input::Action(Action::Left | Action::Right), Pane::Votes) => self.focus = Pane::Phrases,
            (Input::Action(Action::Left | Action::Right), Pane::Phrases) => self.focus = Pane::Votes,
            (Input::Action(action @ (Action::Left | Action::Right)), _) => {
                let step = if *action == Action::Right { 1 } else { CLASSES.len() - 1 };
                (self.class, self.matrix.chosen) = ((self.class + step) % CLASSES.len(), None);
            }
            (_, Pane::Votes) => _ = self.votes.take(input),
            (_, Pane::Phrases) => _ = self.phrases.take(input),
            _ => {
                if self.list.take(input) {
                    [self.votes, self.phrases] = [Cursor::default(); 2];
                }
            }
        }
        Ok(None)
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, desk: &Desk) {
        let Some(analysis) = self.analysis.clone() else {
            let mut inner = page.panel(area, "Mistakes");
            return page.paragraph(&mut inner, page.faint("Mistakes appear once dev has been read."));
        };
        let height = area.height - (area.height * 11 / 20).min(20);
        let (mut top, kind) = (take_top(&mut area, height), self.kind(&analysis));
        let width = Matrix::width(analysis.tally(kind), top.width * 9 / 20);
        self.matrix.draw(page, take_left(&mut top, width), &analysis, kind, self.focus == Pane::Matrix);
        self.draw_list(page, top, &analysis);
        self.draw_inquest(page, area, desk);
    }

    fn pick(&self, desk: &Desk) -> Option<Pick> {
        let (rule, _) = self.findings()?.votes.get(self.votes.at)?;
        desk.state.rules.get(rule.id).cloned().map(Pick::Rule)
    }

    fn mention(&self, _: &Desk) -> Option<String> {
        let (analysis, slip) = self.slip()?;
        let (ends, _) = slip.gold.as_ref().or(slip.predicted.as_ref())?;
        Some(ends[0].of(&analysis.state.dev[slip.mistake.record].text).to_owned())
    }
}
