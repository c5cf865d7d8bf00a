//! A model's files, opened: its shape, tokenizer and named weights.

use anyhow::{Context, Result, anyhow};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use tokenizers::Tokenizer;

use super::config::Config;
use super::hub::Source;

pub struct Checkpoint {
    pub config: Config,
    pub tokenizer: Tokenizer,
    weights: MmapedSafetensors,
}

impl Checkpoint {
    pub fn open(source: &mut Source) -> Result<Self> {
        let path = source.file("config.json")?;
        let config =
            Config::parse(&std::fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
        let path = source.file("tokenizer.json")?;
        let mut tokenizer =
            Tokenizer::from_file(&path).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        // A chat token in a user's text is only text.
        tokenizer.set_encode_special_tokens(true);
        let path = source.file("model.safetensors")?;
        // SAFETY: the file is only read, and is unmapped once the model has loaded.
        let weights = unsafe { MmapedSafetensors::new(&path) }.with_context(|| path.display().to_string())?;
        Ok(Self { config, tokenizer, weights })
    }

    /// A weight under its Hugging Face name, on the CPU and in its stored type.
    pub fn weight(&self, name: &str) -> Result<Tensor> {
        self.optional(name)?.with_context(|| format!("the model has no weight {name}"))
    }

    pub fn optional(&self, name: &str) -> Result<Option<Tensor>> {
        Ok(self.weights.get(name).is_ok().then(|| self.weights.load(name, &Device::Cpu)).transpose()?)
    }
}
