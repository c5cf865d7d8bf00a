//! A model's files, opened: its shape, vocabulary and named weights.

mod folder;
mod gguf;
mod gguf_vocabulary;
mod random;
mod weight;

use anyhow::{Context, Result, ensure};

#[cfg(test)]
pub use gguf::NAMES as GGUF_NAMES;
pub use random::RandomModel;
pub use weight::Weight;

use super::chat::Chat;
use super::config::Config;
use super::hub::Source;
use super::vocabulary::Vocabulary;

/// Finds a weight by its Hugging Face name.
type Lookup = Box<dyn Fn(&str) -> Result<Option<Weight>> + Sync>;

/// Refuses a model by its shape, before its weights are downloaded or read.
pub type Admit<'a> = &'a dyn Fn(&Config) -> Result<()>;

pub struct Checkpoint {
    pub config: Config,
    pub vocabulary: Vocabulary,
    pub chat: Chat,
    lookup: Lookup,
}

impl Checkpoint {
    pub fn open(source: &mut Source, admit: Admit) -> Result<Self> {
        match source.gguf_name() {
            Some(name) => gguf::open(source, &name, admit),
            None => folder::open(source, admit),
        }
    }

    pub fn weight(&self, name: &str) -> Result<Weight> {
        self.optional(name)?.with_context(|| format!("the configuration has no place for {name}"))
    }

    /// A weight in the shape that the configuration gives it, if it gives it one.
    pub fn optional(&self, name: &str) -> Result<Option<Weight>> {
        let Some(shape) = self.config.weights.get(name) else { return Ok(None) };
        let weight = (self.lookup)(name)?.with_context(|| format!("the weight {name} is missing"))?;
        let found = &weight.shape;
        ensure!(
            found == shape,
            "the weight {name} has the shape {found:?}, but the configuration says {shape:?}"
        );
        Ok(Some(weight))
    }
}
