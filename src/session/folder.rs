//! A session's folder, open for writing: the journal, and the samples and finders beside it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::event::{Entry, Event, Gating, Supply};
use super::journal::{self, Journal, Recording};
use super::setup::{self, Setup};
use super::state::State;
use crate::data::{self, Record};
use crate::reader::{Finder, Gate};

/// Of a sample, a finder or a gate.
const LARGEST_MIB: u64 = 512;

pub struct Session {
    path: PathBuf,
    journal: Journal,
    pub(super) state: State,
}

/// Writes a file whole or not at all.
pub(crate) fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        // The new name survives a power cut only once its folder is on disk too.
        if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// A name that is safe as part of a file's, whoever chose it.
pub fn file_stem(name: &str) -> String {
    name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(50).collect()
}

fn sample_file(folder: &Path, generation: u32) -> PathBuf {
    folder.join(format!("train-{generation}.json"))
}

fn finder_file(folder: &Path, generation: u32) -> PathBuf {
    folder.join(format!("finder-{generation}.json"))
}

fn gate_file(folder: &Path, hash: u64) -> PathBuf {
    folder.join(format!("gate-{hash:016x}.json"))
}

/// Gives the hash that names it. Earlier gates stay, for forks from earlier points.
pub(super) fn save_gate(folder: &Path, gate: &Gate) -> Result<u64> {
    let bytes = serde_json::to_vec(gate)?;
    let hash = xxhash_rust::xxh3::xxh3_64(&bytes);
    save(&gate_file(folder, hash), &bytes).map(|()| hash)
}

/// Refuses what would never end, or would not fit in memory.
pub(super) fn check_size(path: &Path, mebibytes: u64) -> Result<()> {
    let shown = path.display();
    let found = path.metadata().with_context(|| format!("cannot read {shown}"))?;
    ensure!(found.is_file(), "{shown} is not a plain file");
    ensure!(found.len() <= mebibytes << 20, "{shown} is larger than {mebibytes} MiB");
    Ok(())
}

pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    check_size(path, LARGEST_MIB)?;
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

impl Session {
    /// A name under `sessions/` that is not taken.
    pub fn fresh_path(name: &str) -> PathBuf {
        let stem = file_stem(name);
        let mut paths = (1..).map(|number| Path::new("sessions").join(format!("{stem}-{number}")));
        paths.find(|path| !path.exists()).unwrap_or_default()
    }

    pub fn create(path: &Path, setup: &Setup) -> Result<Self> {
        let Setup { settings, rules, dev, train, source, .. } = setup;
        let started = Event::Started {
            settings: Arc::new(settings.clone()),
            dev: Arc::new(dev.clone()),
            rules: rules.clone(),
        };
        let supplied =
            Event::Supplied { supply: supply(1, train, source.clone()), labels: rules.labels.clone() };
        let entries = [started, supplied].map(|event| Entry { ms: 0, tokens: 0, dev: None, event });
        Self::lay_out(path, &entries, || save(&sample_file(path, 1), &serde_json::to_vec(train)?))
    }

    /// A new session that goes on from the first entries of the one in `origin`, which is untouched.
    pub fn fork(origin: Option<&Path>, entries: &[Entry], path: &Path) -> Result<Self> {
        let state = State::fold(entries)?;
        let sample = training_sample(origin, &state)?;
        Self::lay_out(path, entries, || {
            save(&sample_file(path, state.supply.generation), &serde_json::to_vec(&sample)?)?;
            // A finder or gate that is missing is fitted again.
            for generation in [state.found_by.0, state.supply.generation] {
                if let Some(finder) = origin.and_then(|origin| Self::finder(origin, generation).ok()) {
                    save(&finder_file(path, generation), &serde_json::to_vec(&finder)?)?;
                }
            }
            if let Some(gate) =
                origin.zip(state.gating.as_ref()).and_then(|(origin, gating)| Self::gate(origin, gating).ok())
            {
                save_gate(path, &gate)?;
            }
            Ok(())
        })
    }

