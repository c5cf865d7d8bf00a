//! An open session, live or replayed: its four screens, and what they have in common.

mod analysis;
mod chrome;
mod desk;
mod leaving;
mod live;
mod overlay;
mod player;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};

use super::background::Deferred;
use super::dialog::{self, Dialog};
use super::field::Field;
use super::history::History;
use super::input::Input;
use super::keys::{self, Action, Keys, Place};
use super::mistakes::Mistakes;
use super::picker::Picker;
use super::rules::Rules;
use super::trial::Trial;
use super::{Background, Run};
use crate::export::{self, Format};
use crate::session::{Change, Command, Entry, Event, Recording, Update};
pub use analysis::{Analysis, Slip, Tally};
pub use desk::{Desk, Pick, Screen, Source};
pub use leaving::Departure;
use leaving::{Destination, Leaving};
pub use live::{Live, Reply};
use overlay::Step;
pub use overlay::{Item, Overlay};
use player::Player;

const SCREENS: [(Action, Place, &str); 4] = [
    (Action::Rules, keys::RULES, "Rules"),
    (Action::Mistakes, keys::MISTAKES, "Mistakes"),
    (Action::Try, keys::TRY, "Try"),
    (Action::History, keys::HISTORY, "History"),
];

#[derive(Default)]
struct Screens {
    shown: usize,
    rules: Rules,
    mistakes: Mistakes,
    trial: Trial,
    history: History,
}

impl Screens {
    fn shown(&mut self) -> &mut dyn Screen {
        match SCREENS[self.shown].0 {
            Action::Rules => &mut self.rules,
            Action::Mistakes => &mut self.mistakes,
            Action::Try => &mut self.trial,
            _ => &mut self.history,
        }
    }
}

/// A line for the user, until the next key.
struct Notice {
    text: String,
    is_good: bool,
    since: Instant,
}

pub struct Board {
    desk: Desk,
    screens: Screens,
    overlay: Option<Overlay>,
    notice: Option<Notice>,
    /// Dialogs whose changes the worker has yet to confirm. One that it refuses opens again.
    committing: VecDeque<Dialog>,
    exporting: Option<(Format, PathBuf, Deferred<(), Result<()>>)>,
    leaving: Option<Leaving>,
}

impl Board {
    fn new(desk: Desk) -> Self {
        let (screens, committing) = (Screens::default(), VecDeque::new());
        Self { desk, screens, overlay: None, notice: None, committing, exporting: None, leaving: None }
    }

    pub fn live(Run { session, options, commands, notes }: Run, background: &Background) -> Self {
        let state = session.state().clone();
        let live = Live::new(session, options, commands, background);
        // Until dev has been read, the Rules screen has room for them all.
        let first = notes.first().cloned().filter(|_| state.standing.is_some());
        let mut board = Self::new(Desk::new(state, Source::Live(Box::new(live)), background, notes));
        first.into_iter().for_each(|note| board.tell(Ok(note)));
        board
    }

    pub fn replay(mut recording: Recording, folder: Option<PathBuf>, background: &Background) -> Self {
        let overlay =
            recording.damage.take().map(|why| Overlay::Alert("Only the sound part is replayed", why));
        let (player, state) = Player::new(recording, folder);
        Self {
            overlay,
            ..Self::new(Desk::new(state, Source::Replay(Box::new(player)), background, Vec::new()))
        }
    }

    pub fn live_path(&self) -> Option<&Path> {
        self.desk.live().map(|live| live.path.as_path())
    }

    pub fn screen_of(action: Action) -> Option<usize> {
        SCREENS.iter().position(|screen| screen.0 == action)
    }

    pub fn screen_place(&self) -> Place {
        SCREENS[self.screens.shown].1
    }

    fn is_trying(&self) -> bool {
        self.screen_place() == keys::TRY && self.overlay.is_none() && self.screens.trial.is_typing()
    }

    /// Whether the user has just arrived at a text field, and may only be on the way to another screen.
    pub fn is_passing_through(&self) -> bool {
        self.is_trying() && self.screens.trial.is_untouched()
    }

