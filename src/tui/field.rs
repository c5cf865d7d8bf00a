//! A text that is being typed.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::input::Input;
use super::paint::Page;
use crate::data::printable;

#[derive(Clone)]
pub struct Field {
    area: Box<TextArea<'static>>,
    is_one_line: bool,
}

impl Field {
    fn new(text: &str, is_one_line: bool) -> Self {
        let mut area = Box::new(TextArea::from(text.split('\n')));
        area.set_cursor_line_style(Style::new());
        Self { area, is_one_line }
    }

    pub fn line(text: &str) -> Self {
        let mut field = Self::new(&text.replace('\n', " "), true);
        field.area.move_cursor(CursorMove::End);
        field
    }

    pub fn prose() -> Self {
        let mut field = Self::new("", false);
        field.area.set_wrap_mode(WrapMode::WordOrGlyph);
        field
    }

    /// Lines with numbers, as errors name them, and the cursor on the first that contains `wanted`.
    pub fn code(text: &str, wanted: &str) -> Self {
        let mut field = Self::new(text, false);
        let row = text.lines().position(|line| line.contains(wanted)).unwrap_or(0);
        field.area.set_tab_length(2);
        field.area.set_line_number_style(Style::new().dim());
        field.area.move_cursor(CursorMove::Jump(row.try_into().unwrap_or(0), 0));
        field
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// Says whether the text changed.
    pub fn take(&mut self, input: &Input) -> bool {
        match input {
            Input::Paste(text) => {
                // Terminals paste a line break as a carriage return.
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                self.area.insert_str(if self.is_one_line {
                    text.trim_end_matches('\n').replace('\n', " ")
                } else {
                    text
                })
            }
            Input::Key(key) => match (key.code, key.modifiers) {
                (KeyCode::Char('u'), KeyModifiers::CONTROL) => self.area.delete_line_by_head(),
                (KeyCode::Char('z'), KeyModifiers::CONTROL) => self.area.undo(),
                (KeyCode::Enter, _) if self.is_one_line => false,
                _ => self.area.input(*key),
            },
            _ => false,
        }
    }

    pub fn draw(&mut self, page: &mut Page, area: Rect, placeholder: &str, is_focused: bool) {
        self.area.set_placeholder_text(placeholder);
        self.area.set_placeholder_style(page.theme.faint);
        self.area.set_cursor_style(if is_focused { Style::new().reversed() } else { Style::new() });
        (&*self.area).render(area, page.buffer);
        // The text area leaves out control characters, but not those that turn text round.
        for position in area.positions() {
            let cell = &mut page.buffer[position];
            if printable(cell.symbol()) != cell.symbol() {
                cell.set_char(char::REPLACEMENT_CHARACTER);
            }
        }
    }
}
