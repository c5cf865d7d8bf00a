//! What the filter has seen of the training data.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::rules::{Origin, Rule, RuleSet, significant};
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
    /// For each phrase, the candidates on which the model might give it as its whole answer.
    pub answers: HashMap<Arc<str>, Vec<usize>>,
}

impl Observations {
    /// The mean affinity that a rule should have. The rule's own stands until it is off by half,
    /// because each new mean means scoring dev again.
    pub fn mean(&self, rule: &Rule) -> f32 {
        let affinities = &self.affinities[&rule.text];
        let mean = (affinities.iter().sum::<f32>() / affinities.len().max(1) as f32).max(1e-7);
        if (0.5..2.0).contains(&(rule.mean / mean)) { rule.mean } else { significant(mean, 2) }
    }

    /// Whether a rule belongs to its label: it fits there best, and it is the model's whole answer in
    /// too many sentences to be a fluke, an echo of one mention, or only the start of other answers.
    pub(super) fn supports(&self, rules: &RuleSet, rule: &Rule) -> bool {
        let candidates = self.gold.iter().filter(|&&gold| gold == rule.label).count();
        let answered = self.answers.get(&rule.text).into_iter().flatten();
        let sentences: HashSet<_> =
            answered.filter(|&&at| self.gold[at] == rule.label).map(|&at| self.sentences[at]).collect();
        sentences.len() >= (2 + candidates / 24).min(4) && self.home(rules, &rule.text) == Some(rule.label)
    }

    /// Sets a rule's mean and what it is like.
    pub fn measure(&self, rules: &RuleSet, rule: &mut Rule) {
        let affinities = || self.gold.iter().zip(&self.affinities[&rule.text]);
        let describes =
            |home: &usize| affinities().any(|(gold, &affinity)| gold == home && affinity >= DESCRIBES);
        let name = |label: usize| Arc::from(rules.labels[label].name.as_str());
        rule.mean = self.mean(rule);
        rule.like = match rule.origin {
            // A label's name means its training candidates, whatever the model takes the word for.
            Origin::Name => rule.like.take().or(Some(name(rule.label))),
            _ => self.home(rules, &rule.text).filter(describes).map(name),
        };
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
