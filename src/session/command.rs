//! What passes between a person's interface and the worker.

use std::sync::Arc;

use super::change::Change;
use super::event::Entry;
use super::outcome::Preview;
use crate::data::{Kind, Record, Span};
use crate::reader::Description;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Pause,
    /// On a finished run, this and `Step` update the weights and resample again.
    Resume,
    /// Runs to the next review.
    Step,
    /// Whether to stop for review in every iteration.
    Review(bool),
    /// Confirmed by its entry, or answered by [`Update::Refused`].
    Change(Change),
    /// Replaces any unanswered query of the same sort.
    Ask(Query),
    /// Scores the rules on the run's test file.
    Test,
    Quit,
}

/// A question for the model that changes nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// For a change that [`super::State::preview`] cannot judge alone. Answered at once with an
    /// estimate, and again as that is refined.
    Preview(Change),
    /// What the rules extract from a text.
    Extract(String),
    /// The model's own words for a mention, given as both ends, or for a pair.
    Describe { text: String, kind: Kind, ends: [Span; 2] },
    /// Phrases that might serve a label, starting from what has been typed.
    Suggest { label: usize, text: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Nothing if dev has not been read yet.
    Preview(Option<Preview>),
    Extracted(Record),
    Described(Vec<Description>),
    Suggested(Vec<Arc<str>>),
    /// Why there is no answer.
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Running,
    /// Running to the next review.
    Stepping,
    Paused,
}

/// What the worker is busy with. A total of 0 means that the size is not known.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub what: &'static str,
    pub done: u64,
    pub total: u64,
    pub is_bytes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub mode: Mode,
    pub review: bool,
    /// Nothing when the worker waits for a command.
    pub task: Option<Task>,
    /// Time spent working and model tokens run, since the session began.
    pub ms: u64,
    pub tokens: u64,
}

#[derive(Clone, Debug)]
pub enum Update {
    /// It is on disk.
    Entry(Arc<Entry>),
    Status(Status),
    Answer(Query, Answer),
    /// Why a change or a test was not made.
    Refused(String),
    /// The run cannot go on and has paused. Changes that need no model still work.
    Failed(String),
    /// The worker has ended and let go of the session, with the reason unless it was asked to.
    Ended(Option<String>),
}
