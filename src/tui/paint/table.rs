//! Lists with columns. Only the rows in view are built, so their number costs nothing.

use ratatui::layout::{Margin, Rect};

use super::{Page, Text, cells, span, take_left, take_top};
use crate::tui::input::{Cursor, Pane, Target};

#[derive(Clone, Copy)]
pub struct Column {
    head: &'static str,
    width: u16,
    grows: bool,
    is_right: bool,
    /// Where room is short, the highest is left out first, and 0 never.
    spare: u8,
}

impl Column {
    pub const fn left(head: &'static str, width: u16) -> Self {
        Self { head, width, grows: false, is_right: false, spare: 0 }
    }

    pub const fn right(head: &'static str, width: u16) -> Self {
        Self { is_right: true, ..Self::left(head, width) }
    }

    /// Takes a share of the room that is left over.
    pub const fn wide(head: &'static str, least: u16) -> Self {
        Self { grows: true, ..Self::left(head, least) }
    }

    pub const fn spare(self, spare: u8) -> Self {
        Self { spare, ..self }
    }
}

pub struct Table<'a> {
    pub pane: Pane,
    pub columns: &'a [Column],
    pub len: usize,
    pub cursor: &'a mut Cursor,
    pub focus: Pane,
}

/// The selection's mark and a space.
const GUTTER: u16 = 2;

impl<'a> Table<'a> {
    /// The one list of a menu or a form.
    pub fn choices(columns: &'a [Column], len: usize, cursor: &'a mut Cursor) -> Self {
        Self { pane: Pane::Choices, columns, len, cursor, focus: Pane::Choices }
    }

    /// Each column's part of a row; no width at all for one that is left out.
    fn places(&self, mut row: Rect) -> Vec<Rect> {
        take_left(&mut row, GUTTER);
        let mut shown: Vec<_> = self.columns.iter().map(|&column| Some(column)).collect();
        let needed = |shown: &[Option<Column>]| shown.iter().flatten().map(|c| c.width + 1).sum::<u16>();
        while needed(&shown) > row.width
            && let Some(column) = shown.iter_mut().max_by_key(|column| column.map(|column| column.spare))
            && column.is_some_and(|column| column.spare > 0)
        {
            *column = None;
        }
        let growing = shown.iter().flatten().filter(|column| column.grows).count();
        let extra = row.width.saturating_sub(needed(&shown)) / cells(growing.max(1));
        let place = |column: &Option<Column>| {
            let width = column.map_or(0, |column| column.width + if column.grows { extra } else { 0 });
            let place = take_left(&mut row, width);
            take_left(&mut row, column.is_some().into());
            place
        };
        shown.iter().map(place).collect()
    }
}

impl Page<'_> {
    /// A table in a frame, whose upper border holds the title and the heads of the columns. `cells`
    /// is told the row and the widths. Returns the room below the last row.
    pub fn table(
        &mut self,
        area: Rect,
        title: impl Into<Text>,
        table: Table,
        cells: impl FnMut(usize, &[u16]) -> Vec<Text>,
    ) -> Rect {
        let inner = self.frame(area, "", table.focus == table.pane);
        let mut border = Rect { y: area.y, height: 1, ..inner };
        let mut title_room = border.width;
        for (column, place) in table.columns.iter().zip(table.places(border)) {
            if !column.head.is_empty() && !place.is_empty() {
                let width = super::cells(super::width(column.head));
                let x = if column.is_right { place.right().saturating_sub(width) } else { place.x };
                let place = Rect { x: x.saturating_sub(1), width: width + 2, ..place }.intersection(border);
                self.caption(place, self.faint(column.head).into());
                title_room = title_room.min(place.x.saturating_sub(border.x));
            }
        }
        self.caption(take_left(&mut border, title_room), title.into().patch_style(self.theme.title));
        if table.len > inner.height.into() && area.height > 1 {
            let position = format!(" {}/{} ", (table.cursor.at + 1).min(table.len), table.len);
            self.right(Rect { y: area.bottom() - 1, height: 1, ..inner }, self.faint(position));
        }
        self.targets.push((area, Target::Pane(table.pane)));
        self.rows(inner, table, cells).inner(Margin::new(1, 0))
    }

    /// A table with no frame and no heads. Returns the room below the last row.
    pub fn rows(
        &mut self,
        mut area: Rect,
        table: Table,
        mut cells: impl FnMut(usize, &[u16]) -> Vec<Text>,
    ) -> Rect {
        self.targets.push((area, Target::Pane(table.pane)));
        let places = table.places(area);
        let widths: Vec<_> = places.iter().map(|place| place.width).collect();
        for index in table.cursor.window(table.len, area.height.into()) {
            let row = take_top(&mut area, 1);
            for ((cell, column), place) in cells(index, &widths).into_iter().zip(table.columns).zip(&places) {
                let place = Rect { y: row.y, height: 1, ..*place };
                if column.is_right {
                    self.right(place, cell)
                } else {
                    self.line(place, cell)
                };
            }
            if index == table.cursor.at {
                self.select(row, table.focus == table.pane);
            }
            self.targets.push((row, Target::Row(table.pane, index)));
        }
        area
    }

    pub fn select(&mut self, row: Rect, is_focused: bool) {
        let mark = if is_focused { span("▶", self.theme.focus) } else { self.faint("›") };
        self.line(row, mark);
        if is_focused {
            self.buffer.set_style(row, self.theme.selection);
        }
    }
}
