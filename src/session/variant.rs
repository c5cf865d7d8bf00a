//! Which method a run uses, with the paper's settings, and the parts that a study switches off.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::change::Change;
use super::event::Event;
use crate::filter::paper::Prior;
use crate::filter::{Proposal, RuleSet, Weight};
use crate::reader::prompt::Likelihood;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Rules vote on the mentions that a fitted finder marks
    #[default]
    Vote,
    /// Rules are listed in a prompt, and learned by the paper's equations
    Paper,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    pub method: Method,
    /// The model is a server's. Which server is never stored: only a command line can name one.
    pub is_served: bool,
    pub weight_update: bool,
    pub selection: bool,
    /// The sentences read in an iteration, if not the method's usual number.
    pub batch: Option<usize>,
    /// These four are for the paper's method alone.
    pub particles: usize,
    pub beta: f64,
    pub prior: Prior,
    pub likelihood: Likelihood,
}

impl Default for Variant {
    fn default() -> Self {
        Self {
            method: Method::Vote,
            is_served: false,
            weight_update: true,
            selection: true,
            batch: None,
            particles: 10,
            beta: 2.0,
            prior: Prior::Literal,
            likelihood: Likelihood::Gold,
        }
    }
}

impl Variant {
    pub const PAPER_SEED: u64 = 42;
    pub const MOST_PARTICLES: usize = 100;

    /// Whether rules act through the `prompt` reader, which cannot name the rule behind a prediction.
    pub fn is_prompted(&self) -> bool {
        self.method == Method::Paper
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn paper_batch(&self) -> usize {
        self.batch.unwrap_or(4)
    }

    pub(super) fn is_sound(&self) -> bool {
        (1..=Self::MOST_PARTICLES).contains(&self.particles)
            && (0.0..=1000.0).contains(&self.beta)
            && self.batch != Some(0)
    }

    pub(super) fn allow(&self, change: &Change) -> Result<()> {
        let needs_finder =
            matches!(change, Change::Threshold { .. } | Change::Mention { is: Some(true), .. });
        ensure!(
            !(needs_finder && self.is_prompted()),
            "that steers the finder, and the paper's method has none"
        );
        Ok(())
    }

    /// A decision of the `vote` filter about `rules`, without the parts that are switched off. The
    /// paper's filter leaves those steps out itself.
    pub(super) fn restrain(&self, rules: &RuleSet, mut event: Event) -> Event {
        let hold = |weights: &mut [Weight], rules: &RuleSet| {
            for weight in weights.iter_mut().filter(|_| !self.weight_update) {
                weight.strength = rules.get(weight.id).map_or(weight.strength, |rule| rule.strength);
            }
        };
        match &mut event {
            _ if self.is_prompted() => {}
            Event::Weighed { weights } => hold(weights, rules),
            Event::Proposed { proposal } => {
                let Proposal { swaps, weights } = Arc::make_mut(proposal);
                if !self.selection {
                    swaps.iter_mut().for_each(|swap| swap.leaves = None);
                    swaps.retain(|swap| swap.enters.is_some());
                }
                let entered = rules.resampled(&Proposal { swaps: swaps.clone(), weights: Vec::new() });
                hold(weights, &entered);
            }
            _ => {}
        }
        event
    }
}
