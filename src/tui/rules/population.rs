//! One label's rules: their weights, trends and worth on dev, and what resampling has in store.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::evidence::provenance;
use super::{Rules, swaps};
use crate::filter::Rule;
use crate::session::{Phase, State};
use crate::tui::board::{Desk, Pick};
use crate::tui::input::Pane;
use crate::tui::paint::sentence::arguments;
use crate::tui::paint::{Column, Page, Table, Text, figures, span};
use crate::tui::theme::Theme;

/// A row's mark and text.
pub fn name(theme: &Theme, state: &State, pick: &Pick) -> Text {
    let leaves = |rule: &Rule| swaps(state).iter().any(|swap| swap.leaves == Some(rule.id));
    let (mark, style, text) = match pick {
        Pick::Vetoed(..) => ("⊘ ", theme.faint, theme.faint.crossed_out()),
        Pick::Proposed(_) => ("+ ", theme.good, theme.good),
        Pick::Rule(rule) if leaves(rule) => ("− ", theme.bad, theme.bad),
        Pick::Rule(rule) if rule.pinned => ("◆ ", theme.human, theme.text),
        Pick::Rule(_) => ("  ", theme.text, theme.text),
    };
    let flag = pick.rule().and_then(|rule| state.rules.flag(rule)).map(|_| span("⚑ ", theme.caution));
    [Some(span(mark, style)), flag, Some(span(pick.text(), text))].into_iter().flatten().collect()
}

/// A bar that is full for the heaviest rule of the label.
pub fn weight_bar(theme: &Theme, state: &State, rule: &Rule, width: u16) -> Span<'static> {
    let heaviest = state.rules.of(rule.label).iter().map(|rule| rule.strength).fold(0.0, f32::max);
    span(figures::bar(rule.strength / heaviest, width), theme.name(&state.rules, rule.label).style)
}

/// Its weight at the end of each recent iteration that it lived through, and now.
fn trend(state: &State, rule: &Rule, width: u16) -> String {
    let has_just_ended = matches!(state.phase, Phase::Resampled | Phase::Finished);
    let past = state.iterations().rev().skip(has_just_ended.into());
    let past = past.map_while(|(_, point)| Some(point.rules.weight(point.rules.get(rule.id)?)));
    let mut weights: Vec<_> =
        std::iter::once(state.rules.weight(rule)).chain(past).take(width.into()).collect();
    weights.reverse();
    figures::sparkline(&weights)
}

fn fate(theme: &Theme, state: &State, pick: &Pick) -> Span<'static> {
    let rule = match pick {
        Pick::Vetoed(..) => return span("vetoed", theme.faint),
        Pick::Proposed(_) => return span("proposed", theme.good),
        Pick::Rule(rule) => rule,
    };
    match swaps(state).iter().find(|swap| swap.leaves == Some(rule.id)) {
        Some(swap) => span(if swap.enters.is_some() { "replaced" } else { "dropped" }, theme.bad),
        None => span(if rule.pinned { "pinned" } else { "" }, theme.human),
    }
}

fn columns(room: u16, has_evidence: bool) -> [Column; 9] {
    let [fixes, breaks] = match room {
        _ if !has_evidence => [Column::right("", 0); 2],
        ..60 => [Column::right("fix", 4), Column::right("brk", 4)],
        _ => [Column::right("fixes", 6), Column::right("breaks", 7)],
    };
    [
        Column::wide("", 17),
        Column::left("", if room >= 100 { 20 } else { (room / 10).max(4) }).spare(2),
        Column::right("weight", 4),
        Column::right("trend", if room >= 100 { 14 } else { 6 }).spare(3),
        fixes,
        breaks,
        Column::left("", 0).spare(4),
        Column::left("next", 8).spare(4),
        Column::wide("origin", 34).spare(5),
    ]
}

impl Rules {
    pub(super) fn draw_population(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let (theme, state, rules) = (page.theme, &desk.state, &desk.state.rules);
        let (label, columns, mut cursor) =
            (self.selected_label(), columns(area.width, !desk.is_prompted()), self.row);
        let (pane, len, focus) = (Pane::Rules, self.rows.len(), self.focus);
        let table = Table { pane, columns: &columns, len, cursor: &mut cursor, focus };
        let title = label.map_or(Span::raw("Rules"), |label| theme.name(rules, label));
        let mut rest = page.table(area, title, table, |row, widths| {
            let pick = &self.rows[row];
            let mut cells = vec![Line::default(); columns.len()];
            (cells[0], cells[7]) = (name(theme, state, pick), fate(theme, state, pick).into());
            if let Pick::Rule(rule) = pick {
                let (mark, style) = if rule.fixed { ("=", theme.human) } else { ("", theme.text) };
                cells[1] = weight_bar(theme, state, rule, widths[1]).into();
                cells[2] = span(format!("{mark}{}", figures::share(rules.weight(rule))), style).into();
                cells[3] = span(trend(state, rule, widths[3].saturating_sub(1)), theme.border).into();
            }
            if let Some(rule) = pick.rule() {
                cells[8] = span(provenance(state, rule), theme.faint).into();
                if let Some(evidence) = self.evidence(rule) {
                    let count =
                        |count, style| span(count, if count > 0 { style } else { theme.faint }).into();
                    (cells[4], cells[5]) =
                        (count(evidence.fixes, theme.good), count(evidence.breaks, theme.bad));
                }
            }
            cells
        });
        self.row = cursor;
        let own = label.map(|label| &rules.labels[label]);
        page.footnote(area, own.map_or(String::new(), arguments));
        if self.rows.is_empty() {
            let words = match own {
                None => "No label or rule passes the filter.",
                _ if state.phase == Phase::Starting => "The first rules come from the first few sentences.",
                Some(own) if own.is_none() => "A rule here rejects the candidates that it fits.",
                _ => "This label has no rules yet.",
            };
            page.paragraph(&mut rest, page.faint(words));
        }
    }
}
