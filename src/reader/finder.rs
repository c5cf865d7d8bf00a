//! The supervised part of the reader: where mentions and related pairs are, but never their labels.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::gate::CERTAIN;
use super::linear::Linear;
use super::passage::{Passage, States};
use super::tagger::{self, Find, Mention};
use super::{Reader, pairs};
use crate::data::{Kind, Record, Span};
use crate::filter::{PairCandidate, Slate, SpanCandidate};

/// Mentions nested deeper than this, or too rarely to learn from, are not looked for.
const DEEPEST: usize = 3;
const FEWEST_NESTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finder {
    /// One tagger for the outermost mentions, one for those directly inside them, and so on.
    taggers: Vec<Linear>,
    pruner: Option<Linear>,
}

/// What the finder offers in a training passage when it has not been fitted to it, each with its
/// promise. Pairs are chosen among the gold mentions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rehearsal(pub Vec<(Kind, [Span; 2], f32)>);

/// A passage's mentions, each at the least depth where it overlaps no longer one.
fn layers(passage: &Passage, record: &Record, types: &[&str]) -> Vec<Vec<Mention>> {
    let kind =
        |label: &str| types.iter().position(|&kind| kind == label).unwrap_or(0).min(tagger::MOST_TYPES - 1);
    let mut mentions: Vec<_> =
        record.entities.iter().map(|entity| (passage.cover(entity.span), kind(&entity.label))).collect();
    mentions.sort_by_key(|(units, _)| (Reverse(units.len()), units.start));
    mentions.dedup_by_key(|(units, _)| units.clone());
    let mut layers = vec![Vec::<Mention>::new(); DEEPEST];
    for (units, kind) in mentions.into_iter().filter(|(units, _)| !units.is_empty()) {
        let clear = |(other, _): &Mention| other.end <= units.start || units.end <= other.start;
        if let Some(layer) = layers.iter_mut().find(|layer| layer.iter().all(clear)) {
            layer.push((units, kind));
        }
    }
    layers
}

/// The finds of each depth as one list in text order, each with its likeliest depth.
fn merge(depths: impl Iterator<Item = Vec<Find>>) -> Vec<(Find, usize)> {
    let mut found: Vec<_> = depths
        .enumerate()
        .flat_map(|(depth, finds)| finds.into_iter().map(move |find| (find, depth)))
        .collect();
    found.sort_by(|(a, _), (b, _)| (a.0.start, a.0.end).cmp(&(b.0.start, b.0.end)).then(b.1.total_cmp(&a.1)));
    // Two taggers that each half believe in a span disagree only about its depth.
    found.dedup_by(|(lesser, _), (kept, _)| {
        let is_same = lesser.0 == kept.0;
        kept.1 = if is_same { (kept.1 + lesser.1).min(1.0) } else { kept.1 };
        is_same
    });
    found
}

fn promise(probability: f32) -> f32 {
    pairs::hundredths((probability / (1.001 - probability)).ln())
}

impl Finder {
    pub fn fit(
        task: Kind,
        records: &[Record],
        passages: &[Passage],
        states: &[States],
    ) -> (Self, Vec<Rehearsal>) {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        records
            .iter()
            .flat_map(|record| record.labels(Kind::Entity))
            .for_each(|label| *counts.entry(label).or_default() += 1);
        let mut types: Vec<_> = counts.keys().copied().collect();
        types.sort_by_key(|label| Reverse(counts[label]));

        let layers: Vec<_> =
            passages.iter().zip(records).map(|(passage, record)| layers(passage, record, &types)).collect();
        let depths =
            (0..DEEPEST).map(|depth| layers.iter().map(|layers| layers[depth].clone()).collect::<Vec<_>>());
        let learnable = |(depth, mentions): &(usize, Vec<Vec<_>>)| {
            *depth == 0 || mentions.iter().flatten().count() >= FEWEST_NESTED
        };
        let fits =
            depths.enumerate().take_while(learnable).map(|(_, mentions)| tagger::fit(states, &mentions));
        let (taggers, finds): (Vec<_>, Vec<_>) = fits.unzip();

        let rehearse = |(at, passage): (usize, &Passage)| {
            let found = merge(finds.iter().map(|finds| finds[at].clone())).into_iter();
            Rehearsal(
                found.map(|((units, p), _)| (Kind::Entity, [passage.span(units); 2], promise(p))).collect(),
            )
        };
        let mut rehearsals: Vec<_> = passages.iter().enumerate().map(rehearse).collect();
        let pruner = (task == Kind::Relation).then(|| fit_pruner(records, passages, states, &mut rehearsals));
        (Self { taggers, pruner }, rehearsals)
    }

