//! Marks where mentions are, without labels: a linear tagger over each unit's states.

use std::ops::Range;

use super::linear::{Examples, Linear};
use super::passage::States;
use crate::filter::Finding;

const OUTSIDE: usize = 0;
const BEGIN: usize = 1;
const INSIDE: usize = 2;
const END: usize = 3;
const SINGLE: usize = 4;
pub const TAGS: usize = 5;
/// A unit is seen through its first token, its last token and the next unit's last.
pub const VIEWS: usize = 3;
const PENALTY: f32 = 30.0;

/// A run of units, and the probability that it is a mention.
pub type Find = (Range<usize>, f32);

fn features(states: &States, unit: usize, out: &mut [f32]) {
    let (first, rest) = out.split_at_mut(states.width);
    let (last, next) = rest.split_at_mut(states.width);
    states.first(unit, first);
    states.last(unit, last);
    states.last(unit + 1, next);
}

/// Fits a tagger to mentions that do not overlap. With `rehearse`, also gives what it finds in each
/// passage when it has not been fitted to that passage.
pub fn fit(states: &[States], mentions: &[Vec<Range<usize>>], rehearse: bool) -> (Linear, Vec<Vec<Find>>) {
    let (mut rows, mut targets) = (Vec::new(), Vec::new());
    for (passage, (states, mentions)) in states.iter().zip(mentions).enumerate() {
        let mut tags = vec![OUTSIDE; states.units()];
        for mention in mentions {
            tags[mention.clone()].fill(INSIDE);
            tags[mention.start] = BEGIN;
            tags[mention.end - 1] = if mention.len() == 1 { SINGLE } else { END };
        }
        rows.extend((0..tags.len()).map(|unit| (passage, unit)));
        targets.extend(tags);
    }
    let examples = Examples {
        width: VIEWS * states.first().map_or(0, |states| states.width),
        classes: TAGS,
        targets: &targets,
        features: &|row, out| features(&states[rows[row].0], rows[row].1, out),
        penalty: PENALTY,
        trusted: 0,
    };
    let mut finds = Vec::new();
    if rehearse {
        let mut tags = examples.held_out(|row| rows[row].0).into_iter();
        finds.extend(
            states.iter().map(|states| spans(&tags.by_ref().take(states.units()).collect::<Vec<_>>())),
        );
    }
    (examples.fit(), finds)
}

pub fn find(tagger: &Linear, states: &States) -> Vec<Find> {
    let mut row = vec![0.0; VIEWS * states.width];
    let tags = (0..states.units()).map(|unit| {
        features(states, unit, &mut row);
        tagger.log_probabilities(&row)
    });
    spans(&tags.collect::<Vec<_>>())
}

fn log_add(a: f32, b: f32) -> f32 {
    let (high, low) = (a.max(b), a.min(b));
    if low == f32::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// Each span's probability, summed over all well-formed taggings, from each unit's log probabilities.
fn spans(tags: &[Vec<f32>]) -> Vec<Find> {
    // The log mass of the taggings of the units so far that leave no mention open.
    let sweep = |tags: &mut dyn Iterator<Item = &Vec<f32>>, opens: usize, closes: usize| {
        let (mut masses, mut closed, mut open) = (vec![0.0], 0.0, f32::NEG_INFINITY);
        for tag in tags {
            let alone = closed + log_add(tag[OUTSIDE], tag[SINGLE]);
            (closed, open) =
                (log_add(alone, open + tag[closes]), log_add(closed + tag[opens], open + tag[INSIDE]));
            masses.push(closed);
        }
        masses
    };
    let (before, after) = (sweep(&mut tags.iter(), BEGIN, END), sweep(&mut tags.iter().rev(), END, BEGIN));
    let count = tags.len();
    let mut finds = Vec::new();
    for start in 0..count {
        let mut open = tags[start][BEGIN];
        for end in start + 1..=count {
            let own = if end == start + 1 { tags[start][SINGLE] } else { open + tags[end - 1][END] };
            let probability = (before[start] + own + after[count - end] - before[count]).exp();
            if probability >= *Finding::THRESHOLDS.start() {
                finds.push((start..end, probability.min(1.0)));
            }
            open += if end == start + 1 { 0.0 } else { tags[end - 1][INSIDE] };
        }
    }
    finds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ill_formed_taggings_get_no_probability() {
        // Of the four taggings, only BEGIN END (0.6 × 0.5) and SINGLE OUTSIDE (0.4 × 0.5) are well formed.
        let tags = [[0.0, 0.6, 0.0, 0.0, 0.4], [0.5, 0.0, 0.0, 0.5, 0.0]]
            .map(|tag: [f32; 5]| tag.map(f32::ln).to_vec());
        let found: Vec<_> = spans(&tags).into_iter().map(|(units, p)| (units, (p * 100.0).round())).collect();
        assert_eq!(found, [(0..1, 40.0), (0..2, 60.0)]);
    }
}
