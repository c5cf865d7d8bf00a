//! Every family against candle-transformers, which shares no code with our decoder.

use std::collections::HashMap;

use candle_core::{DType, Device::Cpu, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, mistral, qwen2, qwen3};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::*;
use crate::engine::checkpoint::Checkpoint;
use crate::engine::hardware::Engine;
use crate::engine::hub::Source;

/// The log probabilities that a stock model gives, fed one token at a time.
pub fn stock_scores(
    tokens: &[Token],
    mut forward: impl FnMut(&Tensor, usize) -> candle_core::Result<Tensor>,
) -> Result<Vec<f32>> {
    let score = |(position, pair): (usize, &[Token])| {
        let logits = forward(&Tensor::new(&[[pair[0]]], &Cpu)?, position)?.flatten_all()?;
        Ok(candle_nn::ops::log_softmax(&logits, 0)?.get(pair[1] as usize)?.to_scalar()?)
    };
    tokens.windows(2).enumerate().map(score).collect()
}

fn open<C: DeserializeOwned>(folder: &Path) -> Result<(C, VarBuilder<'static>)> {
    let weights = candle_core::safetensors::load(folder.join("model.safetensors"), &Cpu)?;
    let config = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    Ok((config, VarBuilder::from_tensors(weights, DType::F32, &Cpu)))
}

fn stock_llama(folder: &Path, tokens: &[Token]) -> Result<Vec<f32>> {
    let (config, weights) = open::<llama::LlamaConfig>(folder)?;
    let config = config.into_config(false);
    let model = llama::Llama::load(weights, &config)?;
    let mut cache = llama::Cache::new(true, DType::F32, &config, &Cpu)?;
    stock_scores(tokens, |token, position| model.forward(token, position, &mut cache))
}

fn stock_mistral(folder: &Path, tokens: &[Token]) -> Result<Vec<f32>> {
    let (config, weights) = open(folder)?;
    let mut model = mistral::Model::new(&config, weights)?;
    stock_scores(tokens, |token, position| model.forward(token, position))
}

fn agrees(fields: Value, stock: fn(&Path, &[Token]) -> Result<Vec<f32>>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let id = tiny_with(fields).write(folder.path())?;
    let expected = stock(folder.path(), &bytes())?;
    assert_within(1e-3, &scores(&id, Precision::F32)?, &expected);
    assert_mean_within(0.15, &scores(&id, Precision::Fast)?, &expected);
    Ok(())
}

#[test]
fn llama_with_a_tied_head_and_no_shared_keys() -> Result<()> {
    agrees(json!({"hidden_size": 128, "num_key_value_heads": 4, "tie_word_embeddings": true}), stock_llama)
}

#[test]
fn llama_3_with_rope_scaling() -> Result<()> {
    let scaling = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
                         "high_freq_factor": 4.0, "original_max_position_embeddings": 64});
    agrees(json!({"hidden_size": 128, "rope_scaling": scaling}), stock_llama)
}

#[test]
fn mistral_with_heads_wider_than_the_model() -> Result<()> {
    agrees(json!({"model_type": "mistral", "sliding_window": 4096, "intermediate_size": 202}), stock_mistral)
}

#[test]
fn qwen2_with_biases_and_seven_queries_a_key() -> Result<()> {
    let fields = json!({"model_type": "qwen2", "hidden_size": 224, "num_attention_heads": 7, "num_key_value_heads": 1,
                        "sliding_window": 4096, "use_sliding_window": false, "max_window_layers": 4});
    agrees(fields, |folder, tokens| {
        let (config, weights) = open(folder)?;
        let mut model = qwen2::ModelForCausalLM::new(&config, weights)?;
        stock_scores(tokens, |token, position| model.forward(token, position))
    })
}

#[test]
fn qwen3_with_head_norms() -> Result<()> {
    let fields = json!({"model_type": "qwen3", "head_dim": 128, "attention_bias": false,
                        "use_sliding_window": false, "max_window_layers": 4});
    agrees(fields, |folder, tokens| {
        let (config, weights) = open(folder)?;
        let mut model = qwen3::ModelForCausalLM::new(&config, weights)?;
        stock_scores(tokens, |token, position| model.forward(token, position))
    })
}

#[test]
fn pixtral_is_its_text_half_under_either_naming() -> Result<()> {
    let (folder, mut text) = (tempfile::tempdir()?, tiny_with(json!({"model_type": "mistral"})));
    text.config.as_object_mut().unwrap().remove("num_attention_heads");
    let id = text.write(folder.path())?;
    let expected = stock_mistral(folder.path(), &bytes())?;

    write_json(folder.path(), "config.json", &json!({"model_type": "llava", "text_config": text.config}))?;
    let path = folder.path().join("model.safetensors");
    let weights = candle_core::safetensors::load(&path, &Cpu)?;
    let namings: [fn(&str) -> String; 2] =
        [|name| format!("language_model.{name}"), |name| name.replace("model.", "model.language_model.")];
    for naming in namings {
        let mut renamed: HashMap<_, _> = weights.iter().map(|(name, x)| (naming(name), x.clone())).collect();
        renamed.insert("vision_tower.ln_pre.weight".into(), Tensor::zeros(8, DType::U8, &Cpu)?);
        candle_core::safetensors::save(&renamed, &path)?;
        assert_within(1e-3, &scores(&id, Precision::F32)?, &expected);
    }
    Ok(())
}

#[test]
fn the_real_small_model_agrees_in_every_arithmetic() -> Result<()> {
    let id = ModelId::new(SMALL_MODEL);
    let mut model = load(&id, Precision::F32)?;
    let tokens = model.encode(PROSE)?;
    let reference = model.log_probabilities(&tokens)?;
    let mut source = Source::new(&id, Arc::new(|_, _| {}));
    let stock = stock_llama(source.file("config.json")?.parent().unwrap(), &tokens[..16])?;
    assert_within(1e-3, &reference[..15], &stock);

    // The second range is what processors without VNNI get.
    for range in [int8::weight_range(), int8::ByteRange::Paired] {
        let checkpoint = Checkpoint::open(&mut source, &|_| Ok(()))?;
        let mut model = Model::build(id.clone(), checkpoint, Engine::new(Cpu, None), range)?;
        assert_mean_within(0.15, &model.log_probabilities(&tokens)?, &reference);
    }
    Ok(())
}

/// The nearest that a CPU comes to a GPU's path, since Candle has no bf16 product there.
#[test]
fn the_tensor_backend_works_in_half_precision() -> Result<()> {
    let id = ModelId::new("tiny");
    let mut half = Model::build(
        id,
        RandomModel::tiny().checkpoint()?,
        Engine::new(Cpu, Some(DType::F16)),
        int8::weight_range(),
    )?;
    let reference = tiny(Precision::F32).log_probabilities(&bytes())?;
    assert_mean_within(0.02, &half.log_probabilities(&bytes())?, &reference);
    Ok(())
}
