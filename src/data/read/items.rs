//! Recognises the shape of each JSON or Parquet record, and hands it to the reader of that shape.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::draft::Draft;
use super::field::Field;
use super::notes::{Notes, Position};
use super::tag_names::TagNames;
use super::tags::Tags;
use super::{Document, Format, Source, Want, offsets, tasks, tokens, triples};
use crate::data::{Record, excerpt};

pub const TEXT: &[&str] = &["text", "sentence", "sentText", "content", "data"];
const TOKENS: &[&str] = &["tokens", "tokenized_text", "words", "token"];
const TAGS: &[&str] = &["ner_tags", "tags", "labels", "ner", "label"];
const TOKEN_SPANS: &[&str] = &["entities", "entity_mentions", "ner", "spans"];
const SPANS: &[&str] = &["entities", "spans", "label", "labels", "annotations", "ents"];
const TRIPLES: &[&str] = &["triple_list", "triples", "spo_list", "relationMentions"];
const OTHER_LISTS: &[&str] = &["relations", "unplaced", "completions", "predictions", "drafts"];
/// Where a file that is one object keeps its list of records.
const WRAPPERS: &[&str] = &["data", "annotations", "examples", "records", "items", "rows"];
/// How many tags are studied to pair numbers that have no names.
const TAGS_TO_STUDY: usize = 200_000;

/// Records as they are stored, before they are understood.
pub trait Values {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Value>>;

    /// The names of a column's integer tags, if the file itself has them.
    fn tag_names(&self, _column: &str) -> Option<TagNames> {
        None
    }
}

pub struct Items {
    values: Box<dyn Values>,
    want: Want,
    /// Where a file of tag names may lie.
    folder: Option<PathBuf>,
    unread: VecDeque<(Position, Value)>,
    ready: VecDeque<Document>,
    format: Format,
    tags: Tags,
    names: Option<TagNames>,
}