    pub fn finds_pairs(&self) -> bool {
        self.pruner.is_some()
    }

    fn fits(&self, width: usize) -> bool {
        let is_tagger =
            |tagger: &Linear| tagger.fits(tagger::VIEWS * width, tagger.outputs().max(tagger::TAGS + 1));
        self.taggers.iter().all(is_tagger)
            && self.pruner.iter().all(|pruner| pruner.fits(pairs::width(width), pairs::DIRECTIONS))
    }
}

fn fit_pruner(
    records: &[Record],
    passages: &[Passage],
    states: &[States],
    rehearsals: &mut [Rehearsal],
) -> Linear {
    let distinct = |(record, passage): (&Record, &Passage)| {
        let mut spans: Vec<_> = record.entities.iter().map(|entity| entity.span).collect();
        spans.retain(|&span| !passage.cover(span).is_empty());
        spans.sort();
        spans.dedup();
        spans
    };
    let spans: Vec<Vec<Span>> = records.iter().zip(passages).map(distinct).collect();
    let covers = |(spans, passage): (&Vec<Span>, &Passage)| {
        spans.iter().map(|&span| (passage.cover(span), 1.0)).collect()
    };
    let mentions: Vec<Vec<Find>> = spans.iter().zip(passages).map(covers).collect();
    let (pruner, shortlists) = pairs::fit(states, &mentions, |at, (head, tail)| {
        records[at].marks(Kind::Relation).any(|(ends, _)| ends == [spans[at][head], spans[at][tail]])
    });
    for ((rehearsal, shortlist), spans) in rehearsals.iter_mut().zip(shortlists).zip(spans) {
        let placed =
            |(head, tail, promise): pairs::Pair| (Kind::Relation, [spans[head], spans[tail]], promise);
        rehearsal.0.extend(shortlist.into_iter().map(placed));
    }
    pruner
}

/// The runs of units that spell one of `strings`.
fn occurrences(passage: &Passage, text: &str, strings: &[String]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for string in strings {
        for start in passage.units.iter().map(|unit| unit.span.start) {
            let span = Span { start, end: start + string.chars().count() };
            let units = passage.cover(span);
            if !units.is_empty() && passage.span(units.clone()) == span && span.of(text) == string {
                found.push(units);
            }
        }
    }
    found
}

impl Reader {
    /// Adds the candidates in `passages`, which are numbered from `first`, to a slate. They have no
    /// confidence until a gate gives them one.
    pub fn find(
        &mut self,
        finder: &Finder,
        always: &[String],
        (first, texts, passages): (usize, &[&str], &[Passage]),
        slate: &mut Slate,
    ) -> Result<()> {
        ensure!(finder.fits(self.model.state_width()), "the finder does not fit this model");
        for (at, states) in self.states(passages)?.iter().enumerate() {
            let mut found = merge(finder.taggers.iter().map(|tagger| tagger::find(tagger, states)));
            let listed = occurrences(&passages[at], texts[at], always);
            found.retain(|((units, _), _)| !listed.contains(units));
            found.extend(listed.iter().map(|units| ((units.clone(), 1.0), 0)));
            found.sort_by_key(|((units, _), _)| (units.start, units.end));

            let base = slate.spans.len();
            slate.spans.extend(found.iter().map(|((units, probability), depth)| SpanCandidate {
                passage: first + at,
                span: passages[at].span(units.clone()),
                depth: *depth,
                promise: if listed.contains(units) { CERTAIN } else { promise(*probability) },
                confidence: 0.0,
                resembles: Vec::new(),
            }));
            let finds: Vec<Find> = found.into_iter().map(|(find, _)| find).collect();
            let pairs = finder.pruner.iter().flat_map(|pruner| pairs::prune(pruner, states, &finds));
            slate.pairs.extend(pairs.map(|(head, tail, promise)| PairCandidate {
                head: base + head,
                tail: base + tail,
                promise,
                confidence: 0.0,
                resembles: Vec::new(),
            }));
        }
        Ok(())
    }
}
