//! Marks where mentions are: a linear-chain CRF over each unit's states.
//!
//! Inside, it guesses a rough type for each unit, because a change of type is what separates
//! "cheap" from "italian". The types are summed out: a find has no label.

use std::ops::Range;

use super::linear::{Examples, Linear, penalty};
use super::passage::States;
use crate::filter::Finding;

const OUTSIDE: usize = 0;
const BEGIN: usize = 1;
const INSIDE: usize = 2;
const END: usize = 3;
const SINGLE: usize = 4;
/// A unit has a score for each tag, and then one for each type.
pub const TAGS: usize = 5;
/// Fitting takes time in proportion to the types, so the rarer labels share the last one.
pub const MOST_TYPES: usize = 10;
const TYPE_WEIGHT: f32 = 0.6;
/// A unit is seen through its first token, its last token and the next unit's last.
pub const VIEWS: usize = 3;
const PENALTY_PER_UNIT: f32 = 0.04;

/// A run of units, and the probability that it is a mention.
pub type Find = (Range<usize>, f32);
/// A run of units and its type.
pub type Mention = (Range<usize>, usize);

fn features(states: &States, unit: usize, out: &mut [f32]) {
    let (first, rest) = out.split_at_mut(states.width);
    let (last, next) = rest.split_at_mut(states.width);
    states.first(unit, first);
    states.last(unit, last);
    states.last(unit + 1, next);
}

/// Fits a tagger to mentions that do not overlap. Also gives what it finds in each passage when it
/// has not been fitted to that passage.
pub fn fit(states: &[States], mentions: &[Vec<Mention>]) -> (Linear, Vec<Vec<Find>>) {
    let types = mentions.iter().flatten().map(|mention| mention.1 + 1).max().unwrap_or(1);
    let rows: Vec<_> = states.iter().map(States::units).collect();
    let examples = Examples {
        width: VIEWS * states.first().map_or(0, |states| states.width),
        outputs: TAGS + types,
        rows: &rows,
        features: &|passage, unit, out| features(&states[passage], unit, out),
        loss: &|passage, scores| loss(scores, &mentions[passage]),
        penalty: penalty(&rows, PENALTY_PER_UNIT),
        trusted: 0,
    };
    (examples.fit(), examples.held_out().iter().map(|scores| Lattice::new(scores).finds()).collect())
}

pub fn find(tagger: &Linear, states: &States) -> Vec<Find> {
    let mut row = vec![0.0; VIEWS * states.width];
    let scores = (0..states.units()).map(|unit| {
        features(states, unit, &mut row);
        tagger.scores(&row)
    });
    Lattice::new(&scores.collect::<Vec<_>>()).finds()
}

/// The negative log probability of the gold tagging. Replaces each score with the slope of that.
fn loss(scores: &mut [Vec<f32>], mentions: &[Mention]) -> f32 {
    let lattice = Lattice::new(scores);
    let mut gold = vec![(OUTSIDE, None); scores.len()];
    for (units, kind) in mentions {
        gold[units.clone()].fill((INSIDE, Some(*kind)));
        gold[units.start].0 = BEGIN;
        gold[units.end - 1].0 = if units.len() == 1 { SINGLE } else { END };
    }
    let mut loss = lattice.log_total;
    for (unit, (scores, (tag, kind))) in scores.iter_mut().zip(gold).enumerate() {
        loss -= f64::from(scores[tag] + kind.map_or(0.0, |kind| TYPE_WEIGHT * scores[TAGS + kind]));
        lattice.expectations(unit, scores);
        scores[tag] -= 1.0;
        kind.inspect(|kind| scores[TAGS + kind] -= TYPE_WEIGHT);
    }
    loss as f32
}

/// The mass of the taggings on one side of a gap between units: those that leave no mention open
/// across it, and those that leave one of each type open.
#[derive(Clone)]
struct Mass {
    closed: f64,
    open: Vec<f64>,
}

/// All well-formed taggings of a passage, scaled so that masses multiply to probabilities.
struct Lattice {
    /// For each unit, the factor of each tag and each type.
    factors: Vec<Vec<f64>>,
    before: Vec<Mass>,
    after: Vec<Mass>,
    log_total: f64,
}

impl Mass {
    /// One unit further, in the direction in which `opens` starts a mention.
    fn step(&self, factors: &[f64], opens: usize, closes: usize) -> Self {
        let types = || factors[TAGS..].iter().zip(&self.open);
        let ending =
            types().map(|(kind, open)| kind * (self.closed * factors[SINGLE] + open * factors[closes]));
        let going =
            types().map(|(kind, open)| kind * (self.closed * factors[opens] + open * factors[INSIDE]));
        Self { closed: self.closed * factors[OUTSIDE] + ending.sum::<f64>(), open: going.collect() }
    }
}

