//! Shards, GGUF files, and checkpoints that must be refused.

use std::collections::HashMap;
use std::fs::File;

use candle_core::quantized::gguf_file::{self, Content, Value as Field};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device::Cpu, Tensor};
use candle_transformers::models::{quantized_llama, quantized_qwen2, quantized_qwen3};
use serde_json::json;

use super::families::stock_scores;
use super::*;
use crate::engine::checkpoint::GGUF_NAMES;
use crate::engine::config::Config;

/// A tiny model as a folder, and as what llama.cpp's converter would write for it.
struct Converted {
    folder: tempfile::TempDir,
    id: ModelId,
    metadata: HashMap<String, Field>,
    tensors: Vec<(String, QTensor)>,
}

fn texts(texts: impl IntoIterator<Item = impl Into<String>>) -> Field {
    Field::Array(texts.into_iter().map(|text| Field::String(text.into())).collect())
}

impl Converted {
    fn new(family: &str, kind: GgmlDType, scaling: Value) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let model = tiny_with(json!({"model_type": family, "hidden_size": 128, "rope_scaling": scaling}));
        let id = model.write(folder.path())?;
        let mut tensors = Vec::new();
        for (name, tensor) in candle_core::safetensors::load(folder.path().join("model.safetensors"), &Cpu)? {
            let mut tensor = tensor.to_dtype(DType::F32)?;
            if family == "llama" && (name.contains("q_proj") || name.contains("k_proj")) {
                tensor = tensor.reshape(((), 2, 16, 128))?.transpose(1, 2)?.reshape(tensor.shape())?;
            }
            let name = GGUF_NAMES.iter().fold(name, |name, (from, to)| name.replace(from, to));
            tensors.push((
                name,
                QTensor::quantize(&tensor, if tensor.rank() == 2 { kind } else { GgmlDType::F32 })?,
            ));
        }

        let sizes = [
            ("embedding_length", 128),
            ("feed_forward_length", 128),
            ("block_count", 4),
            ("context_length", 512),
            ("attention.head_count", 4),
            ("attention.head_count_kv", 2),
            ("attention.key_length", 32),
            ("rope.dimension_count", 32),
        ];
        let numbers = [("attention.layer_norm_rms_epsilon", 1e-5), ("rope.freq_base", 1e4)];
        let shape = sizes.map(|(key, x)| (key, Field::U32(x))).into_iter();
        let shape = shape.chain(numbers.map(|(key, x)| (key, Field::F32(x))));
        let metadata = shape.map(|(key, field)| (format!("{family}.{key}"), field)).collect();
        let mut converted = Self { folder, id, metadata, tensors };
        converted.set("general.architecture", Field::String(family.into()));
        // Without this, Candle's Qwen3 rotates in f16.
        converted.set("general.dtype", Field::U32(0));
        converted.set("tokenizer.ggml.model", Field::String("gpt2".into()));
        converted.set("tokenizer.ggml.tokens", texts(["<s>", "</s>", "1", "11", "a", "Ġ", "Ġa"]));
        converted
            .set("tokenizer.ggml.token_type", Field::Array([3, 3, 1, 1, 1, 1, 1].map(Field::I32).into()));
        converted.set("tokenizer.ggml.merges", texts(["1 1", "Ġ a"]));
        converted.set("tokenizer.ggml.bos_token_id", Field::U32(0));
        converted.set("tokenizer.ggml.eos_token_id", Field::U32(1));
        Ok(converted)
    }

    fn set(&mut self, key: &str, field: Field) {
        self.metadata.insert(key.into(), field);
    }

    fn write_part(&self, name: &str, tensors: &[(String, QTensor)]) -> Result<ModelId> {
        let path = self.folder.path().join(name);
        let metadata: Vec<_> = self.metadata.iter().map(|(key, field)| (key.as_str(), field)).collect();
        let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        gguf_file::write(&mut File::create(&path)?, &metadata, &tensors)?;
        Ok(ModelId::new(&path.to_string_lossy()))
    }

    fn write(&self) -> Result<ModelId> {
        self.write_part("model.gguf", &self.tensors)
    }
}