    pub fn place(&self) -> Place {
        match (&self.overlay, self.desk.live()) {
            (Some(overlay), _) => overlay.place(),
            _ if self.is_trying() => keys::LINE,
            (_, Some(_)) => self.screen_place() | keys::LIVE,
            (_, None) => self.screen_place() | keys::REPLAY,
        }
    }

    fn tell(&mut self, news: Result<String>) {
        let (is_good, since) = (news.is_ok(), Instant::now());
        self.notice =
            Some(Notice { text: news.unwrap_or_else(|error| format!("{error:#}")), is_good, since });
    }

    pub fn take(&mut self, input: &Input, keys: &Keys) {
        self.notice = None;
        if *input == Input::Action(Action::Quit) {
            return self.leave(Destination::Quit);
        }
        let result = match self.overlay.take() {
            _ if self.leaving.is_some() => Ok(None),
            Some(overlay) => {
                let step = overlay.take(input, &mut self.desk);
                Ok(self.follow(step))
            }
            None => self.act(input, keys),
        };
        match result {
            Ok(overlay) => self.overlay = overlay,
            Err(error) => self.tell(Err(error)),
        }
    }

    fn follow(&mut self, step: Step) -> Option<Overlay> {
        match step {
            Step::Stay(overlay) => return Some(overlay),
            Step::Close => {}
            Step::Commit(dialog) => {
                self.send(Command::Change(dialog.change()));
                self.committing.push_back(*dialog);
            }
            Step::Export(format, path) => self.exporting = Some((format, path, Deferred::default())),
            Step::MoreData(path) => self.leave(Destination::MoreData(path)),
        }
        None
    }

    fn send(&mut self, command: Command) {
        if let Source::Live(live) = &mut self.desk.source {
            live.send(command);
        }
    }

    fn act(&mut self, input: &Input, keys: &Keys) -> Result<Option<Overlay>> {
        if let Source::Replay(player) = &mut self.desk.source {
            if let Input::Stray(_) = input {
                bail!(
                    "a replay cannot be changed: {} forks a new session from here",
                    keys.first(Action::Fork)
                );
            } else if player.take(input) {
                return Ok(None);
            }
        }
        let Input::Action(action) = *input else { return self.screens.shown().take(input, &self.desk) };
        let (desk, state) = (&self.desk, &self.desk.state);
        if let Some(screen) = Self::screen_of(action) {
            let rule = self.screens.shown().pick(desk).and_then(|pick| pick.rule().cloned());
            self.screens.history.trace(rule);
            self.screens.trial.arrive(desk.live().is_some());
            (self.screens.shown, self.desk.filter) = (screen, String::new());
            return Ok(None);
        }
        match action {
            Action::Pause if desk.is_paused() => self.send(Command::Resume),
            Action::Pause => self.send(Command::Pause),
            Action::Step => self.send(Command::Step),
            Action::Review => self.send(Command::Review(desk.live().is_some_and(|live| !live.status.review))),
            Action::Test => self.send(Command::Test),
            Action::Home => self.leave(Destination::Start),
            Action::Fork => self.fork(state.entries)?,
            Action::Branch => {
                self.fork(self.screens.history.point(desk).context("there is no point yet")?.entries)?
            }
            Action::Back if !desk.filter.is_empty() => self.desk.filter.clear(),
            Action::Filter => return Ok(Some(Overlay::Filter(Field::line(&desk.filter)))),
            Action::Export if self.exporting.is_some() => bail!("an export is still being written"),
            Action::Export => return Ok(Some(Overlay::exports(state))),
            Action::MoreData => {
                let source =
                    state.supply.source.as_ref().map_or(String::new(), |path| path.display().to_string());
                return Ok(Some(Overlay::MoreData(Box::new(Picker::new(
                    "More training sentences",
                    &source,
                )))));
            }
            Action::Finding => return Ok(Some(dialog::finding(state, self.screens.shown().mention(desk)))),
            Action::Undo => return Ok(Some(Dialog::plain(action, Change::Undo, "Undo", state)?.into())),
            Action::Redo => return Ok(Some(Dialog::plain(action, Change::Redo, "Redo", state)?.into())),
            Action::Bulk => {
                let editor = dialog::bulk(state, self.screens.shown().pick(desk))?;
                // The text would otherwise take back whatever is learned while it is open.
                self.send(Command::Pause);
                return Ok(Some(editor.into()));
            }
            Action::Pin | Action::Edit | Action::Veto | Action::Move | Action::Weigh => {
                let pick = self.screens.shown().pick(desk).context("select a rule first")?;
                return Ok(Some(dialog::steer(action, &pick, state)?.into()));
            }
            _ => return self.screens.shown().take(input, desk),
        }
        Ok(None)
    }

