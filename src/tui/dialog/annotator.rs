//! Edits the gold annotations of one sentence: to correct dev, or to add an example.

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::{Dialog, Form};
use crate::data::{Entity, Kind, Record, Relation, Span};
use crate::filter::RuleSet;
use crate::session::{Change, State};
use crate::tui::board::Slip;
use crate::tui::input::{Cursor, Input};
use crate::tui::keys::{ANNOTATOR, Action, Place};
use crate::tui::paint::sentence::{annotations, mention};
use crate::tui::paint::{Column, Page, Table, span, take_bottom, take_top};

pub struct Annotator {
    record: Record,
    /// Its place in dev; none for a new example.
    passage: Option<usize>,
    /// The mistake that the user came from, and the prediction that made it.
    slip: Option<(Slip, Record)>,
    rules: RuleSet,
    words: Vec<Span>,
    /// Over the entities, and then the relations.
    cursor: Cursor,
}

fn words(text: &str) -> Vec<Span> {
    let mut end = 0;
    let word = |word: &str| {
        let start = end;
        end += word.chars().count();
        (!word.trim().is_empty()).then_some(Span { start, end })
    };
    text.split_word_bounds().filter_map(word).collect()
}

fn cycled(at: usize, step: isize, len: usize) -> usize {
    (at + len).wrapping_add_signed(step) % len.max(1)
}

/// Replaces an annotation or adds one, and gives its index.
fn put<T>(list: &mut Vec<T>, at: Option<usize>, annotation: T) -> usize {
    match at {
        Some(at) => list[at] = annotation,
        None => list.push(annotation),
    }
    at.unwrap_or(list.len() - 1)
}

impl Annotator {
    fn new(record: &Record, passage: Option<usize>, state: &State) -> Self {
        let (record, words, rules) = (record.clone(), words(&record.text), state.rules.clone());
        Self { record, passage, slip: None, rules, words, cursor: Cursor::default() }
    }

    pub fn correct(state: &State, slip: &Slip, predicted: &Record) -> Dialog {
        let passage = slip.mistake.record;
        let mut annotator = Self::new(&state.dev[passage], Some(passage), state);
        annotator.select(slip.kind, slip.mistake.gold.unwrap_or(0));
        annotator.slip = Some((slip.clone(), predicted.clone()));
        let note = "Your file is untouched, and the corrected data can be exported.";
        Dialog::new(format!("Correct dev sentence {}", passage + 1), note, annotator)
    }

    pub fn example(state: &State, predicted: &Record) -> Dialog {
        let note = "Put right what the rules got wrong. Later iterations learn from it.";
        Dialog::new("Add an example", note, Self::new(predicted, None, state))
    }

    fn select(&mut self, kind: Kind, index: usize) {
        self.cursor.at = index + if kind == Kind::Relation { self.record.entities.len() } else { 0 };
    }

    fn selected(&self) -> Option<(Kind, usize)> {
        match self.cursor.at.checked_sub(self.record.entities.len()) {
            None => Some((Kind::Entity, self.cursor.at)),
            Some(index) => (index < self.record.relations.len()).then_some((Kind::Relation, index)),
        }
    }

    fn names(&self, kind: Kind) -> Vec<String> {
        let labels = self.rules.labels.iter().filter(|label| label.kind == kind && !label.is_none());
        labels.map(|label| label.name.clone()).collect()
    }

    fn relabel(&mut self, step: isize) -> Option<()> {
        let (kind, index) = self.selected()?;
        let names = self.names(kind);
        let label = match kind {
            Kind::Entity => &mut self.record.entities[index].label,
            Kind::Relation => &mut self.record.relations[index].label,
        };
        let at = names.iter().position(|name| name == label).unwrap_or(0);
        *label = names.get(cycled(at, step, names.len()))?.clone();
        Some(())
    }

    /// Moves one end by a word, which pushes the other before it; or to another mention.
    fn shift(&mut self, is_end: bool, step: isize) -> Option<()> {
        let (kind, index) = self.selected()?;
        if kind == Kind::Relation {
            let Relation { head, tail, .. } = &mut self.record.relations[index];
            let (moved, other) = if is_end { (tail, head) } else { (head, tail) };
            let to = cycled(*moved, step, self.record.entities.len());
            *other = if to == *other { *moved } else { *other };
            *moved = to;
            return Some(());
        }
        let span = &mut self.record.entities[index].span;
        let edge = |span: &Span| if is_end { span.end } else { span.start };
        let word = *match step {
            ..0 => self.words.iter().rfind(|word| edge(word) < edge(span))?,
            _ => self.words.iter().find(|word| edge(word) > edge(span))?,
        };
        *span = match is_end {
            true => Span { start: span.start.min(word.start), end: word.end },
            false => Span { start: word.start, end: span.end.max(word.end) },
        };
        Some(())
    }