#[test]
fn gguf_files_agree_with_candle_transformers() -> Result<()> {
    for family in ["llama", "qwen2", "qwen3"] {
        let converted = Converted::new(family, GgmlDType::F32, Value::Null)?;
        let id = converted.write()?;
        let mut file = File::open(&id.name)?;
        let content = Content::read(&mut file)?;
        macro_rules! stock {
            ($module:ident) => {{
                let mut model = $module::ModelWeights::from_gguf(content, &mut file, &Cpu)?;
                stock_scores(&bytes(), |token, position| model.forward(token, position))?
            }};
        }
        let expected = match family {
            "llama" => stock!(quantized_llama),
            "qwen2" => stock!(quantized_qwen2),
            _ => stock!(quantized_qwen3),
        };
        assert_within(1e-3, &scores(&id, Precision::F32)?, &expected);
    }
    Ok(())
}

#[test]
fn quantised_gguf_files_stay_near_their_source() -> Result<()> {
    for (kind, tolerance) in [(GgmlDType::F16, 1e-3), (GgmlDType::Q8_0, 0.06), (GgmlDType::Q5_0, 0.4)] {
        let converted = Converted::new("llama", kind, Value::Null)?;
        let (source, id) = (scores(&converted.id, Precision::F32)?, converted.write()?);
        assert_mean_within(tolerance, &scores(&id, Precision::F32)?, &source);
        assert_mean_within(tolerance + 0.15, &scores(&id, Precision::Fast)?, &source);
    }
    Ok(())
}

#[test]
fn a_gguf_model_may_come_in_parts_and_with_its_rope_scaling_worked_out() -> Result<()> {
    let mut converted = Converted::new("llama", GgmlDType::F32, json!({"type": "linear", "factor": 4.0}))?;
    let divisors = QTensor::quantize(&Tensor::new(&[4.0_f32; 16], &Cpu)?, GgmlDType::F32)?;
    converted.tensors.push(("rope_freqs.weight".into(), divisors));
    converted.set("split.count", Field::U16(2));
    let first = converted.write_part("m-00001-of-00002.gguf", &converted.tensors[..9])?;
    assert!(refusal(&first).contains("m-00002-of-00002.gguf"));
    let second = converted.write_part("m-00002-of-00002.gguf", &converted.tensors[9..])?;
    assert!(refusal(&second).contains("name the first"));
    assert_within(1e-4, &scores(&first, Precision::F32)?, &scores(&converted.id, Precision::F32)?);
    Ok(())
}

#[test]
fn a_gguf_file_brings_its_tokenizer_and_template() -> Result<()> {
    let mut converted = Converted::new("llama", GgmlDType::F16, Value::Null)?;
    converted
        .set("tokenizer.chat_template", Field::String("{{ bos_token + messages[0].content }}</s>".into()));
    for (splitter, start, tokens) in [
        ("smollm", &[][..], &[2, 2, 6][..]),
        ("qwen2", &[], &[2, 2, 6]),
        ("tekken", &[0], &[2, 2, 6]),
        ("llama-bpe", &[0], &[3, 6]),
    ] {
        converted.set("tokenizer.ggml.pre", Field::String(splitter.into()));
        let model = load(&converted.write()?, Precision::Fast)?;
        assert_eq!((&*model.start(), &*model.encode("11 a")?), (start, tokens), "{splitter}");
        assert_eq!((model.chat(&[Message::user("a")])?, model.end_tokens()), (vec![0, 4, 1], &[1][..]));
    }

    converted.set("tokenizer.ggml.model", Field::String("llama".into()));
    converted.set("tokenizer.ggml.tokens", texts(["<s>", "</s>", "▁", "a", "▁a", "aa", "<0x21>"]));
    converted
        .set("tokenizer.ggml.scores", Field::Array([0., 0., 0., 0., -2., -1., 0.].map(Field::F32).into()));
    let model = load(&converted.write()?, Precision::Fast)?;
    assert_eq!(model.encode(" aa a!")?, [2, 5, 4, 6]);
    assert_eq!(model.decode(&[4, 6])?, " a!");
    Ok(())
}