enum Shape<'a> {
    /// A text, perhaps with character offsets or triples.
    Text(&'a str),
    Tokens(Field<'a>),
    /// A document of tokenised sentences.
    Sentences(Field<'a>),
    /// A Label Studio task.
    Task(Field<'a>),
}

impl<'a> Shape<'a> {
    fn of(item: Field<'a>) -> Result<Shape<'a>> {
        let text = TEXT.iter().find_map(|name| item.get(&[name])?.value.as_str());
        // Prodigy's tokens are objects, and only repeat its text.
        let words = item.get(TOKENS).filter(|list| list.value.is_array() && !list.value[0].is_object());
        // Beside both a text and tokens, SpERT's `type` shows that offsets count tokens, and tags do.
        let counts_tokens = match item.get(&["entities", "entity_mentions"]) {
            Some(list) => list.first().is_some_and(|first| {
                first.value.is_string() || first.get(&["type", "entity_type"]).is_some()
            }),
            None => {
                item.get(&["ner_tags", "tags", "ner"]).is_some() || item.get(TAGS).is_some_and(is_tag_list)
            }
        };
        Ok(match (text, words) {
            (Some(_), Some(words)) if counts_tokens => Shape::Tokens(words),
            (Some(text), _) => Shape::Text(text),
            (None, Some(words)) => Shape::Tokens(words),
            (None, None) => match (item.get(&["sentences"]), item.get(&["data"])) {
                (Some(sentences), _) => Shape::Sentences(sentences),
                (_, Some(data)) if data.value.is_object() => Shape::Task(data),
                _ => return Err(no_text(item)),
            },
        })
    }
}

fn is_tag_list(list: Field) -> bool {
    list.first().is_some_and(|first| first.value.is_string() || first.value.is_number())
}

fn no_text(item: Field) -> anyhow::Error {
    let null = item.value.get("text").map(|value| Field { name: "text", value });
    match (null.or(item.get(TEXT)), item.get(TOKENS), item.value.as_object()) {
        (Some(text), ..) => text.expected("a string"),
        (_, Some(tokens), _) => tokens.expected("a list of strings"),
        (.., Some(members)) => {
            let names: Vec<&str> = members.keys().map(String::as_str).collect();
            anyhow::anyhow!(
                "expected a field `text` or `tokens`, found the fields: {}",
                excerpt(&names.join(", "))
            )
        }
        _ => item.expected("an object with a field `text` or `tokens`"),
    }
}

impl Items {
    pub fn new(values: impl Values + 'static, want: Want, folder: Option<PathBuf>) -> Items {
        let (unread, ready) = Default::default();
        Items {
            values: Box::new(values),
            want,
            folder,
            unread,
            ready,
            format: Format::Texts,
            tags: Tags::default(),
            names: None,
        }
    }

    fn accept(&mut self, value: Value, notes: &mut Notes) -> Result<()> {
        let value = match value {
            Value::String(text) => json!({ "text": text }),
            Value::Array(list) => match &list[..] {
                [text @ Value::String(_), Value::Object(annotations)] => {
                    let members = annotations.clone().into_iter().chain([("text".to_owned(), text.clone())]);
                    Value::Object(members.collect())
                }
                [text @ Value::String(_), spans @ Value::Array(_)] => {
                    json!({ "text": text, "entities": spans })
                }
                texts if texts.iter().all(Value::is_string) => return self.unwrap(texts, notes),
                _ => return Err(Field::root(&Value::Array(list)).expected("a text and its annotations")),
            },
            other => other,
        };
        let item = Field::root(&value);
        let shape = match (Shape::of(item), item.get(WRAPPERS).and_then(|list| list.value.as_array())) {
            (Err(_), Some(list)) if !list.is_empty() => return self.unwrap(list, notes),
            (shape, _) => shape?,
        };
        let tokenised = matches!(shape, Shape::Tokens(_) | Shape::Sentences(_));
        let is_divided = matches!(shape, Shape::Sentences(_));
        let records = match self.want {
            Want::Text => {
                texts(item, shape)?.into_iter().map(|text| Record { text, ..Record::default() }).collect()
            }
            Want::Annotations => self.annotated(item, shape, notes)?,
        };
        let Value::Object(mut fields) = value else { return Ok(()) };
        if is_divided {
            fields.retain(|_, value| !value.is_array());
        } else if self.want == Want::Annotations {
            drop_annotations(&mut fields);
        }
        self.ready.extend(records.into_iter().map(|record| Document {
            record,
            fields: fields.clone(),
            tokenised,
        }));
        Ok(())
    }

    fn unwrap(&mut self, list: &[Value], notes: &Notes) -> Result<()> {
        for (index, value) in list.iter().enumerate().rev() {
            let position = match notes.position {
                Position::Line(line) => Position::Item(line, index + 1),
                other => other,
            };
            self.unread.push_front((position, value.clone()));
        }
        Ok(())
    }

    fn annotated(&mut self, item: Field, shape: Shape, notes: &mut Notes) -> Result<Vec<Record>> {
        if offsets::is_refused(item) {
            notes.add("a record that was rejected or ignored is left out", "");
            return Ok(Vec::new());
        }
        let (format, records) = match shape {
            Shape::Sentences(sentences) => (Format::Dygie, tokens::document(item, sentences, notes)?),
            Shape::Task(data) => (Format::LabelStudio, tasks::read(item, data, notes)?.into_iter().collect()),
            Shape::Text(text) => {
                let mut draft = Draft::new(text.to_owned(), notes);
                let spans = SPANS.iter().filter_map(|name| item.get(&[name]));
                let format = match (spans.clone().find(|list| list.value.is_array()), item.get(TRIPLES)) {
                    (None, Some(list)) => triples::read(list, text, &mut draft)?,
                    (Some(list), _) => offsets::read(item, list, &mut draft)?,
                    (None, None) => match spans.clone().next() {
                        Some(other) => return Err(other.expected("a list of mentions")),
                        None => Format::Texts,
                    },
                };
                (format, vec![draft.finish()])
            }
            Shape::Tokens(words) => {
                let words = words.each(Field::word)?;
                let tag_list = TAGS
                    .iter()
                    .chain(&["entities"])
                    .filter_map(|name| item.get(&[name]))
                    .find(|list| is_tag_list(*list));
                let tags = tag_list.map(|list| self.tags_of(list, words.len(), notes)).transpose()?;
                let mut draft = Draft::of_tokens(&words, notes);
                let format = match (tags, item.get(TOKEN_SPANS), item.get(TRIPLES), item.get(TAGS)) {
                    (Some(tags), ..) => self.tags.mark(&tags, &mut draft).map(|()| Format::TokenTags)?,
                    (_, Some(list), ..) => tokens::spans(item, list, &mut draft)?,
                    (_, _, Some(list), _) => triples::read(list, &words.join(" "), &mut draft)?,
                    (.., Some(other)) if !words.is_empty() => {
                        return Err(other.expected("one tag for each token"));
                    }
                    _ => Format::Texts,
                };
                (format, vec![draft.finish()])
            }
        };
        if format == Format::Texts && item.get(&["answer"]).is_none() {
            notes.add("a record has no field of annotations, and was read as having no mentions", "");
        }
        // An empty list of entities looks like our own records, whatever wrote it.
        if self.format == Format::Texts || (self.format == Format::Records && format != Format::Texts) {
            self.format = format;
        }
        Ok(records)
    }

    fn tags_of(&mut self, list: Field, words: usize, notes: &mut Notes) -> Result<Vec<String>> {
        let tags = list.each(Field::word)?;
        if tags.len() != words {
            bail!(
                "field `{}`: expected one tag for each of the {words} tokens, found {}",
                list.name,
                tags.len()
            );
        }
        if !tags.iter().all(|tag| tag.parse::<f64>().is_ok()) {
            return Ok(tags);
        }
        let names = match self.names.take().or_else(|| self.values.tag_names(list.name)) {
            Some(names) => names,
            None => match TagNames::beside(self.folder.as_deref(), list.name)? {
                Some(names) => names,
                None => TagNames::infer(&self.numbers_ahead(list, notes)?, notes),
            },
        };
        let names = self.names.insert(names);
        list.each(|tag| names.name(tag.integer()?))
    }

    /// This record's tags and those of the records after it, which stay unread.
    fn numbers_ahead(&mut self, list: Field, notes: &mut Notes) -> Result<Vec<Vec<i64>>> {
        let here = notes.position;
        let mut sentences = vec![list.each(Field::integer)?];
        let mut studied = 0;
        while studied < TAGS_TO_STUDY {
            if sentences.len() > self.unread.len() {
                let Some(value) = self.values.next(notes)? else { break };
                self.unread.push_back((notes.position, value));
            }
            let item = Field::root(&self.unread[sentences.len() - 1].1);
            // A fault is reported when its record's turn comes.
            let numbers = item.each_of(&[list.name], Field::integer).unwrap_or_default();
            studied += numbers.len() + 1;
            sentences.push(numbers);
        }
        notes.position = here;
        Ok(sentences)
    }
}

fn texts(item: Field, shape: Shape) -> Result<Vec<String>> {
    let joined = |words: Field| Ok(words.each(Field::word)?.join(" "));
    // A record's own text must come back unchanged, even if tokens stand beside it.
    let own = item.value.get("text").and_then(Value::as_str);
    match shape {
        Shape::Text(text) => Ok(vec![text.to_owned()]),
        Shape::Tokens(words) => Ok(vec![own.map_or_else(|| joined(words), |text| Ok(text.to_owned()))?]),
        Shape::Sentences(sentences) => sentences.each(joined),
        Shape::Task(data) => Ok(vec![tasks::text(item, data)?.to_owned()]),
    }
}

/// Removes the lists that annotations are read from, so that a file does not hold two accounts of a text.
pub fn drop_annotations(fields: &mut Map<String, Value>) {
    let is_in = |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let has_tokens = fields.iter().any(|(name, value)| value.is_array() && is_in(TOKENS, name));
    fields.retain(|name, value| {
        let is_known =
            [TOKENS, TAGS, TOKEN_SPANS, SPANS, TRIPLES, OTHER_LISTS].iter().any(|names| is_in(names, name));
        // With no tokens to go with, tags are those of the whole text, such as its topics.
        let describes_text = !has_tokens && is_in(TAGS, name) && value[0].is_string();
        !(value.is_array() && is_known) || describes_text
    });
}

impl Source for Items {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        while self.ready.is_empty() {
            let value = if let Some((position, value)) = self.unread.pop_front() {
                notes.position = position;
                value
            } else if let Some(value) = self.values.next(notes)? {
                value
            } else {
                break;
            };
            self.accept(value, notes)?;
        }
        Ok(self.ready.pop_front())
    }

    fn format(&self) -> Format {
        self.format
    }
}
