//! The paper's equations 7 to 17, and its rule for stopping.
//!
//! Weights are logarithms throughout: perplexities run into the thousands, and `exp(-1000)` is
//! zero in any float.

use serde::{Deserialize, Serialize};

use super::cloud::Weight;
use super::resample::{Proposal, Swap};
use super::rules::{Rule, RuleSet};

/// How perplexity becomes a weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Prior {
    /// softmax(-PPL), as in the paper, which gives nearly all the weight to one rule
    #[default]
    Literal,
    /// softmax(-log PPL)
    Tempered,
}

/// Eq. 9, from the mean log probability of a phrase's tokens. The bound keeps it finite.
pub fn perplexity(fluency: f64) -> f64 {
    (-fluency).min(50.0).exp()
}

/// The logarithm of Eq. 8, 11, 14 and 17.
pub fn log_softmax(scores: &[f64]) -> Vec<f64> {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
    scores.iter().map(|score| score - top - total).collect()
}

impl Prior {
    /// Eq. 7 and 8, and for new particles Eq. 16 and 17.
    pub fn log_weights(self, fluencies: &[f64]) -> Vec<f64> {
        let score = |&fluency: &f64| if self == Self::Literal { -perplexity(fluency) } else { fluency };
        log_softmax(&fluencies.iter().map(score).collect::<Vec<_>>())
    }
}

/// Eq. 11: each particle's share of the confidence, from the scores of Eq. 10.
pub fn confidences(scores: &[f64]) -> Vec<f64> {
    log_softmax(scores).into_iter().map(f64::exp).collect()
}

/// Eq. 13 and 14.
pub fn posterior(log_weights: &[f64], confidences: &[f64], beta: f64) -> Vec<f64> {
    log_softmax(&log_weights.iter().zip(confidences).map(|(weight, y)| weight + beta * y).collect::<Vec<_>>())
}

/// Whether dev F1 has gained less than 3% of itself over the last three iterations.
pub fn has_saturated(f1s: &[f32]) -> bool {
    matches!(f1s, [.., then, _, _, now] if now <= then || now - then < 0.03 * then)
}

/// A strength stops at a millionth, so a rule keeps its log weight as its prior for the next step.
/// That holds until a person, or a return to an earlier iteration, sets the strength.
pub fn log_weight(rule: &Rule) -> f64 {
    let is_current = with_log_weight(rule, rule.prior.into()).strength == rule.strength;
    f64::from(if is_current { rule.prior } else { rule.strength.ln() })
}

pub fn with_log_weight(rule: &Rule, log_weight: f64) -> Rule {
    let mut rule = Rule { prior: log_weight as f32, ..rule.clone() };
    rule.set_strength(rule.prior.exp());
    rule
}

fn weight(rule: &Rule, log_weight: f64) -> Weight {
    let Rule { id, strength, mean, like, prior, .. } = with_log_weight(rule, log_weight);
    Weight { id, strength, mean, like, prior: Some(prior) }
}

/// The log of the weight that a label's learning rules share: all of it, unless a person has fixed some.
fn log_room(rules: &RuleSet, label: usize) -> f64 {
    let (fixed, free): (Vec<_>, Vec<_>) = rules.of(label).iter().partition(|rule| rule.fixed);
    let total =
        |rules: &[&std::sync::Arc<Rule>]| rules.iter().map(|rule| f64::from(rule.strength)).sum::<f64>();
    match (fixed.is_empty(), free.is_empty()) {
        (true, _) => 0.0,
        (false, true) => total(&fixed).ln(),
        (false, false) => total(&free).ln(),
    }
}

/// A label's weights after an observation. `scores` are in the order of its rules.
pub fn weigh(rules: &RuleSet, label: usize, scores: &[f64], beta: f64) -> Vec<Weight> {
    let (free, confidences): (Vec<_>, Vec<_>) =
        rules.of(label).iter().zip(confidences(scores)).filter(|(rule, _)| !rule.fixed).unzip();
    let before: Vec<_> = free.iter().map(|rule| log_weight(rule)).collect();
    let (after, room) = (posterior(&before, &confidences, beta), log_room(rules, label));
    free.into_iter().zip(after).map(|(rule, after)| weight(rule, after + room)).collect()
}

/// Tier 1: the `count` heaviest rules of a label, and any that are pinned, heaviest first.
pub fn survivors(rules: &RuleSet, label: usize, count: usize) -> Vec<&Rule> {
    let mut ranked: Vec<&Rule> = rules.of(label).iter().map(|rule| &**rule).collect();
    ranked.sort_by(|a, b| log_weight(b).total_cmp(&log_weight(a)).then(a.id.cmp(&b.id)));
    ranked
        .into_iter()
        .enumerate()
        .filter(|(rank, rule)| *rank < count || rule.pinned)
        .map(|(_, rule)| rule)
        .collect()
}

/// Adds to `proposal` that a label's rules become `kept` and `children`, whose log weights are from
/// Eq. 17. The paper normalises the two groups separately, so each gets half of the weight.
pub fn replace(
    rules: &RuleSet,
    label: usize,
    kept: &[&Rule],
    children: &[(Rule, f64)],
    proposal: &mut Proposal,
) {
    let free: Vec<_> = kept.iter().filter(|rule| !rule.fixed).collect();
    let groups = usize::from(!free.is_empty()) + usize::from(!children.is_empty());
    let share = log_room(rules, label) - (groups.max(1) as f64).ln();
    let weights = log_softmax(&free.iter().map(|rule| log_weight(rule)).collect::<Vec<_>>());
    proposal.weights.extend(free.into_iter().zip(weights).map(|(rule, own)| weight(rule, own + share)));

    let mut leaving =
        rules.of(label).iter().map(|rule| rule.id).filter(|&id| kept.iter().all(|rule| rule.id != id));
    let mut entering = children.iter().map(|(rule, own)| with_log_weight(rule, own + share));
    proposal.swaps.extend(std::iter::from_fn(|| {
        let (leaves, enters) = (leaving.next(), entering.next());
        (leaves.is_some() || enters.is_some()).then_some(Swap { label, leaves, enters, gain: 0.0 })
    }));
}

#[cfg(test)]
mod tests;
