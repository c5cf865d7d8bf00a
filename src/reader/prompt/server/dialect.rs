//! Questions as requests to an OpenAI-compatible server. Servers differ in what they take, and some
//! ignore what they lack, so each is tried out on connecting, with no text of the user's.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::line::{Line, Refusal};
use crate::engine::Message;
use crate::reader::prompt::form::{Field, Form, Syntax};
use crate::reader::prompt::question::{LINE_TOKENS, Prompt, Question, Reply};

/// A cut-off answer is asked for again with this many times the room.
const MORE_ROOM: usize = 4;
/// Room for the thoughts of a model that cannot be told to do without.
const THINKING_TOKENS: usize = 2000;
const CONTINUE: &str = "Continue the user's text from exactly where it stops. Write only the continuation.";

#[derive(Clone)]
pub struct Dialect {
    pub model: String,
    /// The optional fields of a chat request that the server takes.
    extras: Map<String, Value>,
    /// What it calls the limit on an answer's length.
    limit: &'static str,
    pub has_schemas: bool,
    has_completions: bool,
    pub has_scores: bool,
    thinks: bool,
}

/// `Ok(Err(..))` is the server's no, which is an answer; `Err` is a fault.
fn verdict<T>(result: Result<T>) -> Result<Result<T, Refusal>> {
    result.map_or_else(|error| error.downcast().map(Err), |value| Ok(Ok(value)))
}

async fn choose_model(line: &Line, named: Option<&str>, usual: Option<&str>) -> Result<String> {
    let ids = |answer: &Value| {
        let models = answer["data"].as_array().into_iter().flatten();
        Some(models.filter_map(|model| Some(model["id"].as_str()?.to_owned())).collect::<Vec<_>>())
    };
    let offered = verdict(line.call("models", None, 0, ids).await)?.unwrap_or_default().0;
    let usual = usual.filter(|usual| offered.is_empty() || offered.iter().any(|id| id == usual));
    match (named.or(usual), &offered[..]) {
        (Some(name), _) => Ok(name.to_owned()),
        (None, [only]) => Ok(only.clone()),
        (None, []) => bail!("{} lists no models: check the URL, or name one with --model", line.endpoint),
        (None, _) => bail!("choose one of the server's models with --model: {}", offered.join(", ")),
    }
}

impl Dialect {
    /// Uses the model that is `named`, or else the `usual` one if it is there, or else the only one.
    pub async fn probe(line: &Line, named: Option<&str>, usual: Option<&str>) -> Result<Self> {
        let extras = [
            ("temperature", json!(0)),
            ("seed", json!(42)),
            ("chat_template_kwargs", json!({"enable_thinking": false})),
        ];
        let mut dialect = Self {
            model: choose_model(line, named, usual).await?,
            extras: extras.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            limit: "max_tokens",
            has_schemas: true,
            has_completions: true,
            has_scores: false,
            thinks: false,
        };
        let chat = Question::Fill {
            prompt: Prompt::Chat(vec![Message::user("Answer with this JSON: {\"words\": [\"yes\"]}")]),
            form: Form::single(
                Syntax::Object,
                "words",
                vec![("word", Field::Choice(vec!["yes".to_owned()]))],
            ),
            text: String::new(),
        };
        let first = loop {
            match verdict(dialect.generate(line, &chat, 1).await)? {
                Ok(reply) => break reply,
                Err(refusal) if matches!(refusal.status, 400 | 422) && dialect.concede(&refusal.message) => {}
                Err(refusal) => return Err(refusal).context(format!("{} cannot chat", line.endpoint)),
            }
        };
        dialect.thinks = first.is_cut_off && first.text.is_empty();

        let echo = dialect.echo("One, two, three");
        let echoed = verdict(
            line.call("completions", Some(&echo), 16, |answer| Some(scores(answer, " two, three"))).await,
        )?;
        dialect.has_scores = matches!(echoed, Ok((Some(_), _)));
        if echoed.is_err() {
            let plain = json!({"model": dialect.model, "prompt": "One, two,", "max_tokens": 1});
            dialect.has_completions =
                verdict(line.call("completions", Some(&plain), 16, |_| Some(())).await)?.is_ok();
        }
        Ok(dialect)
    }

    /// Gives up the field that a complaint names, or else the one most likely to be at fault.
    fn concede(&mut self, complaint: &str) -> bool {
        if self.limit == "max_tokens" && complaint.contains("max_completion_tokens") {
            self.limit = "max_completion_tokens";
            return true;
        }
        let named = self.extras.keys().find(|key| complaint.contains(*key)).cloned();
        let is_schema = ["response_format", "schema"].iter().any(|word| complaint.contains(word));
        match named {
            Some(key) => self.extras.shift_remove(&key).is_some(),
            None if !is_schema && self.extras.shift_remove("chat_template_kwargs").is_some() => true,
            None => std::mem::take(&mut self.has_schemas),
        }
    }

