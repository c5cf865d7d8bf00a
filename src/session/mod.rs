//! A run and its curation: commands, events, the worker, the journal, and state as a pure fold over
//! events. Knows nothing of the terminal.

mod change;
mod command;
mod estimate;
mod event;
mod evidence;
mod folder;
mod journal;
mod outcome;
mod pack;
mod patch;
mod predictions;
mod reading;
pub mod rules_file;
mod setup;
mod soundness;
mod state;
mod variant;
mod worker;

pub use change::{Change, NoChange};
pub use command::{Answer, Command, Mode, Query, Status, Task, Update};
pub use estimate::Estimate;
pub use event::{Entry, Event, Gating, Settings, Supply, Tested};
pub use evidence::{Case, Evidence};
pub use folder::{Session, file_stem, training_sample};
pub(crate) use folder::{read_json, save};
pub use journal::Recording;
pub use outcome::{Effect, Flip, Outcome, Preview, flips};
pub use pack::{Extractor, Pack, prompt_example};
pub use patch::Patch;
pub use predictions::Predictions;
pub use reading::Reading;
pub use setup::{Data, Request, Setup};
pub use state::{Moment, Phase, Point, State, Step};
pub use variant::{Method, Variant};
pub use worker::{Handle, Options};

/// The version of journals, rules files and packs that this release writes.
pub const FORMAT: u32 = 1;

/// A revision becomes a file name in the model cache, and must not lead out of it.
fn is_plain(model: &crate::engine::ModelId) -> bool {
    model.revision.iter().all(|revision| revision.chars().all(|c| c.is_ascii_alphanumeric()))
}

fn check_format(what: &str, format: u32) -> anyhow::Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    anyhow::ensure!(
        format <= FORMAT,
        "this {what} has format {format}, and bcl {version} reads up to {FORMAT}: upgrade bcl"
    );
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests;
