//! How the model reads text for the rules: it finds candidates, and says what kind of thing each is.
//! Knows nothing of the filter's schedule.

mod cue;
mod extract;
mod finder;
mod gate;
mod linear;
mod memo;
mod mutation;
mod pairs;
mod passage;
mod phrases;
pub mod prompt;
mod tagger;
mod units;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

pub use cue::Cue;
pub use finder::{Finder, Rehearsal};
pub use gate::{Gate, Lesson};
pub use memo::Memo;
pub use passage::{Passage, States};
pub use phrases::{Depth, Description};

use crate::data::Kind;
use crate::engine::{Model, Token};

/// The `vote` reader on a local model.
pub struct Reader {
    pub model: Model,
    pub memo: Memo,
    /// The worked examples in front of every passage.
    preamble: Vec<Token>,
    spellings: HashMap<(Kind, Arc<str>), Arc<phrases::Spelling>>,
}

impl Reader {
    pub fn new(mut model: Model, task: Kind, memo: Memo) -> Result<Self> {
        let preamble = [model.start(), model.encode(cue::preamble(task))?].concat();
        model.hold(&preamble);
        Ok(Self { model, memo, preamble, spellings: HashMap::new() })
    }

    /// How many of `passages` to read at once: enough to fill the model's batches, and few enough
    /// that a pause takes hold within about a second.
    pub fn mouthful<'a>(&self, passages: impl IntoIterator<Item = &'a Passage>) -> usize {
        let mut room = 2 * self.model.batch_size();
        let fits = |passage: &&Passage| {
            let fits = room > 0;
            room = room.saturating_sub(passage.path.len() - self.preamble.len());
            fits
        };
        passages.into_iter().take_while(fits).count()
    }
}