    fn lay_out(path: &Path, entries: &[Entry], files: impl FnOnce() -> Result<()>) -> Result<Self> {
        let shown = path.display();
        std::fs::create_dir_all(path).with_context(|| format!("cannot make the session folder {shown}"))?;
        let journal = path.join(journal::FILE);
        let is_free = journal.exists() || path.read_dir()?.next().is_none();
        ensure!(is_free, "the session folder {shown} is not empty: choose another");
        // An empty journal claims the folder while it is locked, and frees it again after a crash.
        let _claim = Journal::lock(path, true)?;
        ensure!(
            journal.metadata()?.len() == 0,
            "{shown} already holds a session: go on with `bcl resume {shown}`, or choose another folder"
        );
        // Sessions hold their owner's sentences, and must not be committed by accident.
        save(&path.join(".gitignore"), b"*\n")?;
        files()?;
        save(&journal, &Recording::to_bytes(entries)?)?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> Result<Self> {
        ensure!(
            !path.is_file(),
            "{} is a file, which can be replayed; only a session's folder can go on",
            path.display()
        );
        let (journal, state) = Journal::open(path)?;
        Ok(Self { path: path.to_owned(), journal, state })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Removes a session that was created a moment ago and never got its first particles, so that
    /// the same command can be tried again. Anything else that has come into its folder stays.
    pub(super) fn discard(&self) {
        let _ = std::fs::remove_dir_all(self.path.join("cache"));
        for file in [sample_file(&self.path, 1), self.path.join(".gitignore"), self.path.join(journal::FILE)]
        {
            let _ = std::fs::remove_file(file);
        }
        let _ = std::fs::remove_dir(&self.path);
    }

    /// Writes an event to the journal, and only then takes it in.
    pub(super) fn record(&mut self, event: Event, ms: u64, tokens: u64) -> Result<Entry> {
        let mut entry = Entry { ms, tokens, dev: None, event };
        let mut trial = self.state.clone();
        trial.apply(&entry)?;
        if entry.event.may_change_predictions() {
            entry.dev = trial.outcome().map(|outcome| outcome.standing);
        }
        drop(trial);
        self.journal.append(self.state.entries, &entry)?;
        self.state.apply(&entry)?;
        Ok(entry)
    }

    /// Draws more training sentences from `file`, or from the file of the last sample, until there
    /// are `total`. Returns what the person should know.
    pub fn supply(&mut self, file: Option<&Path>, total: Option<usize>) -> Result<Vec<String>> {
        let state = &self.state;
        // A command that was stopped must work when it is given again.
        if total == Some(state.supply.sentences) {
            return Ok(vec![format!(
                "The session already has {} training sentences.",
                state.supply.sentences
            )]);
        }
        let file = file
            .or(state.supply.source.as_deref())
            .context("name the file to read more from with --train")?;
        let mut sample = self.sample()?;
        let notes = setup::extend(&mut sample, state, file, total)?;
        let mut rules = state.rules.clone();
        rules.learn_labels(&sample[state.supply.sentences..], state.settings.task);
        let supply = supply(state.supply.generation + 1, &sample, Some(std::path::absolute(file)?));
        save(&sample_file(&self.path, supply.generation), &serde_json::to_vec(&sample)?)?;
        self.record(Event::Supplied { supply, labels: rules.labels }, state.ms, state.tokens)?;
        Ok(notes)
    }

    pub(super) fn sample(&self) -> Result<Vec<Record>> {
        training_sample(Some(&self.path), &self.state)
    }

    pub(super) fn finder(folder: &Path, generation: u32) -> Result<Finder> {
        read_json(&finder_file(folder, generation))
    }

    pub(super) fn save_finder(&self, finder: &Finder) -> Result<()> {
        save(&finder_file(&self.path, self.state.supply.generation), &serde_json::to_vec(finder)?)
    }

    pub(super) fn gate(folder: &Path, gating: &Gating) -> Result<Gate> {
        read_json(&gate_file(folder, gating.gate))
    }

    pub(super) fn has_gate(&self, gating: &Gating) -> bool {
        let file = gate_file(&self.path, gating.gate);
        check_size(&file, LARGEST_MIB).is_ok()
            && std::fs::read(file).is_ok_and(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes) == gating.gate)
    }

    /// Where one model's outlooks on one engine are kept. Links are not followed out of the session.
    pub(super) fn cache_file(&self, fingerprint: u64, engine: &str) -> Option<PathBuf> {
        let folder = self.path.join("cache");
        let file = folder.join(format!("{fingerprint:016x}-{}.bin", engine.replace(' ', "-")));
        let is_plain = file.symlink_metadata().ok().is_none_or(|found| found.is_file());
        (!folder.is_symlink() && is_plain && std::fs::create_dir_all(folder).is_ok()).then_some(file)
    }
}

fn supply(generation: u32, sample: &[Record], source: Option<PathBuf>) -> Supply {
    Supply { generation, sentences: sample.len(), fingerprint: data::fingerprint(sample), source }
}

/// The sentences that a session trains on. Those of a demo need no folder.
pub fn training_sample(folder: Option<&Path>, state: &State) -> Result<Vec<Record>> {
    let file = folder.map(|folder| sample_file(folder, state.supply.generation));
    let sample = match file.as_ref().filter(|file| file.exists()) {
        Some(file) => read_json(file)?,
        None => setup::demo_sample(state)
            .context("this session's training sentences are not here: only its whole folder can go on")?,
    };
    let is_same =
        sample.len() == state.supply.sentences && data::fingerprint(&sample) == state.supply.fingerprint;
    ensure!(is_same, "the training sample {} has changed since the run", file.unwrap_or_default().display());
    Ok(sample)
}