    /// Takes in the news, and says where to go if it is time to.
    pub fn refresh(&mut self) -> Option<Departure> {
        while let Source::Live(live) = &mut self.desk.source
            && let Some(update) = live.receive()
        {
            if let Err(error) = self.hear(update) {
                return Some(Departure::Failed(format!("{error:#}")));
            }
        }
        if let Source::Replay(player) = &mut self.desk.source {
            player.show(&mut self.desk.state);
            self.desk.revision = self.desk.state.entries;
        }
        self.export();
        let departure = self.departure();
        self.desk.analyse();
        self.screens.shown().refresh(&mut self.desk);
        if let Some(Overlay::Dialog(dialog)) = &mut self.overlay {
            dialog.refresh(&mut self.desk);
        }
        departure
    }

    fn hear(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Entry(entry) => self.enter(&entry)?,
            Update::Refused(why) => match self.committing.pop_front() {
                Some(dialog) if self.overlay.is_none() => self.overlay = Some(dialog.refused(why).into()),
                _ => self.tell(Err(anyhow!(why))),
            },
            Update::Failed(why) if self.overlay.is_some() => self.tell(Err(anyhow!(why))),
            Update::Failed(why) => self.overlay = Some(Overlay::Alert("The run has paused", why)),
            Update::Ended(Some(why)) => bail!(why),
            Update::Ended(None) | Update::Status(_) | Update::Answer(..) => {}
        }
        Ok(())
    }

    fn enter(&mut self, entry: &Entry) -> Result<()> {
        let (before, state) = (self.desk.state.standing, &mut self.desk.state);
        state.apply(entry)?;
        if player::is_visible(&entry.event) {
            self.desk.revision = state.entries;
        }
        if let Some(change) = chrome::change(&entry.event, state) {
            let f1 = before.zip(state.standing).map(|(a, b)| format!(" · dev F1 {:.1} → {:.1}", a.f1, b.f1));
            self.tell(Ok(change + &f1.unwrap_or_default()));
            if !matches!(entry.event, Event::Changed { by_hand: false, .. }) {
                self.committing.pop_front();
            }
        }
        if let Event::Changed { patch, by_hand: true, .. } = &entry.event
            && let [rule] = &patch.after.rules[..]
            && patch.before.rules.iter().all(|old| old.id != rule.id)
        {
            self.screens.rules.show(rule);
        }
        Ok(())
    }

    fn export(&mut self) {
        let Some((format, path, job)) = &mut self.exporting else { return };
        job.want(&self.desk.background, (), || {
            let (format, path, state) = (*format, path.clone(), self.desk.state.clone());
            let (folder, entries) = self.desk.journal();
            move || export::write(format, &entries()?[..state.entries], &state, folder.as_deref(), &path)
        });
        let news = match job.latest() {
            None => return,
            Some(Ok(())) => Ok(format!("wrote {}", path.display())),
            Some(Err(error)) => {
                self.overlay
                    .get_or_insert(Overlay::Export(*format, Field::line(&path.display().to_string())));
                Err(anyhow!("{error:#}"))
            }
        };
        self.exporting = None;
        self.tell(news);
    }
}
