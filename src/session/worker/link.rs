//! The worker's line to the interface: commands in, status out.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Instant;

use anyhow::Result;

use crate::engine::Download;
use crate::session::{Command, Mode, State, Status, Task, Update};

/// Work gave way to a command, and will be begun again.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Link {
    inbox: Receiver<Command>,
    waiting: Option<Command>,
    sink: Arc<dyn Fn(Update) + Send + Sync>,
    pub mode: Mode,
    pub review: bool,
    /// While a change is being committed, nothing may come between.
    pub is_committing: bool,
    /// The session's time before the present spell of work, and its tokens before this worker.
    earlier_ms: u64,
    earlier_tokens: u64,
    spell: Instant,
    pub tokens_run: u64,
}

impl Link {
    pub fn new(
        inbox: Receiver<Command>,
        sink: Arc<dyn Fn(Update) + Send + Sync>,
        mode: Mode,
        review: bool,
        state: &State,
    ) -> Self {
        Self {
            inbox,
            waiting: None,
            sink,
            mode,
            review,
            is_committing: false,
            earlier_ms: state.ms,
            earlier_tokens: state.tokens,
            spell: Instant::now(),
            tokens_run: 0,
        }
    }

    pub fn ms(&self) -> u64 {
        self.earlier_ms.saturating_add(self.spell.elapsed().as_millis() as u64)
    }

    pub fn tokens(&self) -> u64 {
        self.earlier_tokens.saturating_add(self.tokens_run)
    }

    pub fn send(&self, update: Update) {
        (self.sink)(update);
    }

    fn status(&self, task: Option<Task>) -> Status {
        Status { mode: self.mode, review: self.review, task, ms: self.ms(), tokens: self.tokens() }
    }

    pub fn control(&mut self, command: &Command) {
        match command {
            Command::Pause => self.mode = Mode::Paused,
            Command::Resume => self.mode = Mode::Running,
            Command::Step => self.mode = Mode::Stepping,
            Command::Review(review) => self.review = *review,
            _ => {}
        }
    }

    fn poll(&mut self) -> bool {
        self.waiting = self.waiting.take().or_else(|| match self.inbox.try_recv() {
            Err(TryRecvError::Disconnected) => Some(Command::Quit),
            received => received.ok(),
        });
        self.waiting.is_some()
    }

    /// With nothing else to do, this says so and sleeps until there is a command.
    pub fn next_command(&mut self, is_idle: bool) -> Option<Command> {
        if !self.poll() && is_idle {
            self.send(Update::Status(self.status(None)));
            self.earlier_ms = self.ms();
            self.waiting = Some(self.inbox.recv().unwrap_or(Command::Quit));
            self.spell = Instant::now();
        }
        self.waiting.take()
    }

    pub fn report(&self, what: &'static str, done: usize, total: usize) {
        let task = Task { what, done: done as u64, total: total as u64, is_bytes: false };
        self.send(Update::Status(self.status(Some(task))));
    }

    pub fn tick(&mut self, what: &'static str, done: usize, total: usize) -> Result<()> {
        self.report(what, done, total);
        anyhow::ensure!(self.is_committing || !self.poll(), Interrupted);
        Ok(())
    }

    pub fn download(&self) -> Download {
        let (sink, status) = (self.sink.clone(), self.status(None));
        Arc::new(move |done, total| {
            let task = Some(Task { what: "downloading the model", done, total, is_bytes: true });
            sink(Update::Status(Status { task, ..status.clone() }));
        })
    }
}
