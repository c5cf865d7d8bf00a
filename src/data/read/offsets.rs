//! Reads mentions that are given as character offsets: our records, spaCy, doccano and Prodigy.

use std::collections::HashMap;

use anyhow::Result;

use super::Format;
use super::draft::Draft;
use super::field::Field;
use crate::data::{Kind, Reason, Span, Unplaced};

pub const START: &[&str] = &["start", "start_offset", "start_char", "begin"];
pub const END: &[&str] = &["end", "end_offset", "end_char"];
pub const LABEL: &[&str] = &["label", "type", "entity_type", "labels", "entity_group", "entity", "tag"];

/// A mention as its file gives it.
pub struct Mark<'a> {
    pub start: i64,
    pub end: i64,
    pub labels: Vec<String>,
    /// What the file says stands there.
    pub quote: Option<&'a str>,
    pub reason: Option<Reason>,
}

impl<'a> Mark<'a> {
    pub fn read(mention: Field<'a>) -> Result<Mark<'a>> {
        let (start, end) = (mention.part(0, START)?.integer()?, mention.part(1, END)?.integer()?);
        let label = mention.part(2, LABEL)?;
        let labels = if label.first().is_some() { label.each(Field::word)? } else { vec![label.word()?] };
        let quote = mention.get(&["text"]).and_then(|text| text.value.as_str());
        Ok(Mark { start, end, labels, quote, reason: mention.reason() })
    }

    /// Tools differ in how they quote line breaks and outer spaces.
    fn is_quoted_in(&self, text: &[char]) -> Option<bool> {
        let visible = |c: &char| !c.is_whitespace();
        let same = |quote: &str| quote.chars().filter(visible).eq(text.iter().copied().filter(visible));
        self.quote.map(|quote| same(quote) || same(&quote.replace("\\n", "")))
    }
}

/// What one step of an offset passes.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    CodePoint,
    /// As JavaScript counts: most emoji are two.
    Utf16,
    /// Code points, counted before the text's line ends became CRLF.
    UnixLines,
}

/// The code point at each offset, or none for an offset inside a character.
pub struct Ruler(Vec<Option<usize>>);

impl Ruler {
    fn new(text: &[char], unit: Unit) -> Ruler {
        let mut points = Vec::with_capacity(text.len() + 1);
        for (at, &c) in text.iter().enumerate() {
            match unit {
                Unit::Utf16 if c.len_utf16() == 2 => points.extend([Some(at), None]),
                Unit::UnixLines if c == '\n' && at > 0 && text[at - 1] == '\r' => {}
                _ => points.push(Some(at)),
            }
        }
        points.push(Some(text.len()));
        Ruler(points)
    }

    fn span(&self, start: i64, end: i64) -> Option<Span> {
        let point = |offset| *self.0.get(usize::try_from(offset).ok()?)?;
        Some(Span { start: point(start)?, end: point(end)? }).filter(|span| !span.is_empty())
    }

    /// Files do not say what they count, so the `usual` unit stands unless another fits the marks better.
    ///
    /// Only quoted text can overrule code points. Browser tools hold both their own offsets and imported
    /// ones, so for them it also counts whether mentions are whole words.
    fn choose(marks: &[Mark], usual: Unit, draft: &mut Draft) -> Ruler {
        let text = &draft.chars;
        let matters = |unit: &Unit| match unit {
            Unit::CodePoint => true,
            Unit::Utf16 => usual == Unit::Utf16 || text.iter().any(|c| c.len_utf16() == 2),
            Unit::UnixLines => text.contains(&'\r') && marks.iter().any(|mark| mark.quote.is_some()),
        };
        let fit = |ruler: &Ruler, mark: &Mark| {
            let Some(span) = ruler.span(mark.start, mark.end) else { return 0 };
            let clean =
                [!draft.splits_word(span.start), !draft.splits_word(span.end), span.trimmed(text) == span];
            match mark.is_quoted_in(&text[span.start..span.end]) {
                Some(agrees) => 4 * usize::from(agrees),
                None if usual == Unit::CodePoint => 0,
                None => 1 + clean.into_iter().filter(|&is_clean| is_clean).count(),
            }
        };
        let rulers = [Unit::UnixLines, Unit::Utf16, Unit::CodePoint].into_iter().filter(matters);
        let (unit, ruler) = rulers
            .map(|unit| (unit, Ruler::new(text, unit)))
            .max_by_key(|(unit, ruler)| {
                (marks.iter().map(|mark| fit(ruler, mark)).sum::<usize>(), *unit == usual)
            })
            .expect("code points always matter");
        if unit != Unit::CodePoint || usual != Unit::CodePoint {
            let other = Ruler::new(text, if unit == Unit::CodePoint { usual } else { Unit::CodePoint });
            let moved = |mark: &&Mark| ruler.span(mark.start, mark.end) != other.span(mark.start, mark.end);
            let doubt = match unit {
                Unit::CodePoint => {
                    "a record's offsets fit code points better than the usual UTF-16, and were read so"
                }
                Unit::Utf16 => "a record's offsets count UTF-16 units, and were converted",
                Unit::UnixLines => "a record's offsets count CRLF as one character, and were converted",
            };
            if let Some(mark) = marks.iter().find(moved) {
                draft.notes.add(doubt, format_args!("{}..{}", mark.start, mark.end));
            }
        }
        ruler
    }
}

