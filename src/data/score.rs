//! Strict micro F1. A prediction counts only if its label and offsets are exact, and a repeat counts once.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use super::{ARGUMENT, Kind, Record, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub hits: u32,
    pub predicted: u32,
    pub gold: u32,
}

/// Percentages, which are 0 where there is nothing to divide by.
impl Counts {
    pub fn precision(&self) -> f32 {
        percent(self.hits, self.predicted)
    }

    pub fn recall(&self) -> f32 {
        percent(self.hits, self.gold)
    }

    pub fn f1(&self) -> f32 {
        percent(2 * self.hits, self.predicted + self.gold)
    }
}

fn percent(part: u32, whole: u32) -> f32 {
    100.0 * part as f32 / whole.max(1) as f32
}

impl Add for Counts {
    type Output = Counts;

    fn add(self, other: Counts) -> Counts {
        Counts {
            hits: self.hits + other.hits,
            predicted: self.predicted + other.predicted,
            gold: self.gold + other.gold,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        *self = *self + other;
    }
}

/// Sums over sentences of the products of F1's numerator and denominator: all that its variance needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Moments {
    top_top: f64,
    top_bottom: f64,
    bottom_bottom: f64,
}

impl Moments {
    fn observe(&mut self, sentence: Counts) {
        let (top, bottom) = (f64::from(2 * sentence.hits), f64::from(sentence.predicted + sentence.gold));
        self.top_top += top * top;
        self.top_bottom += top * bottom;
        self.bottom_bottom += bottom * bottom;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub total: Counts,
    pub labels: BTreeMap<String, Counts>,
    sentences: usize,
    total_moments: Moments,
    label_moments: BTreeMap<String, Moments>,
}

impl Score {
    /// `predicted[i]` answers `gold[i]`. Gold that is unplaced or has no answer counts as missed.
    pub fn of(gold: &[Record], predicted: &[Record], kind: Kind) -> Score {
        Score::tally(gold, predicted, kind, true)
    }

    /// Entities with their labels ignored, so `labels` is empty.
    pub fn of_spans(gold: &[Record], predicted: &[Record]) -> Score {
        Score::tally(gold, predicted, Kind::Entity, false)
    }

    fn tally(gold: &[Record], predicted: &[Record], kind: Kind, labelled: bool) -> Score {
        let mut score = Score { sentences: gold.len(), ..Score::default() };
        let mut labels = BTreeMap::<&str, (Counts, Moments)>::new();
        for (gold, predicted) in paired(gold, predicted) {
            let mut outcomes = compare(gold, predicted, kind, labelled);
            outcomes.sort_unstable_by_key(|outcome| outcome.label);
            let mut sentence = Counts::default();
            for group in outcomes.chunk_by(|a, b| a.label == b.label) {
                let counts = group.iter().map(Outcome::counts).fold(Counts::default(), Add::add);
                let (sum, moments) = labels.entry(group[0].label).or_default();
                *sum += counts;
                moments.observe(counts);
                sentence += counts;
            }
            score.total += sentence;
            score.total_moments.observe(sentence);
        }
        for (label, (counts, moments)) in labels.into_iter().filter(|_| labelled) {
            score.labels.insert(label.to_owned(), counts);
            score.label_moments.insert(label.to_owned(), moments);
        }
        score
    }

    /// Half the width of a 95% interval for F1, in points, for one label or for all.
    ///
    /// Mistakes come in clusters, so the sentence is the sampling unit. F1 is then a ratio of two sums
    /// over sentences, and the delta method gives its variance.
    pub fn interval(&self, label: Option<&str>) -> f32 {
        let (counts, moments) = match label {
            Some(label) => (self.labels.get(label), self.label_moments.get(label)),
            None => (Some(&self.total), Some(&self.total_moments)),
        };
        let (Some(counts), Some(moments)) = (counts, moments) else { return 0.0 };
        let bottom = f64::from((counts.predicted + counts.gold).max(1));
        let f1 = f64::from(2 * counts.hits) / bottom;
        let residuals = moments.top_top - 2.0 * f1 * moments.top_bottom + f1 * f1 * moments.bottom_bottom;
        let n = self.sentences.max(2) as f64;
        (196.0 * (residuals.max(0.0) * n / (n - 1.0)).sqrt() / bottom).min(100.0) as f32
    }
}

pub(super) fn paired<'a>(
    gold: &'a [Record],
    predicted: &'a [Record],
) -> impl Iterator<Item = (&'a Record, &'a Record)> {
    static NOTHING: Record =
        Record { text: String::new(), entities: Vec::new(), relations: Vec::new(), unplaced: Vec::new() };
    gold.iter().zip(predicted.iter().chain(std::iter::repeat(&NOTHING)))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Argument<'a> {
    Mention(Span, &'a str),
    String(&'a str),
}

/// What must be equal for a hit.
type Fact<'a> = (&'a str, Argument<'a>, Option<Argument<'a>>);

/// One distinct fact and who states it. Indices are into the entities or the relations.
pub(super) struct Outcome<'a> {
    pub label: &'a str,
    pub gold: Option<usize>,
    pub predicted: Option<usize>,
}

impl Outcome<'_> {
    fn counts(&self) -> Counts {
        let (gold, predicted) = (self.gold.is_some(), self.predicted.is_some());
        // Stated by neither means unplaced gold.
        Counts {
            hits: (gold && predicted).into(),
            predicted: predicted.into(),
            gold: (gold || !predicted).into(),
        }
    }
}

pub(super) fn compare<'a>(
    gold: &'a Record,
    predicted: &'a Record,
    kind: Kind,
    labelled: bool,
) -> Vec<Outcome<'a>> {
    let shown = |label: &'a str| if labelled { label } else { "" };
    let by_string = gold.entities.iter().chain(&predicted.entities).any(|entity| entity.label == ARGUMENT);
    let mut stated: Vec<(Fact, bool, usize)> = Vec::new();
    for (record, is_gold) in [(gold, true), (predicted, false)] {
        let argument = |index: usize| {
            let entity = &record.entities[index];
            if by_string && kind == Kind::Relation {
                Argument::String(entity.span.of(&gold.text))
            } else {
                Argument::Mention(entity.span, shown(&entity.label))
            }
        };
        stated.extend(record.labels(kind).enumerate().map(|(index, label)| {
            let (head, tail) = match kind {
                Kind::Entity => (index, None),
                Kind::Relation => (record.relations[index].head, Some(record.relations[index].tail)),
            };
            ((shown(label), argument(head), tail.map(argument)), is_gold, index)
        }));
    }
    stated.sort_unstable();
    let placed = stated.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let first = |side| same.iter().find(|(_, is_gold, _)| *is_gold == side).map(|(_, _, index)| *index);
        Outcome { label: same[0].0.0, gold: first(true), predicted: first(false) }
    });
    let unplaced = gold.unplaced.iter().filter(|unplaced| unplaced.kind == kind);
    placed
        .chain(unplaced.map(|lost| Outcome { label: shown(&lost.label), gold: None, predicted: None }))
        .collect()
}
