//! What the journal holds.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::patch::Patch;
use super::predictions::Predictions;
use super::variant::Variant;
use crate::data::{Counts, Kind, Record};
use crate::engine::{ModelId, Precision};
use crate::filter::{Judgement, Label, Lifts, Phrase, Proposal, Rule, RuleSet, Slate, Standing, Weight};
use crate::reader::Rehearsal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// What to call the data.
    pub name: String,
    pub task: Kind,
    pub model: ModelId,
    pub precision: Precision,
    pub seed: u64,
    pub mutation: bool,
    pub test: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Variant::is_default")]
    pub variant: Variant,
    /// The training sentence that the `prompt` reader shows as its example.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<Record>,
}

/// The training sample, which lies beside the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supply {
    /// Counts from 1, and numbers the files of the sample and of its finder.
    pub generation: u32,
    pub sentences: usize,
    pub fingerprint: String,
    /// The file that it was last drawn from; none for a demo.
    pub source: Option<PathBuf>,
}

/// A gate, and what it was fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gating {
    /// The hash of its file, which is also in the file's name.
    pub gate: u64,
    pub read: usize,
    /// The fingerprint of the person's examples.
    pub examples: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tested {
    pub counts: Counts,
    pub interval: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// `rules` holds the labels, and any rules that the person gave to start from.
    Started {
        settings: Arc<Settings>,
        dev: Arc<Vec<Record>>,
        rules: RuleSet,
    },
    Supplied {
        supply: Supply,
        labels: Arc<Vec<Label>>,
    },
    Loaded {
        model: ModelId,
        fingerprint: u64,
        engine: String,
    },
    /// The first particles, from the first `read` sentences.
    Initialised {
        read: usize,
        rules: Vec<Rule>,
    },
    /// The finder of the current supply has been saved.
    Fitted {
        rehearsals: Arc<Vec<Rehearsal>>,
    },
    /// The dev candidates, found with these strings listed. Lifts on earlier candidates lapse.
    Found {
        slate: Arc<Slate>,
        always: Vec<String>,
        lifts: Vec<(Phrase, Lifts)>,
    },
    /// A gate has been saved, and this is what it makes of the dev spans and pairs.
    Gated {
        gating: Gating,
        judgements: Arc<[Vec<Judgement>; 2]>,
    },
    /// Lifts on the dev candidates. With the rules, they give every dev prediction.
    Scored {
        lifts: Vec<(Phrase, Lifts)>,
    },
    /// The `prompt` reader's answers on dev, for one rule set.
    Predicted(Arc<Predictions>),
    /// An iteration begins, with this many sentences read in all.
    Observed {
        read: usize,
    },
    /// The baseline: each label's name as its only rule.
    Named {
        rules: Vec<Rule>,
    },
    Weighed {
        weights: Vec<Weight>,
    },
    Proposed {
        proposal: Arc<Proposal>,
    },
    /// The proposal has been carried out.
    Resampled,
    /// By a person, or else the run's own return to its best iteration.
    Changed {
        summary: String,
        patch: Arc<Patch>,
        by_hand: bool,
    },
    Undone,
    Redone,
    Finished,
    Tested(Tested),
}

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Time spent working and model tokens run, since the session began.
    pub ms: u64,
    pub tokens: u64,
    /// The standing after this event, where it may have changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev: Option<Standing>,
    pub event: Event,
}

impl Event {
    pub(super) fn may_change_predictions(&self) -> bool {
        use Event::*;
        matches!(
            self,
            Found { .. }
                | Gated { .. }
                | Predicted(_)
                | Weighed { .. }
                | Resampled
                | Changed { .. }
                | Undone
                | Redone
        )
    }
}
