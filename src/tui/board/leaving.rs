//! Closing a session without losing a change: to quit, to fork, or to open it again with more data.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Board;
use crate::session::{Command, Options, Session};
use crate::tui::{Opening, Run};

/// A download cannot be interrupted, and is not waited for beyond this.
const PATIENCE: Duration = Duration::from_secs(2);

pub enum Destination {
    Quit,
    Start,
    Fork(Box<Run>),
    MoreData(PathBuf),
}

pub struct Leaving {
    destination: Destination,
    since: Instant,
    /// The user has asked twice.
    is_urgent: bool,
}

pub enum Departure {
    Quit,
    Open(Opening),
    Failed(String),
}

impl Board {
    pub fn is_leaving(&self) -> bool {
        self.leaving.is_some()
    }

    pub(super) fn leave(&mut self, destination: Destination) {
        self.send(Command::Quit);
        self.overlay = None;
        self.leaving = Some(Leaving { destination, since: Instant::now(), is_urgent: self.is_leaving() });
    }

    /// A new session, paused, that goes on from the first `count` entries.
    pub(super) fn fork(&mut self, count: usize) -> Result<()> {
        let ((origin, entries), path) =
            (self.desk.journal(), Session::fresh_path(&self.desk.state.settings.name));
        let session = Session::fork(origin.as_deref(), &entries()?[..count], &path)?;
        let notes = vec![format!("forked {} from iteration {}", path.display(), session.state().iteration)];
        let options = Options { paused: true, ..self.options() };
        self.leave(Destination::Fork(Box::new(Run { session, options, commands: Vec::new(), notes })));
        Ok(())
    }

    /// For the next worker.
    fn options(&self) -> Options {
        let live =
            self.desk.live().map(|live| Options { review: live.status.review, ..live.options.clone() });
        Options { is_new: false, ..live.unwrap_or_default() }
    }

    pub(super) fn departure(&mut self) -> Option<Departure> {
        let has_ended = self.desk.live().is_none_or(|live| live.has_ended);
        let is_saved = self.exporting.is_none() && (has_ended || self.committing.is_empty());
        let is_time = |leaving: &mut Leaving| {
            let needs_lock = matches!(leaving.destination, Destination::MoreData(_));
            leaving.is_urgent || is_saved && (has_ended || !needs_lock && leaving.since.elapsed() > PATIENCE)
        };
        Some(match self.leaving.take_if(is_time)?.destination {
            Destination::Quit => Departure::Quit,
            Destination::Start => Departure::Open(Opening::Start),
            Destination::Fork(run) => Departure::Open(Opening::Run(run)),
            Destination::MoreData(file) => Departure::Failed(format!("{:#}", self.supply(&file).err()?)),
        })
    }

    /// Opens the session again, with more sentences if the file has any.
    fn supply(&mut self, file: &Path) -> Result<()> {
        let mut session = Session::open(&self.desk.journal().0.unwrap_or_default())?;
        let supplied = session.supply(Some(file), None).map(|notes| notes.join(" "));
        let options = Options { paused: supplied.is_err(), ..self.options() };
        *self = Self::live(
            Run { session, options, commands: Vec::new(), notes: Vec::new() },
            &self.desk.background,
        );
        self.tell(supplied);
        Ok(())
    }
}
