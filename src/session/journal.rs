//! `events.jsonl`: a header line, then one entry a line, only ever appended to.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::event::Entry;
use super::state::State;

pub(super) const FILE: &str = "events.jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    /// Says what the file is.
    bcl_session: bool,
    format: u32,
}

/// The sound entries of a journal.
#[derive(Clone)]
pub struct Recording {
    pub entries: Vec<Entry>,
    /// The state after the last of them.
    pub state: State,
    /// What is wrong with the line after them, unless a crash merely cut it short.
    pub damage: Option<String>,
}

impl Recording {
    /// Reads a session's folder, or a journal on its own. Nothing is written or locked.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(FILE) } else { path.to_owned() };
        let bytes = std::fs::read(&file).with_context(|| {
            format!("{} is not a session: cannot read {}", path.display(), file.display())
        })?;
        Self::parse(&file.display().to_string(), &bytes)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let lines: Vec<_> = complete(bytes).split_inclusive(|&byte| byte == b'\n').collect();
        let header = lines.first().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header = header.with_context(|| format!("{name}, line 1: this is not a bcl journal"))?;
        super::check_format("session", header.format).context(name.to_owned())?;

        let parsed: Vec<_> =
            lines[1..].par_iter().map(|line| serde_json::from_slice::<Entry>(line)).collect();
        let (mut entries, mut state, mut damage) = (Vec::new(), None::<State>, None);
        for (index, entry) in parsed.into_iter().enumerate() {
            let taken = entry
                .map_err(|error| anyhow!("it is damaged at column {}", error.column()))
                .and_then(|entry| {
                    match &mut state {
                        Some(state) => state.apply(&entry)?,
                        None => state = Some(State::start(&entry)?),
                    }
                    entries.push(entry);
                    Ok(())
                });
            if let Err(error) = taken {
                damage = Some(format!("{name}, line {}: {error}", index + 2));
                break;
            }
        }
        let state = state.with_context(|| damage.clone().unwrap_or(format!("{name} holds no events")))?;
        Ok(Self { entries, state, damage })
    }

    /// The state at the end, unless the journal is damaged before that.
    pub fn whole(self) -> Result<State> {
        match self.damage {
            Some(damage) => {
                bail!("{damage}; what precedes it can be recovered with `bcl resume --at last --session NEW`")
            }
            None => Ok(self.state),
        }
    }

    /// Entries as the text of a journal.
    pub fn to_bytes(entries: &[Entry]) -> Result<Vec<u8>> {
        let mut bytes = line(&Header { bcl_session: true, format: super::FORMAT })?;
        for entry in entries {
            bytes.extend(line(entry)?);
        }
        Ok(bytes)
    }
}

fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Without a last line that a crash cut short.
fn complete(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}

/// The one writer of a journal. The lock goes with the process, however that ends.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        let path = folder.join(FILE);
        let file = File::options().append(true).open(&path);
        let file = file.with_context(|| {
            format!("{} is not a session: cannot open {}", folder.display(), path.display())
        })?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("the session {} is in use by another bcl", folder.display())
            }
            locked => locked?,
        }
        let bytes = std::fs::read(&path)?;
        let state = Recording::parse(&path.display().to_string(), &bytes)?.whole()?;
        Ok((Self { path, file, length: complete(&bytes).len() as u64 }, state))
    }

    /// Returns once the entry is on disk. What a crash or a full disk left of a line is cut off first.
    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let line = line(entry)?;
        let written = self.file.set_len(self.length).and_then(|()| self.file.write_all(&line));
        written
            .and_then(|()| self.file.sync_data())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.length += line.len() as u64;
        Ok(())
    }
}
