//! An OpenAI-compatible server as a [`LanguageModel`].

mod dialect;
mod endpoint;
mod line;

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

pub use endpoint::Endpoint;
pub use line::Limits;

use super::question::{Identity, LanguageModel, News, Question, Reply};
use crate::engine::ModelId;
use dialect::Dialect;
use line::Line;

/// How often a caller hears from a server that is slow, and so can give way to a command.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Its clones share one rate limit and one budget.
#[derive(Clone)]
pub struct Server {
    runtime: Arc<Runtime>,
    line: Arc<Line>,
    dialect: Arc<Dialect>,
    /// Requests go on when their caller is interrupted, and are here when it asks again.
    unclaimed: Arc<Mutex<HashMap<u64, JoinHandle<Result<Reply>>>>>,
    tokens_run: u64,
}

impl Server {
    /// Uses the model that is `named`, or else the `usual` one if it is there, or else the only one.
    pub fn connect(
        endpoint: Endpoint,
        limits: Limits,
        named: Option<&str>,
        usual: Option<&str>,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let line = Arc::new(Line::new(endpoint, limits)?);
        let dialect = Arc::new(runtime.block_on(Dialect::probe(&line, named, usual))?);
        line.is_probing.store(false, SeqCst);
        Ok(Self { runtime: Arc::new(runtime), line, dialect, unclaimed: Arc::default(), tokens_run: 0 })
    }

    /// What a person should know before their text is sent.
    pub fn notice(&self, estimate: &str) -> String {
        let budget = self
            .line
            .limits
            .budget
            .map_or("No --budget is set".to_owned(), |budget| format!("The budget is {budget}"));
        format!("Sending text to {} at {}: {estimate}. {budget}.", self.dialect.model, self.line.endpoint)
    }

    pub fn model(&self) -> ModelId {
        ModelId { name: self.dialect.model.clone(), revision: None }
    }

    fn send(&self, question: &Question) -> JoinHandle<Result<Reply>> {
        let (line, dialect, question) = (self.line.clone(), self.dialect.clone(), question.clone());
        self.runtime.spawn(async move { dialect.reply(&line, &question).await })
    }
}

impl LanguageModel for Server {
    fn reply(&mut self, questions: &[&Question], listen: &mut dyn FnMut(News) -> Result<()>) -> Result<()> {
        let unclaimed = self.unclaimed.clone();
        let mut unclaimed = unclaimed.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let (mut waiting, mut flying) = (0..questions.len(), Vec::new());
        let (mut fault, mut heard) = (Ok(()), Ok(()));
        // After a fault nothing more is sent, but what is on its way is still taken in.
        while heard.is_ok() && !(flying.is_empty() && (waiting.is_empty() || fault.is_err())) {
            let room = if fault.is_ok() { self.line.limits.concurrency - flying.len() } else { 0 };
            flying.extend(waiting.by_ref().take(room).map(
                |at| match unclaimed.remove(&questions[at].key()) {
                    Some(request) => (at, request, true),
                    None => (at, self.send(questions[at]), false),
                },
            ));
            let first = futures_util::future::select_all(flying.iter_mut().map(|(_, request, _)| request));
            let landed = self.runtime.block_on(async { tokio::time::timeout(HEARTBEAT, first).await });
            let mut replies = Vec::new();
            if let Ok((result, place)) = landed.map(|(result, place, _)| (result, place)) {
                let (at, _, is_old) = flying.swap_remove(place);
                match result? {
                    Ok(reply) => replies.push((at, reply)),
                    // It may have failed long ago.
                    Err(_) if is_old => flying.push((at, self.send(questions[at]), false)),
                    Err(error) => fault = fault.and(Err(error)),
                }
            }
            self.tokens_run += replies.iter().map(|(_, reply)| u64::from(reply.tokens)).sum::<u64>();
            let is_waiting = replies.is_empty() && self.line.retrying.load(SeqCst) > 0;
            heard = listen(if is_waiting { News::Waiting } else { News::Replies(replies) });
        }
        unclaimed.extend(flying.into_iter().map(|(at, request, _)| (questions[at].key(), request)));
        fault.and(heard)
    }

    fn can_score(&self) -> bool {
        self.dialect.has_scores
    }

    fn tokens_run(&self) -> u64 {
        self.tokens_run
    }

    fn identity(&self) -> Identity {
        Identity {
            fingerprint: xxhash_rust::xxh3::xxh3_64(self.dialect.model.as_bytes()),
            model: self.model(),
            engine: format!("a server {} prompt scores", if self.can_score() { "with" } else { "without" }),
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Server({})", self.line.endpoint)
    }
}
