//! Bytes as UTF-8, with a count of lines and a look at what is ahead.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::MAX_RECORD_BYTES;
use super::notes::{Notes, Position};

/// How much of a file its format is recognised from.
const HEAD_BYTES: usize = 64 << 10;

/// How many bytes of a file have been read.
pub type Meter = Rc<Cell<u64>>;

pub struct Input {
    bytes: Chain<Cursor<Vec<u8>>, BufReader<Box<dyn Read>>>,
    /// The line that the next byte is on.
    pub line: usize,
    pub meter: Meter,
}

impl Input {
    pub fn new(bytes: impl Read + 'static) -> Input {
        // UTF-8 passes through unchecked so that bad bytes are reported with their line, not replaced.
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Input {
            bytes: Cursor::default().chain(BufReader::new(Box::new(decoded) as Box<dyn Read>)),
            line: 1,
            meter: Meter::default(),
        }
    }

    /// The start of the input, which stays unread. Call it before reading anything.
    ///
    /// It grows a line at a time until `enough` accepts that line, so a pipe need not be waited on.
    pub fn head(&mut self, enough: impl Fn(&str) -> bool) -> io::Result<String> {
        let (head, rest) = self.bytes.get_mut();
        let head = head.get_mut();
        loop {
            let start = head.len();
            let read = rest.take((HEAD_BYTES - start) as u64).read_until(b'\n', head)?;
            if read == 0 || enough(&String::from_utf8_lossy(&head[start..])) {
                return Ok(String::from_utf8_lossy(head).into_owned());
            }
        }
    }

    /// The next line without its ending.
    pub fn next_line(&mut self, notes: &mut Notes) -> Result<Option<String>> {
        let line = self.line;
        let bytes = self.up_to(MAX_RECORD_BYTES + 1, Some(b'\n'))?;
        if bytes.is_empty() {
            return Ok(None);
        }
        notes.position = Position::Line(line);
        ensure!(bytes.len() <= MAX_RECORD_BYTES, too_long("line"));
        let mut text = decode(bytes, line, notes)?;
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
        Ok(Some(text))
    }

    /// At most `limit` bytes, and none after `end`.
    pub fn up_to(&mut self, limit: usize, end: Option<u8>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut limited = (&mut self.bytes).take(limit as u64);
        match end {
            Some(end) => limited.read_until(end, &mut bytes)?,
            None => limited.read_to_end(&mut bytes)?,
        };
        self.count(&bytes);
        Ok(bytes)
    }

    fn count(&mut self, read: &[u8]) {
        self.line += newlines(read);
        self.meter.set(self.meter.get() + read.len() as u64);
    }

    /// Passes white space and returns the byte after it, still unread.
    pub fn peek_visible(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.bytes.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.read_exact(&mut [0])?,
                other => return Ok(other),
            }
        }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        self.count(&buffer[..read]);
        Ok(read)
    }
}

/// The text of a file that is no larger than a record.
pub fn whole(path: &Path, notes: &mut Notes) -> Result<String> {
    notes.enter(path.display());
    let bytes = Input::new(File::open(path).context("cannot open it")?).up_to(MAX_RECORD_BYTES + 1, None)?;
    ensure!(bytes.len() <= MAX_RECORD_BYTES, too_long("file"));
    decode(bytes, 1, notes)
}

pub fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

/// Checks bytes that start on `line`.
pub fn decode(bytes: Vec<u8>, line: usize, notes: &mut Notes) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        notes.position = Position::Line(line + newlines(valid));
        anyhow!("byte 0x{:02X} is not valid UTF-8: save the file with the UTF-8 encoding", rest[0])
    })
}

/// For formats in which line ends matter. A CRLF file that was converted twice has two CRs to a line.
pub fn refuse_bare_returns(text: &str) -> Result<()> {
    ensure!(
        text.matches('\r').count() <= 2 * newlines(text.as_bytes()),
        "lines end with a bare carriage return: save the file with LF or CRLF line ends"
    );
    Ok(())
}

pub fn too_long(what: &str) -> String {
    format!("this {what} is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}
