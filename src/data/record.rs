//! A text and what is marked in it.

use serde::{Deserialize, Serialize};

/// A range of a text in Unicode code points, end exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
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
        &rest[..byte(rest, self.end.saturating_sub(self.start))]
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
