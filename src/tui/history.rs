//! The History screen: every iteration and human change, the difference between any two of them,
//! and the lineage of a rule.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::background::Deferred;
use super::board::{Desk, Overlay, Screen};
use super::dialog::Dialog;
use super::input::{Cursor, Input, Pane, Target};
use super::keys::Action;
use super::paint::{Column, Page, Table, cells, figures, span, take_bottom, take_left, take_top, width};
use super::rules::origin;
use crate::filter::{Rule, RuleSet};
use crate::session::{self, Change, Moment, Point, Preview, State};

const PANES: [Pane; 3] = [Pane::Points, Pane::Differences, Pane::Flips];
/// A smaller change in weight is not worth a row.
const NOTABLE: f32 = 0.02;

pub struct History {
    focus: Pane,
    /// The points that pass the filter, the latest first.
    listed: Vec<usize>,
    /// None follows the latest.
    chosen: Option<usize>,
    /// What it is compared with, if not with the point before.
    base: Option<usize>,
    differences: Vec<Difference>,
    /// The rule that was selected on the screen before this one.
    traced: Option<Arc<Rule>>,
    points: Cursor,
    difference: Cursor,
    flips: Cursor,
    comparison: Deferred<([usize; 2], usize), Option<Preview>>,
}

/// A rule that came, went or changed.
struct Difference {
    mark: &'static str,
    rule: Arc<Rule>,
    remark: String,
}

impl Default for History {
    fn default() -> Self {
        let (listed, chosen, base, differences, traced, points, difference, flips, comparison) =
            Default::default();
        Self {
            focus: Pane::Points,
            listed,
            chosen,
            base,
            differences,
            traced,
            points,
            difference,
            flips,
            comparison,
        }
    }
}

fn differences(before: &RuleSet, after: &RuleSet) -> Vec<Difference> {
    let mut old: HashMap<_, _> = before.rules.iter().map(|rule| (rule.id, rule)).collect();
    let mut all = Vec::new();
    for rule in &after.rules {
        let weight = after.weight(rule);
        let (mark, remark) = match old.remove(&rule.id) {
            None => ("+", figures::share(weight)),
            Some(old) if old.label != rule.label => ("→", format!("from {}", before.labels[old.label].name)),
            Some(old) if old.pinned != rule.pinned => {
                ("◆", if rule.pinned { "pinned" } else { "unpinned" }.to_owned())
            }
            Some(old) if (before.weight(old) - weight).abs() < NOTABLE => continue,
            Some(old) => {
                ("~", format!("{} → {}", figures::share(before.weight(old)), figures::share(weight)))
            }
        };
        all.push(Difference { mark, rule: rule.clone(), remark });
    }
    all.extend(old.into_values().map(|rule| {
        let remark = if after.is_vetoed(rule.label, &rule.text) { "vetoed" } else { "" };
        Difference { mark: "−", rule: rule.clone(), remark: remark.to_owned() }
    }));
    all.sort_by_key(|difference| {
        (difference.mark == "~", difference.rule.label, difference.mark, difference.rule.id)
    });
    all
}

fn name(point: &Point) -> String {
    match &point.moment {
        Moment::Iteration if point.iteration == 0 => "first rules".to_owned(),
        Moment::Iteration => format!("iteration {}", point.iteration),
        Moment::Change { summary, .. } => summary.clone(),
    }
}

impl History {
    pub fn trace(&mut self, rule: Option<Arc<Rule>>) {
        self.traced = rule.or(self.traced.take());
    }

    fn selected(&self) -> Option<usize> {
        self.listed.get(self.points.at).copied()
    }

    pub fn point<'a>(&self, desk: &'a Desk) -> Option<&'a Point> {
        desk.state.history.get(self.selected()?).map(|point| &**point)
    }

    /// The two points to compare, the earlier first.
    fn pair(&self) -> Option<[usize; 2]> {
        let at = self.selected()?;
        let base = self.base.unwrap_or(at.saturating_sub(1));
        Some([base.min(at), base.max(at)])
    }

    fn draw_points(&mut self, page: &mut Page, area: Rect, state: &State) {
        let theme = page.theme;
        let columns = [
            Column::left("", 1),
            Column::wide("", 16),
            Column::right("read", 5).spare(1),
            Column::right("F1", 5),
            Column::right("", 5),
        ];
        let (pane, len, focus) = (Pane::Points, self.listed.len(), self.focus);
        let table = Table { pane, columns: &columns, len, cursor: &mut self.points, focus };
        let mut rest = page.table(area, "History", table, |row, _| {
            let (at, point) = (self.listed[row], &state.history[self.listed[row]]);
            let is_human = matches!(point.moment, Moment::Change { by_hand: true, .. });
            let style = if is_human { theme.human } else { theme.text };
            let mark = if self.base == Some(at) {
                span("@", theme.key)
            } else {
                span(if is_human { "◆" } else { "" }, style)
            };
            let before = at.checked_sub(1).and_then(|before| state.history[before].dev);
            let gain = point.dev.zip(before).map(|(now, before)| now.f1 - before.f1);
            let cells = [
                mark,
                span(name(point), style),
                span(point.read, theme.faint),
                point.dev.map_or(String::new(), |dev| format!("{:.1}", dev.f1)).into(),
                gain.map(|gain| span(figures::gain(gain), theme.gain(gain))).unwrap_or_default(),
            ];
            cells.map(Line::from).to_vec()
        });
        if len == 0 {
            page.paragraph(&mut rest, page.faint("Nothing yet."));
        }
    }

    fn draw_differences(&mut self, page: &mut Page, area: Rect, state: &State) {
        let (theme, rules) = (page.theme, &state.rules);
        let longest = rules.labels.iter().map(|label| width(&label.name)).max().unwrap_or(0);
        let label = Column::left("", cells(longest).min(area.width / 4));
        let columns = [Column::left("", 1), label, Column::wide("", 12), Column::right("", 10)];
        let title =
            self.pair().map_or(String::new(), |[from, _]| format!("Since {}", name(&state.history[from])));
        let (pane, len, focus) = (Pane::Differences, self.differences.len(), self.focus);
        let table = Table { pane, columns: &columns, len, cursor: &mut self.difference, focus };
        let mut rest = page.table(area, title, table, |row, _| {
            let Difference { mark, rule, remark } = &self.differences[row];
            let style = match *mark {
                "+" => theme.good,
                "−" => theme.bad,
                "~" => theme.text,
                _ => theme.human,
            };
            let cells = [
                span(mark, style),
                theme.name(rules, rule.label),
                span(&rule.text, style),
                span(remark, theme.faint),
            ];
            cells.map(Line::from).to_vec()
        });
        if len == 0 {
            page.paragraph(&mut rest, page.faint("The same rules."));
        }
    }

    fn draw_lineage(&self, page: &mut Page, area: Rect, state: &State) {
        let different = self.differences.get(self.difference.at).map(|difference| &difference.rule);
        let rule =
            if self.focus == Pane::Differences { different } else { self.traced.as_ref().or(different) };
        let Some(rule) = rule else {
            page.panel(area, "Lineage");
            return;
        };
        let mut inner = page.panel(area, format!("Lineage of \"{}\"", rule.text));
        let ancestors = std::iter::successors(Some(&**rule), |rule| state.lineage.get(&rule.parent?));
        for (depth, rule) in ancestors.take(inner.height.into()).enumerate() {
            let how = origin(rule);
            let branch = if depth == 0 { String::new() } else { format!("{}└ ", " ".repeat(depth - 1)) };
            let line = vec![page.faint(branch), rule.text.to_string().into(), page.faint(format!("  {how}"))];
            page.line(take_top(&mut inner, 1), line);
        }
    }
}

