//! Drawing. All text reaches the screen through [`Page::line`], which makes it printable.

pub mod chart;
pub mod figures;
pub mod sentence;
mod table;
mod text;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::input::Target;
use super::keys::{Action, Keys};
use super::theme::Theme;
pub use table::{Column, Table};
pub use text::{Text, span, width, wrap};

/// One frame in the making.
pub struct Page<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub keys: &'a Keys,
    /// Later ones lie on top.
    pub targets: Vec<(Rect, Target)>,
    /// Counts the beats of the animation.
    pub beat: usize,
    /// Something was drawn that changes by itself, so another frame must follow.
    pub is_moving: bool,
}

/// Takes up to `height` rows off the top of `area`.
pub fn take_top(area: &mut Rect, height: u16) -> Rect {
    let top = Rect { height: height.min(area.height), ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    top
}

pub fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let rest = take_top(area, area.height.saturating_sub(height));
    std::mem::replace(area, rest)
}

pub fn take_left(area: &mut Rect, width: u16) -> Rect {
    let left = Rect { width: width.min(area.width), ..*area };
    (area.x, area.width) = (left.right(), area.width - left.width);
    left
}

/// A count of rows or columns.
pub fn cells(count: usize) -> u16 {
    count.min(1000) as u16
}

impl Page<'_> {
    /// Draws on the first row of `area`, cut to fit, and returns what it covered.
    pub fn line(&mut self, area: Rect, line: impl Into<Text>) -> Rect {
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return area;
        }
        let line = text::clip(line.into(), area.width.into());
        let (end, _) = self.buffer.set_line(area.x, area.y, &line, area.width);
        Rect { width: end - area.x, height: 1, ..area }
    }

    pub fn right(&mut self, mut area: Rect, line: impl Into<Text>) -> Rect {
        let line = text::clip(line.into(), area.width.into());
        let gap = area.width.saturating_sub(cells(line.width()));
        take_left(&mut area, gap);
        self.line(area, line)
    }

    /// Draws a wrapped paragraph at the top of `area`, and takes its rows off.
    pub fn paragraph(&mut self, area: &mut Rect, line: impl Into<Text>) {
        self.lines(area, wrap(line.into(), area.width));
    }

    pub fn lines(&mut self, area: &mut Rect, lines: Vec<Text>) {
        for line in lines {
            self.line(take_top(area, 1), line);
        }
    }

    /// Draws a border, and returns the room inside it.
    pub fn frame(&mut self, area: Rect, title: impl Into<Text>, is_focused: bool) -> Rect {
        let style = if is_focused { self.theme.focus } else { self.theme.border };
        Block::bordered().border_type(BorderType::Rounded).border_style(style).render(area, self.buffer);
        self.caption(area.inner(Margin::new(1, 0)), title.into().patch_style(self.theme.title));
        area.inner(Margin::new(1, 1))
    }

    /// A frame for prose, with a margin at either side.
    pub fn panel(&mut self, area: Rect, title: impl Into<Text>) -> Rect {
        self.frame(area, title, false).inner(Margin::new(1, 0))
    }

    fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.text);
    }

    /// Text set into a border.
    pub fn caption(&mut self, area: Rect, text: Text) {
        if text.width() > 0 && area.width > 2 && !area.is_empty() {
            let mut text = text::clip(text, usize::from(area.width) - 2);
            text.spans.insert(0, " ".into());
            if let Some(last) = text.spans.last_mut() {
                last.content = format!("{} ", last.content.trim_end()).into();
            }
            self.clear(Rect { width: cells(text.width()), height: 1, ..area });
            self.line(area, text);
        }
    }

    /// A caption on the lower border of a frame.
    pub fn footnote(&mut self, mut area: Rect, text: impl Into<Text>) {
        self.caption(take_bottom(&mut area, 1).inner(Margin::new(1, 0)), text.into());
    }

    /// A frame over everything else, which alone answers the mouse.
    pub fn popup(&mut self, within: Rect, (width, height): (u16, u16), title: impl Into<Text>) -> Rect {
        let area = within.centered(Constraint::Max(width), Constraint::Max(height));
        self.buffer.set_style(within, self.theme.border);
        // A wide character just outside would reach into the border.
        self.clear(area.outer(Margin::new(1, 0)).intersection(within));
        self.targets.clear();
        self.frame(area, title, true).inner(Margin::new(1, 0))
    }

    pub fn spinner(&mut self) -> Span<'static> {
        const TURNS: [&str; 10] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ ", "⠇ ", "⠏ "];
        self.is_moving = true;
        span(TURNS[self.beat % TURNS.len()], self.theme.focus)
    }

    pub fn waiting(&mut self, what: &str) -> Text {
        Line::from(vec![self.spinner(), self.faint(what)])
    }

    pub fn faint(&self, text: impl ToString) -> Span<'static> {
        span(text, self.theme.faint)
    }

    /// Keys and what they do, for a sentence that invites the user to press them.
    pub fn invite(&self, actions: &[Action], what: &str) -> [Span<'static>; 2] {
        let keys: Vec<_> = actions.iter().map(|&action| figures::key(self.keys.first(action))).collect();
        [span(keys.join(" "), self.theme.key), self.faint(format!(" {what}  "))]
    }

    /// Lets the mouse choose a place along a row.
    pub fn slider(&mut self, area: Rect) {
        let last = f32::from(area.width.max(2) - 1);
        let along = |column: Rect| (column, Target::Along(f32::from(column.x - area.x) / last));
        self.targets.extend(area.columns().map(along));
    }

    pub fn badge(&self, text: &str, style: Style) -> Span<'static> {
        span(format!(" {text} "), style.reversed().bold())
    }
}
