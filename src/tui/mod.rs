//! The dashboard: input, view state, panels and themes. Knows nothing of the model.
//!
//! An event becomes an [`input::Input`] through the key table, and goes to the topmost part of the
//! [`App`]. Before each frame the parts take in what the worker and the background have sent.

mod app;
mod background;
mod board;
mod config;
mod dialog;
mod field;
mod help;
mod history;
mod input;
mod keys;
mod mistakes;
mod paint;
mod picker;
mod rules;
mod start;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod trial;

pub use app::{App, Opening, Run};
pub use background::Background;
pub use config::Config;
pub use terminal::show;

use crate::session::Recording;

/// A real run on the demo sentences, with a few human changes.
pub fn demo() -> anyhow::Result<Recording> {
    Recording::parse("the recorded demo", include_bytes!("../../sessions/demo.jsonl"))
}
