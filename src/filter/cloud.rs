//! The particles of one kind on the candidates read so far: observation and the weight update.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::observations::Observations;
use super::rules::{Rule, RuleId, RuleSet};

/// How hard a log weight is drawn towards its prior, in candidates.
const PULL: f32 = 1.0;
/// A vote that no rule casts, so that a candidate that nothing fits costs a finite amount.
const ABSTENTION: f32 = 1e-6;
/// Some gold labels are wrong, and no rule should earn its weight or its place by rescuing one.
const NOISE: f32 = 0.02;
/// How far a log weight may get from its prior. Beyond this one rule would drown its label's others.
const LEASH: f32 = 2.0;
pub(super) const SETTLING_STEPS: usize = 30;

/// A rule's numbers after an update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    pub id: RuleId,
    pub strength: f32,
    pub mean: f32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<Arc<str>>,
    /// From the paper's filter, whose posterior is its next prior.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<f32>,
}

pub(super) struct Particle {
    pub rule: Rule,
    pub lifts: Vec<f32>,
    pub log_weight: f32,
}

impl Particle {
    pub fn new(rules: &RuleSet, rule: &Rule, seen: &Observations) -> Self {
        let mut rule = rule.clone();
        if !rule.fixed || rule.mean == 0.0 {
            seen.measure(rules, &mut rule);
        }
        Self { lifts: seen.lifts(&rule), log_weight: rule.strength.ln(), rule }
    }

    pub fn affinity(&self, candidate: usize) -> f32 {
        self.lifts[candidate] * self.rule.mean.sqrt()
    }

    pub fn settled(&self) -> Rule {
        let mut rule = self.rule.clone();
        rule.set_strength(self.log_weight.exp());
        rule
    }
}

pub(super) struct Cloud<'a> {
    gold: &'a [usize],
    pub particles: Vec<Particle>,
    /// For each candidate, the whole vote and the vote for its gold label.
    all: Vec<f32>,
    right: Vec<f32>,
}

impl<'a> Cloud<'a> {
    pub fn new(rules: &RuleSet, seen: &'a Observations) -> Self {
        let particles = rules.of_kind(seen.kind).map(|rule| Particle::new(rules, rule, seen)).collect();
        let mut cloud = Self { gold: &seen.gold, particles, all: Vec::new(), right: Vec::new() };
        cloud.tally();
        cloud
    }

    fn tally(&mut self) {
        self.all = vec![ABSTENTION; self.gold.len()];
        self.right = vec![ABSTENTION / 10.0; self.gold.len()];
        for particle in &self.particles {
            let (strength, label) = (particle.log_weight.exp(), particle.rule.label);
            let totals = self.all.iter_mut().zip(&mut self.right);
            for ((all, right), (lift, &gold)) in totals.zip(particle.lifts.iter().zip(self.gold)) {
                *all += strength * lift;
                *right += if gold == label { strength * lift } else { 0.0 };
            }
        }
    }

    /// Multiplies each weight that `learns` by `exp(y)`, where `y` compares the share of the vote
    /// that the rule deserved with the share that it was given.
    pub fn update(&mut self, steps: usize, learns: impl Fn(&Rule) -> bool) {
        self.tally();
        for _ in 0..steps {
            for particle in self.particles.iter_mut().filter(|p| !p.rule.fixed && learns(&p.rule)) {
                let (mut given, mut deserved) = (0.0, 0.0);
                for (i, lift) in particle.lifts.iter().enumerate() {
                    let (all, right) = (self.all[i], self.right[i]);
                    let heed = right / (right + NOISE * all);
                    given += heed * lift / all;
                    deserved += if self.gold[i] == particle.rule.label { heed * lift / right } else { 0.0 };
                }
                let [given, deserved] = [given, deserved].map(|share| share * particle.log_weight.exp());
                let drift = particle.log_weight - particle.rule.prior;
                let y = (deserved - given - PULL * drift) / (deserved + given + 1.0);
                particle.log_weight = particle.rule.prior + (drift + y).clamp(-LEASH, LEASH);
            }
            self.tally();
        }
    }

    /// The change in the log likelihood of the gold labels if a rule cast `strength` more votes.
    pub fn gain(&self, particle: &Particle, strength: f32) -> f32 {
        let change = |(i, lift): (usize, &f32)| {
            let (all, right, vote) = (self.all[i], self.right[i], strength * lift);
            let right_vote = if self.gold[i] == particle.rule.label { vote } else { 0.0 };
            let share = (right + right_vote).max(0.0) / (all + vote).max(ABSTENTION);
            ((share.min(1.0) + NOISE) / (right / all + NOISE)).ln()
        };
        particle.lifts.iter().enumerate().map(change).sum()
    }

    /// How well a label's rules describe each of its candidates: the sum of their affinities.
    pub fn coverage(&self, label: usize) -> Vec<(usize, f32)> {
        let ours: Vec<_> = self.particles.iter().filter(|particle| particle.rule.label == label).collect();
        let candidates = (0..self.gold.len()).filter(|&candidate| self.gold[candidate] == label);
        candidates
            .map(|candidate| (candidate, ours.iter().map(|particle| particle.affinity(candidate)).sum()))
            .collect()
    }

    /// The gold label's share of the vote on each candidate.
    pub fn shares(&self) -> Vec<f32> {
        self.right.iter().zip(&self.all).map(|(right, all)| right / all).collect()
    }

    pub fn weights(&self) -> Vec<Weight> {
        let rules = self.particles.iter().map(Particle::settled);
        rules
            .map(|rule| Weight {
                id: rule.id,
                strength: rule.strength,
                mean: rule.mean,
                like: rule.like,
                prior: None,
            })
            .collect()
    }
}

impl Observations {
    /// The gold label's share of the vote on each candidate.
    pub fn shares(&self, rules: &RuleSet) -> Vec<f32> {
        Cloud::new(rules, self).shares()
    }
}

/// The weight update, repeated until it settles.
pub fn weigh(rules: &RuleSet, seen: &Observations) -> Vec<Weight> {
    let mut cloud = Cloud::new(rules, seen);
    cloud.update(SETTLING_STEPS, |_| true);
    cloud.weights()
}

/// Measures the rules that have no mean yet, and learns the strengths of those in `learning`.
/// Every other rule stays as it is, so that a person sees the effect of one change alone.
pub fn fit_newcomers(rules: &RuleSet, seen: &Observations, learning: &[RuleId]) -> Vec<Weight> {
    let mut held = rules.clone();
    for rule in rules.of_kind(seen.kind).filter(|rule| rule.mean > 0.0) {
        held.put(Rule { fixed: true, ..Rule::clone(rule) });
    }
    let mut cloud = Cloud::new(&held, seen);
    cloud.update(SETTLING_STEPS, |rule| learning.contains(&rule.id));
    cloud.weights()
}

impl RuleSet {
    pub fn reweigh(&mut self, weights: &[Weight]) {
        let weights: std::collections::HashMap<_, _> =
            weights.iter().map(|weight| (weight.id, weight)).collect();
        for rule in &mut self.rules {
            if let Some(weight) = weights.get(&rule.id).filter(|w| {
                w.prior.is_some() || (w.strength, w.mean, &w.like) != (rule.strength, rule.mean, &rule.like)
            }) {
                let rule = Arc::make_mut(rule);
                (rule.strength, rule.mean, rule.like) = (weight.strength, weight.mean, weight.like.clone());
                rule.prior = weight.prior.unwrap_or(rule.prior);
            }
        }
    }
}
