//! The candidates that rules vote on.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Kind, Span};

/// The factor on a rule's vote where the candidate is nothing like the rule's training candidates.
pub const UNLIKE: f32 = 0.001;

/// Labels whose training candidates a candidate resembles, each to a degree up to 1.
pub type Resemblance = Vec<(Arc<str>, f32)>;

/// What the gate makes of a candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub confidence: f32,
    pub resembles: Resemblance,
}

/// A span that the finder offers. Its confidence and resemblance come from a [`Judgement`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpanCandidate {
    /// An index into the texts that were read.
    pub passage: usize,
    pub span: Span,
    /// How many mentions enclose it. Mentions of one depth never overlap.
    pub depth: usize,
    /// The log odds that the finder gave it, before its cue was read.
    pub promise: f32,
    #[serde(skip)]
    pub confidence: f32,
    #[serde(skip)]
    pub resembles: Resemblance,
}

/// An ordered pair of [`Slate::spans`] that may be related.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairCandidate {
    pub head: usize,
    pub tail: usize,
    pub promise: f32,
    #[serde(skip)]
    pub confidence: f32,
    #[serde(skip)]
    pub resembles: Resemblance,
}

/// The candidates in some passages, in passage order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slate {
    pub spans: Vec<SpanCandidate>,
    pub pairs: Vec<PairCandidate>,
}

impl Slate {
    pub fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::Entity => self.spans.len(),
            Kind::Relation => self.pairs.len(),
        }
    }

    pub fn promise(&self, kind: Kind, candidate: usize) -> f32 {
        match kind {
            Kind::Entity => self.spans[candidate].promise,
            Kind::Relation => self.pairs[candidate].promise,
        }
    }

    pub fn judge(&mut self, kind: Kind, candidate: usize, Judgement { confidence, resembles }: Judgement) {
        match kind {
            Kind::Entity => {
                self.spans[candidate] = SpanCandidate { confidence, resembles, ..self.spans[candidate] }
            }
            Kind::Relation => {
                self.pairs[candidate] = PairCandidate { confidence, resembles, ..self.pairs[candidate] }
            }
        }
    }

    /// For each label that any candidate resembles, the factor of its look-alike rules on every candidate.
    pub(super) fn likeness(&self) -> HashMap<(Kind, &str), Vec<f32>> {
        let spans = self.spans.iter().enumerate().map(|(at, span)| (Kind::Entity, at, &span.resembles));
        let pairs = self.pairs.iter().enumerate().map(|(at, pair)| (Kind::Relation, at, &pair.resembles));
        let mut likeness = HashMap::new();
        for (kind, candidate, resembles) in spans.chain(pairs) {
            for (label, degree) in resembles {
                likeness.entry((kind, &**label)).or_insert_with(|| vec![UNLIKE; self.count(kind)])
                    [candidate] = *degree;
            }
        }
        likeness
    }

    /// A candidate's passage, head and tail. A span is its own head and tail.
    pub fn place(&self, kind: Kind, candidate: usize) -> (usize, [Span; 2]) {
        let ends = match kind {
            Kind::Entity => [candidate; 2],
            Kind::Relation => [self.pairs[candidate].head, self.pairs[candidate].tail],
        };
        (self.spans[ends[0]].passage, ends.map(|end| self.spans[end].span))
    }
}
