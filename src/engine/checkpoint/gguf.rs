//! GGUF files, translated to the Hugging Face layout.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::gguf_file::{Content, Value as Field};
use serde_json::{Value, json};

use super::{Admit, Checkpoint, Weight, gguf_vocabulary};
use crate::engine::config::{Config, SUPPORTED};
use crate::engine::hub::Source;

/// Parts of a weight's Hugging Face name, and what GGUF calls them.
pub const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

type Weights = HashMap<String, Weight>;

pub fn open(source: &mut Source, name: &str, admit: Admit) -> Result<Checkpoint> {
    let mut weights = Weights::new();
    let path = source.file(name)?;
    let named = || path.display().to_string();
    let metadata = list(&path, &mut weights).with_context(named)?;
    // A large model comes as `name-00001-of-00003.gguf` and so on.
    for part in 2..=metadata["split.count"].as_u64().unwrap_or(1) {
        ensure!(name.contains("-00001-of-"), "{} is a later part of a model: name the first", named());
        let path = source.file(&name.replace("-00001-of-", &format!("-{part:05}-of-")))?;
        list(&path, &mut weights).with_context(|| path.display().to_string())?;
    }
    let config = config(&metadata, &weights).with_context(named)?;
    admit(&config)?;
    let (vocabulary, chat) = gguf_vocabulary::read(&metadata).with_context(named)?;

    // For Llama, GGUF puts the two rows of each rotated pair side by side, not half a head apart.
    let (is_paired, size) = (metadata["general.architecture"] == "llama", config.head_size);
    let lookup = move |name: &str| {
        let name = NAMES.iter().fold(name.to_owned(), |name, (ours, theirs)| name.replace(ours, theirs));
        let weight = weights.get(&name).cloned();
        if !is_paired || !(name.contains(".attn_q.") || name.contains(".attn_k.")) {
            return Ok(weight);
        }
        let source = |row: usize| row - row % size + 2 * (row % (size / 2)) + row % size / (size / 2);
        weight.filter(|weight| weight.rows() % size == 0).map(|weight| weight.reordered(source)).transpose()
    };
    Ok(Checkpoint { config, vocabulary, chat, lookup: Box::new(lookup) })
}

/// Adds a file's weights, and returns its metadata.
fn list(path: &Path, weights: &mut Weights) -> Result<Value> {
    let file = File::open(path)?;
    let (length, path) = (file.metadata()?.len(), Arc::from(path));
    let content = Content::read(&mut BufReader::new(file)).context(
        "not a whole GGUF file with weights of a supported type (F16, BF16, Q4_0 to Q8_0, or K-quants)",
    )?;
    for (name, info) in content.tensor_infos {
        let offset = content.tensor_data_offset.saturating_add(info.offset);
        weights.insert(name, Weight::stored(&path, length, offset, info.ggml_dtype, info.shape.into_dims())?);
    }
    Ok(content.metadata.into_iter().map(|(key, field)| (key, to_json(field))).collect())
}

fn to_json(field: Field) -> Value {
    match field {
        Field::U8(x) => x.into(),
        Field::I8(x) => x.into(),
        Field::U16(x) => x.into(),
        Field::I16(x) => x.into(),
        Field::U32(x) => x.into(),
        Field::I32(x) => x.into(),
        Field::U64(x) => x.into(),
        Field::I64(x) => x.into(),
        Field::F32(x) => x.into(),
        Field::F64(x) => x.into(),
        Field::Bool(x) => x.into(),
        Field::String(x) => x.into(),
        Field::Array(fields) => fields.into_iter().map(to_json).collect(),
    }
}

fn config(metadata: &Value, weights: &Weights) -> Result<Config> {
    let family = metadata["general.architecture"].as_str().context("no architecture is stated")?;
    let field = |key: &str| &metadata[format!("{family}.{key}")];
    let is_dense = field("expert_count").as_u64().unwrap_or(0) == 0;
    ensure!(is_dense, "mixtures of experts are not supported: {SUPPORTED}");
    let scaling = field("rope.scaling.type").as_str().filter(|&kind| kind != "none");
    let mut config = Config::parse(&json!({
        "model_type": family,
        "hidden_size": field("embedding_length"),
        "intermediate_size": field("feed_forward_length"),
        "num_hidden_layers": field("block_count"),
        "num_attention_heads": field("attention.head_count"),
        "num_key_value_heads": field("attention.head_count_kv"),
        "head_dim": field("attention.key_length"),
        "rms_norm_eps": field("attention.layer_norm_rms_epsilon"),
        "max_position_embeddings": field("context_length"),
        "rope_theta": field("rope.freq_base"),
        "rope_scaling": {"rope_type": scaling, "factor": field("rope.scaling.factor")},
        "vocab_size": weights.get("token_embd.weight").map_or(0, Weight::rows),
        "tie_word_embeddings": !weights.contains_key("output.weight"),
        "attention_bias": weights.contains_key("blk.0.attn_output.bias"),
        "mlp_bias": weights.contains_key("blk.0.ffn_down.bias"),
    }))?;
    // Llama 3's rope scaling is stored worked out.
    if let Some(divisors) = weights.get("rope_freqs.weight") {
        config.rotation_rates.iter_mut().zip(divisors.values()?).for_each(|(rate, divisor)| *rate /= divisor);
    }
    Ok(config)
}
