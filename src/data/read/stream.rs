//! The texts in files, folders and standard input, one at a time, in bounded memory.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::input::{Input, Meter};
use super::notes::Notes;
use super::open::{self, files_in, has_extension};
use super::plain::Lines;
use super::tag_names::NAME_FILES;
use super::{Document, Source, Want, located};

/// What is read from a folder, besides files with no extension. A file that is named can have any.
const EXTENSIONS: &[&str] = &[
    "txt",
    "text",
    "md",
    "rst",
    "json",
    "jsonl",
    "jsonlines",
    "ndjson",
    "csv",
    "tsv",
    "conll",
    "bio",
    "iob",
    "bmes",
    "parquet",
];

/// Inputs that are known to exist.
pub struct Inputs {
    /// Each with its size, if it is an ordinary file. `-` is standard input.
    files: Vec<(PathBuf, Option<u64>)>,
    /// What was passed over.
    pub notes: Vec<String>,
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

impl Inputs {
    /// No paths means standard input. A folder's files are taken in order of name, without `output`.
    pub fn find(paths: &[PathBuf], output: Option<&Path>) -> Result<Inputs> {
        let output = output.and_then(|output| output.canonicalize().ok());
        let is_output = |path: &Path| output.is_some() && path.canonicalize().ok() == output;
        let mut notes = Notes::default();
        let mut files = Vec::new();
        for path in paths {
            let name = path.display();
            if is_stdin(path) {
                files.push((path.clone(), None));
            } else if path.is_dir() {
                notes.enter(&name);
                let before = files.len();
                for file in files_in(path).with_context(|| format!("cannot read {name}"))? {
                    let describes_others =
                        has_extension(&file, &["ann"]) || NAME_FILES.iter().any(|name| file.ends_with(name));
                    if describes_others || (file.extension().is_some() && !has_extension(&file, EXTENSIONS)) {
                        notes.add(
                            "a file that is not named like a text is left out",
                            file.strip_prefix(path)?.display(),
                        );
                    } else if !is_output(&file) {
                        files.push((file.clone(), size(&file)?));
                    }
                }
                ensure!(files.len() > before, "{name} holds no text files");
            } else {
                let size = size(path)?;
                ensure!(size != Some(0), "{name}: the file is empty");
                ensure!(!is_output(path), "{name} is both an input and the output");
                // The text of a brat document is in its other half.
                files.push((
                    if has_extension(path, &["ann"]) { path.with_extension("txt") } else { path.clone() },
                    size,
                ));
            }
        }
        if paths.is_empty() {
            files.push(("-".into(), None));
        }
        Ok(Inputs { files, notes: notes.lines() })
    }

    /// In bytes. Unknown if any input is a pipe or a terminal, which may also keep its reader waiting.
    pub fn size(&self) -> Option<u64> {
        self.files.iter().map(|(_, size)| *size).sum()
    }

    /// Whether a person will type the input.
    pub fn is_typed(&self) -> bool {
        self.files.iter().any(|(path, _)| is_stdin(path)) && stdin().is_terminal()
    }

    /// Hands over each document, with its annotations dropped, and the bytes read up to its end.
    ///
    /// Stops when `take` returns false. The result says what was skipped or doubtful.
    pub fn read(self, mut take: impl FnMut(Document, u64) -> bool) -> Result<Vec<String>> {
        let mut notes = Notes::default();
        let mut done = 0;
        for (path, size) in self.files {
            let meter = Meter::default();
            let mut source = source(&path, &meter, &mut notes).map_err(|error| located(&notes, error))?;
            while let Some(document) = source.next(&mut notes).map_err(|error| located(&notes, error))? {
                if !take(document, done + meter.get().min(size.unwrap_or(0))) {
                    return Ok(notes.lines());
                }
            }
            done += size.unwrap_or(0);
        }
        Ok(notes.lines())
    }
}

fn size(path: &Path) -> Result<Option<u64>> {
    let metadata = path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
    Ok(metadata.is_file().then_some(metadata.len()))
}

fn source(path: &Path, meter: &Meter, notes: &mut Notes) -> Result<Box<dyn Source>> {
    if !is_stdin(path) {
        notes.enter(path.display());
        return open::file(path, Want::Text, meter.clone(), notes);
    }
    notes.enter("standard input");
    let input = Input::new(stdin());
    if stdin().is_terminal() {
        Ok(Box::new(Lines(input)))
    } else {
        open::text(input, None, Want::Text, notes)
    }
}