#[test]
fn shards_give_what_one_file_gives() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let id = RandomModel::tiny().write(folder.path())?;
    let (expected, whole) = (scores(&id, Precision::Fast)?, folder.path().join("model.safetensors"));
    let weights: Vec<_> = candle_core::safetensors::load(&whole, &Cpu)?.into_iter().collect();
    std::fs::remove_file(whole)?;
    let mut index = json!({"vision_tower.ln_pre.weight": "never-read.safetensors"});
    for (number, shard) in weights.chunks(15).enumerate() {
        let file = format!("model-{number}.safetensors");
        let widened = shard.iter().map(|(name, tensor)| Ok((name, tensor.to_dtype(DType::F32)?)));
        candle_core::safetensors::save(&widened.collect::<Result<_>>()?, folder.path().join(&file))?;
        shard.iter().for_each(|(name, _)| index[name] = json!(file));
    }
    write_json(folder.path(), "model.safetensors.index.json", &json!({"weight_map": index}))?;
    assert_eq!(scores(&id, Precision::Fast)?, expected);

    std::fs::remove_file(folder.path().join("model-1.safetensors"))?;
    assert!(refusal(&id).contains("has no model-1.safetensors"));
    Ok(())
}

#[test]
fn a_model_that_cannot_run_is_refused_by_its_configuration_alone() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (fields, cause) in [
        (json!({"model_type": "gemma2"}), "`gemma2` is not supported: bcl runs Llama"),
        (json!({"rope_scaling": {"type": "yarn"}}), "`yarn` is not supported"),
        (json!({"quantization_config": {"bits": 4}}), "use the original weights"),
        (json!({"num_key_value_heads": 0}), "cannot share"),
        (json!({"num_hidden_layers": 0}), "out of range"),
        (json!({"hidden_size": 1 << 20, "intermediate_size": 1 << 20}), "choose a smaller `--model`"),
    ] {
        write_json(folder.path(), "config.json", &tiny_with(fields).config)?;
        let message = refusal(&ModelId::new(&folder.path().to_string_lossy()));
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

#[test]
fn damaged_files_are_named() -> Result<()> {
    let converted = Converted::new("llama", GgmlDType::F16, Value::Null)?;
    let (folder, gguf) = (converted.folder.path(), converted.write()?);
    for name in ["config.json", "tokenizer.json", "model.safetensors", "model.gguf"] {
        let whole = std::fs::read(folder.join(name))?;
        for kept in [0, 20, whole.len() / 2, whole.len() - 1] {
            std::fs::write(folder.join(name), &whole[..kept])?;
            let message = refusal(if name == "model.gguf" { &gguf } else { &converted.id });
            assert!(message.contains(name), "{message}");
        }
        std::fs::write(folder.join(name), whole)?;
    }
    write_json(folder, "config.json", &RandomModel::tiny().config)?;
    assert!(refusal(&converted.id).contains("but the configuration says [259, 64]"));
    assert!(refusal(&ModelId::new("absent.gguf")).contains("there is no model file absent.gguf"));
    Ok(())
}

#[test]
fn named_shapes_have_their_published_sizes() -> Result<()> {
    for (name, millions) in [("SmolLM2-360M", 361), ("SmolLM2-1.7B", 1711), ("Qwen2.5-7B", 7615)] {
        assert_eq!(Config::parse(&RandomModel::named(name)?.config)?.parameters() / 1_000_000, millions);
    }
    Ok(())
}

#[test]
fn a_full_gpu_is_explained() -> Result<()> {
    let cause = anyhow::anyhow!("DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")");
    assert!(Hardware::default().open()?.explain(cause).to_string().contains("--device cpu"));
    Ok(())
}
