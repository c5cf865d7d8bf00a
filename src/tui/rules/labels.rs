//! The labels, each with its dev F1, the interval of that, and what its name alone scores.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Rules, swaps};
use crate::data::{Counts, Kind};
use crate::tui::board::Desk;
use crate::tui::input::Pane;
use crate::tui::paint::{self, Column, Page, Table, cells, span};

/// The panel's width, out of `room`.
pub fn width(desk: &Desk, room: u16) -> u16 {
    let longest = desk.state.rules.labels.iter().map(|label| paint::width(&label.name)).max().unwrap_or(0);
    (cells(longest) + 23).max(room * 3 / 10).max(30).min(room * 9 / 20)
}

impl Rules {
    pub(super) fn draw_labels(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let (theme, state, rules) = (page.theme, &desk.state, &desk.state.rules);
        let columns = [
            Column::wide("", 8),
            Column::right("F1", 5),
            Column::left("", 3).spare(1),
            Column::right("names", 5).spare(2),
            Column::right("prec.", 6).spare(5),
            Column::right("recall", 7).spare(5),
            Column::right("in dev", 7).spare(6),
            Column::right("rules", 6).spare(3),
        ];
        let (pane, len, focus) = (Pane::Labels, self.labels.len(), self.focus);
        let table = Table { pane, columns: &columns, len, cursor: &mut self.label, focus };
        page.table(area, "Labels", table, |row, _| {
            let (label, own) = (self.labels[row], &rules.labels[self.labels[row]]);
            let mut name = Line::from(theme.name(rules, label));
            if own.kind == Kind::Relation {
                name.push_span(span(if own.symmetric { " ↔" } else { " →" }, theme.faint));
            }
            if swaps(state).iter().any(|swap| swap.label == label) {
                name.push_span(span("*", theme.human));
            }
            let tally = desk.analysis().map(|analysis| analysis.tally(own.kind));
            let counts = tally.and_then(|tally| tally.score.labels.get(&own.name));
            let named = counts.and(tally).and_then(|tally| tally.baseline.as_ref());
            let named = named.map(|score| score.labels.get(&own.name).map_or(0.0, Counts::f1));
            let interval =
                counts.and(tally).map(|tally| format!("±{:.0}", tally.score.interval(Some(&own.name))));
            let percent = |value: Option<f32>| value.map(|value| format!("{value:.1}"));
            let figures = [
                interval,
                percent(named),
                percent(counts.map(Counts::precision)),
                percent(counts.map(Counts::recall)),
                counts.map(|counts| counts.gold.to_string()),
                Some(rules.of(label).len().to_string()),
            ];
            let faint = figures.map(|figure| span(figure.unwrap_or_default(), theme.faint).into());
            [name, percent(counts.map(Counts::f1)).unwrap_or_default().into()]
                .into_iter()
                .chain(faint)
                .collect()
        });
    }
}
