//! The shape of a decoder, as `config.json` states it.

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Config {
    pub width: usize,
    pub depth: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub epsilon: f32,
    pub max_positions: usize,
    /// Radians a position, for each rotated pair of a head.
    pub rotation_rates: Vec<f32>,
}

#[derive(Deserialize)]
struct Family {
    model_type: String,
}

#[derive(Deserialize)]
struct Stated {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rms_norm_eps: f32,
    max_position_embeddings: usize,
    rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
}

impl Config {
    pub fn parse(json: &str) -> Result<Self> {
        let Family { model_type } = serde_json::from_str(json)?;
        ensure!(model_type == "llama", "the architecture `{model_type}` is not supported");
        let stated: Stated = serde_json::from_str(json)?;
        ensure!(stated.rope_scaling.is_none(), "rope scaling is not supported");
        let heads = stated.num_attention_heads;
        let head_size = stated.head_dim.unwrap_or(stated.hidden_size / heads);
        let rate = |pair: usize| stated.rope_theta.powf(-2.0 * pair as f32 / head_size as f32);
        Ok(Self {
            width: stated.hidden_size,
            depth: stated.num_hidden_layers,
            heads,
            kv_heads: stated.num_key_value_heads.unwrap_or(heads),
            head_size,
            epsilon: stated.rms_norm_eps,
            max_positions: stated.max_position_embeddings,
            rotation_rates: (0..head_size / 2).map(rate).collect(),
        })
    }

    /// Query heads that share one key and value head.
    pub fn group(&self) -> usize {
        self.heads / self.kv_heads
    }

    /// The number of layers below each of the two states that callers can read.
    pub fn taps(&self) -> [usize; 2] {
        [self.depth / 4 + 1, self.depth / 2 + 1].map(|layers| layers.min(self.depth - 1))
    }

    /// Cosines and sines for each position, `head_size / 2` of each.
    pub fn rotations(&self, positions: impl Iterator<Item = usize>) -> (Vec<f32>, Vec<f32>) {
        let angles = positions.flat_map(|at| self.rotation_rates.iter().map(move |rate| at as f32 * rate));
        angles.map(|angle| (angle.cos(), angle.sin())).unzip()
    }
}