/// Adds a record's marks, and returns the entity that each became. `each` hears of a mark before it is added.
pub fn place(
    marks: &[Mark],
    usual: Unit,
    draft: &mut Draft,
    mut each: impl FnMut(usize, &mut Draft),
) -> Result<(Vec<Option<usize>>, Ruler)> {
    let ruler = Ruler::choose(marks, usual, draft);
    let mut entities = vec![None; marks.len()];
    for (index, mark) in marks.iter().enumerate() {
        each(index, draft);
        let span = match ruler.span(mark.start, mark.end) {
            None => Err("a mention's offsets are not a range of its text, so it counts as missed"),
            Some(span) if mark.is_quoted_in(&draft.chars[span.start..span.end]) == Some(false) => {
                Err("a mention's text is not what stands at its offsets, so it counts as missed")
            }
            Some(span) => Ok(span),
        };
        for label in &mark.labels {
            let example = format_args!("{label} at {}..{}", mark.start, mark.end);
            let entity = match span {
                Ok(span) => {
                    let word = span.trimmed(&draft.chars);
                    if draft.splits_word(word.start) || draft.splits_word(word.end) {
                        draft.notes.add("a mention starts or ends inside a word", example);
                    }
                    draft.entity(span, label, mark.reason.clone())?
                }
                Err(doubt) => draft.lose(Kind::Entity, label, doubt, example)?,
            };
            entities[index] = entities[index].or(entity);
        }
    }
    Ok((entities, ruler))
}

/// Prodigy keeps what its user turned down, both records and single mentions.
pub fn is_refused(item: Field) -> bool {
    let answer = item.get(&["answer"]).and_then(|answer| answer.value.as_str());
    answer.is_some_and(|answer| ["reject", "ignore"].contains(&answer.trim().to_lowercase().as_str()))
}

pub fn read(item: Field, list: Field, draft: &mut Draft) -> Result<Format> {
    let has = |name| list.first().is_some_and(|first| first.get(&[name]).is_some());
    let format = match list.name.to_lowercase().as_str() {
        _ if has("labels") => Format::LabelStudio,
        _ if has("start_offset") => Format::Doccano,
        "label" | "labels" | "annotations" => Format::Doccano,
        "spans" => Format::Prodigy,
        _ if list.value[0].is_array() => Format::Spacy,
        _ => Format::Records,
    };
    let mut ids = Vec::new();
    let marks = list.each(|mention| {
        let mut mark = Mark::read(mention)?;
        if is_refused(mention) {
            draft.notes.add("a mention that was rejected is left out", mark.labels.join(", "));
            mark.labels.clear();
        }
        ids.push(mention.get(&["id"]).map(Field::word).transpose()?);
        Ok(mark)
    })?;
    let usual = if format == Format::Doccano { Unit::Utf16 } else { Unit::CodePoint };
    let (entities, ruler) = place(&marks, usual, draft, |_, _| {})?;
    let by_id: HashMap<_, _> =
        ids.into_iter().zip(&entities).filter_map(|(id, entity)| id.zip(*entity)).collect();

    item.each_of(&["relations"], |relation| {
        let by_span = |name| -> Result<_> {
            let span = relation.need(&[name])?;
            let span = ruler.span(span.need(START)?.integer()?, span.need(END)?.integer()?);
            Ok(span.and_then(|span| draft.mention_at(span)))
        };
        let arguments = if relation.get(&["from_id"]).is_some() {
            arguments_by_id(relation, &by_id)?
        } else if relation.get(&["head_span"]).is_some() {
            (by_span("head_span")?, by_span("child_span")?)
        } else {
            return relation_by_index(relation, &entities, draft);
        };
        draft.relation(arguments, &relation.need(LABEL)?.word()?, None)
    })?;
    item.each_of(&["unplaced"], |lost| {
        let Unplaced { kind, label } = serde_json::from_value(lost.value.clone())?;
        draft.lose(kind, &label, "an annotation is marked as unplaced, so it counts as missed", &label)
    })?;
    Ok(format)
}

pub fn arguments_by_id(
    relation: Field,
    entities: &HashMap<String, usize>,
) -> Result<(Option<usize>, Option<usize>)> {
    let argument = |name| relation.need(&[name])?.word().map(|id| entities.get(&id).copied());
    Ok((argument("from_id")?, argument("to_id")?))
}

/// A relation whose `head` and `tail` count the mentions as the file lists them.
pub fn relation_by_index(relation: Field, entities: &[Option<usize>], draft: &mut Draft) -> Result<()> {
    let argument = |at, names| -> Result<_> {
        let index = usize::try_from(relation.part(at, names)?.integer()?);
        Ok(index.ok().and_then(|index| *entities.get(index)?))
    };
    let arguments = (argument(0, &["head"])?, argument(1, &["tail", "child"])?);
    draft.relation(arguments, &relation.part(2, LABEL)?.word()?, relation.reason())
}
