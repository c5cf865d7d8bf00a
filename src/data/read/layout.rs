//! Works out, from the start of a file with one word on each row, which column holds what.

use std::collections::{BTreeMap, HashSet};
use std::io::{Cursor, SeekFrom};

use super::tags::{has_prefix, is_surely_tag, looks_like_tag};

pub const DELIMITERS: [u8; 4] = *b"\t,;|";
pub const DOCUMENT_START: &str = "-DOCSTART-";
/// How many lines of titles and comments may stand above a header.
pub const TITLE_LINES: usize = 10;

const WORD_NAMES: [&str; 5] = ["word", "words", "token", "tokens", "form"];
const TAG_NAMES: [&str; 10] =
    ["ner", "nertag", "nertags", "ne", "tag", "tags", "label", "labels", "bio", "iob"];

/// Divides a line into cells.
pub struct Splitter {
    /// None for runs of spaces and tabs.
    pub delimiter: Option<u8>,
    /// Kept between lines, as it is slow to build.
    quoted: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    pub fn new(delimiter: Option<u8>) -> Splitter {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter.unwrap_or(b' '));
        Splitter { delimiter, quoted: builder.from_reader(Cursor::default()) }
    }

    pub fn cells(&mut self, line: &str) -> Vec<String> {
        let Some(delimiter) = self.delimiter else {
            return line.split_ascii_whitespace().map(str::to_owned).collect();
        };
        let tidy = |cell: &str| cell.trim().to_owned();
        let bare = || line.split(char::from(delimiter)).map(tidy).collect::<Vec<_>>();
        // Tab-separated corpora do not quote: there `"` and `""` are words.
        let is_quoted = |cell: &str| cell.len() > 2 && cell.starts_with('"') && cell.ends_with('"');
        if !line.contains('"') || (delimiter == b'\t' && !line.split('\t').any(is_quoted)) {
            return bare();
        }
        *self.quoted.get_mut().get_mut() = line.into();
        let mut cells = csv::StringRecord::new();
        let rewound = self.quoted.seek_raw(SeekFrom::Start(0), csv::Position::new());
        match rewound.and_then(|()| self.quoted.read_record(&mut cells)) {
            Ok(true) if line.matches('"').count().is_multiple_of(2) => cells.iter().map(tidy).collect(),
            _ => bare(),
        }
    }
}

pub struct Layout {
    pub splitter: Splitter,
    pub width: usize,
    pub word: usize,
    pub tag: usize,
    /// A column whose value changes with the sentence. Without one, blank rows end sentences.
    pub sentence: Option<usize>,
    /// The header's line number and cells.
    pub header: Option<(usize, Vec<String>)>,
    pub has_prefixes: bool,
    /// Another column of entity tags, which is not read.
    pub rival: Option<usize>,
}

impl Layout {
    pub fn detect(head: &str) -> Option<Layout> {
        let lines: Vec<&str> = head.lines().take(2000).collect();
        let delimiters = || DELIMITERS.into_iter().map(Some).chain([None]);
        let named = delimiters().find_map(|delimiter| Layout::from_header(&lines, Splitter::new(delimiter)));
        named.or_else(|| {
            delimiters().find_map(|delimiter| Layout::from_rows(&lines, Splitter::new(delimiter)))
        })
    }

    fn from_header(lines: &[&str], mut splitter: Splitter) -> Option<Layout> {
        for (index, line) in lines.iter().enumerate().take(TITLE_LINES) {
            let cells = splitter.cells(line);
            let names: Vec<String> = cells.iter().map(|cell| plain_name(cell)).collect();
            let find =
                |known: &[&str]| known.iter().find_map(|known| names.iter().position(|name| name == known));
            let (Some(word), Some(tag)) = (find(&WORD_NAMES), find(&TAG_NAMES)) else { continue };
            let rows = rows(&lines[index + 1..], &mut splitter);
            // A line of prose can hold both "word" and "tag".
            if splitter.delimiter.is_none() && !holds_tags(&rows, tag) {
                continue;
            }
            let sentence = names.iter().position(|name| name.starts_with("sent") && name != "sentiment");
            let sentence = sentence.or_else(|| sentence_column(&lines[index + 1..], &rows, word, tag));
            let (width, has_prefixes) = (cells.len(), share(&rows, tag, has_prefix) > 0.0);
            let header = Some((index + 1, cells));
            return Some(Layout { splitter, width, word, tag, sentence, header, has_prefixes, rival: None });
        }
        None
    }

