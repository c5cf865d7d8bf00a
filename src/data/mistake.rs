//! Sorts what the scorer counts as wrong into kinds that a person can act on.

use serde::{Deserialize, Serialize};

use super::score::{compare, paired};
use super::{Kind, Record, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MistakeClass {
    /// Gold with no prediction near it.
    Missed,
    /// A prediction that overlaps gold.
    Boundary,
    /// The right offsets with the wrong label, or for a relation the wrong direction or argument label.
    Label,
    /// A prediction with no gold near it.
    Spurious,
}

/// `gold` and `predicted` index that record's entities or relations. Unplaced gold is missed and has neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mistake {
    pub record: usize,
    pub class: MistakeClass,
    pub gold: Option<usize>,
    pub predicted: Option<usize>,
}

/// Every miss and every false prediction that [`super::Score::of`] counts, once each, in text order.
pub fn mistakes(gold: &[Record], predicted: &[Record], kind: Kind) -> Vec<Mistake> {
    let mut all = Vec::new();
    for (record, (gold, predicted)) in paired(gold, predicted).enumerate() {
        let outcomes = compare(gold, predicted, kind, true);
        let (gold, predicted) = (places(gold, kind), places(predicted, kind));
        let mut unmatched: Vec<usize> =
            outcomes.iter().filter(|outcome| outcome.gold.is_none()).filter_map(|o| o.predicted).collect();
        let misses = outcomes.iter().filter(|outcome| outcome.predicted.is_none());
        let mut found: Vec<_> = misses
            .map(|miss| Mistake { record, class: MistakeClass::Missed, gold: miss.gold, predicted: None })
            .collect();

        // Exact offsets pair first, so that a nested neighbour cannot take their partner.
        type Test = fn(Span, Span) -> bool;
        let tests: [(_, Test); 2] =
            [(MistakeClass::Label, |a, b| a == b), (MistakeClass::Boundary, Span::overlaps)];
        for (class, agree) in tests {
            for mistake in found.iter_mut().filter(|mistake| mistake.predicted.is_none()) {
                let Some(wanted) = mistake.gold.map(|index| gold[index]) else { continue };
                let near = |&index: &usize| {
                    let given = predicted[index];
                    agree(wanted.0, given.0) && agree(wanted.1, given.1)
                };
                if let Some(at) = unmatched.iter().position(near) {
                    (mistake.class, mistake.predicted) = (class, Some(unmatched.remove(at)));
                }
            }
        }
        let spurious =
            |index| Mistake { record, class: MistakeClass::Spurious, gold: None, predicted: Some(index) };
        found.extend(unmatched.into_iter().map(spurious));
        found.sort_by_key(|mistake| {
            let in_gold = mistake.gold.map(|index| gold[index]);
            in_gold.or(mistake.predicted.map(|index| predicted[index]))
        });
        all.append(&mut found);
    }
    all
}

/// Each relation's arguments in text order, or each entity's span twice.
fn places(record: &Record, kind: Kind) -> Vec<(Span, Span)> {
    record.marks(kind).map(|([head, tail], _)| (head.min(tail), head.max(tail))).collect()
}
