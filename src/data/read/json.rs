//! Takes JSON records one at a time from a list, from JSON Lines, or from objects that follow each other.

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;

use super::MAX_RECORD_BYTES;
use super::input::{Input, too_long};
use super::items::Values;
use super::notes::{Notes, Position};

/// The first characters that are not white space: enough to tell JSON from prose in brackets.
fn opening(head: &str) -> String {
    head.chars().filter(|c| !c.is_whitespace()).take(3).collect()
}

pub fn looks_like_json(head: &str) -> bool {
    let opening = opening(head);
    opening == "[]" || ["{\"", "{}", "[{", "[[\"", "[\""].iter().any(|start| opening.starts_with(start))
}

#[derive(PartialEq)]
enum State {
    BeforeList,
    InList,
    /// Values stand side by side.
    Loose,
}

pub struct Json {
    input: Input,
    state: State,
    count: usize,
}

impl Json {
    pub fn new(input: Input, head: &str) -> Json {
        // A list that starts with a string is itself a record: spaCy's text and annotations.
        let is_list = opening(head).starts_with('[') && !opening(head).starts_with("[\"");
        Json { input, state: if is_list { State::BeforeList } else { State::Loose }, count: 0 }
    }

    /// Passes this byte if it comes next.
    fn skip(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.input.peek_visible()? == Some(byte);
        if is_next {
            self.input.read_exact(&mut [0])?;
        }
        Ok(is_next)
    }

    /// Passes the punctuation before a record. False if there is no record to come.
    fn advance(&mut self, notes: &mut Notes) -> Result<bool> {
        if self.state == State::Loose {
            return Ok(self.input.peek_visible()?.is_some());
        }
        let is_separated = self.skip(if self.state == State::InList { b',' } else { b'[' })?;
        self.state = State::InList;
        let is_closed = self.skip(b']')?;
        let next = self.input.peek_visible()?;
        notes.position = Position::Line(self.input.line);
        match next {
            None if is_closed => {
                self.state = State::Loose;
                Ok(false)
            }
            Some(_) if is_closed => bail!("expected the file to end after the `]` that closes its list"),
            None => bail!("the file ends before its list is closed with `]`: it may have been cut short"),
            Some(_) if is_separated => Ok(true),
            Some(_) => bail!("expected `,` or `]` after record {}", self.count),
        }
    }
}

impl Values for Json {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Value>> {
        if !self.advance(notes)? {
            return Ok(None);
        }
        self.count += 1;
        let line = self.input.line;
        notes.position =
            if self.state == State::Loose { Position::Line(line) } else { Position::Item(line, self.count) };
        let mut limited = (&mut self.input).take(MAX_RECORD_BYTES as u64);
        let error = match Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited)) {
            Ok(value) => return Ok(Some(value)),
            Err(_) if limited.limit() == 0 => bail!(too_long("record")),
            Err(error) => error,
        };
        // The parser counts lines from the start of the record.
        let message = error.to_string();
        let cause = match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => "it is nested deeper than the limit of 127 levels",
            "invalid unicode code point" => "it is not valid UTF-8: save the file with the UTF-8 encoding",
            _ if error.is_eof() => "the file ends before this record does",
            cause => cause,
        };
        let place = match error.line() {
            _ if error.is_eof() => String::new(),
            0 | 1 => format!(", at byte {} of the record", error.column()),
            later => format!(", on line {}", line + later - 1),
        };
        Err(anyhow!("not valid JSON: {cause}{place}"))
    }
}
