//! The simple forms: a phrase, a choice, a number, and all rules as text.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::Form;
use crate::session::{Answer, Change, Query, State};
use crate::tui::board::{Desk, Reply};
use crate::tui::field::Field;
use crate::tui::input::{Cursor, Input, Target};
use crate::tui::keys::{Action, EDITOR, LINE, Place};
use crate::tui::paint::sentence::arguments;
use crate::tui::paint::{Column, Page, Table, cells, figures, span, take_left, take_top};

const SUGGESTIONS: usize = 5;

/// A line of text, with the model's suggestions beneath if it is to be a rule.
pub struct Phrase {
    field: Field,
    change: Box<dyn Fn(String) -> Change>,
    label: Option<usize>,
    suggestions: Vec<Arc<str>>,
    reply: Reply,
    /// Row 0 is the field.
    cursor: Cursor,
}

impl Phrase {
    pub fn new(text: &str, label: Option<usize>, change: impl Fn(String) -> Change + 'static) -> Self {
        let (suggestions, reply, cursor) = Default::default();
        Self { field: Field::line(text), change: Box::new(change), label, suggestions, reply, cursor }
    }

    fn suggestion(&self) -> Option<&Arc<str>> {
        self.suggestions.get(self.cursor.at.checked_sub(1)?)
    }
}

impl Form for Phrase {
    fn change(&self) -> Change {
        (self.change)(self.suggestion().map_or(self.field.text(), |text| text.to_string()))
    }

    fn place(&self) -> Place {
        LINE
    }

    fn height(&self) -> u16 {
        1 + self.label.map_or(0, |_| cells(SUGGESTIONS))
    }

    fn refresh(&mut self, desk: &mut Desk) {
        let Some(label) = self.label else { return };
        self.reply = desk.ask(Query::Suggest { label, text: self.field.text() }, Reply::TYPING);
        // The list holds still while the user is in it.
        if let (Some(Answer::Suggested(texts)), 0) = (self.reply.answer.as_deref(), self.cursor.at) {
            let rules = &desk.state.rules;
            let is_new = |text: &&Arc<str>| rules.twin(rules.labels[label].kind, text).is_none();
            self.suggestions = texts.iter().filter(is_new).take(SUGGESTIONS).cloned().collect();
        }
    }

    fn take(&mut self, input: &Input) -> bool {
        let is_completing = *input == Input::Action(Action::Complete);
        if matches!(input, Input::Key(_) | Input::Paste(_)) || is_completing {
            if let Some(text) = self.suggestion().or(self.suggestions.first().filter(|_| is_completing)) {
                self.field = Field::line(text);
            }
            self.cursor.at = 0;
            self.field.take(input);
        }
        self.cursor.take(input);
        true
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, _: &State) {
        let (theme, len) = (page.theme, 1 + self.suggestions.len());
        let columns = [Column::wide("", 10), Column::right("", 10)];
        let shown = self.cursor.window(len, area.height.into());
        let rest = page.rows(area, Table::choices(&columns, len, &mut self.cursor), |row, _| {
            let Some(text) = row.checked_sub(1).map(|at| &self.suggestions[at]) else { return Vec::new() };
            vec![text.to_string().into(), span("suggested", theme.faint).into()]
        });
        if self.suggestions.is_empty() && self.reply.is_pending {
            let waiting = page.waiting("asking the model for suggestions");
            page.line(rest, waiting);
        }
        // A query that is still held back goes out on a later frame.
        page.is_moving |= self.reply.is_pending;
        if shown.start == 0 {
            take_left(&mut area, 2);
            self.field.draw(page, take_top(&mut area, 1), "type here", self.cursor.at == 0);
        }
    }
}

/// One of some labels, of which there is at least one.
pub struct Choice {
    pub labels: Vec<usize>,
    pub change: Box<dyn Fn(usize) -> Change>,
    pub cursor: Cursor,
}

impl Form for Choice {
    fn change(&self) -> Change {
        (self.change)(self.labels[self.cursor.at])
    }

    fn height(&self) -> u16 {
        cells(self.labels.len()).min(8)
    }

    fn take(&mut self, input: &Input) -> bool {
        self.cursor.take(input);
        true
    }

    fn draw(&mut self, page: &mut Page, area: Rect, state: &State) {
        let (theme, columns) = (page.theme, [Column::wide("", 10)]);
        page.rows(area, Table::choices(&columns, self.labels.len(), &mut self.cursor), |row, _| {
            let (label, own) = (self.labels[row], &state.rules.labels[self.labels[row]]);
            let remark = if own.is_none() { "rejects what it fits".to_owned() } else { arguments(own) };
            vec![Line::from(vec![theme.name(&state.rules, label), span(format!("  {remark}"), theme.faint)])]
        });
    }
}

/// A number between 0 and 1, in hundredths.
pub struct Dial {
    value: f32,
    range: RangeInclusive<f32>,
    change: Box<dyn Fn(f32) -> Change>,
}

impl Dial {
    pub fn new(value: f32, range: RangeInclusive<f32>, change: impl Fn(f32) -> Change + 'static) -> Self {
        let mut dial = Self { value, range, change: Box::new(change) };
        dial.set(value);
        dial
    }

    fn set(&mut self, value: f32) {
        self.value = ((value * 100.0).round() / 100.0).clamp(*self.range.start(), *self.range.end());
    }
}

impl Form for Dial {
    fn change(&self) -> Change {
        (self.change)(self.value)
    }

    fn height(&self) -> u16 {
        2
    }

    fn take(&mut self, input: &Input) -> bool {
        self.set(match input {
            Input::Action(Action::Left) => self.value - 0.01,
            Input::Action(Action::Right) => self.value + 0.01,
            Input::Action(Action::Down) => self.value - 0.1,
            Input::Action(Action::Up) => self.value + 0.1,
            Input::Click(Target::Along(along)) => *along,
            _ => return false,
        });
        true
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, _: &State) {
        let mut row = take_top(&mut area, 1);
        page.line(take_left(&mut row, 5), span(figures::share(self.value), page.theme.title));
        let [done, left] = figures::track(self.value, row.width.saturating_sub(1));
        page.line(
            row,
            vec![span(done, page.theme.bar), span("●", page.theme.key), span(left, page.theme.border)],
        );
        page.slider(row);
        let steps = [([Action::Left, Action::Right], "by .01"), ([Action::Down, Action::Up], "by .10")];
        page.right(area, steps.map(|(actions, what)| page.invite(&actions, what)).concat());
    }
}

/// A rules file.
pub struct Bulk(pub Field);

impl Form for Bulk {
    fn change(&self) -> Change {
        Change::Import { name: "the editor".to_owned(), yaml: self.0.text() }
    }

    fn place(&self) -> Place {
        EDITOR
    }

    fn height(&self) -> u16 {
        u16::MAX
    }

    fn take(&mut self, input: &Input) -> bool {
        // These come from the wheel: the keys themselves are not bound in an editor.
        self.0.take(&match input {
            Input::Action(Action::Up) => Input::Key(KeyCode::Up.into()),
            Input::Action(Action::Down) => Input::Key(KeyCode::Down.into()),
            input => input.clone(),
        });
        true
    }

    fn draw(&mut self, page: &mut Page, area: Rect, _: &State) {
        self.0.draw(page, area, "", true);
    }
}
