//! Finds how far a stopped job got, by holding its output against its input.
//!
//! Not every format has room to say which rules made it, so a hidden file beside the output does.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Target, Written, conll, create};

/// Changes nothing until every whole record in the file is known to answer the input.
pub struct Resume {
    file: BufReader<File>,
    path: PathBuf,
    target: Target,
    written: Written,
    /// Where the last whole record ends.
    end: u64,
}

impl Resume {
    /// A file that is not there yet is made, so that one command serves for every attempt.
    pub fn open(path: &Path, target: Target) -> Result<Resume> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        lock(&file, path)?;
        Ok(Resume {
            file: BufReader::new(file),
            path: path.to_owned(),
            target,
            written: Written::default(),
            end: 0,
        })
    }

    /// Whether the next record in the file is the whole answer to this text. After a no, call `finish`.
    pub fn holds(&mut self, text: &str) -> Result<bool> {
        let is_whole =
            if self.target == Target::Conll { self.holds_rows(text)? } else { self.holds_line(text)? };
        if is_whole {
            self.written.documents += 1;
            self.end = self.file.stream_position()?;
        }
        Ok(is_whole)
    }

    /// Drops a torn last record, and gives the file to write on in with these rules.
    pub fn finish(mut self, rules: &str) -> Result<(File, Written)> {
        let rest = self.line()?;
        let is_done = rest.is_empty() || (self.closes_list(&rest) && self.line()?.is_empty());
        let name = self.path.display();
        ensure!(is_done, "{name} holds more records than the input has, so it cannot be continued");
        if self.written.documents == 0 {
            stamp(&self.path, rules)?;
        } else {
            let path = stamp_path(&self.path);
            let earlier = std::fs::read_to_string(&path).with_context(|| {
                format!("cannot continue {name} without {}, which says what rules made it", path.display())
            })?;
            ensure!(
                earlier == rules,
                "{name} was begun with other rules or another model: go on with those, or choose another --output"
            );
        }
        let mut file = self.file.into_inner();
        file.set_len(self.end)?;
        file.seek(SeekFrom::End(0))?;
        Ok((file, self.written))
    }

    fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        self.file.read_until(b'\n', &mut line)?;
        Ok(line)
    }

    fn closes_list(&self, line: &[u8]) -> bool {
        self.target == Target::LabelStudio && matches!(line.trim_ascii(), b"]" | b"[]")
    }

    fn holds_line(&mut self, text: &str) -> Result<bool> {
        let line = self.line()?;
        if line.is_empty() || self.closes_list(&line) {
            return Ok(false);
        }
        let is_whole = line.ends_with(b"\n");
        let is_task = self.target == Target::LabelStudio;
        match serde_json::from_slice::<Value>(&line[usize::from(is_task)..]) {
            Ok(value) if self.is_answer(&value, text) => {
                let mentions = value["entities"].as_array().filter(|_| is_whole);
                self.written.mentions += mentions.map_or(0, Vec::len);
                Ok(is_whole)
            }
            Err(error) if error.is_eof() && !is_whole => Ok(false),
            _ => self.differs(),
        }
    }

    fn is_answer(&self, value: &Value, text: &str) -> bool {
        let first = &value["entities"][0];
        match self.target {
            Target::LabelStudio => value["data"]["text"] == text,
            Target::Doccano => {
                value["text"] == text
                    && first["start"].is_null()
                    && (value["label"].is_array() || value["relations"].is_array())
            }
            _ => value["text"] == text && value["entities"].is_array() && first["start_offset"].is_null(),
        }
    }

    fn holds_rows(&mut self, text: &str) -> Result<bool> {
        let spelling = conll::spelling(text);
        let mut rest = spelling.as_bytes();
        let mut is_closed = true;
        while !(rest.is_empty() && is_closed) {
            let line = self.line()?;
            let word = line.split(|byte| b"\t\n".contains(byte)).next().unwrap_or_default();
            let Some(after) = rest.strip_prefix(word) else { return self.differs() };
            if !line.ends_with(b"\n") {
                return Ok(false);
            }
            (rest, is_closed) = (after, line == b"\n");
        }
        Ok(true)
    }

    fn differs(&self) -> Result<bool> {
        bail!(
            "record {} of {} does not answer the input: continue with the same inputs, --shard and --to as before",
            self.written.documents + 1,
            self.path.display()
        )
    }
}

/// Makes a new file that can be continued with the same `rules`, which is any text that identifies them.
pub fn begin(path: &Path, rules: &str) -> Result<File> {
    let file = create(path)?;
    lock(&file, path)?;
    stamp(path, rules).inspect_err(|_| discard(path))?;
    Ok(file)
}

/// Removes what [`begin`] made, as far as that is possible.
pub fn discard(path: &Path) {
    let _ = std::fs::remove_file(path);
    let _ = std::fs::remove_file(stamp_path(path));
}

fn stamp_path(output: &Path) -> PathBuf {
    output.with_file_name(format!(".{}.bcl", output.file_name().unwrap_or_default().display()))
}

fn stamp(output: &Path, rules: &str) -> Result<()> {
    let path = stamp_path(output);
    // An earlier output of this name may have left one.
    let _ = std::fs::remove_file(&path);
    create(&path)?.write_all(rules.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// Keeps a second job out of a file for as long as it is open.
fn lock(file: &File, path: &Path) -> Result<()> {
    // Some file systems have no locks, which is no reason to refuse to work on them.
    let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    ensure!(!is_taken, "another process is writing {}", path.display());
    Ok(())
}
