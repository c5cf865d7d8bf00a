//! The confusion matrix. Choosing a cell lists the mistakes in it.

use ratatui::layout::Rect;

use crate::data::Kind;
use crate::tui::board::{Analysis, Tally};
use crate::tui::input::{Cursor, Input, Pane, Target};
use crate::tui::keys::Action;
use crate::tui::paint::{Page, cells, span, take_left, take_top, width};

#[derive(Default)]
pub struct Matrix {
    pub chosen: Option<(usize, usize)>,
    row: Cursor,
    column: Cursor,
}

/// The widths of the labels down the side and of a cell, where `room` is the most there can be.
fn measures(tally: &Tally, room: u16) -> (u16, u16) {
    let longest = cells(tally.labels.iter().map(|label| width(label)).max().unwrap_or(0));
    let side = longest.min(room / 4).max(6) + 1;
    let cell = room.saturating_sub(side + 3) / cells(tally.labels.len() + 2);
    (side, cell.clamp(4, longest.clamp(4, 12) + 1))
}

/// What a cell counts.
fn meaning(labels: &[String], (row, column): (usize, usize)) -> String {
    match (labels.get(row), labels.get(column)) {
        (Some(gold), _) if row == column => format!("{gold}, right"),
        (Some(gold), Some(predicted)) => format!("{gold} taken for {predicted}"),
        (Some(gold), None) if column == labels.len() => format!("{gold} with wrong ends"),
        (Some(gold), None) => format!("{gold} missed"),
        (None, Some(predicted)) => format!("spurious {predicted}"),
        (None, None) => "gold with no place".to_owned(),
    }
}

impl Matrix {
    pub fn width(tally: &Tally, room: u16) -> u16 {
        let (side, cell) = measures(tally, room);
        (side + cell * cells(tally.labels.len() + 2) + 3).min(room)
    }

    pub fn take(&mut self, input: &Input) {
        match input {
            Input::Action(Action::Left) => _ = self.column.take(&Input::Action(Action::Up)),
            Input::Action(Action::Right) => _ = self.column.take(&Input::Action(Action::Down)),
            Input::Click(Target::Cell(_, row, column)) => (self.row.at, self.column.at) = (*row, *column),
            _ => _ = self.row.take(input),
        }
        self.chosen = Some((self.row.at, self.column.at));
    }

    pub fn draw(&mut self, page: &mut Page, area: Rect, analysis: &Analysis, kind: Kind, is_focused: bool) {
        let (theme, rules, tally) = (page.theme, &analysis.state.rules, analysis.tally(kind));
        let (labels, (side, cell)) = (&tally.labels, measures(tally, area.width));
        let mut inner = page.frame(area, "Gold ↓ predicted →", is_focused);
        page.targets.push((area, Target::Pane(Pane::Matrix)));
        let columns = self.column.window(labels.len() + 2, (inner.width.saturating_sub(side) / cell).into());
        let rows = self.row.window(labels.len() + 1, inner.height.saturating_sub(1).into());
        let here = (is_focused || self.chosen.is_some()).then_some((self.row.at, self.column.at));

        let mut heads = take_top(&mut inner, 1);
        take_left(&mut heads, side);
        for column in columns.clone() {
            let other = if column == labels.len() { "≈" } else { "∅" };
            let mut head =
                labels.get(column).map_or(page.faint(other), |name| theme.named(rules, kind, name));
            head.content = head.content.chars().take(usize::from(cell) - 1).collect::<String>().into();
            page.right(take_left(&mut heads, cell), head);
        }
        for row in rows {
            let mut line = take_top(&mut inner, 1);
            take_left(&mut line, 1);
            page.line(
                take_left(&mut line, side - 1),
                theme.named(rules, kind, labels.get(row).map_or("∅", |l| l)),
            );
            for column in columns.clone() {
                let place = take_left(&mut line, cell);
                let mut count = match tally.confusion.get(&(row, column)) {
                    None | Some(0) => span("·", theme.border),
                    Some(count) => span(count, if row == column { theme.good } else { theme.bad }),
                };
                if here == Some((row, column)) {
                    count =
                        span(format!("{:>1$}", count.content, usize::from(cell) - 1), theme.focus.reversed());
                }
                page.right(place, count);
                page.targets.push((place, Target::Cell(Pane::Matrix, row, column)));
            }
        }
        page.footnote(
            area,
            here.map_or(page.faint("≈ wrong ends  ∅ missed"), |here| meaning(labels, here).into()),
        );
    }
}
