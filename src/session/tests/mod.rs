//! One short run of a real model is the ground for all of these tests.

mod changes;
mod damage;
mod gesture;
mod kept;
mod live;
mod rules_files;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;
use crate::data::Kind;

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn setup() -> Setup {
    let model = "HuggingFaceTB/SmolLM2-135M-Instruct".to_owned();
    let task = Some(Kind::Relation);
    Setup::new(&Request { model, task, max_train: 32, max_dev: 20, ..Request::new(Data::Demo) }).unwrap()
}

/// A worker, and the state that its updates add up to. The worker stands still from each update until
/// the next is asked for, so a command reaches it at the same point however the threads are run.
struct Live {
    handle: Handle,
    updates: mpsc::Receiver<(Update, Leash)>,
    leash: Option<Leash>,
    state: State,
    refusals: Vec<String>,
}

/// Dropping it lets the worker go on.
type Leash = mpsc::Sender<()>;

impl Live {
    fn start(session: Session, options: Options) -> Self {
        let ((sender, updates), state) = (mpsc::channel(), session.state().clone());
        let handle = Handle::spawn(session, options, Vec::new(), move |update| {
            let (leash, release) = mpsc::channel();
            drop(sender.send((update, leash)));
            let _ = release.recv();
        });
        Self { handle, updates, leash: None, state, refusals: Vec::new() }
    }

    fn paused(session: Session) -> Self {
        let mut live = Self::start(session, Options { paused: true, ..Options::default() });
        live.settle();
        live
    }

    /// Takes in updates, up to the first that `is_last`.
    fn follow(&mut self, is_last: impl Fn(&Update) -> bool) {
        loop {
            self.leash = None;
            let (update, leash) = self.updates.recv().unwrap();
            self.leash = Some(leash);
            match &update {
                Update::Entry(entry) => self.state.apply(entry).unwrap(),
                Update::Refused(why) => self.refusals.push(why.clone()),
                Update::Failed(why) | Update::Ended(Some(why)) => panic!("{why}"),
                _ => {}
            }
            if is_last(&update) {
                return;
            }
        }
    }

    fn settle(&mut self) {
        self.follow(is_idle);
    }

    fn obey(&mut self, command: Command) {
        self.handle.send(command);
        self.settle();
    }

    fn change(&mut self, change: Change) -> Result<(), String> {
        self.obey(Command::Change(change));
        self.refusals.pop().map_or(Ok(()), Err)
    }

    fn quit(&mut self) -> State {
        self.handle.send(Command::Quit);
        self.follow(|update| matches!(update, Update::Ended(_)));
        self.state.clone()
    }
}

fn is_idle(update: &Update) -> bool {
    matches!(update, Update::Status(Status { task: None, .. }))
}

/// The files in a folder and below it, by their paths within it.
type Files = Vec<(PathBuf, Vec<u8>)>;

fn files(folder: &Path) -> Files {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let read = |path: &Path| (path.strip_prefix(folder).unwrap().to_owned(), std::fs::read(path).unwrap());
    all.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.path())).collect()
}

fn unpack<'a>(files: impl IntoIterator<Item = &'a (PathBuf, Vec<u8>)>, folder: &Path) {
    for (path, bytes) in files {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), bytes).unwrap();
    }
}

/// A finished run on the demo's entities and relations.
pub(crate) struct Run {
    pub entries: Vec<Entry>,
    pub state: State,
    files: Files,
}

pub(crate) static RUN: LazyLock<Run> = LazyLock::new(Run::new);

impl Run {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut live = Live::start(Session::create(folder.path(), &setup()).unwrap(), Options::default());
        live.settle();
        live.quit();
        // Real times would give every run of the tests another journal to mutate.
        let mut entries = Recording::read(folder.path()).unwrap().entries;
        (0..).zip(&mut entries).for_each(|(at, entry)| entry.ms = 250 * at);
        Self { state: State::fold(&entries).unwrap(), entries, files: files(folder.path()) }
    }

    /// A copy of its folder, as it was after this many entries.
    pub fn copy(&self, entries: usize) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        unpack(&self.files, folder.path());
        let journal = Recording::to_bytes(&self.entries[..entries]).unwrap();
        std::fs::write(folder.path().join(journal::FILE), journal).unwrap();
        folder
    }

    /// The number of entries up to the end of an iteration.
    fn until(&self, iteration: usize) -> usize {
        self.state.iterations().nth(iteration).unwrap().1.entries
    }

    /// A copy that waits, paused, after this many entries.
    fn reopen(&self, entries: usize) -> (TempDir, Live) {
        let folder = self.copy(entries);
        let live = Live::paused(Session::open(folder.path()).unwrap());
        (folder, live)
    }
}

/// Makes a change with no model: a new phrase gets lifts that follow from its letters.
pub(crate) fn pretend(state: &mut State, change: &Change) -> anyhow::Result<()> {
    let (summary, mut patch) = state.plan(change)?;
    patch.after.rules.iter_mut().filter(|rule| rule.mean == 0.0).for_each(|rule| rule.mean = 0.01);
    let mut after = state.clone();
    after.patch(&patch);
    let lifts = after.unscored(&after.rules).into_iter().map(|phrase| {
        let lift =
            |at: usize| (xxhash_rust::xxh3::xxh3_64_with_seed(phrase.text.as_bytes(), at as u64) % 8) as f32;
        let lifts = (0..after.slate.as_ref().unwrap().count(phrase.kind)).map(lift).collect();
        (phrase, lifts)
    });
    let changed = match change {
        Change::Undo => Event::Undone,
        Change::Redo => Event::Redone,
        _ => Event::Changed { summary, patch: patch.into(), by_hand: true },
    };
    for event in [Event::Scored { lifts: lifts.collect() }, changed] {
        state.apply(&Entry { event, ..RUN.entries[0].clone() }).unwrap();
    }
    Ok(())
}
