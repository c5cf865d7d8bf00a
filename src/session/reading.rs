//! Extraction by either reader.

use anyhow::Result;

use super::pack::Extractor;
use crate::data::Record;
use crate::reader::prompt::{Prompter, Recipe, Tally, Tick};

pub enum Reading {
    Vote(Box<Extractor>),
    Prompt(Box<(Prompter, Recipe)>),
}

impl Reading {
    pub fn prompted(prompter: Prompter, recipe: Recipe) -> Self {
        Self::Prompt(Box::new((prompter, recipe)))
    }

    /// One record for each text, in order. The tally of the `vote` reader is empty.
    pub fn extract(&mut self, texts: &[&str], tick: Tick) -> Result<(Vec<Record>, Tally)> {
        match self {
            Self::Vote(extractor) => {
                tick("extracting", 0, texts.len())?;
                Ok((extractor.extract(texts)?, Tally::default()))
            }
            Self::Prompt(both) => both.0.extract(&both.1, texts, tick),
        }
    }

    pub fn tokens_run(&self) -> u64 {
        match self {
            Self::Vote(extractor) => extractor.tokens_run(),
            Self::Prompt(both) => both.0.model.tokens_run(),
        }
    }
}
