//! What the paper's method will cost, before it starts.

use super::setup::Setup;
use super::state::State;
use super::variant::Variant;
use crate::data::{Kind, Record};
use crate::filter::{Origin, Rule, RuleSet};
use crate::reader::prompt::{Recipe, Style, Trial};

/// A phrase of the usual length.
const PHRASE: &str = "some kind of";

/// Tokens as a server counts them, prompts and answers together.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub per_iteration: u64,
    pub most_iterations: u64,
    /// Extraction, for one sentence like those of dev.
    pub per_sentence: u64,
}

impl Estimate {
    fn new(variant: &Variant, task: Kind, rules: &RuleSet, dev: &[Record], unread: usize) -> Self {
        let (mut full, mut observing) = (rules.clone(), 0);
        let average = |total: u64| total / dev.len().max(1) as u64;
        for (at, label) in rules.labels.iter().enumerate().filter(|(_, label)| !label.is_none()) {
            for _ in rules.of(at).len()..variant.particles {
                full.put(Rule::new(u32::MAX - full.rules.len() as u32, at, PHRASE, Origin::Described));
            }
            let trial =
                average(dev.iter().map(|record| Trial { label, phrase: PHRASE, record }.estimate()).sum());
            // A mutation and its prior cost about as much as two trials.
            observing += trial.saturating_mul(
                variant.particles.saturating_mul(variant.paper_batch().min(1 << 20) + 1) as u64,
            );
        }
        let recipe = Recipe { task, rules: full, style: Style::Listed(dev.first().cloned()) };
        let predicting = recipe.estimate(dev.iter().map(|record| &*record.text));
        Self {
            per_iteration: observing + predicting,
            most_iterations: unread.div_ceil(variant.paper_batch()).max(1) as u64,
            per_sentence: average(predicting),
        }
    }

    /// The first particles and the label names cost about an iteration each, and the stopping rule
    /// needs three more.
    pub fn least(&self) -> u64 {
        self.per_iteration * (2 + self.most_iterations.min(3))
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { per_iteration, most_iterations, .. } = self;
        let least = self.least();
        write!(
            f,
            "about {least} tokens if the run settles at once, and {per_iteration} for each further iteration, up \
             to {most_iterations} in all"
        )
    }
}

impl Setup {
    pub fn paper_estimate(&self) -> Estimate {
        Estimate::new(&self.settings.variant, self.settings.task, &self.rules, &self.dev, self.train.len())
    }
}

impl State {
    pub fn paper_estimate(&self) -> Estimate {
        let unread = self.supply.sentences.saturating_sub(self.read);
        Estimate::new(&self.settings.variant, self.settings.task, &self.rules, &self.dev, unread)
    }
}