impl Lattice {
    fn new(scores: &[Vec<f32>]) -> Self {
        let factor = |(at, &score): (usize, &f32)| {
            f64::from((if at < TAGS { score } else { TYPE_WEIGHT * score }).clamp(-100.0, 100.0)).exp()
        };
        let mut factors: Vec<Vec<_>> =
            scores.iter().map(|scores| scores.iter().enumerate().map(factor).collect()).collect();
        let edge =
            Mass { closed: 1.0, open: vec![0.0; scores.first().map_or(0, |scores| scores.len() - TAGS)] };
        let (mut before, mut after, mut log_total) = (vec![edge.clone()], vec![edge], 0.0);
        for (unit, factors) in factors.iter_mut().enumerate() {
            let next = before[unit].step(factors, BEGIN, END);
            let is_last = unit + 1 == scores.len();
            let scale = next.closed + if is_last { 0.0 } else { next.open.iter().sum() };
            factors[..TAGS].iter_mut().for_each(|factor| *factor /= scale);
            before.push(before[unit].step(factors, BEGIN, END));
            log_total += scale.ln();
        }
        for (done, factors) in factors.iter().rev().enumerate() {
            after.push(after[done].step(factors, END, BEGIN));
        }
        after.reverse();
        Self { factors, before, after, log_total }
    }

    /// Writes the slope of the log total for each of a unit's scores.
    fn expectations(&self, unit: usize, out: &mut [f32]) {
        let (factors, before, after) = (&self.factors[unit], &self.before[unit], &self.after[unit + 1]);
        out.fill(0.0);
        out[OUTSIDE] = (before.closed * factors[OUTSIDE] * after.closed) as f32;
        for (kind, (open, goes_on)) in before.open.iter().zip(&after.open).enumerate() {
            let (closed, ends) = (before.closed, after.closed);
            for (tag, around) in [
                (BEGIN, closed * goes_on),
                (INSIDE, open * goes_on),
                (END, open * ends),
                (SINGLE, closed * ends),
            ] {
                let probability = (around * factors[tag] * factors[TAGS + kind]) as f32;
                out[tag] += probability;
                out[TAGS + kind] += TYPE_WEIGHT * probability;
            }
        }
    }

    /// Every span that is likely enough to be offered.
    fn finds(&self) -> Vec<Find> {
        let (least, mut finds) = (f64::from(*Finding::THRESHOLDS.start()), Vec::new());
        for start in 0..self.factors.len() {
            let mut masses = vec![self.before[start].closed; self.before[start].open.len()];
            for (unit, factors) in self.factors.iter().enumerate().skip(start) {
                let (closes, goes_on) = if unit == start { (SINGLE, BEGIN) } else { (END, INSIDE) };
                masses.iter_mut().zip(&factors[TAGS..]).for_each(|(mass, kind)| *mass *= kind);
                let probability = masses.iter().sum::<f64>() * factors[closes] * self.after[unit + 1].closed;
                if probability >= least {
                    finds.push((start..unit + 1, probability.min(1.0) as f32));
                }
                masses.iter_mut().for_each(|mass| *mass *= factors[goes_on]);
                if masses.iter().zip(&self.after[unit + 1].open).map(|(mass, rest)| mass * rest).sum::<f64>()
                    < least
                {
                    break;
                }
            }
        }
        finds
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ill_formed_taggings_get_no_probability() {
        // Of the four taggings, only BEGIN END (0.6 × 0.5) and SINGLE OUTSIDE (0.4 × 0.5) are well formed.
        let factors: [[f32; 6]; 2] = [[0.0, 0.6, 0.0, 0.0, 0.4, 1.0], [0.5, 0.0, 0.0, 0.5, 0.0, 1.0]];
        let finds = Lattice::new(&factors.map(|unit| unit.map(f32::ln).to_vec())).finds();
        let percentages: Vec<_> = finds.into_iter().map(|(units, p)| (units, (p * 100.0).round())).collect();
        assert_eq!(percentages, [(0..1, 40.0), (0..2, 60.0)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn the_slope_is_that_of_the_loss(
            scores in prop::collection::vec(prop::collection::vec(-2.0_f32..2.0, TAGS + 2), 5),
            unit in 0..5_usize,
            output in 0..TAGS + 2,
        ) {
            let mentions = [(0..3, 1), (3..4, 0)];
            let moved = |by: f32| {
                let mut scores = scores.clone();
                scores[unit][output] += by;
                (loss(&mut scores, &mentions), scores[unit][output])
            };
            prop_assert!(((moved(0.01).0 - moved(-0.01).0) / 0.02 - moved(0.0).1).abs() < 0.005);
        }
    }
}
