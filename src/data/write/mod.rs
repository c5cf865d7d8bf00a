//! Writes documents one at a time, in the formats that other tools import.

mod conll;
mod json;
mod resume;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Result, anyhow};

use super::Document;
pub use json::{escape_controls, escape_pretty};
pub use resume::{Resume, begin, discard};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// Records, one on each line
    #[default]
    #[value(alias = "records")]
    Jsonl,
    /// A word and its IOB2 tag on each line
    Conll,
    /// Tasks with predictions, for Label Studio to import
    LabelStudio,
    /// JSON Lines for doccano to import
    Doccano,
}

/// How much a file holds already.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub documents: usize,
    /// doccano 1.8.0 links relations wrongly unless a mention's id is the only such in the file.
    mentions: usize,
}

pub struct Writer<W> {
    out: W,
    target: Target,
    /// Whether the task has relations, so that a document with none says so.
    relations: bool,
    written: Written,
    /// Annotations that the format cannot hold.
    left_out: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, target: Target, relations: bool, written: Written) -> Self {
        Writer { out, target, relations, written, left_out: 0 }
    }

    pub fn write(&mut self, document: Document) -> io::Result<()> {
        let mentions = document.record.entities.len();
        if self.target != Target::Jsonl {
            self.left_out += document.record.unplaced.len();
        }
        let text = match self.target {
            Target::Jsonl => json::line(&json::record(document, self.relations)),
            Target::Doccano => json::line(&json::doccano(document, self.relations, self.written.mentions)),
            // Each task has a line, so that a list that was stopped can be continued.
            Target::LabelStudio => {
                let separator = if self.written.documents == 0 { '[' } else { ',' };
                format!("{separator}{}", json::line(&json::task(document)))
            }
            Target::Conll => conll::sentences(&document, &mut self.left_out),
        };
        self.written.documents += 1;
        self.written.mentions += mentions;
        self.out.write_all(text.as_bytes())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Ends the file, and says what it could not hold.
    pub fn finish(mut self) -> io::Result<Option<String>> {
        if self.target == Target::LabelStudio {
            self.out.write_all(if self.written.documents == 0 { b"[]\n" } else { b"]\n" })?;
        }
        self.flush()?;
        let what = match self.target {
            Target::Conll => "relations, or overlapping or unplaced annotations",
            _ => "unplaced annotations",
        };
        Ok((self.left_out > 0).then(|| format!("this format cannot hold {what}: {} left out", self.left_out)))
    }
}

/// Makes a new file, and refuses to replace one.
pub fn create(path: &Path) -> Result<File> {
    File::create_new(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} already exists: remove it or choose another name", path.display())
        }
        _ => anyhow!("cannot create {}: {error}", path.display()),
    })
}