impl Screen for History {
    fn refresh(&mut self, desk: &mut Desk) {
        let (history, old) = (&desk.state.history, self.pair());
        self.listed = (0..history.len())
            .rev()
            .filter(|&at| desk.filter.is_empty() || desk.passes(&name(&history[at])))
            .collect();
        self.base = self.base.filter(|&base| base < history.len());
        self.points.at = self.listed.iter().position(|&at| Some(at) == self.chosen).unwrap_or(0);
        let Some(pair) = self.pair() else { return self.differences.clear() };
        let [before, after] = pair.map(|at| history[at].clone());
        if old != Some(pair) {
            [self.difference, self.flips] = [Cursor::default(); 2];
        }
        self.differences = differences(&before.rules, &after.rules);
        self.comparison.want(&desk.background, (pair, desk.revision), || {
            let state = desk.state.clone();
            move || {
                let (before, after) = (state.outcome_of(&before.rules)?, state.outcome_of(&after.rules)?);
                let flips = session::flips(&state.dev, &before.predicted, &after.predicted);
                Some(Preview { before: before.standing, after: after.standing, flips, exact: true })
            }
        });
    }

    fn take(&mut self, input: &Input, desk: &Desk) -> Result<Option<Overlay>> {
        if let Input::Click(target) = input {
            self.focus = target.pane().unwrap_or(self.focus);
        }
        match (input, self.focus) {
            (
                Input::Action(
                    action @ (Action::Left | Action::Right | Action::NextPane | Action::PreviousPane),
                ),
                _,
            ) => {
                self.focus = self.focus.after(*action, &PANES);
            }
            (Input::Action(Action::Restore), _) => {
                let point = self.selected().context("there is no point yet")?;
                let title = format!("Go back to {}", name(&desk.state.history[point]));
                return Ok(Some(
                    Dialog::plain(Action::Restore, Change::Restore { point }, title, &desk.state)?.into(),
                ));
            }
            (Input::Action(Action::Base), _) => {
                self.base = self.selected().filter(|_| self.base != self.selected())
            }
            (Input::Action(Action::Back), _) => self.base = None,
            (_, Pane::Points) => {
                self.points.take(input);
                self.chosen = self.selected().filter(|_| self.points.at > 0);
                [self.difference, self.flips] = [Cursor::default(); 2];
            }
            (_, Pane::Differences) => _ = self.difference.take(input),
            _ => _ = self.flips.take(input),
        }
        Ok(None)
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, desk: &Desk) {
        let (state, Rect { width, height, .. }) = (&desk.state, area);
        let mut left = take_left(&mut area, (width / 2).min(70));
        if height >= 30 {
            page.chart(take_bottom(&mut left, height / 3), state, desk.baseline(), self.selected());
        }
        self.draw_lineage(page, take_bottom(&mut left, (height / 5).clamp(5, 8)), state);
        self.draw_points(page, left, state);
        self.draw_differences(page, take_top(&mut area, height * 11 / 20), state);

        let preview = self.comparison.latest().and_then(Option::as_ref).filter(|_| self.selected().is_some());
        let mut title = Line::from("Dev F1 ");
        title.extend(preview.into_iter().flat_map(|preview| page.theme.effect(preview)));
        let inner = page.frame(area, title, self.focus == Pane::Flips);
        page.targets.push((area, Target::Pane(Pane::Flips)));
        let words = match preview {
            Some(preview) if preview.flips.is_empty() => "No prediction differs.",
            Some(preview) => {
                return page.flips(inner, &state.dev, &preview.flips, &mut self.flips, self.focus);
            }
            None if self.comparison.current().is_some() => {
                "These rules were not scored on dev as it is now found."
            }
            None => "",
        };
        page.paragraph(&mut inner.inner(Margin::new(1, 0)), page.faint(words));
    }
}
