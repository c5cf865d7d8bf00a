//! Reads a CSV or TSV table with one text on each row.

use std::io::{Read, Take};

use anyhow::{Result, ensure};
use serde_json::Map;

use super::input::{Input, decode, too_long};
use super::items::TEXT;
use super::layout::{DELIMITERS, Splitter, TITLE_LINES, plain_name};
use super::notes::{Notes, Position};
use super::{Document, Format, MAX_RECORD_BYTES, Source};
use crate::data::Record;

pub struct Header {
    line: usize,
    delimiter: u8,
    names: Vec<String>,
    text: usize,
}

impl Header {
    pub fn find(head: &str) -> Option<Header> {
        let read = |line, row: &str, delimiter| {
            let names = Splitter::new(Some(delimiter)).cells(row);
            let text =
                TEXT.iter().find_map(|known| names.iter().position(|name| plain_name(name) == *known))?;
            Some(Header { line, delimiter, names, text })
        };
        (1..).zip(head.lines()).take(TITLE_LINES).find_map(|(line, row)| {
            // With one column any delimiter fits, and the last, a tab, leaves commas in the text.
            let fits = DELIMITERS.into_iter().rev().filter_map(|delimiter| read(line, row, delimiter));
            fits.max_by_key(|header| header.names.len())
        })
    }
}

pub struct Rows {
    table: csv::Reader<Take<Input>>,
    header: Header,
}

impl Rows {
    pub fn new(mut input: Input, header: Header, notes: &mut Notes) -> Result<Rows> {
        for _ in 1..header.line {
            if let Some(title) = input.next_line(notes)?.filter(|line| !line.trim().is_empty()) {
                notes.add("a line above the header was skipped", title);
            }
        }
        input.next_line(notes)?;
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(header.delimiter);
        Ok(Rows { table: builder.from_reader(input.take(0)), header })
    }
}

impl Source for Rows {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        let mut row = csv::ByteRecord::new();
        self.table.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        // The reader passes over empty lines by itself, but not over those that hold spaces.
        let is_blank = |row: &csv::ByteRecord| row.len() == 1 && row[0].trim_ascii().is_empty();
        while row.is_empty() || (self.header.names.len() > 1 && is_blank(&row)) {
            if !self.table.read_byte_record(&mut row)? {
                ensure!(self.table.get_ref().limit() > 0, too_long("run of blank rows"));
                return Ok(None);
            }
        }
        let Header { line, names, text, .. } = &self.header;
        let line = line + row.position().map_or(0, |position| position.line() as usize);
        notes.position = Position::Line(line);
        ensure!(self.table.get_ref().limit() > 0, too_long("row"));
        ensure!(
            row.len() == names.len(),
            "expected {} columns, as in the header, found {}",
            names.len(),
            row.len()
        );
        let (mut record, mut fields) = (Record::default(), Map::new());
        for (column, cell) in row.iter().enumerate() {
            let cell = decode(cell.to_vec(), line, notes)?;
            if column == *text {
                record.text = cell;
            } else {
                fields.insert(names[column].clone(), cell.into());
            }
        }
        Ok(Some(Document { record, fields, tokenised: false }))
    }

    fn format(&self) -> Format {
        Format::Texts
    }
}