    fn add_mention(&mut self) -> Option<()> {
        let is_free = |word: &&Span| self.record.entities.iter().all(|entity| !entity.span.overlaps(**word));
        let span = *self.words.iter().find(is_free).or(self.words.first())?;
        let entity = Entity { span, label: self.names(Kind::Entity).first()?.clone(), reason: None };
        self.cursor.at = put(&mut self.record.entities, None, entity);
        Some(())
    }

    fn add_relation(&mut self) -> Option<()> {
        let count = Some(self.record.entities.len()).filter(|&count| count > 1)?;
        let (head, label) = (self.cursor.at.min(count - 1), self.names(Kind::Relation).first()?.clone());
        let relation = Relation { head, tail: cycled(head, 1, count), label, reason: None };
        let index = put(&mut self.record.relations, None, relation);
        self.select(Kind::Relation, index);
        Some(())
    }

    fn delete(&mut self, (kind, index): (Kind, usize)) {
        let Record { entities, relations, .. } = &mut self.record;
        if kind == Kind::Relation {
            return drop(relations.remove(index));
        }
        entities.remove(index);
        relations.retain(|relation| relation.head != index && relation.tail != index);
        for end in relations.iter_mut().flat_map(|relation| [&mut relation.head, &mut relation.tail]) {
            *end -= usize::from(*end > index);
        }
    }

    /// Makes the gold say what the rules said, at the mistake that the user came from.
    fn accept(&mut self) -> Option<()> {
        let (Slip { kind, mistake, gold, .. }, predicted) = self.slip.take()?;
        let is_gold = |mark: ([Span; 2], &str)| gold.as_ref().is_some_and(|gold| (gold.0, &*gold.1) == mark);
        let old = self.record.marks(kind).position(is_gold);
        let Some(new) = mistake.predicted else {
            self.delete((kind, old?));
            return Some(());
        };
        let entities = &mut self.record.entities;
        let mut adopt = |index: usize, at: Option<usize>| {
            let entity = predicted.entities[index].clone();
            let at = at.or(entities.iter().position(|known| known.span == entity.span));
            put(entities, at, entity)
        };
        let index = if kind == Kind::Entity {
            adopt(new, old)
        } else {
            let relation = predicted.relations[new].clone();
            let [head, tail] = [relation.head, relation.tail].map(|end| adopt(end, None));
            put(&mut self.record.relations, old, Relation { head, tail, ..relation })
        };
        self.select(kind, index);
        Some(())
    }
}

impl Form for Annotator {
    fn change(&self) -> Change {
        let record = self.record.clone();
        match self.passage {
            Some(passage) => Change::Correct { passage, record },
            None => Change::Example(record),
        }
    }

    fn place(&self) -> Place {
        ANNOTATOR
    }

    fn height(&self) -> u16 {
        12
    }

    fn take(&mut self, input: &Input) -> bool {
        self.cursor.take(input);
        let Input::Action(action) = input else { return true };
        match action {
            Action::Left => self.relabel(-1),
            Action::Right => self.relabel(1),
            Action::StartLeft => self.shift(false, -1),
            Action::StartRight => self.shift(false, 1),
            Action::EndLeft => self.shift(true, -1),
            Action::EndRight => self.shift(true, 1),
            Action::Mention => self.add_mention(),
            Action::Link => self.add_relation(),
            Action::Delete => self.selected().map(|selected| self.delete(selected)),
            Action::Accept => self.accept(),
            _ => None,
        };
        true
    }

    fn draw(&mut self, page: &mut Page, mut area: Rect, _: &State) {
        let (theme, record, rules) = (page.theme, &self.record, &self.rules);
        let rows = annotations(record);
        self.cursor.at = self.cursor.at.min(rows.len().saturating_sub(1));
        let selected = rows.get(self.cursor.at);
        let sentence = theme.reading(rules, record, selected.map(|row| row.1), area.width, area.height / 2);
        page.lines(&mut area, sentence);
        take_top(&mut area, 1);

        let ends = if selected.is_some_and(|row| row.0 == Kind::Relation) {
            ["head", "tail"]
        } else {
            ["start", "end"]
        };
        let keys = [
            page.invite(&[Action::Left, Action::Right], "label"),
            page.invite(&[Action::StartLeft, Action::StartRight], ends[0]),
            page.invite(&[Action::EndLeft, Action::EndRight], ends[1]),
        ];
        page.right(take_bottom(&mut area, 1), keys.concat());
        let columns = [Column::wide("", 10), Column::wide("", 10)];
        page.rows(area, Table::choices(&columns, rows.len(), &mut self.cursor), |row, _| {
            let (kind, ends, label) = rows[row];
            let label =
                vec![span("‹ ", theme.faint), theme.named(rules, kind, label), span(" ›", theme.faint)];
            vec![mention(&record.text, ends).into(), Line::from(label)]
        });
    }
}
