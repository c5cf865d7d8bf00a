//! Reads annotated data, whose format is recognised from its content.
//!
//! A [`Source`] yields one document at a time, so the same readers serve loading and streaming.

mod brat;
mod columns;
mod draft;
mod field;
mod input;
mod items;
mod json;
mod layout;
mod notes;
mod offsets;
mod open;
mod parquet;
mod plain;
mod rows;
pub mod stream;
mod tag_names;
mod tags;
mod tasks;
mod tokens;
mod triples;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;

use super::{Kind, Record};
use input::Input;
pub(super) use items::drop_annotations;
use notes::Notes;

/// The most that a line, a sentence of tag columns, a JSON record or a brat text may hold.
const MAX_RECORD_BYTES: usize = 8 << 20;
/// More labels than this means that a column of words or ids was taken for labels.
const MAX_LABELS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    pub records: Vec<Record>,
    pub format: Format,
    /// What was doubtful, one line for each kind of doubt, with its count and its first place.
    pub notes: Vec<String>,
}

/// A record with whatever else its file said about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub record: Record,
    pub fields: Map<String, Value>,
    /// The text is a sentence of tokens joined with spaces.
    pub tokenised: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Columns,
    Table,
    Records,
    Spacy,
    Doccano,
    Prodigy,
    LabelStudio,
    TokenTags,
    Spert,
    Gliner,
    Dygie,
    Triples,
    Brat,
    /// Texts with no annotations.
    Texts,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Format::Columns => "tag columns",
            Format::Table => "word-per-row table",
            Format::Records => "records",
            Format::Spacy => "spaCy offsets",
            Format::Doccano => "doccano",
            Format::Prodigy => "Prodigy",
            Format::LabelStudio => "Label Studio",
            Format::TokenTags => "tokens and tags",
            Format::Spert => "token spans (SpERT)",
            Format::Gliner => "GLiNER",
            Format::Dygie => "DyGIE",
            Format::Triples => "triples (CasRel)",
            Format::Brat => "brat",
            Format::Texts => "texts without annotations",
        })
    }
}

/// What the caller wants of a file. Annotations that nobody will use are not worth an error.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Annotations,
    Text,
}

trait Source {
    /// Keeps `notes` at the place being read, which is how an error gets its file and line.
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>>;

    /// Known for certain only once everything has been read.
    fn format(&self) -> Format;
}

/// Reads an annotated file, or a folder of brat files.
pub fn load(path: &Path) -> Result<Dataset> {
    Dataset::with_fields(path, drop)
}

/// Reads a small text file, such as rules or a theme, in UTF-8 or in the encoding that its BOM names.
pub fn read_text(path: &Path) -> Result<String> {
    let mut notes = Notes::default();
    input::whole(path, &mut notes).map_err(|error| located(&notes, error))
}

/// Reads annotated data that is already in memory. `name` stands for the file in messages.
pub fn parse(name: &str, text: &str) -> Result<Dataset> {
    let input = Input::new(Cursor::new(text.to_owned()));
    collect(name, drop, |notes| open::text(input, None, Want::Annotations, notes))
}

impl Dataset {
    /// Like [`load`], and hands `keep` what else each record came with, in order.
    pub fn with_fields(path: &Path, keep: impl FnMut(Document)) -> Result<Dataset> {
        collect(&path.display().to_string(), keep, |notes| open::annotated(path, notes))
    }
}

fn collect(
    name: &str,
    mut keep: impl FnMut(Document),
    open: impl FnOnce(&mut Notes) -> Result<Box<dyn Source>>,
) -> Result<Dataset> {
    let mut notes = Notes::default();
    notes.enter(name);
    let mut records = Vec::new();
    let mut labels = Labels::default();
    let read = || {
        let mut source = open(&mut notes)?;
        while let Some(mut document) = source.next(&mut notes)? {
            let record = std::mem::take(&mut document.record);
            labels.observe(&record, &mut notes)?;
            records.push(record);
            keep(document);
        }
        Ok(source.format())
    };
    let format = { read }().map_err(|error| located(&notes, error))?;
    if records.is_empty() {
        let reasons: String = notes.lines().iter().map(|note| format!("; {note}")).collect();
        bail!("{name} holds no records{reasons}");
    }
    Ok(Dataset { records, format, notes: notes.lines() })
}

#[derive(Default)]
struct Labels {
    seen: HashSet<(Kind, String)>,
    /// The first spelling of each label, by its letters and digits.
    spellings: HashMap<(Kind, String), String>,
}

impl Labels {
    fn observe(&mut self, record: &Record, notes: &mut Notes) -> Result<()> {
        for (kind, label) in record.all_labels() {
            if self.seen.insert((kind, label.to_owned())) {
                ensure!(
                    self.seen.len() <= MAX_LABELS,
                    "more than {MAX_LABELS} different labels, which is the limit"
                );
                let letters = layout::plain_name(&label.nfkc().collect::<String>());
                let first = self.spellings.entry((kind, letters)).or_insert(label.to_owned());
                if first != label {
                    let doubt =
                        "two labels differ only in case, punctuation or Unicode form, and are kept apart";
                    notes.add(doubt, format_args!("{first} and {label}"));
                }
            }
        }
        Ok(())
    }
}

fn located(notes: &Notes, error: anyhow::Error) -> anyhow::Error {
    anyhow!("{}: {error:#}", notes.place())
}
