//! The dashboard's end of a running worker: its status, and the questions put to it.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::session::{Answer, Command, Handle, Mode, Options, Query, Session, Status, Task, Update};
use crate::tui::Background;

/// The span of working time over which the token rate is taken.
const RATE_MS: u64 = 4000;

#[derive(Clone, Default)]
pub struct Reply {
    pub answer: Option<Arc<Answer>>,
    /// An answer, or a better one, is on its way.
    pub is_pending: bool,
}

impl Reply {
    /// How long typing must rest before the model is troubled with it.
    pub const TYPING: Duration = Duration::from_millis(200);

    pub fn refusal(&self) -> Option<&str> {
        match self.answer.as_deref() {
            Some(Answer::Refused(why)) => Some(why),
            _ => None,
        }
    }
}

struct Inquiry {
    query: Query,
    /// When it is to be sent, if it has not been.
    due: Option<Instant>,
    revision: usize,
    reply: Reply,
}

pub struct Live {
    worker: Handle,
    updates: mpsc::Receiver<Update>,
    pub path: PathBuf,
    pub options: Options,
    pub status: Status,
    heard: Instant,
    /// A pause has been asked for and not confirmed.
    pub is_pausing: bool,
    pub has_ended: bool,
    /// When the present task was first reported, and how far it was.
    task_began: (Instant, u64),
    /// Working time and tokens at recent reports.
    pace: VecDeque<(u64, u64)>,
    /// At most one of each sort, as in the worker.
    inquiries: Vec<Inquiry>,
}

impl Live {
    pub fn new(session: Session, options: Options, commands: Vec<Command>, background: &Background) -> Self {
        let (path, state, now) = (session.path().to_owned(), session.state(), Instant::now());
        let task = Some(Task { what: "opening the session", done: 0, total: 0, is_bytes: false });
        let status =
            Status { mode: Mode::Running, review: options.review, task, ms: state.ms, tokens: state.tokens };
        let ((sender, updates), wake) = (mpsc::channel(), background.wake.clone());
        let worker = Handle::spawn(session, options.clone(), commands, move |update| {
            // The dashboard may have moved on to another session.
            let _ = sender.send(update);
            wake();
        });
        Self {
            worker,
            updates,
            path,
            options,
            status,
            heard: now,
            is_pausing: false,
            has_ended: false,
            task_began: (now, 0),
            pace: VecDeque::new(),
            inquiries: Vec::new(),
        }
    }

    pub fn send(&mut self, command: Command) {
        match command {
            Command::Pause => self.is_pausing = true,
            Command::Resume => (self.is_pausing, self.status.mode) = (false, Mode::Running),
            Command::Step => (self.is_pausing, self.status.mode) = (false, Mode::Stepping),
            Command::Review(review) => self.status.review = review,
            _ => {}
        }
        self.worker.send(command);
    }

    pub fn is_paused(&self) -> bool {
        self.is_pausing || self.status.mode == Mode::Paused
    }

    /// The next update that is not merely a status or an answer, which are kept here.
    pub fn receive(&mut self) -> Option<Update> {
        loop {
            match self.updates.try_recv().ok()? {
                Update::Status(status) => self.note(status),
                Update::Answer(query, answer) => {
                    if let Some(inquiry) = self.inquiries.iter_mut().find(|inquiry| inquiry.query == query) {
                        let is_pending = matches!(&answer, Answer::Preview(Some(preview)) if !preview.exact);
                        inquiry.reply = Reply { answer: Some(Arc::new(answer)), is_pending };
                    }
                }
                update => {
                    self.has_ended |= matches!(update, Update::Ended(_));
                    return Some(update);
                }
            }
        }
    }

    fn note(&mut self, status: Status) {
        self.heard = Instant::now();
        if let Some(task) = &status.task
            && !self.status.task.as_ref().is_some_and(|old| old.what == task.what && old.done <= task.done)
        {
            self.task_began = (self.heard, task.done);
        }
        self.pace.push_back((status.ms, status.tokens));
        while self.pace.get(1).is_some_and(|old| old.0 + RATE_MS < status.ms) {
            self.pace.pop_front();
        }
        self.is_pausing &= status.mode != Mode::Paused;
        self.status = status;
    }

    /// The session's working time.
    pub fn ms(&self) -> u64 {
        let since = self.status.task.as_ref().map_or(0, |_| self.heard.elapsed().as_millis() as u64);
        self.status.ms.saturating_add(since)
    }

    /// Tokens a second, while the model is at work.
    pub fn rate(&self) -> Option<u64> {
        let (first, last) = (self.pace.front()?, self.pace.back()?);
        let rate = (last.1.saturating_sub(first.1) * 1000).checked_div(last.0.saturating_sub(first.0))?;
        (rate > 0 && self.status.task.is_some()).then_some(rate)
    }

    pub fn ms_left(&self) -> Option<u64> {
        let (task, (began, from)) = (self.status.task.as_ref()?, self.task_began);
        let spent = self.heard.duration_since(began).as_millis() as u64;
        (spent * task.total.saturating_sub(task.done)).checked_div(task.done.saturating_sub(from))
    }

    /// Call this before each frame for as long as the answer is wanted. The query goes out once it
    /// has stood for `delay`, and again if the rules have changed under an answer that depends on them.
    pub fn ask(&mut self, query: Query, revision: usize, delay: Duration) -> Reply {
        let known = self.inquiries.iter().position(|inquiry| inquiry.query == query);
        let at = known.unwrap_or_else(|| {
            self.inquiries.retain(|other| discriminant(&other.query) != discriminant(&query));
            let reply = Reply { answer: None, is_pending: true };
            self.inquiries.push(Inquiry { query, due: Some(Instant::now() + delay), revision, reply });
            self.inquiries.len() - 1
        });
        let inquiry = &mut self.inquiries[at];
        let can_lapse = matches!(inquiry.query, Query::Preview(_) | Query::Extract(_))
            || inquiry.reply.refusal().is_some();
        let has_lapsed = can_lapse && inquiry.revision != revision && !inquiry.reply.is_pending;
        if inquiry.due.take_if(|due| *due <= Instant::now()).is_some() || has_lapsed {
            (inquiry.revision, inquiry.reply.is_pending) = (revision, true);
            self.worker.send(Command::Ask(inquiry.query.clone()));
        }
        inquiry.reply.clone()
    }
}
