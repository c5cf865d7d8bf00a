//! Between text and tokens. Text is always only text: it never becomes a control token, and it
//! gains no space that it did not have.

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::Token;

pub struct Vocabulary {
    tokenizer: Tokenizer,
    /// The tokens that the model expects before any text.
    pub start: Vec<Token>,
    /// The longest first.
    controls: Vec<(String, Token)>,
}

/// An entry of `added_tokens` in `tokenizer.json`.
pub fn added_token(id: impl Serialize, text: &str, special: bool) -> Value {
    json!({"id": id, "content": text, "special": special,
           "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
}

/// SentencePiece puts a space before any text and strips it again. Callers encode and decode pieces
/// of a text, so both must go.
fn without_leading_space<T: Serialize + DeserializeOwned>(stage: Option<&T>) -> Result<Option<T>> {
    fn edit(step: &mut Value) {
        match step["type"].as_str() {
            Some("Prepend") => *step = json!({"type": "Sequence", "normalizers": []}),
            Some("Strip") if step.get("start").is_some() => step["start"] = json!(0),
            Some("Metaspace") => step["prepend_scheme"] = json!("never"),
            Some("ByteLevel") if step.get("add_prefix_space").is_some() => {
                step["add_prefix_space"] = json!(false);
            }
            _ => {
                let lists = step.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
                lists.filter_map(Value::as_array_mut).flatten().for_each(edit);
            }
        }
    }
    let mut json = serde_json::to_value(stage)?;
    edit(&mut json);
    Ok(serde_json::from_str(&json.to_string())?)
}

impl Vocabulary {
    /// From the contents of `tokenizer.json`.
    pub fn parse(json: &[u8]) -> Result<Self> {
        Self::adapt(json).map_err(|error| anyhow!(error))
    }

    fn adapt(json: &[u8]) -> tokenizers::Result<Self> {
        let mut tokenizer = Tokenizer::from_bytes(json)?;
        let normalizer = without_leading_space(tokenizer.get_normalizer())?;
        let splitter = without_leading_space(tokenizer.get_pre_tokenizer())?;
        let decoder = without_leading_space(tokenizer.get_decoder())?;
        tokenizer.with_normalizer(normalizer)?.with_pre_tokenizer(splitter).with_decoder(decoder);
        tokenizer.with_padding(None).with_truncation(None)?;

        // Some control tokens, such as Qwen's `<think>`, are not marked as special.
        let mut added: Vec<_> = tokenizer.get_added_tokens_decoder().into_iter().collect();
        added.retain(|(_, token)| token.special || token.content.starts_with(['<', '[']));
        added.sort_by_key(|(id, token)| (std::cmp::Reverse(token.content.len()), *id));
        let unmarked = added.iter().filter(|(_, token)| !token.special);
        tokenizer.add_special_tokens(unmarked.map(|(_, token)| token.clone().special(true)))?;
        tokenizer.set_encode_special_tokens(true);
        let controls = added.into_iter().map(|(id, token)| (token.content, id)).collect();
        let (framed, bare) = (tokenizer.encode_fast("a", true)?, tokenizer.encode_fast("a", false)?);
        let start =
            framed.get_ids().iter().copied().take_while(|token| !bare.get_ids().contains(token)).collect();
        Ok(Self { tokenizer, start, controls })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(|error| anyhow!(error))?.get_ids().to_vec())
    }

    pub fn decode(&self, tokens: &[Token]) -> Result<String> {
        self.tokenizer.decode(tokens, false).map_err(|error| anyhow!(error))
    }

    /// The control token that `text` starts with, and its length in bytes.
    pub fn control(&self, text: &str) -> Option<(Token, usize)> {
        let found = self.controls.iter().find(|(control, _)| text.starts_with(control));
        found.map(|(control, token)| (*token, control.len()))
    }
}
