//! Which pairs of mentions may be related. A pruner looks at the sentence's states, which are free;
//! only its best few pairs get a cue.

use std::ops::Range;

use super::linear::{Examples, Linear, binary_loss};
use super::passage::States;
use super::tagger::Find;

/// Gaps in units, and mentions in the gap, are told apart in this many steps each.
const STEPS: usize = 6;
const LAYOUT: usize = 2 * 2 * STEPS;
/// Either mention's last state and the state before the later one, for each order of the two.
const VIEWS: usize = 2 * 3;
const PENALTY: f32 = 60.0;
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

pub fn hundredths(log_odds: f32) -> f32 {
    (log_odds * 100.0).round() / 100.0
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
    related: impl Fn(usize, (usize, usize)) -> bool + Sync,
) -> (Linear, Vec<Vec<Pair>>) {
    let pairs: Vec<Vec<_>> = mentions.iter().map(|finds| neighbours(finds).collect()).collect();
    let examples = Examples {
        width: width(states.first().map_or(0, |states| states.width)),
        outputs: 1,
        rows: &pairs.iter().map(Vec::len).collect::<Vec<_>>(),
        features: &|passage, row, out| {
            features(&states[passage], &mentions[passage], pairs[passage][row], out)
        },
        loss: &|passage, scores| {
            let rows = scores.iter_mut().zip(&pairs[passage]);
            rows.map(|(score, &pair)| binary_loss(&mut score[0], 0.0, related(passage, pair))).sum()
        },
        penalty: PENALTY,
        trusted: LAYOUT,
    };
    let shortlists =
        examples.held_out().into_iter().zip(&pairs).zip(mentions).map(|((scores, pairs), finds)| {
            shortlist(
                finds,
                pairs
                    .iter()
                    .zip(scores)
                    .map(|(&(head, tail), score)| (head, tail, hundredths(score[0])))
                    .collect(),
            )
        });
    (examples.fit(), shortlists.collect())
}

pub fn prune(pruner: &Linear, states: &States, finds: &[Find]) -> Vec<Pair> {
    let mut row = vec![0.0; width(states.width)];
    let score = |(head, tail)| {
        features(states, finds, (head, tail), &mut row);
        (head, tail, hundredths(pruner.scores(&row)[0]))
    };
    shortlist(finds, neighbours(finds).map(score).collect())
}