    fn echo(&self, text: &str) -> Value {
        json!({"model": self.model, "prompt": text, "max_tokens": 1, "temperature": 0, "echo": true, "logprobs": 1})
    }

    pub async fn reply(&self, line: &Line, question: &Question) -> Result<Reply> {
        if let Question::Score { context, continuation } = question {
            let (body, most) = (self.echo(&format!("{context}{continuation}")), question.estimate() + 1);
            let (reply, tokens) =
                line.call("completions", Some(&body), most, |answer| scores(answer, continuation)).await?;
            return Ok(Reply { tokens: tokens as u32, ..reply });
        }
        let first = self.generate(line, question, 1).await?;
        // The start of a line is of use as it is.
        if !first.is_cut_off || (matches!(question, Question::Line(_)) && !first.text.is_empty()) {
            return Ok(first);
        }
        // More room may be more than the model has, and then the first answer stands.
        Ok(match verdict(self.generate(line, question, MORE_ROOM).await)? {
            Ok(second) => Reply { tokens: first.tokens.saturating_add(second.tokens), ..second },
            Err(_) => first,
        })
    }

    async fn generate(&self, line: &Line, question: &Question, factor: usize) -> Result<Reply> {
        let (plain, room, stop) = match question {
            Question::Fill { prompt, form, text } => {
                let per_text = if form.syntax == Syntax::Row { 1 } else { 4 * form.lists.len() };
                let stop = if form.syntax == Syntax::Code { "\n    return" } else { "\n" };
                (prompt.clone(), 32 + per_text * text.len().div_ceil(4), stop)
            }
            Question::Line(text) | Question::Score { context: text, .. } => {
                (Prompt::Plain(text.clone()), LINE_TOKENS, "\n")
            }
        };
        let (path, body, room) = match plain {
            Prompt::Plain(text) if self.has_completions => {
                let room = factor * room;
                let body = json!({"model": self.model, "prompt": text, "max_tokens": room, "temperature": 0, "stop": [stop]});
                ("completions", body, room)
            }
            prompt => {
                let messages = match prompt {
                    Prompt::Chat(messages) => messages,
                    Prompt::Plain(text) => vec![Message::system(CONTINUE), Message::user(text)],
                };
                let room = factor * (room + if self.thinks { THINKING_TOKENS } else { 0 });
                let mut body = Value::Object(self.extras.clone());
                (body["model"], body["messages"], body[self.limit]) =
                    (json!(self.model), json!(messages), json!(room));
                if let Question::Fill { form: form @ Form { syntax: Syntax::Object, .. }, text, .. } =
                    question
                    && self.has_schemas
                {
                    // Without a bound, a small model would list the same mention for ever.
                    let schema = form.schema(crate::reader::units::units(text).len().max(1));
                    let format = json!({"name": "answer", "strict": true, "schema": schema});
                    body["response_format"] = json!({"type": "json_schema", "json_schema": format});
                }
                ("chat/completions", body, room)
            }
        };
        let (reply, tokens) =
            line.call(path, Some(&body), question.estimate() + room as u64, generated).await?;
        Ok(Reply { tokens: tokens as u32, ..reply })
    }
}

fn generated(answer: &Value) -> Option<Reply> {
    let choice = answer["choices"].get(0)?;
    let text = choice["message"]["content"].as_str().or(choice["text"].as_str()).unwrap_or_default();
    let text = match text.rsplit_once("</think>") {
        Some((_, spoken)) => spoken,
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    };
    let is_cut_off = match choice["finish_reason"].as_str() {
        Some("abort" | "error") => return None,
        reason => matches!(reason, Some("length" | "content_filter")),
    };
    Some(Reply { text: text.to_owned(), is_cut_off, ..Reply::default() })
}

/// The scores of the end of an echoed prompt. One generated token follows it.
fn scores(answer: &Value, continuation: &str) -> Option<Reply> {
    let listed = &answer["choices"][0]["logprobs"];
    let tokens = listed["tokens"].as_array()?.iter().zip(listed["token_logprobs"].as_array()?);
    let generated = answer["usage"]["completion_tokens"].as_u64().unwrap_or(1) as usize;
    let (mut reply, mut left) = (Reply::default(), continuation.chars().count());
    for (token, log_probability) in tokens.rev().skip(generated) {
        reply.log_probability += log_probability.as_f64()? as f32;
        reply.length += 1;
        left = left.saturating_sub(token.as_str()?.chars().count());
        if left == 0 {
            return Some(reply);
        }
    }
    None
}
