//! A GGUF file's tokenizer, rewritten as `tokenizer.json`. Candle's own reader knows neither
//! SentencePiece nor the ways in which Llama 3, SmolLM2 and Pixtral split text.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::Token;
use crate::engine::chat::Chat;
use crate::engine::vocabulary::{Vocabulary, added_token};

const CONTROL: u8 = 3;
const USER_DEFINED: u8 = 4;

const CONTRACTIONS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const BEFORE_WORD: &str = r"[^\r\n\p{L}\p{N}]?";
const SPACES: &str = r"\s*[\r\n]+|\s+(?!\S)|\s+";

pub fn read(metadata: &Value) -> Result<(Vocabulary, Chat)> {
    let field = |key: &str| &metadata[format!("tokenizer.ggml.{key}")];
    let tokens = Vec::<&str>::deserialize(field("tokens")).context("the file has no vocabulary")?;
    let ids: HashMap<&str, usize> = tokens.iter().copied().zip(0..).collect();
    let splitter = field("pre").as_str().unwrap_or("default");
    let is_llama_3 = matches!(splitter, "llama3" | "llama-v3" | "llama-bpe");
    let takes_whole_words = is_llama_3 || matches!(splitter, "tekken" | "pixtral");

    let mut json = match field("model").as_str().unwrap_or_default() {
        "gpt2" => json!({
            "normalizer": (splitter == "qwen2").then(|| json!({"type": "NFC"})),
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting(splitter)?},
            "decoder": byte_level(false),
            "model": {"type": "BPE", "vocab": ids, "merges": field("merges"), "ignore_merges": takes_whole_words},
        }),
        "llama" => {
            let swap = |from, to| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
            let merges = merges(&tokens, &ids, &Vec::deserialize(field("scores"))?);
            json!({
                "normalizer": swap(" ", "▁"),
                "decoder": {"type": "Sequence", "decoders": [swap("▁", " "), {"type": "ByteFallback"}]},
                "model": {"type": "BPE", "vocab": ids, "merges": merges, "byte_fallback": true},
            })
        }
        other => bail!("the tokenizer `{other}` is not supported: use the model's safetensors"),
    };
    let kinds = Vec::<u8>::deserialize(field("token_type")).unwrap_or_default();
    let added =
        tokens.iter().zip(kinds).enumerate().filter(|(_, (_, kind))| [CONTROL, USER_DEFINED].contains(kind));
    json["added_tokens"] = added.map(|(id, (text, kind))| added_token(id, text, kind == CONTROL)).collect();

    let id = |name: &str| Token::deserialize(field(&format!("{name}_token_id"))).ok();
    let text = |name: &str| id(name).and_then(|id| tokens.get(id as usize));
    let mut vocabulary = Vocabulary::parse(json.to_string().as_bytes())?;
    if field("add_bos_token").as_bool().unwrap_or(takes_whole_words || field("model") == "llama") {
        vocabulary.start.extend(id("bos"));
    }
    let template = metadata["tokenizer.chat_template"].as_str().map(str::to_owned);
    let settings = json!({"bos_token": text("bos"), "eos_token": text("eos")});
    let chat = Chat::new(
        &vocabulary,
        template,
        &settings,
        ["eos", "eot", "eom"].into_iter().filter_map(id).collect(),
    );
    Ok((vocabulary, chat))
}

fn byte_level(splits: bool) -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits})
}

/// The steps that cut text into the words within which tokens merge.
fn splitting(name: &str) -> Result<Value> {
    let usual = |digits| {
        format!(
            r"{CONTRACTIONS}|{BEFORE_WORD}\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
        )
    };
    let pattern = match name {
        "default" | "gpt-2" => return Ok(json!([byte_level(true)])),
        "smollm" => return Ok(json!([{"type": "Digits", "individual_digits": true}, byte_level(true)])),
        "llama3" | "llama-v3" | "llama-bpe" => usual("{1,3}"),
        "qwen2" | "deepseek-r1-qwen" => usual(""),
        "tekken" | "pixtral" => {
            let (upper, lower) = (r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]");
            let words = format!("{BEFORE_WORD}{upper}*{lower}+|{BEFORE_WORD}{upper}+{lower}*");
            format!(r"{words}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}")
        }
        other => bail!("the pre-tokenizer `{other}` is not supported: use the model's safetensors"),
    };
    let split =
        json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
    Ok(json!([split, byte_level(false)]))
}

/// SentencePiece always joins the two neighbours that make the token with the highest score.
fn merges<'a>(tokens: &[&'a str], ids: &HashMap<&str, usize>, scores: &[f32]) -> Vec<(&'a str, &'a str)> {
    let mut ranked: Vec<_> = tokens.iter().zip(scores).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(a.1));
    let cuts = ranked
        .into_iter()
        .flat_map(|(token, _)| token.char_indices().skip(1).map(|(at, _)| token.split_at(at)));
    cuts.filter(|(left, right)| ids.contains_key(left) && ids.contains_key(right)).collect()
}
