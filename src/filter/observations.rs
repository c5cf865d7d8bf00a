//! What the filter has seen of the training data.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::rules::{Rule, RuleSet, significant};
use crate::data::Kind;

/// The least affinity at which a phrase counts as a description.
const DESCRIBES: f32 = 0.015;

/// The training candidates of one kind that have been read, with the phrases scored on them.
pub struct Observations {
    pub kind: Kind,
    /// Each candidate's label.
    pub gold: Vec<usize>,
    /// The sentence that each is in.
    pub sentences: Vec<usize>,
    /// For each phrase, the probability that the model's answer for each candidate starts with it.
    pub affinities: HashMap<Arc<str>, Vec<f32>>,
}

impl Observations {
    /// The mean affinity that a rule should have. The rule's own stands until it is off by half,
    /// because each new mean means scoring dev again.
    pub fn mean(&self, rule: &Rule) -> f32 {
        let affinities = &self.affinities[&rule.text];
        let mean = (affinities.iter().sum::<f32>() / affinities.len().max(1) as f32).max(1e-7);
        if (0.5..2.0).contains(&(rule.mean / mean)) { rule.mean } else { significant(mean, 2) }
    }

    /// In how many sentences a phrase describes a candidate of a label.
    fn described(&self, text: &str, label: usize) -> usize {
        let affinities = &self.affinities[text];
        let ours = (0..self.gold.len()).filter(|&at| self.gold[at] == label && affinities[at] >= DESCRIBES);
        ours.map(|at| self.sentences[at]).collect::<HashSet<_>>().len()
    }

    /// Whether a rule belongs to its label: it fits there best, and too often to be a fluke or an echo
    /// of one mention's own words.
    pub(super) fn supports(&self, rules: &RuleSet, rule: &Rule) -> bool {
        let candidates = self.gold.iter().filter(|&&gold| gold == rule.label).count();
        self.described(&rule.text, rule.label) >= (1 + candidates / 12).min(3)
            && self.home(rules, &rule.text) == Some(rule.label)
    }

    /// Sets a rule's mean and what it is like.
    pub fn measure(&self, rules: &RuleSet, rule: &mut Rule) {
        let home = self.home(rules, &rule.text).filter(|&home| self.described(&rule.text, home) > 0);
        (rule.mean, rule.like) = (self.mean(rule), home.map(|home| rules.labels[home].name.as_str().into()));
    }

    pub(super) fn lifts(&self, rule: &Rule) -> Vec<f32> {
        let scale = rule.mean.sqrt().recip();
        self.affinities[&rule.text].iter().map(|affinity| affinity * scale).collect()
    }

    /// The label whose candidates a phrase fits best. Left free, the filter would put "airport"
    /// under a label for people, if that happened to fit.
    pub fn home(&self, rules: &RuleSet, text: &str) -> Option<usize> {
        let mut sums = vec![(0.0, 0.0); rules.labels.len()];
        for (&label, affinity) in self.gold.iter().zip(&self.affinities[text]) {
            sums[label] = (sums[label].0 + affinity, sums[label].1 + 1.0);
        }
        let mass = |label: usize| sums[label].0;
        // Relations are far more uneven in number, and a rare one would take a common one's words by luck.
        let power = if self.kind == Kind::Relation { 0.6 } else { 1.0 };
        let fit = |label: usize| sums[label].0 / (sums[label].1 + 2.0_f32).powf(power);
        // False finds are few and look like mentions, so `(none)` must have most of a phrase's use.
        let rightful = |&label: &usize| {
            !rules.labels[label].is_none()
                || rules.labels_of(self.kind).all(|other| mass(other) <= mass(label))
        };
        let labels = rules.labels_of(self.kind).filter(|&label| mass(label) > 0.0).filter(rightful);
        labels.max_by(|&a, &b| fit(a).total_cmp(&fit(b)))
    }
}
