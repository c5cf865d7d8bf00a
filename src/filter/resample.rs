//! Resampling: challengers take free places, or the places of the rules least missed.
//!
//! Dropping the lighter half by weight, as the paper does, throws out rare rules that are needed. A
//! rule goes only when that adds likelihood, and one at a time, because two synonyms each look
//! useless while the other is there.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Particle, SETTLING_STEPS, Weight};
use super::observations::Observations;
use super::rules::{Origin, Rule, RuleId, RuleSet};
use super::wording;

pub const RULES_PER_LABEL: usize = 10;
/// The log likelihood that a challenger must add beyond what it displaces.
const MARGIN: f32 = 0.7;
/// A rule that adds less than this is a filler, and goes even with nothing to replace it.
const FILLER: f32 = 0.3;
/// A label keeps this many fitting rules, needed or not: they say what the label means.
const CORE: usize = 3;

/// One rule in, one rule out, or both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swap {
    pub label: usize,
    pub leaves: Option<RuleId>,
    pub enters: Option<Rule>,
    /// The log likelihood that it adds on the training candidates.
    pub gain: f32,
}

/// What resampling would do, shown for review before it is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub swaps: Vec<Swap>,
    pub weights: Vec<Weight>,
}

impl RuleSet {
    pub fn resampled(&self, proposal: &Proposal) -> RuleSet {
        let mut rules = self.clone();
        for swap in &proposal.swaps {
            swap.leaves.iter().for_each(|&id| rules.remove(id));
            swap.enters.iter().for_each(|rule| rules.put(rule.clone()));
        }
        rules.reweigh(&proposal.weights);
        rules
    }
}

/// What describing a label's candidates is worth beside telling them from others. Without it the
/// filter prefers odd words that happen to discriminate to those that say what the label means.
fn description_gain(coverage: &[(usize, f32)], particle: &Particle, sign: f32) -> f32 {
    const WORTH: f32 = 0.4;
    const UNDESCRIBED: f32 = 0.03;
    let change = |&(candidate, covered): &(usize, f32)| {
        ((UNDESCRIBED + (covered + sign * particle.affinity(candidate)).max(0.0)) / (UNDESCRIBED + covered))
            .ln()
    };
    WORTH * coverage.iter().map(change).sum::<f32>()
}

/// Adds to `proposal` the swaps for one kind. Rules that enter are numbered from `next_id`.
pub fn resample(
    rules: &RuleSet,
    seen: &Observations,
    challengers: &[Rule],
    next_id: &mut RuleId,
    proposal: &mut Proposal,
) {
    let at_home = |rule: &Rule| seen.supports(rules, rule);
    let mut taken: HashSet<_> = rules.of_kind(seen.kind).map(|rule| wording::key(&rule.text)).collect();
    let mut waiting: Vec<_> = challengers
        .iter()
        .filter(|rule| !rules.is_vetoed(rule.label, &rule.text) && at_home(rule))
        .filter(|rule| taken.insert(wording::key(&rule.text)))
        .map(|rule| Particle::new(rules, rule, seen))
        .collect();
    // Of two rules that read alike, the one that the model says less often is in the way.
    let is_echo = |rule: &Rule| {
        let outdoes = |other: &Rule| (other.mean, other.id) > (rule.mean, rule.id);
        rules.of(rule.label).iter().any(|other| outdoes(other) && wording::are_alike(&other.text, &rule.text))
    };
    let is_stray = |rule: &Rule| is_echo(rule) || (rule.origin != Origin::Name && !at_home(rule));
    let strays: HashSet<_> =
        rules.of_kind(seen.kind).filter(|rule| is_stray(rule)).map(|rule| rule.id).collect();

    let mut cloud = Cloud::new(rules, seen);
    let (first_new, mut changed) = (*next_id, false);
    // A label with no candidates yet has given no evidence against its rules.
    let labels: Vec<_> = rules.labels_of(seen.kind).filter(|label| seen.gold.contains(label)).collect();
    for _ in 0..RULES_PER_LABEL / 2 {
        for &label in &labels {
            let ours = || cloud.particles.iter().enumerate().filter(|(_, p)| p.rule.label == label);
            let coverage = cloud.coverage(label);
            let worth =
                |p: &Particle| -cloud.gain(p, -p.log_weight.exp()) - description_gain(&coverage, p, -1.0);
            let gain = |p: &Particle| cloud.gain(p, p.rule.prior.exp()) + description_gain(&coverage, p, 1.0);
            let rank = |p: &Particle| if strays.contains(&p.rule.id) { f32::NEG_INFINITY } else { worth(p) };
            let movable = ours().filter(|(_, p)| !p.rule.pinned && p.rule.id < first_new);
            let weakest = movable.map(|(at, p)| (at, rank(p))).min_by(|a, b| a.1.total_cmp(&b.1));
            // "football club" adds nothing to "football", which already covers every answer that starts so.
            let is_covered = |p: &Particle| {
                ours().map(|(_, ours)| &ours.rule).any(|ours| {
                    p.rule.text.starts_with(&format!("{} ", ours.text))
                        || ((ours.id >= first_new || seen.mean(ours) >= p.rule.mean)
                            && wording::are_alike(&p.rule.text, &ours.text))
                })
            };
            let rivals = waiting.iter().enumerate().filter(|(_, p)| p.rule.label == label && !is_covered(p));
            let best = rivals.map(|(at, p)| (at, gain(p))).max_by(|a, b| a.1.total_cmp(&b.1));

            let (count, is_none) = (ours().count(), rules.labels[label].is_none());
            let stray = weakest.filter(|&(_, rank)| rank == f32::NEG_INFINITY);
            let (leaves, enters) = match (weakest, best) {
                (_, Some((best, gain))) if count < RULES_PER_LABEL && gain > MARGIN => {
                    (stray.map(|s| s.0), Some(best))
                }
                (_, Some((best, _))) if count == 0 && !is_none => (None, Some(best)),
                (Some((at, rank)), Some((best, gain))) if gain > rank.max(0.0) + MARGIN => {
                    (Some(at), Some(best))
                }
                (Some((at, _)), _) if stray.is_some() && (count > 1 || is_none) => (Some(at), None),
                (Some((at, rank)), _) if rank < FILLER && (count > CORE || is_none) => (Some(at), None),
                _ => continue,
            };

            // A challenger is the commoner of two rules that read alike, so it takes the other's place.
            let is_twin = |p: &Particle| {
                !p.rule.pinned
                    && enters.is_some_and(|at| wording::are_alike(&waiting[at].rule.text, &p.rule.text))
            };
            let leaves = ours().find(|(_, p)| is_twin(p)).map(|(at, _)| at).or(leaves);
            let lost = leaves.map_or(0.0, |at| worth(&cloud.particles[at]));
            let gain = enters.and(best).map_or(0.0, |(_, gain)| gain) - lost;
            let leaves = leaves.map(|at| cloud.particles.remove(at).rule.id);
            let enters = enters.map(|at| {
                let mut particle = waiting.remove(at);
                (particle.rule.id, particle.log_weight) = (*next_id, particle.rule.prior);
                *next_id += 1;
                let rule = particle.settled();
                cloud.particles.push(particle);
                rule
            });
            proposal.swaps.push(Swap { label, leaves, enters, gain });
            cloud.update(2, |_| true);
            changed = true;
        }
    }
    if changed {
        cloud.update(SETTLING_STEPS, |_| true);
        proposal.weights.extend(cloud.weights());
    }
}
