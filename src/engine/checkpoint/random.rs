//! Checkpoints with random weights: tiny ones for tests, and real shapes for timing a model that
//! is not at hand.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::DType;
use candle_core::quantized::GgmlDType;
use half::bf16;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Checkpoint, Weight};
use crate::engine::chat::Chat;
use crate::engine::config::Config;
use crate::engine::hub::ModelId;
use crate::engine::vocabulary::{Vocabulary, added_token};

/// Name and family; then width, inner width, layers, heads, key heads, head size and vocabulary; then
/// whether the head is tied.
const SHAPES: [(&str, &str, [usize; 7], bool); 9] = [
    ("tiny", "llama", [64, 128, 4, 4, 2, 32, 259], false),
    ("SmolLM2-135M", "llama", [576, 1536, 30, 9, 3, 64, 49_152], true),
    ("SmolLM2-360M", "llama", [960, 2560, 32, 15, 5, 64, 49_152], true),
    ("SmolLM2-1.7B", "llama", [2048, 8192, 24, 32, 32, 64, 49_152], true),
    ("Qwen2.5-0.5B", "qwen2", [896, 4864, 24, 14, 2, 64, 151_936], true),
    ("Qwen2.5-7B", "qwen2", [3584, 18_944, 28, 28, 4, 128, 152_064], false),
    ("Qwen3-0.6B", "qwen3", [1024, 3072, 28, 16, 8, 128, 151_936], true),
    ("Llama-3.1-8B", "llama", [4096, 14_336, 32, 32, 8, 128, 128_256], false),
    ("Pixtral-12B", "mistral", [5120, 14_336, 40, 32, 8, 128, 131_072], false),
];

const CONTROLS: [&str; 3] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
const TEMPLATE: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
                        {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// A model with one token for each byte, a chat template, and weights that follow from a seed.
#[derive(Clone, Debug)]
pub struct RandomModel {
    pub name: &'static str,
    /// Its `config.json`.
    pub config: Value,
    pub seed: u64,
}

impl RandomModel {
    pub fn shapes() -> [&'static str; SHAPES.len()] {
        SHAPES.map(|shape| shape.0)
    }

    /// Four layers of width 64: made and loaded in milliseconds.
    pub fn tiny() -> Self {
        Self::shaped(SHAPES[0])
    }

    pub fn named(name: &str) -> Result<Self> {
        let shape = SHAPES.into_iter().find(|shape| shape.0.eq_ignore_ascii_case(name));
        shape.map(Self::shaped).with_context(|| format!("no shape {name}: try {}", Self::shapes().join(", ")))
    }

    fn shaped((name, family, sizes, tied): (&'static str, &str, [usize; 7], bool)) -> Self {
        let [width, inner_width, depth, heads, kv_heads, head_size, vocabulary] = sizes;
        let config = json!({
            "model_type": family, "hidden_size": width, "intermediate_size": inner_width,
            "num_hidden_layers": depth, "num_attention_heads": heads, "num_key_value_heads": kv_heads,
            "head_dim": head_size, "vocab_size": vocabulary, "tie_word_embeddings": tied, "hidden_act": "silu",
            "rms_norm_eps": 1e-5, "rope_theta": 1e4, "max_position_embeddings": 8192,
        });
        Self { name, config, seed: 0 }
    }

    /// Writes a model folder, and returns its name for `--model` or [`crate::engine::Model::load`].
    pub fn write(&self, folder: &Path) -> Result<ModelId> {
        std::fs::create_dir_all(folder)?;
        for (file, json) in [
            ("config.json", &self.config),
            ("tokenizer.json", &Self::tokenizer()),
            ("tokenizer_config.json", &Self::tokenizer_config()),
        ] {
            std::fs::write(folder.join(file), json.to_string())?;
        }
        let weight = |(name, shape): (String, Vec<usize>)| {
            Ok((name.clone(), self.weight(&name, &shape).tensor(DType::BF16)?))
        };
        let weights = Config::parse(&self.config)?.weights.into_iter().map(weight);
        let weights: HashMap<_, _> = weights.collect::<Result<_>>()?;
        candle_core::safetensors::save(&weights, folder.join("model.safetensors"))?;
        Ok(ModelId::new(&folder.to_string_lossy()))
    }

    pub(in crate::engine) fn checkpoint(&self) -> Result<Checkpoint> {
        let config = Config::parse(&self.config)?;
        let vocabulary = Vocabulary::parse(Self::tokenizer().to_string().as_bytes())?;
        let chat = Chat::new(&vocabulary, Some(TEMPLATE.into()), &Self::tokenizer_config(), Vec::new());
        let (model, shapes) = (self.clone(), config.weights.clone());
        let lookup = Box::new(move |name: &str| Ok(shapes.get(name).map(|shape| model.weight(name, shape))));
        Ok(Checkpoint { config, vocabulary, chat, lookup })
    }

    /// Scaled so that every layer matters, and the next token is neither certain nor uniform.
    fn weight(&self, name: &str, shape: &[usize]) -> Weight {
        let (mean, reach) = match *shape {
            [_, inputs] => (0.0, 2.5 / (inputs as f32).sqrt()),
            _ if name.ends_with("bias") => (0.0, 0.5),
            _ => (1.0, 0.5),
        };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(xxh3_64_with_seed(name.as_bytes(), self.seed));
        let value = |_| bf16::from_f32(mean + reach * (2.0 * rng.random::<f32>() - 1.0)).to_le_bytes();
        let values: Vec<_> = (0..shape.iter().product::<usize>()).map(value).collect();
        Weight::in_memory(values.into_flattened(), GgmlDType::BF16, shape.to_vec())
    }

    /// A byte's token is its value, and the control tokens come after.
    fn tokenizer() -> Value {
        let letters = byte_letters().map(String::from).into_iter().chain(CONTROLS.map(String::from));
        let vocabulary: Map<_, _> = letters.zip(0..).map(|(letter, id)| (letter, json!(id))).collect();
        let controls = CONTROLS.map(|text| added_token(&vocabulary[text], text, true));
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        json!({
            "added_tokens": controls, "pre_tokenizer": bytes, "decoder": bytes,
            "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
        })
    }

    fn tokenizer_config() -> Value {
        json!({"chat_template": TEMPLATE, "eos_token": CONTROLS[2]})
    }
}

/// The letter that stands for each byte in a byte-level vocabulary.
fn byte_letters() -> [char; 256] {
    let mut spare = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        byte @ (b'!'..=b'~' | 0xa1..=0xac | 0xae..) => char::from(byte),
        _ => spare.next().unwrap_or_default(),
    })
}
