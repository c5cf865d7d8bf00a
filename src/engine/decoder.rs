//! The Llama-family decoder, written once for any [`Backend`].

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::checkpoint::{Checkpoint, Weight};
use super::config::Config;
use super::outlook::Summary;
use super::tree::Batch;

/// A linear map as stored: matrices whose outputs are laid side by side.
pub struct Projection {
    /// The gain of an RMS norm in front of it.
    pub norm: Option<Vec<f32>>,
    pub matrices: Vec<Weight>,
    /// Whether it is for [`Backend::project_gated`].
    pub gated: bool,
    pub bias: Option<Vec<f32>>,
}

/// The gains of the RMS norms that some families apply to each query and key head.
pub type HeadNorms = Option<[Vec<f32>; 2]>;

/// The arithmetic that a decoder needs.
pub trait Backend: Send + Sync {
    /// One vector for each token.
    type Rows;
    type Linear: Send;
    /// One layer's keys and values, and its head norms.
    type Attention: Send;
    /// Whatever attention can work out once for all layers.
    type Plan;

    fn linear(&self, projection: Projection) -> Result<Self::Linear>;
    fn attention(&self, norms: HeadNorms) -> Result<Self::Attention>;
    fn plan(&self, batch: &Batch) -> Result<Self::Plan>;

    fn upload(&self, values: Vec<f32>, width: usize) -> Result<Self::Rows>;
    fn download(&self, rows: &Self::Rows) -> Result<Vec<f32>>;
    fn select(&self, rows: &Self::Rows, which: &[u32]) -> Result<Self::Rows>;

    fn project(&mut self, x: &Self::Rows, linear: &Self::Linear) -> Result<Self::Rows>;
    fn project_onto(&mut self, x: &Self::Rows, linear: &Self::Linear, sum: &mut Self::Rows) -> Result<()>;
    /// SiLU of the first half of the projection, times the second half.
    fn project_gated(&mut self, x: &Self::Rows, linear: &Self::Linear) -> Result<Self::Rows>;
    fn project_softmax(&mut self, x: &Self::Rows, linear: &Self::Linear) -> Result<Vec<Summary>>;
    /// Rotates queries and keys, stores keys and values, and attends to each token's lineage.
    fn attend(&self, qkv: Self::Rows, layer: &mut Self::Attention, plan: &Self::Plan) -> Result<Self::Rows>;
}

/// The stages of a decoder, with its backend hidden.
pub trait Layers: Send {
    /// From embeddings to the states at the two taps.
    fn lower(&mut self, batch: &Batch, embeddings: Vec<f32>) -> Result<[Vec<f32>; 2]>;
    /// From the states at the second tap to the final states of the `wanted` rows.
    fn upper(&mut self, batch: &Batch, states: Vec<f32>, wanted: &[u32]) -> Result<Vec<f32>>;
    /// From final states to the softmax over the vocabulary.
    fn head(&mut self, states: Vec<f32>) -> Result<Vec<Summary>>;
}

struct Layer<B: Backend> {
    qkv: B::Linear,
    attention: B::Attention,
    output: B::Linear,
    gate_up: B::Linear,
    down: B::Linear,
}

pub struct Decoder<B: Backend> {
    backend: B,
    config: Config,
    layers: Vec<Layer<B>>,
    norm: Vec<f32>,
    head: B::Linear,
}

impl<B: Backend> Layer<B> {
    fn load(backend: &B, checkpoint: &Checkpoint, index: usize) -> Result<Self> {
        let name = |part: &str, kind: &str| format!("model.layers.{index}.{part}.{kind}");
        let vectors = |parts: &[&str], kind| -> Result<Option<Vec<Vec<f32>>>> {
            let vector =
                |part| checkpoint.optional(&name(part, kind))?.as_ref().map(Weight::values).transpose();
            parts.iter().copied().map(vector).collect()
        };
        let linear = |norm: Option<&str>, parts: &[&str]| {
            let weight = |part: &str| checkpoint.weight(&name(part, "weight"));
            backend.linear(Projection {
                norm: norm.map(|norm| weight(norm)?.values()).transpose()?,
                matrices: parts.iter().copied().map(weight).collect::<Result<_>>()?,
                gated: parts.contains(&"mlp.gate_proj"),
                bias: vectors(parts, "bias")?.map(|biases| biases.concat()),
            })
        };
        let head_norms = vectors(&["self_attn.q_norm", "self_attn.k_norm"], "weight")?;
        Ok(Self {
            qkv: linear(
                Some("input_layernorm"),
                &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
            )?,
            attention: backend.attention(head_norms.and_then(|gains| gains.try_into().ok()))?,
            output: linear(None, &["self_attn.o_proj"])?,
            gate_up: linear(Some("post_attention_layernorm"), &["mlp.gate_proj", "mlp.up_proj"])?,
            down: linear(None, &["mlp.down_proj"])?,
        })
    }

