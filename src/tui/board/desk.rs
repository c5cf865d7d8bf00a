//! What every screen of an open session works from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ratatui::layout::Rect;

use super::analysis::Analysis;
use super::live::{Live, Reply};
use super::overlay::Overlay;
use super::player::Player;
use crate::filter::Rule;
use crate::session::{Entry, Query, Recording, State};
use crate::tui::background::{Background, Deferred};
use crate::tui::input::Input;
use crate::tui::paint::Page;

pub enum Source {
    Live(Box<Live>),
    Replay(Box<Player>),
}

pub struct Desk {
    pub state: State,
    pub source: Source,
    pub background: Background,
    /// Changes whenever something that a screen works out from the state may have.
    pub revision: usize,
    /// In lower case.
    pub filter: String,
    /// What the user should know about the data.
    pub notes: Vec<String>,
    analysis: Deferred<usize, Option<Arc<Analysis>>>,
}

/// A phrase that the steering keys can act on.
#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Rule(Arc<Rule>),
    /// A rule that resampling would bring in.
    Proposed(Arc<Rule>),
    Vetoed(usize, String),
}

impl Pick {
    pub fn rule(&self) -> Option<&Arc<Rule>> {
        match self {
            Self::Rule(rule) | Self::Proposed(rule) => Some(rule),
            Self::Vetoed(..) => None,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Rule(rule) | Self::Proposed(rule) => &rule.text,
            Self::Vetoed(_, text) => text,
        }
    }
}

pub trait Screen {
    /// Called before each frame, to catch up with the state and to ask for what is missing.
    fn refresh(&mut self, desk: &mut Desk);

    /// An error is a plain explanation for the user.
    fn take(&mut self, input: &Input, desk: &Desk) -> Result<Option<Overlay>>;

    fn draw(&mut self, page: &mut Page, area: Rect, desk: &Desk);

    fn pick(&self, _: &Desk) -> Option<Pick> {
        None
    }

    /// The text of the selected mention.
    fn mention(&self, _: &Desk) -> Option<String> {
        None
    }
}

impl Desk {
    pub fn new(state: State, source: Source, background: &Background, notes: Vec<String>) -> Self {
        let (background, revision) = (background.clone(), state.entries);
        Self {
            state,
            source,
            background,
            revision,
            filter: String::new(),
            notes,
            analysis: Deferred::default(),
        }
    }

    pub fn analyse(&mut self) {
        self.analysis.want(&self.background, self.revision, || {
            let state = self.state.clone();
            move || Analysis::of(state).map(Arc::new)
        });
    }

    /// It may be a moment behind the state, and so holds the state that it is of.
    pub fn analysis(&self) -> Option<&Arc<Analysis>> {
        self.analysis.latest()?.as_ref()
    }

    /// Dev F1 with the label names alone.
    pub fn baseline(&self) -> Option<f32> {
        self.analysis()?.tally(self.state.settings.task).baseline.as_ref().map(|score| score.total.f1())
    }

    /// With the rules in a prompt there is no finder, and no prediction names a rule.
    pub fn is_prompted(&self) -> bool {
        self.state.settings.variant.is_prompted()
    }

    pub fn is_paused(&self) -> bool {
        match &self.source {
            Source::Live(live) => live.is_paused(),
            Source::Replay(player) => !player.is_playing(),
        }
    }

    pub fn live(&self) -> Option<&Live> {
        match &self.source {
            Source::Live(live) => Some(live),
            Source::Replay(_) => None,
        }
    }

    /// See [`Live::ask`]. A replay has no model, and never an answer.
    pub fn ask(&mut self, query: Query, delay: Duration) -> Reply {
        match &mut self.source {
            Source::Live(live) => live.ask(query, self.revision, delay),
            Source::Replay(_) => Reply::default(),
        }
    }

    /// The session's folder, if it has one, and a way to get its entries on any thread.
    pub fn journal(&self) -> (Option<PathBuf>, impl FnOnce() -> Result<Arc<Vec<Entry>>> + Send + use<>) {
        let (folder, entries) = match &self.source {
            Source::Live(live) => (Some(live.path.clone()), None),
            Source::Replay(player) => (player.folder.clone(), Some(player.entries.clone())),
        };
        let (path, count) = (folder.clone().unwrap_or_default(), self.state.entries);
        let read = move || {
            let entries = Recording::read(&path)?.entries;
            anyhow::ensure!(entries.len() >= count, "the journal in {} has been damaged", path.display());
            Ok(Arc::new(entries))
        };
        (folder, move || entries.map_or_else(read, Ok))
    }

    pub fn passes(&self, text: &str) -> bool {
        self.filter.is_empty() || text.to_lowercase().contains(&self.filter)
    }
}
