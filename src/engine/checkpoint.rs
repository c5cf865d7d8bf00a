//! A model's files, opened: its shape, tokenizer and named weights.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use serde_json::Value;

use super::chat::Chat;
use super::config::Config;
use super::hub::Source;
use super::vocabulary::Vocabulary;

pub struct Checkpoint {
    pub config: Config,
    pub vocabulary: Vocabulary,
    pub chat: Chat,
    weights: MmapedSafetensors,
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    std::fs::read(path)
        .map_err(Into::into)
        .and_then(|bytes| parse(&bytes))
        .context(path.display().to_string())
}

impl Checkpoint {
    pub fn open(source: &mut Source) -> Result<Self> {
        let config =
            read(&source.file("config.json")?, |json| Config::parse(&serde_json::from_slice(json)?))?;
        let vocabulary = read(&source.file("tokenizer.json")?, Vocabulary::parse)?;
        let settings: Value =
            read(&source.file("tokenizer_config.json")?, |json| Ok(serde_json::from_slice(json)?))?;
        let chat = Chat::new(&vocabulary, &settings, Vec::new());
        let path = source.file("model.safetensors")?;
        // SAFETY: the file is only read, and is unmapped once the model has loaded.
        let weights = unsafe { MmapedSafetensors::new(&path) }.with_context(|| path.display().to_string())?;
        Ok(Self { config, vocabulary, chat, weights })
    }

    /// A weight under its Hugging Face name, on the CPU and in its stored type.
    pub fn weight(&self, name: &str) -> Result<Tensor> {
        self.optional(name)?.with_context(|| format!("the model has no weight {name}"))
    }

    pub fn optional(&self, name: &str) -> Result<Option<Tensor>> {
        Ok(self.weights.get(name).is_ok().then(|| self.weights.load(name, &Device::Cpu)).transpose()?)
    }
}