    fn attend(&mut self, backend: &mut B, x: &B::Rows, plan: &B::Plan) -> Result<B::Rows> {
        let qkv = backend.project(x, &self.qkv)?;
        backend.attend(qkv, &mut self.attention, plan)
    }

    fn feed_forward(&self, backend: &mut B, x: &mut B::Rows, attended: &B::Rows) -> Result<()> {
        backend.project_onto(attended, &self.output, x)?;
        let gated = backend.project_gated(x, &self.gate_up)?;
        backend.project_onto(&gated, &self.down, x)
    }
}

impl<B: Backend> Decoder<B> {
    pub fn load(backend: B, checkpoint: &Checkpoint, head: &Weight) -> Result<Self> {
        let config = checkpoint.config.clone();
        let (head, layers) = rayon::join(
            || {
                backend.linear(Projection {
                    norm: None,
                    matrices: vec![head.clone()],
                    gated: false,
                    bias: None,
                })
            },
            || {
                let layers = (0..config.depth).into_par_iter();
                layers.map(|index| Layer::load(&backend, checkpoint, index)).collect::<Result<_>>()
            },
        );
        let norm = checkpoint.weight("model.norm.weight")?.values()?;
        Ok(Self { layers: layers?, head: head?, norm, config, backend })
    }

    fn run(&mut self, layers: Range<usize>, x: &mut B::Rows, plan: &B::Plan) -> Result<()> {
        for layer in &mut self.layers[layers] {
            let attended = layer.attend(&mut self.backend, x, plan)?;
            layer.feed_forward(&mut self.backend, x, &attended)?;
        }
        Ok(())
    }
}

impl<B: Backend> Layers for Decoder<B> {
    fn lower(&mut self, batch: &Batch, embeddings: Vec<f32>) -> Result<[Vec<f32>; 2]> {
        let plan = self.backend.plan(batch)?;
        let mut x = self.backend.upload(embeddings, self.config.width)?;
        let [first, second] = self.config.taps();
        self.run(0..first, &mut x, &plan)?;
        let early = self.backend.download(&x)?;
        self.run(first..second, &mut x, &plan)?;
        Ok([early, self.backend.download(&x)?])
    }

    fn upper(&mut self, batch: &Batch, states: Vec<f32>, wanted: &[u32]) -> Result<Vec<f32>> {
        let plan = self.backend.plan(batch)?;
        let (width, last) = (self.config.width, self.config.depth - 1);
        let mut x = self.backend.upload(states, width)?;
        self.run(self.config.taps()[1]..last, &mut x, &plan)?;

        // Of the last layer, other tokens need only the keys and values.
        let (backend, layer) = (&mut self.backend, &mut self.layers[last]);
        let attended = layer.attend(backend, &x, &plan)?;
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let (mut x, attended) = (backend.select(&x, wanted)?, backend.select(&attended, wanted)?);
        layer.feed_forward(backend, &mut x, &attended)?;

        let mut states = backend.download(&x)?;
        states
            .chunks_mut(width)
            .for_each(|state| super::vector::rms_norm(state, &self.norm, self.config.epsilon));
        Ok(states)
    }

    fn head(&mut self, states: Vec<f32>) -> Result<Vec<Summary>> {
        let x = self.backend.upload(states, self.config.width)?;
        self.backend.project_softmax(&x, &self.head)
    }
}
