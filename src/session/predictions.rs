//! The `prompt` reader's answers on dev. They cannot be worked out from stored scores, so the
//! journal holds them for each rule set that the model has been asked about.

use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use super::state::State;
use crate::data::{Record, Score};
use crate::filter::{RuleSet, Standing, Verdicts};
use crate::reader::prompt::{Recipe, Style, Tally};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictions {
    /// The [`digest`] of the rules.
    pub rules: u64,
    /// One for each dev sentence, without its text.
    pub records: Vec<Record>,
    pub tally: Tally,
}

/// Equal for rule sets that make the same prompt and read its answer in the same way.
pub(super) fn digest(rules: &RuleSet) -> u64 {
    let labels: Vec<_> = rules.labels.iter().map(|label| (&label.name, label.symmetric)).collect();
    let phrases: Vec<_> = rules.rules.iter().map(|rule| (rule.label, &rule.text)).collect();
    xxhash_rust::xxh3::xxh3_64(
        &serde_json::to_vec(&(labels, phrases, &rules.finding.never)).unwrap_or_default(),
    )
}

impl Predictions {
    /// The records with their texts.
    pub(super) fn on<'a>(&'a self, dev: &'a [Record]) -> impl Iterator<Item = Record> + 'a {
        self.records
            .iter()
            .zip(dev)
            .map(|(record, gold)| Record { text: gold.text.clone(), ..record.clone() })
    }
}

impl State {
    /// How the `prompt` reader asks with these rules.
    pub fn recipe(&self, rules: &RuleSet) -> Recipe {
        Recipe {
            task: self.settings.task,
            rules: rules.clone(),
            style: Style::Listed(self.settings.example.clone()),
        }
    }

    pub fn predictions_of(&self, rules: &RuleSet) -> Option<&Predictions> {
        self.predictions.get(&digest(rules)).map(|predictions| &**predictions)
    }

    /// There are no verdicts, and no likelihood.
    pub(super) fn prompted_outcome(&self, rules: &RuleSet) -> Option<Outcome> {
        let predicted: Vec<_> = self.predictions_of(rules)?.on(&self.dev).collect();
        let score = Score::of(&self.dev, &predicted, self.settings.task);
        let standing = Standing { f1: score.total.f1(), interval: score.interval(None), loss: 0.0 };
        Some(Outcome { verdicts: Verdicts::default(), predicted, score, standing })
    }
}
