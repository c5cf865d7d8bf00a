//! Builds a record from annotations that may be wrong. Every reader's annotations pass through here.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::notes::Notes;
use crate::data::{Entity, Kind, Reason, Record, Relation, Span, Unplaced, excerpt};

const MAX_LABEL_LENGTH: usize = 200;

pub struct Draft<'a> {
    pub notes: &'a mut Notes,
    pub chars: Vec<char>,
    record: Record,
    /// Where each token lies, if the text was made from tokens.
    tokens: Vec<Span>,
    mentions: HashMap<Span, Vec<usize>>,
    links: HashSet<(usize, usize, String)>,
}

impl<'a> Draft<'a> {
    pub fn new(text: String, notes: &'a mut Notes) -> Self {
        let chars = text.chars().collect();
        let record = Record { text, ..Record::default() };
        Draft { notes, chars, record, tokens: Vec::new(), mentions: HashMap::new(), links: HashSet::new() }
    }

    pub fn of_tokens(words: &[String], notes: &'a mut Notes) -> Self {
        let mut start = 0;
        let place = |word: &String| {
            let span = Span { start, end: start + word.chars().count() };
            start = span.end + 1;
            span
        };
        Draft { tokens: words.iter().map(place).collect(), ..Draft::new(words.join(" "), notes) }
    }

    /// The span from the first of these tokens to the last, both included.
    pub fn tokens(&self, first: i64, last: i64) -> Option<Span> {
        let token = |index| self.tokens.get(usize::try_from(index).ok()?);
        Some(token(first)?.cover(*token(last)?)).filter(|_| first <= last)
    }

    /// Adds a mention that is given by its first and last token, and returns its index if it has a place.
    pub fn token_entity(&mut self, first: i64, last: i64, label: &str) -> Result<Option<usize>> {
        match self.tokens(first, last) {
            Some(span) => self.entity(span, label, None),
            None => self.lose(
                Kind::Entity,
                label,
                "a mention's tokens are not in its sentence, so it counts as missed",
                format_args!("{label} at tokens {first} to {last}"),
            ),
        }
    }

    /// Adds a mention that lies within the text, and returns its index unless it is blank.
    pub fn entity(&mut self, given: Span, label: &str, reason: Option<Reason>) -> Result<Option<usize>> {
        let label = checked(label)?;
        let span = given.trimmed(&self.chars);
        let example = format_args!("{label} at {}..{}", given.start, given.end);
        if span.is_empty() {
            return self.lose(Kind::Entity, label, "a mention is blank, so it counts as missed", example);
        }
        if span != given {
            self.notes.add("a mention began or ended with a space, which was trimmed", example);
        }
        let entities = &mut self.record.entities;
        let here = self.mentions.entry(span).or_default();
        if let Some(&same) = here.iter().find(|&&index| entities[index].label == label) {
            self.notes.add("a mention is given twice, and counts once", example);
            return Ok(Some(same));
        }
        if !here.is_empty() {
            ensure!(here.len() < super::MAX_LABELS, "one mention has more than {} labels", super::MAX_LABELS);
            self.notes.add("a mention has more than one label", example);
        }
        here.push(entities.len());
        entities.push(Entity { span, label: label.to_owned(), reason });
        Ok(Some(entities.len() - 1))
    }

    /// The first mention with exactly this span.
    pub fn mention_at(&self, span: Span) -> Option<usize> {
        self.mentions.get(&span.trimmed(&self.chars))?.first().copied()
    }

    pub fn relation(
        &mut self,
        (head, tail): (Option<usize>, Option<usize>),
        label: &str,
        reason: Option<Reason>,
    ) -> Result<()> {
        let label = checked(label)?;
        let (Some(head), Some(tail)) = (head, tail) else {
            let doubt = "a relation's argument is not a usable mention, so it counts as missed";
            return self.lose(Kind::Relation, label, doubt, label).map(drop);
        };
        if self.links.insert((head, tail, label.to_owned())) {
            self.record.relations.push(Relation { head, tail, label: label.to_owned(), reason });
        } else {
            self.notes.add("a relation is given twice, and counts once", label);
        }
        Ok(())
    }

    /// Keeps an annotation that has no place. The result is the index that it lacks.
    pub fn lose(
        &mut self,
        kind: Kind,
        label: &str,
        doubt: &'static str,
        example: impl Display,
    ) -> Result<Option<usize>> {
        self.record.unplaced.push(Unplaced { kind, label: checked(label)?.to_owned() });
        self.notes.add(doubt, example);
        Ok(None)
    }

    /// Whether this position is inside a word, in a script that puts spaces between words.
    pub fn splits_word(&self, at: usize) -> bool {
        let in_word = |c: &char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
        at > 0 && self.chars.get(at - 1..=at).is_some_and(|pair| pair.iter().all(in_word))
    }

    pub fn finish(self) -> Record {
        self.record
    }
}

fn checked(label: &str) -> Result<&str> {
    let label = label.trim();
    ensure!(!label.is_empty(), "expected a label, found an empty string");
    ensure!(
        label.chars().count() <= MAX_LABEL_LENGTH,
        "the label \"{}\" is longer than the limit of {MAX_LABEL_LENGTH} characters",
        excerpt(label)
    );
    ensure!(!label.contains(char::is_control), "the label \"{}\" holds a control character", excerpt(label));
    Ok(label)
}
