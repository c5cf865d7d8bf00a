//! From a model's name to a model in memory, on the backend that suits the hardware.

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::Model;
use super::checkpoint::{Checkpoint, RandomModel};
use super::decoder::{Decoder, Layers};
use super::hardware::{Engine, Hardware};
use super::hub::{Download, ModelId, Source};
use super::int8::{ByteRange, Int8, weight_range};
use super::tensors::Tensors;
use super::tree::Tree;

impl Model {
    pub fn load(id: &ModelId, hardware: Hardware, download: Download) -> Result<Self> {
        let (engine, mut source) = (hardware.open()?, Source::new(id, download));
        let checkpoint = Checkpoint::open(&mut source, &|config| engine.admit(config))?;
        Self::build(source.id, checkpoint, engine, weight_range())
    }

    /// Makes the weights as it loads them, with no file.
    pub fn random(model: &RandomModel, hardware: Hardware) -> Result<Self> {
        let (engine, checkpoint) = (hardware.open()?, model.checkpoint()?);
        engine.admit(&checkpoint.config)?;
        let id = ModelId { name: format!("random {}", model.name), revision: None };
        Self::build(id, checkpoint, engine, weight_range())
    }

    pub(super) fn build(
        id: ModelId,
        checkpoint: Checkpoint,
        engine: Engine,
        weight_range: ByteRange,
    ) -> Result<Self> {
        let config = checkpoint.config.clone();
        let read = || {
            let embeddings = checkpoint.weight("model.embed_tokens.weight")?.resident()?;
            let head = checkpoint.optional("lm_head.weight")?;
            let head = head.map_or_else(|| Ok(embeddings.clone()), |head| head.resident())?;
            let layers: Box<dyn Layers> = match engine.dtype {
                None => Box::new(Decoder::load(Int8::new(&config, weight_range)?, &checkpoint, &head)?),
                Some(dtype) => {
                    let backend = Tensors { config: config.clone(), device: engine.device.clone(), dtype };
                    Box::new(
                        Decoder::load(backend, &checkpoint, &head).map_err(|error| engine.explain(error))?,
                    )
                }
            };
            anyhow::Ok((embeddings, head, layers, fingerprint(&checkpoint)?))
        };
        let (embeddings, head, layers, fingerprint) =
            read().with_context(|| format!("cannot load the model {}", id.name))?;
        let Checkpoint { vocabulary, chat, .. } = checkpoint;
        let tree = Tree::default();
        Ok(Self {
            id,
            engine,
            fingerprint,
            config,
            vocabulary: vocabulary.into(),
            chat,
            embeddings,
            head,
            layers,
            tree,
            tokens_run: 0,
        })
    }
}

/// Training changes every layer, so a corner of the first and the last tells models apart.
fn fingerprint(checkpoint: &Checkpoint) -> Result<u64> {
    let corner = |layer| checkpoint.weight(&format!("model.layers.{layer}.mlp.down_proj.weight"))?.read(0..1);
    Ok(xxh3_64(bytemuck::cast_slice(&[corner(0)?, corner(checkpoint.config.depth - 1)?].concat())))
}
