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
        for _ in 0..header.line {
            input.next_line(notes)?;
        }
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(header.delimiter);
        Ok(Rows { table: builder.from_reader(input.take(0)), header })
    }
}

impl Source for Rows {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        let mut row = csv::ByteRecord::new();
        self.table.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        if !self.table.read_byte_record(&mut row)? {
            return Ok(None);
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
