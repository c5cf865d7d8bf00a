//! The shape of a decoder, as `config.json` states it.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

pub const SUPPORTED: &str = "bcl runs Llama 3, SmolLM2, Qwen2.5, Qwen3, Mistral and Pixtral; \
                             serve any other model elsewhere and pass `--server`";

#[derive(Clone, Debug)]
pub struct Config {
    pub width: usize,
    /// The width inside a feed-forward block.
    pub inner_width: usize,
    pub depth: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    pub epsilon: f32,
    pub max_positions: usize,
    /// Radians a position, for each rotated pair of a head.
    pub rotation_rates: Vec<f32>,
    /// Whether the embeddings are also the output head.
    pub tied: bool,
    /// The name and shape of every weight.
    pub weights: IndexMap<String, Vec<usize>>,
}

#[derive(Deserialize)]
struct Stated {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: Option<usize>,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    hidden_act: Option<String>,
    rms_norm_eps: f32,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_parameters")]
    rope_scaling: Option<Value>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

/// Slows the rotations, as a model that was stretched to a longer context asks.
fn stretch(rate: f32, scaling: &Value) -> Result<f32> {
    let number = |key: &str| {
        scaling[key].as_f64().map(|x| x as f32).with_context(|| format!("the rope scaling has no `{key}`"))
    };
    match scaling["rope_type"].as_str().or(scaling["type"].as_str()).unwrap_or("default") {
        "default" => Ok(rate),
        "linear" => Ok(rate / number("factor")?),
        "llama3" => {
            let turns = number("original_max_position_embeddings")? * rate / TAU;
            let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            Ok(rate * (kept + (1.0 - kept) / number("factor")?))
        }
        other => bail!("rope scaling of the type `{other}` is not supported: use a checkpoint without it"),
    }
}

impl Config {
    pub fn parse(json: &Value) -> Result<Self> {
        let kind = |json: &Value| json["model_type"].as_str().map(str::to_owned).context("no `model_type`");
        // Pixtral keeps its text half's configuration inside its own.
        let json = match kind(json)?.as_str() {
            "llava" | "pixtral" | "mistral3" if json["text_config"].is_object() => &json["text_config"],
            _ => json,
        };
        let family = kind(json)?;
        let known = matches!(family.as_str(), "llama" | "mistral" | "qwen2" | "qwen3");
        ensure!(known, "the architecture `{family}` is not supported: {SUPPORTED}");
        let packed = json["quantization_config"].is_object();
        ensure!(!packed, "quantised safetensors are not supported: use the original weights, or a GGUF file");

        let stated = Stated::deserialize(json)?;
        let activation = stated.hidden_act.as_deref().unwrap_or("silu");
        ensure!(activation == "silu", "the activation `{activation}` is not supported: {SUPPORTED}");
        // Pixtral leaves this to the default of the transformers library.
        let heads = stated.num_attention_heads.unwrap_or(32);
        let kv_heads = stated.num_key_value_heads.unwrap_or(heads);
        ensure!(heads > 0 && heads.is_multiple_of(kv_heads), "{heads} heads cannot share {kv_heads} keys");
        let head_size = stated.head_dim.unwrap_or(stated.hidden_size / heads);
        let sizes = [stated.hidden_size, stated.intermediate_size, stated.vocab_size, head_size / 2];
        let is_sane =
            sizes.iter().chain([&heads]).all(|size| (1..1 << 21).contains(size)) && head_size % 2 == 0;
        ensure!(
            is_sane && (2..1024).contains(&stated.num_hidden_layers),
            "the stated sizes are out of range"
        );

        let scaling = stated.rope_scaling.unwrap_or_default();
        let theta = stated.rope_theta.or(scaling["rope_theta"].as_f64().map(|x| x as f32)).unwrap_or(1e4);
        let rate = |pair: usize| stretch(theta.powf(-2.0 * pair as f32 / head_size as f32), &scaling);
        // Within a sliding window attention is the usual one, and our paths are short.
        let window =
            stated.sliding_window.filter(|_| stated.use_sliding_window.unwrap_or(family == "mistral"));
        let biased = [
            (family == "qwen2", &["self_attn.q", "self_attn.k", "self_attn.v"][..]),
            (stated.attention_bias, &["self_attn"]),
            (stated.mlp_bias, &["mlp"]),
        ];
        let mut config = Self {
            width: stated.hidden_size,
            inner_width: stated.intermediate_size,
            depth: stated.num_hidden_layers,
            heads,
            kv_heads,
            head_size,
            vocabulary: stated.vocab_size,
            epsilon: stated.rms_norm_eps,
            max_positions: stated.max_position_embeddings.min(window.unwrap_or(usize::MAX)),
            rotation_rates: (0..head_size / 2).map(rate).collect::<Result<_>>()?,
            tied: stated.tie_word_embeddings,
            weights: IndexMap::new(),
        };
        let biased: Vec<_> =
            biased.iter().filter(|(on, _)| *on).flat_map(|(_, parts)| *parts).copied().collect();
        config.weights = config.list_weights(&biased, family == "qwen3");
        Ok(config)
    }

    /// The parts of a layer whose names start with one of `biased` have a bias.
    fn list_weights(&self, biased: &[&str], head_norms: bool) -> IndexMap<String, Vec<usize>> {
        let Self { width, inner_width, head_size, vocabulary, .. } = *self;
        let (queries, keys) = (self.heads * head_size, self.kv_heads * head_size);
        let mut layer = Vec::new();
        for (part, outputs, inputs) in [
            ("self_attn.q_proj", queries, width),
            ("self_attn.k_proj", keys, width),
            ("self_attn.v_proj", keys, width),
            ("self_attn.o_proj", width, queries),
            ("mlp.gate_proj", inner_width, width),
            ("mlp.up_proj", inner_width, width),
            ("mlp.down_proj", width, inner_width),
        ] {
            layer.push((format!("{part}.weight"), vec![outputs, inputs]));
            if biased.iter().any(|start| part.starts_with(start)) {
                layer.push((format!("{part}.bias"), vec![outputs]));
            }
        }
        let norm = |part: &str, size: usize| (format!("{part}.weight"), vec![size]);
        layer.extend([norm("input_layernorm", width), norm("post_attention_layernorm", width)]);
        if head_norms {
            layer.extend([norm("self_attn.q_norm", head_size), norm("self_attn.k_norm", head_size)]);
        }

        let table = |name: &str| (name.to_owned(), vec![vocabulary, width]);
        let mut all = vec![table("model.embed_tokens.weight"), norm("model.norm", width)];
        all.extend((!self.tied).then(|| table("lm_head.weight")));
        for index in 0..self.depth {
            all.extend(
                layer.iter().map(|(part, shape)| (format!("model.layers.{index}.{part}"), shape.clone())),
            );
        }
        all.into_iter().collect()
    }

    pub fn parameters(&self) -> usize {
        self.weights.values().map(|shape| shape.iter().product::<usize>()).fold(0, usize::saturating_add)
    }

    /// The numbers that one token adds to the cache of keys and values.
    pub fn cached_numbers(&self) -> usize {
        2 * self.depth * self.kv_heads * self.head_size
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
