//! Reads text that has no structure: a file as one document, or a stream as one for each line.

use anyhow::Result;
use serde_json::Map;

use super::input::{Input, decode, newlines};
use super::notes::Notes;
use super::{Document, Format, Source};
use crate::data::Record;

/// A longer file becomes several documents, so that memory does not grow with it.
const PART_BYTES: usize = 1 << 20;

fn document(text: String, fields: Map<String, serde_json::Value>) -> Document {
    Document { record: Record { text, ..Record::default() }, fields, tokenised: false }
}

pub struct Lines(pub Input);

impl Source for Lines {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        Ok(self.0.next_line(notes)?.map(|text| document(text, Map::new())))
    }

    fn format(&self) -> Format {
        Format::Texts
    }
}

pub struct Whole {
    input: Input,
    name: String,
    /// Bytes that were read beyond the last part.
    rest: Vec<u8>,
    /// The code points in earlier parts, or none when the file is done.
    offset: Option<usize>,
}

impl Whole {
    pub fn new(input: Input, name: String) -> Whole {
        Whole { input, name, rest: Vec::new(), offset: Some(0) }
    }
}

impl Source for Whole {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        let Some(offset) = self.offset else { return Ok(None) };
        let mut bytes = std::mem::take(&mut self.rest);
        let line = self.input.line - newlines(&bytes);
        bytes.append(&mut self.input.up_to(PART_BYTES + 1 - bytes.len(), None)?);
        let is_last = bytes.len() <= PART_BYTES;
        if !is_last {
            self.rest = bytes.split_off(end_of_part(&bytes));
        }
        let text = decode(bytes, line, notes)?;
        self.offset = (!is_last).then(|| offset + text.chars().count());
        let mut fields = Map::from_iter([("file".to_owned(), self.name.clone().into())]);
        if offset > 0 || !is_last {
            fields.insert("offset".to_owned(), offset.into());
        }
        Ok(Some(document(text, fields)))
    }

    fn format(&self) -> Format {
        Format::Texts
    }
}

/// The best place to stop in the second half: after a paragraph, a sentence, a line, a word or a character.
fn end_of_part(bytes: &[u8]) -> usize {
    let half = bytes.len() / 2;
    let after = |mark: &str| {
        let found = bytes[half..PART_BYTES].windows(mark.len()).rposition(|window| window == mark.as_bytes());
        found.map(|at| half + at + mark.len())
    };
    let starts_character = || (half..PART_BYTES).rfind(|&at| bytes[at] & 0xC0 != 0x80);
    let marks = ["\n\n", "\n\r\n", ".\n", ".\r\n", "。", ". ", "\n", " "];
    marks.into_iter().find_map(after).or_else(starts_character).unwrap_or(half)
}
