//! The `prompt` reader: rules are listed in a prompt, and the model writes out the answer. It works
//! on the local engine and on servers, and the paper's baselines are other prompts for it.

mod baselines;
mod bm25;
mod cursor;
mod form;
mod listing;
mod local;
mod particles;
mod places;
mod question;
mod recipe;
mod replies;
mod server;

use std::collections::HashSet;

use anyhow::{Context, Result};

pub use bm25::Bm25;
pub use listing::{example, messages};
pub use particles::{Likelihood, Mention, Trial};
pub use question::{Identity, LanguageModel};
pub use recipe::{Recipe, Style, Tally};
pub use replies::Replies;
pub use server::{Endpoint, Limits, Server};

use question::{News, Question, Reply};

/// What progress is called while a server's faults are being waited out.
pub const WAITING: &str = "the server does not answer: trying again";

/// Told what is being done, how much of it is, and how much there is. Its error ends the work.
pub type Tick<'a> = &'a mut dyn FnMut(&'static str, usize, usize) -> Result<()>;

pub struct Prompter {
    pub model: Box<dyn LanguageModel>,
    /// Without it nothing is remembered, which keeps a long extraction within bounds.
    pub replies: Option<Replies>,
}

impl Prompter {
    pub fn new(model: impl LanguageModel + 'static) -> Self {
        Self { model: Box::new(model), replies: None }
    }

    /// A reply to each question. The model is asked only what it has not answered before.
    fn ask(&mut self, what: &'static str, questions: &[Question], tick: Tick) -> Result<Vec<Reply>> {
        let mut passing = Replies::default();
        let replies = self.replies.as_mut().unwrap_or(&mut passing);
        let (keys, mut asked): (Vec<_>, _) = (questions.iter().map(Question::key).collect(), HashSet::new());
        let (new_keys, new): (Vec<u64>, Vec<_>) = keys
            .iter()
            .zip(questions)
            .filter(|&(&key, _)| replies.get(key).is_none() && asked.insert(key))
            .unzip();
        if !new.is_empty() {
            let mut done = questions.len() - new.len();
            tick(what, done, questions.len())?;
            self.model.reply(&new, &mut |news| {
                let News::Replies(fresh) = news else { return tick(WAITING, done, questions.len()) };
                done += fresh.len();
                fresh.into_iter().for_each(|(at, reply)| replies.insert(new_keys[at], reply));
                tick(what, done, questions.len())
            })?;
        }
        keys.into_iter().map(|key| replies.get(key).cloned().context("the model left out a reply")).collect()
    }
}

#[cfg(test)]
mod tests;
