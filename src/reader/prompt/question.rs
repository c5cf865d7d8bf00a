//! What the prompt reader asks of a language model, wherever that runs.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::form::Form;
use crate::engine::{Message, ModelId};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Prompt {
    Chat(Vec<Message>),
    /// To be continued as it stands, with no chat template.
    Plain(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Question {
    /// Fill in a form about a text.
    Fill { prompt: Prompt, form: Form, text: String },
    /// Finish the last line of a plain text.
    Line(String),
    /// How likely is this continuation of a plain text?
    Score { context: String, continuation: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    /// The answer reached its limit of tokens before its end.
    pub is_cut_off: bool,
    /// Of a continuation that was scored: its log probability, and its length in tokens.
    pub log_probability: f32,
    pub length: u32,
    /// Prompt and answer together, as a server would bill them.
    pub tokens: u32,
}

impl Question {
    /// The same for the same question, in any run.
    pub(super) fn key(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(self).unwrap_or_default())
    }

    /// A guess at the prompt's length in tokens, made without a tokenizer.
    pub(super) fn estimate(&self) -> u64 {
        let bytes = match self {
            Self::Fill { prompt: Prompt::Chat(messages), .. } => {
                messages.iter().map(|message| message.content.len() + 16).sum()
            }
            Self::Fill { prompt: Prompt::Plain(text), .. } | Self::Line(text) => text.len(),
            Self::Score { context, continuation } => context.len() + continuation.len(),
        };
        bytes.div_ceil(3) as u64
    }
}

/// The most tokens in the answer to [`Question::Line`].
pub(super) const LINE_TOKENS: usize = 24;

/// News from a model at work.
pub enum News {
    /// Replies, each with the index of its question. There may be none yet.
    Replies(Vec<(usize, Reply)>),
    /// A request has failed and will be sent again.
    Waiting,
}

/// Which model it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub model: ModelId,
    pub fingerprint: u64,
    pub engine: String,
}

/// The local engine, or a server.
pub trait LanguageModel {
    /// Replies greedily to every question, in any order. An error from `listen` ends the work.
    fn reply(&mut self, questions: &[&Question], listen: &mut dyn FnMut(News) -> Result<()>) -> Result<()>;

    /// Whether it answers [`Question::Score`].
    fn can_score(&self) -> bool;

    /// Tokens that went through the local model, or that the server counted.
    fn tokens_run(&self) -> u64;

    fn identity(&self) -> Identity;
}
