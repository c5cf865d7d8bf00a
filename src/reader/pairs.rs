//! Which pairs of mentions may be related. A pruner looks at the sentence's states, which are free;
//! only its best few pairs get a cue, and a gate then looks at the cue's state.

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Reader;
use super::cue::Cue;
use super::linear::{Examples, Linear};
use super::passage::States;
use super::tagger::Find;
use crate::engine::Outlook;

/// Gaps in units, and mentions in the gap, are told apart in this many steps each.
const STEPS: usize = 6;
const LAYOUT: usize = 2 * 2 * STEPS;
/// Either mention's last state and the state before the later one, for each order of the two.
const VIEWS: usize = 2 * 3;
const PRUNER_PENALTY: f32 = 100.0;
const GATE_PENALTY: f32 = 60.0;
const LEAST_PROMISE: f32 = 0.02;

/// Indices of a head and a tail, and the pruner's log odds that they are related.
pub type Pair = (usize, usize, f32);

pub fn width(state_width: usize) -> usize {
    VIEWS * state_width + LAYOUT
}

fn features(states: &States, finds: &[Find], (head, tail): (usize, usize), out: &mut [f32]) {
    let (head, tail) = (&finds[head].0, &finds[tail].0);
    let backward = usize::from((tail.start, tail.end) < (head.start, head.end));
    let (earlier, later): (&Range<usize>, _) = if backward == 1 { (tail, head) } else { (head, tail) };
    out.fill(0.0);
    let (views, layout) = out.split_at_mut(VIEWS * states.width);
    let units = [earlier.end - 1, later.end - 1, later.start.saturating_sub(1)];
    for (unit, view) in units.into_iter().zip(views.chunks_mut(states.width).skip(backward * VIEWS / 2)) {
        states.last(unit, view);
    }
    let gap = later.start.saturating_sub(earlier.end);
    let between =
        finds.iter().filter(|(find, p)| *p >= 0.5 && earlier.end <= find.start && find.end <= later.start);
    let steps = [(gap + 1).ilog2() as usize, between.count()];
    for (step, scale) in steps.into_iter().zip(layout.chunks_mut(STEPS).skip(2 * backward)) {
        scale[..=step.min(STEPS - 1)].fill(1.0);
    }
}

/// The ordered pairs worth the pruner's look: a mention is not paired across dozens of others.
fn neighbours(finds: &[Find]) -> impl Iterator<Item = (usize, usize)> {
    const REACH: usize = 24;
    let around = move |head: usize| head.saturating_sub(REACH)..finds.len().min(head + REACH + 1);
    let pairs = (0..finds.len()).flat_map(move |head| around(head).map(move |tail| (head, tail)));
    pairs.filter(|&(head, tail)| finds[head].0 != finds[tail].0)
}

fn log_odds(log_probabilities: &[f32]) -> f32 {
    ((log_probabilities[1] - log_probabilities[0]) * 100.0).round() / 100.0
}

/// The most promising pairs: at most about two for each mention.
fn shortlist(finds: &[Find], mut pairs: Vec<Pair>) -> Vec<Pair> {
    let promise = |&(head, tail, odds): &Pair| finds[head].1 * finds[tail].1 / (1.0 + (-odds).exp());
    pairs.retain(|pair| promise(pair) >= LEAST_PROMISE);
    pairs.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    pairs.truncate(2 + 2 * finds.iter().filter(|find| find.1 >= 0.5).count());
    pairs.sort_by_key(|&(head, tail, _)| (head, tail));
    pairs
}

/// Fits a pruner, and gives each passage's shortlist from a pruner that was not fitted to it.
pub fn fit(
    states: &[States],
    mentions: &[Vec<Find>],
    related: impl Fn(usize, (usize, usize)) -> bool,
) -> (Linear, Vec<Vec<Pair>>) {
    let pairs = mentions
        .iter()
        .enumerate()
        .flat_map(|(passage, finds)| neighbours(finds).map(move |pair| (passage, pair)));
    let rows: Vec<_> = pairs.collect();
    let examples = Examples {
        width: width(states.first().map_or(0, |states| states.width)),
        classes: 2,
        targets: &rows.iter().map(|&(passage, pair)| usize::from(related(passage, pair))).collect::<Vec<_>>(),
        features: &|row, out| features(&states[rows[row].0], &mentions[rows[row].0], rows[row].1, out),
        penalty: PRUNER_PENALTY,
        trusted: LAYOUT,
    };
    let mut scored = vec![Vec::new(); states.len()];
    for (&(passage, (head, tail)), guess) in rows.iter().zip(examples.held_out(|row| rows[row].0)) {
        scored[passage].push((head, tail, log_odds(&guess)));
    }
    (examples.fit(), mentions.iter().zip(scored).map(|(finds, pairs)| shortlist(finds, pairs)).collect())
}

pub fn prune(pruner: &Linear, states: &States, finds: &[Find]) -> Vec<Pair> {
    let mut row = vec![0.0; width(states.width)];
    let score = |(head, tail)| {
        features(states, finds, (head, tail), &mut row);
        (head, tail, log_odds(&pruner.log_probabilities(&row)))
    };
    shortlist(finds, neighbours(finds).map(score).collect())
}

/// Decides from a pair's cue whether there is any relation. Which one is up to the rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate(Linear);

fn gate_features(outlook: &Outlook, promise: f32, out: &mut [f32]) {
    out[..outlook.state().len()].copy_from_slice(outlook.state());
    out[outlook.state().len()] = promise;
}

impl Reader {
    /// Fits a gate to cues with their promise, passage and truth. Also gives each one's confidence
    /// under a gate that was not fitted to its passage.
    pub fn fit_gate(&mut self, pairs: &[(&Cue, f32, usize, bool)]) -> Result<(Gate, Vec<f32>)> {
        let outlooks = self.answer(&pairs.iter().map(|pair| pair.0).collect::<Vec<_>>())?;
        let examples = Examples {
            width: self.model.state_width() / 2 + 1,
            classes: 2,
            targets: &pairs.iter().map(|pair| usize::from(pair.3)).collect::<Vec<_>>(),
            features: &|row, out| gate_features(&outlooks[row], pairs[row].1, out),
            penalty: GATE_PENALTY,
            trusted: 1,
        };
        let held_out = examples.held_out(|row| pairs[row].2).iter().map(|guess| guess[1].exp()).collect();
        Ok((Gate(examples.fit()), held_out))
    }

    /// The confidence that there is a relation, for each cue with its promise.
    pub fn gate(&mut self, gate: &Gate, pairs: &[(&Cue, f32)]) -> Result<Vec<f32>> {
        let outlooks = self.answer(&pairs.iter().map(|pair| pair.0).collect::<Vec<_>>())?;
        let mut row = vec![0.0; self.model.state_width() / 2 + 1];
        anyhow::ensure!(
            gate.0.classes() == 2 && gate.0.fits(row.len()),
            "the finder does not fit this model"
        );
        let confidence = |(outlook, pair): (&std::sync::Arc<Outlook>, &(&Cue, f32))| {
            gate_features(outlook, pair.1, &mut row);
            super::finder::rounded(gate.0.log_probabilities(&row)[1].exp())
        };
        Ok(outlooks.iter().zip(pairs).map(confidence).collect())
    }
}
