//! Reads mentions that are given as ranges of tokens: SpERT, GLiNER and DyGIE.

use anyhow::{Result, ensure};

use super::Format;
use super::draft::Draft;
use super::field::Field;
use super::notes::Notes;
use super::offsets::{self, END, LABEL, START};
use crate::data::Record;

/// One sentence. Objects end after their last token, as in SpERT, and lists end on it, as in GLiNER.
pub fn spans(item: Field, list: Field, draft: &mut Draft) -> Result<Format> {
    let mentions = list.each(|mention| {
        let (first, end) = (mention.part(0, START)?.integer()?, mention.part(1, END)?.integer()?);
        let last = if mention.value.is_array() { end } else { end - 1 };
        draft.token_entity(first, last, &mention.part(2, LABEL)?.word()?)
    })?;
    item.each_of(&["relations", "relation_mentions"], |relation| match relation.value.get(4) {
        Some(_) => relation_by_tokens(relation, 0, draft),
        None => offsets::relation_by_index(relation, &mentions, draft),
    })?;
    Ok(if list.name == "ner" { Format::Gliner } else { Format::Spert })
}

/// A DyGIE document, whose token numbers run on from one sentence to the next.
pub fn document(item: Field, sentences: Field, notes: &mut Notes) -> Result<Vec<Record>> {
    let sentences = sentences.each(|sentence| sentence.each(Field::word))?;
    let mut layers = Vec::new();
    for name in ["ner", "relations"] {
        let layer = item.each_of(&[name], |sentence| sentence.each(Ok))?;
        let (wanted, found) = (sentences.len(), layer.len());
        ensure!(
            found == 0 || found == wanted,
            "field `{name}`: expected a list for each of the {wanted} sentences, found {found}"
        );
        layers.push(layer);
    }
    if layers[0].is_empty() {
        notes.add("a document has no field `ner`, and was read as having no mentions", "");
    }
    let mut records = Vec::new();
    let mut base = 0;
    for (index, words) in sentences.iter().enumerate() {
        let mut draft = Draft::of_tokens(words, notes);
        let within = |name| move |error: anyhow::Error| error.context(format!("field `{name}[{index}]`"));
        for &mention in layers[0].get(index).into_iter().flatten() {
            let mut read = || {
                let (first, last) = (mention.part(0, START)?.integer()?, mention.part(1, END)?.integer()?);
                draft.token_entity(first - base, last - base, &mention.part(2, LABEL)?.word()?)
            };
            read().map_err(within("ner"))?;
        }
        for &relation in layers[1].get(index).into_iter().flatten() {
            relation_by_tokens(relation, base, &mut draft).map_err(within("relations"))?;
        }
        records.push(draft.finish());
        base += words.len() as i64;
    }
    Ok(records)
}

/// A list of the head's first and last token, the tail's, and the label.
fn relation_by_tokens(relation: Field, base: i64, draft: &mut Draft) -> Result<()> {
    let argument = |at| -> Result<_> {
        let (first, last) = (relation.part(at, START)?.integer()?, relation.part(at + 1, END)?.integer()?);
        Ok(draft.tokens(first - base, last - base).and_then(|span| draft.mention_at(span)))
    };
    let arguments = (argument(0)?, argument(2)?);
    draft.relation(arguments, &relation.part(4, LABEL)?.word()?, None)
}
