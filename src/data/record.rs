//! A text and what is marked in it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// A range of a text in Unicode code points, end exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn len(self) -> usize {
        self.end.saturating_sub(self.start)
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The smallest span that holds both.
    pub fn cover(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// Without the white space at either end, which may leave nothing.
    pub(super) fn trimmed(self, text: &[char]) -> Span {
        let start = self.start + text[self.start..self.end].iter().take_while(|c| c.is_whitespace()).count();
        let end = self.end - text[start..self.end].iter().rev().take_while(|c| c.is_whitespace()).count();
        Span { start, end }
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The part of `text` that this span covers.
    pub fn of(self, text: &str) -> &str {
        let byte = |text: &str, n| text.char_indices().nth(n).map_or(text.len(), |(at, _)| at);
        let rest = &text[byte(text, self.start)..];
        &rest[..byte(rest, self.len())]
    }
}

/// Why a prediction was made. Gold annotations have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    /// The rule that gave the largest vote.
    pub rule: String,
    /// From 0 to 1.
    pub score: f32,
}

/// A labelled mention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    #[serde(flatten)]
    pub span: Span,
    pub label: String,
    #[serde(flatten)]
    pub reason: Option<Reason>,
}

/// A labelled, directed link. `head` and `tail` index the record's entities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    pub head: usize,
    pub tail: usize,
    pub label: String,
    #[serde(flatten)]
    pub reason: Option<Reason>,
}

/// A gold annotation that has no usable place in its text. It still counts in a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unplaced {
    pub kind: Kind,
    pub label: String,
}

/// What a label applies to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Entity,
    Relation,
}

/// The label of a relation's argument in data that gives only its string.
pub const ARGUMENT: &str = "ARGUMENT";

/// A text with its entities and relations, gold or predicted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub text: String,
    #[serde(default)]
    pub entities: Vec<Entity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relations: Vec<Relation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unplaced: Vec<Unplaced>,
}

impl Record {
    /// The label of each annotation of this kind that has a place in the text, repeats included.
    pub fn labels(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let (entities, relations) = match kind {
            Kind::Entity => (&self.entities[..], &[][..]),
            Kind::Relation => (&[][..], &self.relations[..]),
        };
        entities.iter().map(|e| e.label.as_str()).chain(relations.iter().map(|r| r.label.as_str()))
    }

    /// The head, tail and label of each annotation of this kind. A mention is its own head and tail.
    pub fn marks(&self, kind: Kind) -> impl Iterator<Item = ([Span; 2], &str)> {
        let ends = move |at: usize| match kind {
            Kind::Entity => [at; 2],
            Kind::Relation => [self.relations[at].head, self.relations[at].tail],
        };
        self.labels(kind)
            .enumerate()
            .map(move |(at, label)| (ends(at).map(|end| self.entities[end].span), label))
    }

    /// The labels of the entities and then of the relations.
    pub fn all_labels(&self) -> impl Iterator<Item = (Kind, &str)> {
        let of = |kind| self.labels(kind).map(move |label| (kind, label));
        of(Kind::Entity).chain(of(Kind::Relation))
    }

    /// Makes the earlier mention the head of each relation with one of these labels, and removes repeats.
    pub fn orient(&mut self, symmetric: &[String]) {
        let mut seen = HashSet::new();
        self.relations.retain_mut(|relation| {
            let place = |index: usize| (self.entities[index].span, &self.entities[index].label);
            if symmetric.contains(&relation.label) && place(relation.tail) < place(relation.head) {
                std::mem::swap(&mut relation.head, &mut relation.tail);
            }
            seen.insert((place(relation.head), place(relation.tail), relation.label.clone()))
        });
    }

    /// Takes over the annotations of a part of this text that starts at code point `offset`.
    pub fn absorb(&mut self, part: Record, offset: usize) {
        let first = self.entities.len();
        self.entities.extend(part.entities.into_iter().map(|entity| Entity {
            span: Span { start: entity.span.start + offset, end: entity.span.end + offset },
            ..entity
        }));
        self.relations.extend(part.relations.into_iter().map(|relation| Relation {
            head: relation.head + first,
            tail: relation.tail + first,
            ..relation
        }));
        self.unplaced.extend(part.unplaced);
    }
}

/// Slices one text many times. [`Span::of`] walks the text on each call, which is quadratic in a document.
pub struct Slicer<'a> {
    text: &'a str,
    bytes: Vec<usize>,
}

impl<'a> Slicer<'a> {
    pub fn new(text: &'a str) -> Self {
        Slicer { text, bytes: text.char_indices().map(|(at, _)| at).collect() }
    }

    pub fn slice(&self, span: Span) -> &'a str {
        let byte = |point: usize| self.bytes.get(point).copied().unwrap_or(self.text.len());
        &self.text[byte(span.start)..byte(span.start + span.len())]
    }
}
