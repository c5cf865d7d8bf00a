//! A state's scores and mistakes on dev, worked out once for all the screens.

use std::collections::HashMap;

use crate::data::{self, Kind, Mistake, MistakeClass, Record, Score, Span};
use crate::session::{Outcome, State};

/// A mistake with its two sides looked up.
#[derive(Clone, Debug, PartialEq)]
pub struct Slip {
    pub kind: Kind,
    pub mistake: Mistake,
    pub gold: Option<([Span; 2], String)>,
    pub predicted: Option<([Span; 2], String)>,
    /// Where it is counted in the confusion matrix.
    pub cell: (usize, usize),
}

impl Slip {
    /// Nothing for gold that has no place in its text.
    pub fn ends(&self) -> Option<[Span; 2]> {
        self.predicted.as_ref().or(self.gold.as_ref()).map(|side| side.0)
    }
}

/// Of entities, or of relations.
pub struct Tally {
    pub score: Score,
    pub baseline: Option<Score>,
    pub slips: Vec<Slip>,
    /// The gold labels, down, and the predicted ones, across. A last row holds what is spurious, and
    /// two last columns what has the wrong ends and what was missed.
    pub labels: Vec<String>,
    pub confusion: HashMap<(usize, usize), usize>,
}

pub struct Analysis {
    pub state: State,
    pub outcome: Outcome,
    tallies: [Tally; 2],
}

impl Analysis {
    pub fn of(state: State) -> Option<Self> {
        let (outcome, baseline) = (state.outcome()?, state.baseline());
        let tallies = [Kind::Entity, Kind::Relation].map(|kind| {
            let baseline = baseline.as_ref().map(|baseline| Score::of(&state.dev, &baseline.predicted, kind));
            Tally::of(&state.dev, &outcome.predicted, kind, baseline)
        });
        Some(Self { state, outcome, tallies })
    }

    pub fn tally(&self, kind: Kind) -> &Tally {
        &self.tallies[kind as usize]
    }
}

impl Tally {
    fn of(dev: &[Record], predictions: &[Record], kind: Kind, baseline: Option<Score>) -> Self {
        let score = Score::of(dev, predictions, kind);
        let labels: Vec<_> = score.labels.keys().cloned().collect();
        let hits = score.labels.values().enumerate().map(|(at, counts)| ((at, at), counts.hits as usize));
        let mut confusion: HashMap<_, _> = hits.collect();
        let slip = |mistake: Mistake| {
            let side = |records: &[Record], index: Option<usize>| {
                let (ends, label) = records.get(mistake.record)?.marks(kind).nth(index?)?;
                Some((ends, label.to_owned()))
            };
            let (gold, predicted) = (side(dev, mistake.gold), side(predictions, mistake.predicted));
            let [row, column] = [&gold, &predicted].map(|side| {
                side.as_ref().and_then(|side| labels.binary_search(&side.1).ok()).unwrap_or(labels.len())
            });
            let column = match mistake.class {
                MistakeClass::Missed => labels.len() + 1,
                MistakeClass::Boundary => labels.len(),
                MistakeClass::Label if row == column => labels.len(),
                MistakeClass::Label | MistakeClass::Spurious => column,
            };
            *confusion.entry((row, column)).or_default() += 1;
            Slip { kind, mistake, gold, predicted, cell: (row, column) }
        };
        let slips = data::mistakes(dev, predictions, kind).into_iter().map(slip).collect();
        Self { score, baseline, slips, labels, confusion }
    }
}
