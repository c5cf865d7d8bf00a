//! `events.jsonl`: a header line, then one entry a line, only ever appended to.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::event::Entry;
use super::state::State;

pub(super) const FILE: &str = "events.jsonl";
/// The longest line holds every rule's lift on every dev candidate: 12 MB for 50 labels and 2,000 sentences.
const LONGEST_LINE: usize = 256 << 20;
const LONGEST_HEADER: u64 = 4096;
/// Lines are parsed side by side, about this many bytes or lines at a time.
const BATCH: (usize, usize) = (4 << 20, 4096);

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
        ensure!(file.is_file(), "{} is not a session: there is no file {}", path.display(), file.display());
        let source = File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self::scan(&file.display().to_string(), BufReader::new(source))?.0)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(Self::scan(name, bytes)?.0)
    }

    /// Also gives the length of the sound lines in bytes.
    fn scan(name: &str, mut source: impl BufRead) -> Result<(Self, u64)> {
        let mut first = Vec::new();
        let read = source.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut first);
        let mut length = read.with_context(|| format!("cannot read {name}"))? as u64;
        ensure!(length > 0, "{name} is empty: the session was stopped before it began, so start it again");
        let header = serde_json::from_slice::<Header>(&first).ok();
        let header = header.with_context(|| format!("{name}, line 1: this is not a bcl journal"))?;
        super::check_format("session", header.format).context(name.to_owned())?;

        let (mut entries, mut state, mut damage) = (Vec::new(), None::<State>, None);
        while damage.is_none() {
            let lines = next_lines(&mut source).with_context(|| format!("cannot read {name}"))?;
            if lines.is_empty() {
                break;
            }
            let numbered = lines.par_iter().enumerate();
            let parsed: Vec<_> = numbered.map(|(at, line)| decode(entries.len() + at, line)).collect();
            let taken = parsed.into_iter().zip(&lines).try_for_each(|(entry, line)| {
                let entry = entry?;
                match &mut state {
                    Some(state) => state.apply(&entry)?,
                    None => state = Some(State::start(&entry)?),
                }
                entries.push(entry);
                length += line.len() as u64;
                anyhow::Ok(())
            });
            damage = taken.err().map(|error| format!("{name}, line {}: {error}", entries.len() + 2));
        }
        let state = state.with_context(|| damage.clone().unwrap_or(format!("{name} holds no events")))?;
        Ok((Self { entries, state, damage }, length))
    }

    /// The state at the end, unless the journal is damaged before that.
    pub fn whole(self) -> Result<State> {
        match self.damage {
            Some(damage) => bail!(
                "{damage}; what precedes it can be recovered with `bcl resume SESSION --at last --session NEW`"
            ),
            None => Ok(self.state),
        }
    }

    /// Entries as the text of a journal.
    pub fn to_bytes(entries: &[Entry]) -> Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(&Header { bcl_session: true, format: super::FORMAT })?;
        bytes.push(b'\n');
        for (index, entry) in entries.iter().enumerate() {
            bytes.extend(encode(index, entry)?);
        }
        Ok(bytes)
    }
}

/// The next few lines, without a last one that a crash cut short.
fn next_lines(source: &mut impl BufRead) -> std::io::Result<Vec<Vec<u8>>> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH.0 && lines.len() < BATCH.1 {
        let mut line = Vec::new();
        bytes += source.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") && line.len() < LONGEST_LINE {
            break;
        }
        lines.push(line);
    }
    Ok(lines)
}

const SUM: &str = r#","sum":""#;

/// How an entry's line ends. A changed digit is still JSON, and so is a journal that has lost a line:
/// only a sum of the line and its place shows either.
fn seal(index: usize, body: &[u8]) -> String {
    format!("{SUM}{:08x}\"}}", xxh3_64_with_seed(body, index as u64) as u32)
}

fn encode(index: usize, entry: &Entry) -> Result<Vec<u8>> {
    // A journal gets printed, so it holds nothing that a terminal would obey.
    let mut line = crate::data::write::escape_controls(&serde_json::to_string(entry)?).into_bytes();
    line.pop();
    line.extend(seal(index, &line).bytes().chain([b'\n']));
    ensure!(line.len() < LONGEST_LINE, "dev is too large for a journal: lower --max-dev");
    Ok(line)
}

fn decode(index: usize, line: &[u8]) -> Result<Entry> {
    ensure!(line.len() < LONGEST_LINE, "it is longer than {} MiB", LONGEST_LINE >> 20);
    let line = line.trim_ascii_end();
    let entry = serde_json::from_slice(line)
        .map_err(|error| anyhow!("it is damaged at column {}", error.column()))?;
    let (body, end) = line.split_at(line.len().saturating_sub(seal(0, &[]).len()));
    let is_whole = !end.starts_with(SUM.as_bytes()) || end == seal(index, body).as_bytes();
    ensure!(is_whole, "it has been altered, or a line before it has been lost or repeated");
    Ok(entry)
}

/// The one writer of a journal. The lock goes with the process, however that ends.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Journal {
    /// Takes the lock on a folder's journal, which must be its own and not a link to another place.
    pub fn lock(folder: &Path, create: bool) -> Result<File> {
        let (path, shown) = (folder.join(FILE), folder.display());
        match path.symlink_metadata() {
            Ok(found) => ensure!(found.is_file(), "{} is a link, or not a plain file", path.display()),
            Err(_) => ensure!(create, "{shown} is not a session: there is no file {}", path.display()),
        }
        let file = File::options().read(true).append(true).create(create).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("the session {shown} is in use by another bcl"),
            locked => locked?,
        }
        Ok(file)
    }

    pub fn open(folder: &Path) -> Result<(Self, State)> {
        let (path, file) = (folder.join(FILE), Self::lock(folder, false)?);
        let (recording, length) = Recording::scan(&path.display().to_string(), BufReader::new(&file))?;
        Ok((Self { path, file, length }, recording.whole()?))
    }

    /// Returns once the entry is on disk. What a crash left of a line is cut off first, and an entry
    /// that could not be confirmed is taken back.
    pub fn append(&mut self, index: usize, entry: &Entry) -> Result<()> {
        let line = encode(index, entry)?;
        let written = self.file.set_len(self.length).and_then(|()| self.file.write_all(&line));
        written
            .and_then(|()| self.file.sync_data())
            .inspect_err(|_| drop(self.file.set_len(self.length)))
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.length += line.len() as u64;
        Ok(())
    }
}

impl Drop for Journal {
    /// A child process, such as an editor that is being started, may hold the file open for longer.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
