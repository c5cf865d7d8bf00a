//! Which pairs of mentions may be related. A pruner looks at the sentence's states, which are free;
//! only its best few pairs get a cue.

use std::iter::StepBy;
use std::ops::Range;

use super::linear::{Examples, Linear, binary_loss, penalty};
use super::passage::States;
use super::tagger::Find;
use crate::engine::add_scaled;

/// Gaps in units, and mentions in the gap, are told apart in this many steps each.
const STEPS: usize = 6;
const LAYOUT: usize = 2 * STEPS;
pub const VIEWS: usize = 5;
/// The pruner looks at two mentions once, and scores the earlier as the head, then the later.
pub const DIRECTIONS: usize = 2;
const PENALTY_PER_PAIR: f32 = 0.12;
const LEAST_PROMISE: f32 = 0.05;

/// Indices of a head and a tail, and the pruner's log odds that they are related.
pub type Pair = (usize, usize, f32);

pub fn width(state_width: usize) -> usize {
    VIEWS * state_width + LAYOUT
}

/// The units that say how two mentions are related: each mention's last, the one after the earlier,
/// the one before the later, and those between, of which a long gap gives an even sample.
pub fn views(a: &Range<usize>, b: &Range<usize>) -> [StepBy<Range<usize>>; VIEWS] {
    const SAMPLED: usize = 12;
    let (earlier, later) = if (a.start, a.end) <= (b.start, b.end) { (a, b) } else { (b, a) };
    let before = |unit: usize| unit.saturating_sub(1)..unit;
    [
        before(earlier.end),
        before(later.end),
        before(earlier.end + 1),
        before(later.start),
        earlier.end..later.start,
    ]
    .map(|units| units.clone().step_by(units.len().div_ceil(SAMPLED).max(1)))
}

fn features(states: &States, finds: &[Find], (earlier, later): (usize, usize), out: &mut [f32]) {
    let (earlier, later, mut state) = (&finds[earlier].0, &finds[later].0, vec![0.0; states.width]);
    out.fill(0.0);
    let (means, layout) = out.split_at_mut(VIEWS * states.width);
    for (mean, view) in means.chunks_mut(states.width).zip(views(earlier, later)) {
        let share = (view.len() as f32).recip();
        for unit in view {
            states.last(unit, &mut state);
            add_scaled(mean, share, &state);
        }
    }
    let gap = later.start.saturating_sub(earlier.end);
    let between =
        finds.iter().filter(|(find, p)| *p >= 0.5 && earlier.end <= find.start && find.end <= later.start);
    let steps = [(gap + 1).ilog2() as usize, between.count()];
    for (step, scale) in steps.into_iter().zip(layout.chunks_mut(STEPS)) {
        scale[..=step.min(STEPS - 1)].fill(1.0);
    }
}

/// The finds, which are in text order, that are worth the pruner's look together: a mention is not
/// paired across dozens of others.
fn neighbours(finds: &[Find]) -> impl Iterator<Item = (usize, usize)> {
    const REACH: usize = 24;
    let after = move |earlier: usize| earlier + 1..finds.len().min(earlier + REACH + 1);
    let pairs = (0..finds.len()).flat_map(move |earlier| after(earlier).map(move |later| (earlier, later)));
    pairs.filter(|&(earlier, later)| finds[earlier].0 != finds[later].0)
}

fn directions((earlier, later): (usize, usize)) -> [(usize, usize); DIRECTIONS] {
    [(earlier, later), (later, earlier)]
}

pub fn hundredths(log_odds: f32) -> f32 {
    (log_odds * 100.0).round() / 100.0
}

/// The most promising pairs, given the scores of all [`neighbours`]: at most about two for each mention.
fn shortlist(finds: &[Find], scores: impl IntoIterator<Item = Vec<f32>>) -> Vec<Pair> {
    let scored = neighbours(finds).flat_map(directions).zip(scores.into_iter().flatten());
    let mut pairs: Vec<_> = scored.map(|((head, tail), odds)| (head, tail, hundredths(odds))).collect();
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
    related: impl Fn(usize, (usize, usize)) -> bool + Sync,
) -> (Linear, Vec<Vec<Pair>>) {
    let pairs: Vec<Vec<_>> = mentions.iter().map(|finds| neighbours(finds).collect()).collect();
    let rows: Vec<_> = pairs.iter().map(Vec::len).collect();
    let examples = Examples {
        width: width(states.first().map_or(0, |states| states.width)),
        outputs: DIRECTIONS,
        rows: &rows,
        features: &|passage, row, out| {
            features(&states[passage], &mentions[passage], pairs[passage][row], out)
        },
        loss: &|passage, scores| {
            let pairs = pairs[passage].iter().copied().flat_map(directions);
            let scored = scores.iter_mut().flatten().zip(pairs);
            scored.map(|(score, pair)| binary_loss(score, 0.0, related(passage, pair))).sum()
        },
        penalty: penalty(&rows, PENALTY_PER_PAIR),
        trusted: LAYOUT,
    };
    let shortlists = mentions.iter().zip(examples.held_out()).map(|(finds, scores)| shortlist(finds, scores));
    (examples.fit(), shortlists.collect())
}

pub fn prune(pruner: &Linear, states: &States, finds: &[Find]) -> Vec<Pair> {
    let mut row = vec![0.0; width(states.width)];
    let score = |pair| {
        features(states, finds, pair, &mut row);
        pruner.scores(&row)
    };
    shortlist(finds, neighbours(finds).map(score))
}
