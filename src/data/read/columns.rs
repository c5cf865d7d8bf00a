//! Reads files with one word on each row: CoNLL tag columns, and CSV or TSV tables.

use anyhow::{Result, bail, ensure};

use super::draft::Draft;
use super::input::{Input, too_long};
use super::layout::{DOCUMENT_START, Layout};
use super::notes::{Notes, Position};
use super::tags::{Tags, looks_like_tag};
use super::{Document, Format, MAX_RECORD_BYTES, Source, Want};
use crate::data::excerpt;

/// In words.
const LONG_SENTENCE: usize = 500;

pub struct Columns {
    input: Input,
    layout: Layout,
    want: Want,
    tags: Tags,
    has_begun: bool,
    sentence_id: String,
    follows_blank: bool,
    /// The word that showed the last sentence to be over.
    waiting: Option<Word>,
}

struct Word {
    text: String,
    tag: String,
    line: usize,
    opens_sentence: bool,
}

enum Row {
    Word(Word),
    Break,
    Skip,
}

impl Columns {
    pub fn new(input: Input, layout: Layout, want: Want, notes: &mut Notes) -> Columns {
        if let (Some(rival), Want::Annotations) = (layout.rival, want) {
            let columns =
                format_args!("column {} was read, and column {} was not", layout.tag + 1, rival + 1);
            notes.add("more than one column holds tags", columns);
        }
        Columns {
            input,
            layout,
            want,
            tags: Tags::default(),
            has_begun: false,
            sentence_id: String::new(),
            follows_blank: false,
            waiting: None,
        }
    }

    fn row(&mut self, text: &str, line: usize, notes: &mut Notes) -> Result<Row> {
        let mut cells = self.layout.splitter.cells(text);
        let Layout { width, word, tag, sentence, .. } = self.layout;
        if cells.iter().all(String::is_empty) || text.starts_with(DOCUMENT_START) {
            self.follows_blank = self.has_begun;
            return Ok(if sentence.is_some() { Row::Skip } else { Row::Break });
        }
        if let Some((header_line, header)) = &self.layout.header {
            if line < *header_line {
                notes.add("a line above the header was skipped", text);
            }
            if line <= *header_line || cells == *header {
                return Ok(Row::Skip);
            }
        }
        while cells.len() > width && cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        if cells.len() + 1 == width && word + 1 == tag && cells[word..] == ["O"] {
            notes.add("a row has a tag and no word, and was skipped", text);
            return Ok(Row::Skip);
        }
        if cells.len() != width {
            self.mend(&mut cells, text, notes);
        }
        // Columns after the last that matters may be left out.
        let fits = cells.len() == width
            || (self.layout.header.is_some() && (word.max(tag) + 1..width).contains(&cells.len()));
        let is_tagged = fits && looks_like_tag(&cells[tag]);
        if !is_tagged
            && text.starts_with('#')
            && (!fits || text.starts_with("# ") && self.layout.has_prefixes)
        {
            return Ok(Row::Skip);
        }
        let may_be_title = !self.has_begun && self.layout.header.is_none();
        if may_be_title && (!fits || (!is_tagged && self.layout.has_prefixes)) {
            notes.add("a line above the first tagged word was skipped", text);
            return Ok(Row::Skip);
        }
        if !fits {
            let (found, text) = (cells.len(), excerpt(text));
            bail!(
                "expected {width} columns, with the word in column {} and its tag in column {}, found {found}: {text}",
                word + 1,
                tag + 1
            );
        }
        self.has_begun = true;
        if cells[word].is_empty() {
            notes.add("a word is blank", text);
        }
        let new_id = sentence
            .and_then(|column| cells.get(column))
            .filter(|id| !id.is_empty() && **id != self.sentence_id);
        let opens_sentence = new_id.map(|id| self.sentence_id.clone_from(id)).is_some();
        if std::mem::take(&mut self.follows_blank) && sentence.is_some() && !opens_sentence {
            notes.add("a sentence goes on after a blank row, as its id does not change", &self.sentence_id);
        }
        let (text, tag) = (std::mem::take(&mut cells[word]), std::mem::take(&mut cells[tag]));
        Ok(Row::Word(Word { text, tag, line, opens_sentence }))
    }

    /// Recovers a row whose tag is plain to see, though its separators are not as in the others.
    fn mend(&self, cells: &mut Vec<String>, text: &str, notes: &mut Notes) {
        let Layout { width, word, tag, ref splitter, .. } = self.layout;
        let spaced: Vec<String> = text.split_ascii_whitespace().map(str::to_owned).collect();
        if splitter.delimiter == Some(b'\t') && spaced.len() == width && looks_like_tag(&spaced[tag]) {
            *cells = spaced;
        } else if width == 2 && !text.starts_with("# ") {
            let mut words = cells.clone();
            let found = words.remove(if tag == 0 { 0 } else { words.len() - 1 });
            // A lone tag with no space beside it is more likely a word, such as "I", whose tag is missing.
            if looks_like_tag(&found) && (!words.is_empty() || text.trim() != text) {
                if !words.is_empty() {
                    notes.add("a word holds the column separator", text);
                }
                *cells = vec![found; 2];
                cells[word] = words.join(&char::from(splitter.delimiter.unwrap_or(b' ')).to_string());
            }
        }
    }
}

impl Source for Columns {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        let mut sentence: Vec<Word> = self.waiting.take().into_iter().collect();
        let mut bytes = 0;
        loop {
            let line = self.input.line;
            let Some(text) = self.input.next_line(notes)? else { break };
            match self.row(&text, line, notes)? {
                Row::Word(word) if word.opens_sentence && !sentence.is_empty() => {
                    self.waiting = Some(word);
                    break;
                }
                Row::Word(word) => {
                    bytes += text.len();
                    ensure!(
                        bytes <= MAX_RECORD_BYTES,
                        "{}: end each with a blank line",
                        too_long("sentence")
                    );
                    sentence.push(word);
                }
                Row::Break if !sentence.is_empty() => break,
                Row::Break | Row::Skip => {}
            }
        }
        let Some(first) = sentence.first() else { return Ok(None) };
        notes.position = Position::Line(first.line);
        if sentence.len() > LONG_SENTENCE {
            let length = format_args!("{} words", sentence.len());
            notes.add("a sentence is very long, as if blank lines or sentence numbers were missing", length);
        }
        let (words, tags): (Vec<_>, Vec<_>) = sentence.into_iter().map(|word| (word.text, word.tag)).unzip();
        let mut draft = Draft::of_tokens(&words, notes);
        if self.want == Want::Annotations {
            self.tags.mark(&tags, &mut draft)?;
        }
        Ok(Some(Document { record: draft.finish(), tokenised: true, ..Document::default() }))
    }

    fn format(&self) -> Format {
        let is_spaced = matches!(self.layout.splitter.delimiter, None | Some(b'\t'));
        if is_spaced && self.layout.header.is_none() { Format::Columns } else { Format::Table }
    }
}
