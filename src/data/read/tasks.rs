//! Reads Label Studio tasks.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::draft::Draft;
use super::field::Field;
use super::notes::Notes;
use super::offsets::{self, Mark, Unit};
use crate::data::Record;

/// The label of a relation that was drawn and not named.
const UNNAMED: &str = "RELATED";

/// A project chooses its own name for the text, which its results may repeat.
pub fn text<'a>(task: Field<'a>, data: Field<'a>) -> Result<&'a str> {
    let target = task.value.pointer("/annotations/0/result/0/to_name").and_then(|name| name.as_str());
    let named =
        [target.unwrap_or("text"), "text"].into_iter().find_map(|name| data.get(&[name])?.value.as_str());
    let mut strings = data.value.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let only = strings.next().filter(|_| strings.next().is_none());
    named.or(only).ok_or_else(|| data.expected("an object with a string `text`"))
}

/// None for a task that nobody has done, as it does not say that its text has no mentions.
pub fn read(task: Field, data: Field, notes: &mut Notes) -> Result<Option<Record>> {
    let text = text(task, data)?;
    let Some(list) = task.get(&["annotations", "completions", "predictions"]) else {
        notes.add("a task with no annotation is left out", text);
        return Ok(None);
    };
    if list.name == "predictions" {
        notes.add("a task has only predictions, which were read as its annotations", "");
    }
    let is = |annotation: &Field, flag: &str| annotation.value[flag] == true;
    let mut done = list.each(Ok)?;
    done.retain(|annotation| !is(annotation, "was_cancelled"));
    let Some(annotation) = done.iter().find(|annotation| is(annotation, "ground_truth")).or(done.first())
    else {
        notes.add("a task with no annotation is left out", text);
        return Ok(None);
    };
    if done.len() > 1 {
        notes.add("a task has several annotations: the ground truth was read, or else the first", "");
    }
    let mut draft = Draft::new(text.to_owned(), notes);
    results(*annotation, &mut draft).with_context(|| format!("field `{}`", list.name))?;
    Ok(Some(draft.finish()))
}

fn results(annotation: Field, draft: &mut Draft) -> Result<()> {
    let results = annotation.need(&["result"])?;
    let (mut marks, mut ids) = (Vec::new(), Vec::new());
    results.each(|result| {
        match result.need(&["type"])?.string()? {
            "labels" => {
                marks.push(Mark::read(result.need(&["value"])?)?);
                ids.push(result.get(&["id"]).map(Field::word).transpose()?);
            }
            "relation" => {}
            other => draft.notes.add("a result that is neither a mention nor a relation is left out", other),
        }
        Ok(())
    })?;
    let (entities, _) = offsets::place(&marks, Unit::CodePoint, draft, |_, _| {})?;
    let by_id: HashMap<_, _> =
        ids.into_iter().zip(entities).filter_map(|(id, entity)| id.zip(entity)).collect();
    results.each(|result| {
        if result.value["type"] == "relation" { relation(result, &by_id, draft) } else { Ok(()) }
    })?;
    Ok(())
}

fn relation(result: Field, by_id: &HashMap<String, usize>, draft: &mut Draft) -> Result<()> {
    let (from, to) = offsets::arguments_by_id(result, by_id)?;
    let mut labels = result.each_of(&["labels"], Field::word)?;
    if labels.is_empty() {
        draft.notes.add("a relation has no label, and was given one", UNNAMED);
        labels.push(UNNAMED.to_owned());
    }
    let directions = match result.value["direction"].as_str() {
        Some("left") => &[(to, from)][..],
        Some("bi") => &[(from, to), (to, from)],
        _ => &[(from, to)],
    };
    for label in &labels {
        directions.iter().try_for_each(|&arguments| draft.relation(arguments, label, None))?;
    }
    Ok(())
}
