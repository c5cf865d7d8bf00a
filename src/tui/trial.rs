//! The Try screen: any text, what the rules extract from it, and the rule behind each find.

use anyhow::{Context, Result};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::board::{Desk, Overlay, Pick, Reply, Screen};
use super::dialog::Annotator;
use super::field::Field;
use super::input::{Cursor, Input, Pane, Target};
use super::keys::Action;
use super::paint::sentence::{annotations, mention};
use super::paint::{Column, Page, Table, cells, figures, span, take_top};
use crate::data::{Kind, Reason, Record, Span};
use crate::session::{Answer, Query};

#[derive(Clone, Copy, PartialEq)]
enum Typing {
    No,
    /// The field is open, and no key has been meant for it yet.
    Invited,
    Yes,
}

pub struct Trial {
    field: Field,
    typing: Typing,
    reply: Reply,
    /// The last extraction, which stays while the next is on its way.
    record: Record,
    finds: Vec<Find>,
    cursor: Cursor,
}

struct Find {
    kind: Kind,
    ends: [Span; 2],
    label: String,
    reason: Option<Reason>,
}

impl Default for Trial {
    fn default() -> Self {
        let (reply, record, cursor) = Default::default();
        Self { field: Field::prose(), typing: Typing::No, reply, record, finds: Vec::new(), cursor }
    }
}

fn finds(record: &Record) -> Vec<Find> {
    let reasons = record.entities.iter().map(|e| &e.reason).chain(record.relations.iter().map(|r| &r.reason));
    let all = annotations(record).into_iter().zip(reasons.cloned());
    all.map(|((kind, ends, label), reason)| Find { kind, ends, label: label.to_owned(), reason }).collect()
}

impl Trial {
    #[cfg(test)]
    pub fn showing(record: &Record) -> Self {
        let mut trial = Self { record: record.clone(), finds: finds(record), ..Self::default() };
        trial.field.take(&Input::Paste(record.text.clone()));
        trial
    }

    pub fn arrive(&mut self, is_live: bool) {
        self.typing = if is_live && self.field.is_empty() { Typing::Invited } else { Typing::No };
    }

    pub fn is_typing(&self) -> bool {
        self.typing != Typing::No
    }

    pub fn is_untouched(&self) -> bool {
        self.typing == Typing::Invited
    }

    fn draw_text(&self, page: &mut Page, area: &mut Rect, desk: &Desk) {
        let (theme, selected) = (page.theme, self.finds.get(self.cursor.at).filter(|_| !self.is_typing()));
        let (ends, height) = (selected.map(|find| find.ends), (area.height / 2).saturating_sub(2));
        let lines = theme.reading(&desk.state.rules, &self.record, ends, area.width - 4, height);
        let frame = take_top(area, cells(lines.len()).max(3) + 2);
        let title =
            if self.reply.is_pending { page.waiting("reading") } else { "As the rules read it".into() };
        let mut inner = page.panel(frame, title);
        if let Some(why) = self.reply.refusal() {
            return page.paragraph(&mut inner, span(why, theme.caution));
        }
        page.lines(&mut inner, lines);
    }
}

impl Screen for Trial {
    fn refresh(&mut self, desk: &mut Desk) {
        let text = self.field.text();
        if text.trim().is_empty() {
            return (self.reply, self.record, self.finds) = Default::default();
        }
        self.reply = desk.ask(Query::Extract(text), 2 * Reply::TYPING);
        if let Some(Answer::Extracted(record)) = self.reply.answer.as_deref()
            && *record != self.record
        {
            (self.record, self.finds) = (record.clone(), finds(record));
        }
    }

    fn take(&mut self, input: &Input, desk: &Desk) -> Result<Option<Overlay>> {
        match input {
            _ if desk.live().is_none() => {}
            Input::Action(Action::Type) | Input::Click(Target::Pane(Pane::Text)) => self.typing = Typing::Yes,
            Input::Action(Action::Confirm) if self.is_untouched() => self.typing = Typing::Yes,
            Input::Action(Action::Confirm | Action::Back | Action::Complete) => self.typing = Typing::No,
            Input::Key(_) | Input::Paste(_) => {
                self.typing = Typing::Yes;
                self.field.take(input);
            }
            Input::Action(Action::Example) => {
                let is_read = !self.field.is_empty() && self.record.text == self.field.text();
                is_read.then_some(()).context("type a sentence first, and let the rules read it")?;
                return Ok(Some(Annotator::example(&desk.state, &self.record).into()));
            }
            _ => {
                if !self.finds.is_empty() {
                    self.typing = Typing::No;
                }
                self.cursor.take(input);
            }
        }
        Ok(None)
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, desk: &Desk) {
        let (theme, rules) = (page.theme, &desk.state.rules);
        if desk.live().is_none() {
            let mut inner = page.panel(area, "Try");
            let mut words = Line::from(page.faint("A replay has no model to read a text.  "));
            words.extend(page.invite(&[Action::Fork], "forks a session that has"));
            return page.paragraph(&mut inner, words);
        }
        let (height, is_typing) = ((area.height / 4).clamp(4, 10), self.is_typing());
        let frame = take_top(&mut area, height);
        let inner = page.frame(frame, "Your text", is_typing).inner(ratatui::layout::Margin::new(1, 0));
        page.targets.push((frame, Target::Pane(Pane::Text)));
        self.field.draw(page, inner, "Type or paste any text.", is_typing);
        self.draw_text(page, &mut area, desk);

        let [rule, score] = if desk.is_prompted() { ["", ""] } else { ["rule", "score"] };
        let columns =
            [Column::wide("", 24), Column::wide("label", 8), Column::wide(rule, 16), Column::right(score, 5)];
        let (pane, focus) = (Pane::Found, if is_typing { Pane::Text } else { Pane::Found });
        let table = Table { pane, columns: &columns, len: self.finds.len(), cursor: &mut self.cursor, focus };
        let mut rest = page.table(area, "Found", table, |row, _| {
            let Find { kind, ends, label, reason } = &self.finds[row];
            let (rule, score) =
                reason.as_ref().map(|r| (r.rule.clone(), figures::share(r.score))).unwrap_or_default();
            vec![
                mention(&self.record.text, *ends).into(),
                theme.named(rules, *kind, label).into(),
                rule.into(),
                score.into(),
            ]
        });
        if self.finds.is_empty() && !self.record.text.is_empty() {
            page.paragraph(&mut rest, page.faint("Nothing."));
        }
    }

    fn pick(&self, desk: &Desk) -> Option<Pick> {
        let find = self.finds.get(self.cursor.at)?;
        desk.state.rules.twin(find.kind, &find.reason.as_ref()?.rule).cloned().map(Pick::Rule)
    }

    fn mention(&self, _: &Desk) -> Option<String> {
        Some(self.finds.get(self.cursor.at)?.ends[0].of(&self.record.text).to_owned())
    }
}
