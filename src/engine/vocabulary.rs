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
    /// The longest first.
    controls: Vec<(String, Token)>,
}

/// The letter that stands for each byte in a byte-level vocabulary.
pub fn byte_letters() -> [char; 256] {
    let mut spare = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        byte @ (b'!'..=b'~' | 0xa1..=0xac | 0xae..) => char::from(byte),
        _ => spare.next().unwrap_or_default(),
    })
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
        Ok(Self { tokenizer, controls: added.into_iter().map(|(id, token)| (token.content, id)).collect() })
    }

    fn tokens(&self, text: &str, framed: bool) -> Result<Vec<Token>> {
        Ok(self.tokenizer.encode_fast(text, framed).map_err(|error| anyhow!(error))?.get_ids().to_vec())
    }

    pub fn start(&self) -> Result<Vec<Token>> {
        let (framed, bare) = (self.tokens("a", true)?, self.tokens("a", false)?);
        Ok(framed.into_iter().take_while(|token| !bare.contains(token)).collect())
    }

    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        self.tokens(text, false)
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
