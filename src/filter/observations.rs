//! What the filter has seen of the training data.

use std::collections::HashMap;
use std::sync::Arc;

use super::rules::{Rule, RuleSet, significant};
use crate::data::Kind;

/// The training candidates of one kind that have been read, with the phrases scored on them.
pub struct Observations {
    pub kind: Kind,
    /// Each candidate's label.
    pub gold: Vec<usize>,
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
        let fit = |label: usize| sums[label].0 / (sums[label].1 + 2.0);
        // False finds are few and look like mentions, so `(none)` must have most of a phrase's use.
        let rightful = |&label: &usize| {
            !rules.labels[label].is_none()
                || rules.labels_of(self.kind).all(|other| mass(other) <= mass(label))
        };
        let labels = rules.labels_of(self.kind).filter(|&label| mass(label) > 0.0).filter(rightful);
        labels.max_by(|&a, &b| fit(a).total_cmp(&fit(b)))
    }
}
