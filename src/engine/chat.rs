//! Conversations, laid out by the model's own template.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Token;
use super::vocabulary::Vocabulary;

/// Serialises as chat servers expect it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Message {
    pub fn system(content: impl Into<String>) -> Self {
        Self { role: Role::System, content: content.into() }
    }

    pub fn user(content: impl Into<String>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    pub fn assistant(content: impl Into<String>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}

pub struct Chat {
    template: Option<String>,
    start: String,
    end: String,
    /// Every token that ends the model's turn.
    pub ends: Vec<Token>,
}

/// The template in `tokenizer_config.json`, which may hold several under names.
pub fn stated_template(settings: &Value) -> Option<&str> {
    let stated = &settings["chat_template"];
    let default = || stated.as_array()?.iter().find(|entry| entry["name"] == "default")?["template"].as_str();
    stated.as_str().or_else(default)
}

impl Chat {
    /// `settings` is `tokenizer_config.json`, and `ends` are the end tokens that other files name.
    pub fn new(
        vocabulary: &Vocabulary,
        template: Option<String>,
        settings: &Value,
        mut ends: Vec<Token>,
    ) -> Self {
        let text = |key: &str| {
            settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default().to_owned()
        };
        let (start, end) = (text("bos_token"), text("eos_token"));
        ends.extend(vocabulary.control(&end).map(|(token, _)| token));
        ends.sort_unstable();
        ends.dedup();
        Self { template, start, end, ends }
    }

    /// The messages and the opening of the model's answer.
    pub fn tokens(&self, vocabulary: &Vocabulary, messages: &[Message]) -> Result<Vec<Token>> {
        // A mark after its first letter keeps a control token in a message from being seen as one.
        let is_unused = |mark: &char| messages.iter().all(|message| !message.content.contains(*mark));
        let mark = ('\u{f0000}'..=char::MAX).find(is_unused).context("a message is not text")?;
        let marked = |message: &Message| {
            let mut content = String::new();
            for (at, letter) in message.content.char_indices() {
                content.push(letter);
                content.extend(vocabulary.control(&message.content[at..]).map(|_| mark));
            }
            Message { role: message.role, content }
        };
        let text = self.render(&messages.iter().map(marked).collect::<Vec<_>>())?;

        let encode = |text: &str| vocabulary.encode(&text.replace(mark, ""));
        let (mut tokens, mut done) = (Vec::new(), 0);
        for (at, _) in text.char_indices() {
            if let Some((control, length)) = vocabulary.control(&text[at..]).filter(|_| at >= done) {
                tokens.extend(encode(&text[done..at])?);
                tokens.push(control);
                done = at + length;
            }
        }
        tokens.extend(encode(&text[done..])?);
        Ok(tokens)
    }

    /// As the transformers library renders templates, except that they are not told today's date:
    /// a run must not depend on it.
    fn render(&self, messages: &[Message]) -> Result<String> {
        let template =
            self.template.as_ref().context("the model has no chat template: use its instruct version")?;
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<String, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        let variables = context! {
            messages => Serde(messages),
            bos_token => self.start.clone(),
            eos_token => self.end.clone(),
            add_generation_prompt => true,
            enable_thinking => false,
        };
        jinja.render_str(template, variables).context("the model's chat template failed")
    }
}
