//! The supervised part of the reader: where mentions and related pairs are, but never their labels.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::linear::Linear;
use super::passage::{Passage, States};
use super::tagger::{self, Find};
use super::{Reader, pairs};
use crate::data::{Kind, Record, Span};
use crate::filter::{Finding, PairCandidate, Slate, SpanCandidate};

/// Mentions nested deeper than this, or too rarely to learn from, are not looked for.
const DEEPEST: usize = 3;
const FEWEST_NESTED: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finder {
    /// One tagger for the outermost mentions, one for those directly inside them, and so on.
    taggers: Vec<Linear>,
    pruner: Option<Linear>,
}

/// How the finder does on a training passage when it has not been fitted to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rehearsal {
    /// Finds that touch no mention. `(none)` rules learn from these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub false_finds: Vec<Span>,
    /// The pairs of gold mentions that the pruner lets through, with their promise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<([Span; 2], f32)>,
}

pub(super) fn rounded(confidence: f32) -> f32 {
    (confidence * 1e3).round() / 1e3
}

/// A passage's mentions, each at the least depth where it overlaps no longer one.
fn layers(passage: &Passage, record: &Record) -> Vec<Vec<Range<usize>>> {
    let mut mentions: Vec<_> = record.entities.iter().map(|entity| passage.cover(entity.span)).collect();
    mentions.sort_by_key(|mention| (std::cmp::Reverse(mention.len()), mention.start));
    mentions.dedup();
    let mut layers = vec![Vec::<Range<usize>>::new(); DEEPEST];
    for mention in mentions.into_iter().filter(|mention| !mention.is_empty()) {
        let clear = |other: &Range<usize>| other.end <= mention.start || mention.end <= other.start;
        if let Some(layer) = layers.iter_mut().find(|layer| layer.iter().all(clear)) {
            layer.push(mention);
        }
    }
    layers
}

impl Finder {
    pub fn fit(
        task: Kind,
        records: &[Record],
        passages: &[Passage],
        states: &[States],
    ) -> (Self, Vec<Rehearsal>) {
        let layers: Vec<_> =
            passages.iter().zip(records).map(|(passage, record)| layers(passage, record)).collect();
        let mut rehearsals = vec![Rehearsal::default(); records.len()];
        let mut finder = Self { taggers: Vec::new(), pruner: None };
        for depth in 0..DEEPEST {
            let mentions: Vec<_> = layers.iter().map(|layers| layers[depth].clone()).collect();
            if depth > 0 && mentions.iter().map(Vec::len).sum::<usize>() < FEWEST_NESTED {
                break;
            }
            let (tagger, finds) = tagger::fit(states, &mentions, depth == 0);
            finder.taggers.push(tagger);
            for (at, finds) in finds.into_iter().enumerate() {
                let offered = finds.into_iter().filter(|find| find.1 >= Finding::default().threshold);
                let spans = offered.map(|(units, _)| passages[at].span(units));
                let is_false =
                    |span: &Span| records[at].entities.iter().all(|entity| !entity.span.overlaps(*span));
                rehearsals[at].false_finds.extend(spans.filter(is_false));
            }
        }
        if task == Kind::Relation {
            finder.pruner = Some(fit_pruner(records, passages, states, &mut rehearsals));
        }
        (finder, rehearsals)
    }

    fn fits(&self, width: usize) -> bool {
        self.taggers
            .iter()
            .all(|tagger| tagger.classes() == tagger::TAGS && tagger.fits(tagger::VIEWS * width))
            && self.pruner.iter().all(|pruner| pruner.classes() == 2 && pruner.fits(pairs::width(width)))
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
        rehearsal
            .pairs
            .extend(shortlist.into_iter().map(|(head, tail, promise)| ([spans[head], spans[tail]], promise)));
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
    /// Adds the candidates in `passages`, which are numbered from `first`, to a slate. Pairs have no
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
            let mut found: Vec<(Find, usize)> = Vec::new();
            for (depth, tagger) in finder.taggers.iter().enumerate() {
                // Just short of certain, so that a string that a person listed comes first.
                found.extend(
                    tagger::find(tagger, states)
                        .into_iter()
                        .map(|(units, p)| ((units, rounded(p).min(0.999)), depth)),
                );
            }
            found.extend(
                occurrences(&passages[at], texts[at], always).into_iter().map(|units| ((units, 1.0), 0)),
            );
            found.sort_by(|(a, _), (b, _)| {
                (a.0.start, a.0.end).cmp(&(b.0.start, b.0.end)).then(b.1.total_cmp(&a.1))
            });
            // Two taggers that each half believe in a span disagree only about its depth.
            found.dedup_by(|(lesser, _), (kept, _)| {
                let same = lesser.0 == kept.0;
                if same {
                    kept.1 = rounded(kept.1 + lesser.1).min(0.999).max(kept.1);
                }
                same
            });

            let base = slate.spans.len();
            slate.spans.extend(found.iter().map(|((units, confidence), depth)| SpanCandidate {
                passage: first + at,
                span: passages[at].span(units.clone()),
                depth: *depth,
                confidence: *confidence,
            }));
            let finds: Vec<Find> = found.into_iter().map(|(find, _)| find).collect();
            let pairs = finder.pruner.iter().flat_map(|pruner| pairs::prune(pruner, states, &finds));
            slate.pairs.extend(pairs.map(|(head, tail, promise)| PairCandidate {
                head: base + head,
                tail: base + tail,
                promise,
                confidence: 0.0,
            }));
        }
        Ok(())
    }
}
