//! Chooses the reader for a file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::brat::Brat;
use super::columns::Columns;
use super::input::{Input, Meter, refuse_bare_returns};
use super::items::Items;
use super::json::{Json, looks_like_json};
use super::layout::{DOCUMENT_START, Layout};
use super::notes::{Notes, Position};
use super::parquet::{self, Parquet};
use super::plain::{Lines, Whole};
use super::rows::{Header, Rows};
use super::{Source, Want};
use crate::data::excerpt;

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// The files in a folder and below it, in a fixed order, without hidden ones.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let shown = walk
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let entries = shown.collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect())
}

pub fn annotated(path: &Path, notes: &mut Notes) -> Result<Box<dyn Source>> {
    let standoff = path.with_extension("ann");
    let files = if path.is_dir() {
        let (files, others): (Vec<_>, Vec<_>) =
            files_in(path)?.into_iter().partition(|file| has_extension(file, &["ann"]));
        ensure!(
            !files.is_empty(),
            "this folder holds no brat .ann files: for any other format, name one file"
        );
        for text in
            others.iter().filter(|file| has_extension(file, &["txt"]) && !file.with_extension("ann").exists())
        {
            notes.add("a text with no .ann file is left out", text.file_name().unwrap_or_default().display());
        }
        files
    } else if has_extension(path, &["ann", "txt"]) && standoff.is_file() {
        vec![standoff]
    } else {
        return file(path, Want::Annotations, Meter::default(), notes);
    };
    Ok(Box::new(Brat(files.into_iter())))
}

pub fn file(path: &Path, want: Want, meter: Meter, notes: &mut Notes) -> Result<Box<dyn Source>> {
    let open = || File::open(path).context("cannot open it");
    let mut input = Input::new(open()?);
    input.meter = meter.clone();
    if parquet::begins(&input.head(|_| false)?) {
        return Ok(Box::new(Items::new(
            Parquet::new(open()?, meter)?,
            want,
            path.parent().map(Path::to_owned),
        )));
    }
    text(input, Some(path), want, notes)
}

/// Without a path, plain text is a stream of lines.
pub fn text(mut input: Input, path: Option<&Path>, want: Want, notes: &mut Notes) -> Result<Box<dyn Source>> {
    // Whoever writes to a pipe may wait for an answer, so look no further than is needed.
    let is_live = path.is_none() && want == Want::Text;
    let mut head = input.head(|line| is_live && !line.trim().is_empty())?;
    if is_live && (head.trim().chars().all(|c| "[{".contains(c)) || begins_columns(&head)) {
        head = input.head(|_| false)?;
    }
    refuse_binary(&head)?;
    ensure!(want == Want::Text || !head.is_empty(), "the file is empty");
    let named = |extensions| path.is_some_and(|path| has_extension(path, extensions));
    if looks_like_json(&head) || named(&["json", "jsonl", "jsonlines", "ndjson"]) {
        let folder = path.and_then(Path::parent).map(Path::to_owned);
        return Ok(Box::new(Items::new(Json::new(input, &head), want, folder)));
    }
    let layout = Layout::detect(&head);
    if layout.is_some() || want == Want::Annotations || named(&["csv", "tsv"]) {
        refuse_bare_returns(&head)?;
    }
    if let Some(layout) = layout {
        return Ok(Box::new(Columns::new(input, layout, want, notes)));
    }
    match (want, path) {
        (Want::Annotations, _) => Err(unrecognised(&head, notes)),
        (Want::Text, None) => Ok(Box::new(Lines(input))),
        (Want::Text, Some(_)) if named(&["csv", "tsv"]) => {
            let header = Header::find(&head)
                .context("expected a header with a column `text`, or with `word` and `tag`")?;
            Ok(Box::new(Rows::new(input, header, notes)?))
        }
        (Want::Text, Some(path)) => Ok(Box::new(Whole::new(input, path.display().to_string()))),
    }
}

fn begins_columns(head: &str) -> bool {
    let line = head.trim();
    line.starts_with(DOCUMENT_START) || Layout::detect(&format!("{line}\n{line}")).is_some()
}

fn refuse_binary(head: &str) -> Result<()> {
    match head {
        _ if head.starts_with("PK\x03\x04") => {
            bail!("this is a zip archive or a spreadsheet: unpack it, or save it as CSV")
        }
        _ if head.starts_with("\x1f\u{fffd}") => bail!("this is compressed with gzip: unpack it first"),
        _ if head.starts_with("%PDF-") => bail!("this is a PDF: extract its text first"),
        _ if parquet::begins(head) => {
            bail!("Parquet cannot be read from a pipe: name the file")
        }
        _ if head.contains('\0') => {
            bail!(
                "this is binary data, or UTF-16 with no byte-order mark: expected text with the UTF-8 encoding"
            )
        }
        _ => Ok(()),
    }
}

fn unrecognised(head: &str, notes: &mut Notes) -> anyhow::Error {
    let Some((line, first)) = (1..).zip(head.lines()).find(|(_, line)| !line.trim().is_empty()) else {
        return anyhow::anyhow!("the file holds only blank lines");
    };
    notes.position = Position::Line(line);
    anyhow::anyhow!(
        "expected annotated data (a word and its tag on each line, a table with the columns `word` and `tag`, \
         JSON, Parquet or brat), found: {}",
        excerpt(first)
    )
}