    fn from_rows(lines: &[&str], mut splitter: Splitter) -> Option<Layout> {
        let mut rows = rows(lines, &mut splitter);
        let mut widths = BTreeMap::<usize, usize>::new();
        rows.iter().filter(|row| row.len() > 1).for_each(|row| *widths.entry(row.len()).or_default() += 1);
        let (width, count) =
            widths.into_iter().rev().max_by_key(|&(width, count)| (count, usize::MAX - width))?;
        // One line proves little: "So said I" is prose.
        if 2 * count < rows.len() || count == 1 {
            return None;
        }
        rows.retain(|row| row.len() == width);
        // Portuguese lines begin with "O" too, so before more than one word it takes a prefix to be sure.
        let first = usize::from(width > 2 && share(&rows, 0, |cell| cell.starts_with("B-")) == 0.0);
        let mut tag_columns = (first..width).rev().filter(|&column| holds_tags(&rows, column));
        let tag = tag_columns.next()?;
        let is_chunks = |column| share(&rows, column, |cell| cell.ends_with("-NP")) > 0.0;
        let rival = tag_columns.find(|&column| column > 0 && !is_chunks(column));
        let mut others = (0..width).filter(|&column| column != tag);
        let word = others.clone().find(|&column| !holds_ids(&rows, column)).or(others.next())?;
        let sentence = sentence_column(lines, &rows, word, tag);
        let has_prefixes = share(&rows, tag, has_prefix) > 0.0;
        Some(Layout { splitter, width, word, tag, sentence, header: None, has_prefixes, rival })
    }
}

/// A column's name without case, spaces or punctuation.
pub fn plain_name(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn rows(lines: &[&str], splitter: &mut Splitter) -> Vec<Vec<String>> {
    let words = lines.iter().filter(|line| !line.starts_with("# ") && !line.starts_with(DOCUMENT_START));
    let mut rows: Vec<_> = words.map(|line| splitter.cells(line)).collect();
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    // Spreadsheets pad rows with empty cells, which are no column.
    let width =
        rows.iter().filter_map(|row| row.iter().rposition(|cell| !cell.is_empty())).max().unwrap_or(0) + 1;
    rows.iter_mut().for_each(|row| row.truncate(width));
    rows
}

fn share(rows: &[Vec<String>], column: usize, test: impl Fn(&str) -> bool) -> f32 {
    let passes = rows.iter().filter(|row| row.get(column).is_some_and(|cell| test(cell)));
    passes.count() as f32 / rows.len().max(1) as f32
}

/// The bar is low because bare labels such as `PER` are no evidence.
fn holds_tags(rows: &[Vec<String>], column: usize) -> bool {
    share(rows, column, looks_like_tag) > 0.3 && share(rows, column, is_surely_tag) > 0.0
}

fn holds_ids(rows: &[Vec<String>], column: usize) -> bool {
    share(rows, column, |cell| cell.is_empty() || cell.ends_with(|c: char| c.is_ascii_digit())) == 1.0
}

/// The column that numbers sentences, where no header says so.
fn sentence_column(lines: &[&str], rows: &[Vec<String>], word: usize, tag: usize) -> Option<usize> {
    let is_blank = |line: &&str| line.bytes().all(|byte| byte == b' ' || DELIMITERS.contains(&byte));
    let blocks = lines.split(is_blank).filter(|block| !block.is_empty()).count();
    let is_double_spaced = 2 * blocks > rows.len();
    let numbers_sentences = |&column: &usize| {
        let mut ids: Vec<&String> = rows.iter().filter_map(|row| row.get(column)).collect();
        let cells = ids.len();
        ids.retain(|id| !id.is_empty());
        ids.dedup();
        // A sentence's id stays the same or is left out on most rows, where a word's does not.
        let spans_rows = ids.len() > 1 && 2 * (ids.len() - 1) < cells - 1;
        // An id that spans several blocks of rows is a document's.
        let spans_blocks = blocks >= 2 * ids.len() && !is_double_spaced;
        // After the word come its features, whose values return.
        let is_feature = || !holds_ids(rows, column) || ids.iter().collect::<HashSet<_>>().len() < ids.len();
        spans_rows && !spans_blocks && (column < word || !is_feature())
    };
    (0..rows.first()?.len()).filter(|column| ![word, tag].contains(column)).find(numbers_sentences)
}
