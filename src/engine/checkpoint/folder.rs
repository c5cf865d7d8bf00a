//! The Hugging Face layout: JSON files beside one or several safetensors files.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::GgmlDType;
use serde::Deserialize;
use serde_json::Value;

use super::{Admit, Checkpoint, Weight};
use crate::engine::Token;
use crate::engine::chat::{Chat, stated_template};
use crate::engine::config::Config;
use crate::engine::hub::Source;
use crate::engine::vocabulary::Vocabulary;

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    std::fs::read(path)
        .map_err(Into::into)
        .and_then(|bytes| parse(&bytes))
        .context(path.display().to_string())
}

fn json(path: &Path) -> Result<Value> {
    read(path, |bytes| Ok(serde_json::from_slice(bytes)?))
}

/// Null if there is no such file.
fn optional_json(source: &mut Source, name: &str) -> Result<Value> {
    source.optional(name)?.map_or(Ok(Value::Null), |path| json(&path))
}

pub fn open(source: &mut Source, admit: Admit) -> Result<Checkpoint> {
    let path = source.file("config.json")?;
    let stated = json(&path)?;
    let config = Config::parse(&stated).with_context(|| path.display().to_string())?;
    admit(&config)?;
    let vocabulary = read(&source.file("tokenizer.json")?, Vocabulary::parse)?;
    let chat = chat(source, &vocabulary, &stated)?;

    let mut weights = HashMap::new();
    for name in shards(source)? {
        let path = source.file(&name)?;
        list(&path, &mut weights).with_context(|| path.display().to_string())?;
    }
    Ok(Checkpoint { config, vocabulary, chat, lookup: Box::new(move |name| Ok(weights.get(name).cloned())) })
}

fn chat(source: &mut Source, vocabulary: &Vocabulary, config: &Value) -> Result<Chat> {
    let settings = optional_json(source, "tokenizer_config.json")?;
    let template = if let Some(template) = stated_template(&settings) {
        Some(template.to_owned())
    } else if let Some(path) = source.optional("chat_template.jinja")? {
        Some(read(&path, |bytes| Ok(str::from_utf8(bytes)?.to_owned()))?)
    } else {
        stated_template(&optional_json(source, "chat_template.json")?).map(str::to_owned)
    };
    let generation = optional_json(source, "generation_config.json")?;
    let lists = [&config["eos_token_id"], &generation["eos_token_id"]];
    let ends =
        lists.into_iter().flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
    Ok(Chat::new(
        vocabulary,
        template,
        &settings,
        ends.filter_map(|id| Token::deserialize(id).ok()).collect(),
    ))
}

fn shards(source: &mut Source) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let index = if source.is_at_hand(WHOLE) { None } else { source.optional(INDEX)? };
    let Some(path) = index else { return Ok([WHOLE.to_owned()].into()) };
    let Index { weight_map } = read(&path, |bytes| Ok(serde_json::from_slice(bytes)?))?;
    let needed = weight_map.into_iter().filter(|(weight, _)| text_name(weight).is_some());
    Ok(needed.map(|(_, shard)| shard).collect())
}

/// A weight's name in a model of text alone. Pixtral has had two ways to name its text half.
fn text_name(name: &str) -> Option<String> {
    let is_for_images = name.contains("vision_tower") || name.contains("multi_modal_projector");
    (!is_for_images).then(|| name.replacen("language_model.", "", 1))
}

/// Reads the header of a safetensors file.
fn list(path: &Path, weights: &mut HashMap<String, Weight>) -> Result<()> {
    #[derive(Deserialize)]
    struct Entry {
        dtype: String,
        shape: Vec<usize>,
        data_offsets: [u64; 2],
    }
    let (mut file, mut size) = (File::open(path)?, [0; 8]);
    let length = file.metadata()?.len();
    let size = file.read_exact(&mut size).map_or(u64::MAX, |()| u64::from_le_bytes(size));
    ensure!(size < length, "this is not a safetensors file, or it is cut short: download it again");
    let mut header = Vec::new();
    file.take(size).read_to_end(&mut header)?;

    let path = Arc::from(path);
    for (name, entry) in serde_json::from_slice::<HashMap<String, Value>>(&header)? {
        let Some(name) = text_name(&name).filter(|name| name != "__metadata__") else { continue };
        let Entry { dtype, shape, data_offsets: [start, _] } = Entry::deserialize(entry)?;
        let kind = match dtype.as_str() {
            "BF16" => GgmlDType::BF16,
            "F16" => GgmlDType::F16,
            "F32" => GgmlDType::F32,
            _ => {
                bail!("the weight {name} has the type {dtype}: use BF16, F16 or F32 weights, or a GGUF file")
            }
        };
        weights.insert(name, Weight::stored(&path, length, start.saturating_add(8 + size), kind, shape)?);
    }
    Ok(())
}
