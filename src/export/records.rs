//! The exports in JSON: the prompt, the corrected data, and the journal.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::data::write::{Target, Writer, Written, escape_pretty};
use crate::data::{Document, Kind};
use crate::engine::ModelId;
use crate::reader::prompt::messages;
use crate::session::{Entry, Event, Recording, State, prompt_example};

/// The body of a chat request, as the `prompt` reader would send it for the text `{{text}}`.
pub fn prompt(state: &State, folder: Option<&Path>) -> Result<String> {
    let example = prompt_example(folder, state);
    let messages = messages(&state.rules, state.settings.task, &Vec::from_iter(&example), "{{text}}");
    Ok(escape_pretty(&format!("{:#}", serde_json::json!({"messages": messages, "temperature": 0}))))
}

/// Dev as it has been corrected, then the added examples. The field `split` tells them apart.
pub fn corrected(state: &State) -> Result<String> {
    let mut bytes = Vec::new();
    let has_relations = state.settings.task == Kind::Relation;
    let mut writer = Writer::new(&mut bytes, Target::Jsonl, has_relations, Written::default());
    for (split, records) in [("dev", &state.dev), ("train", &state.examples)] {
        for record in records.iter().cloned() {
            let fields = [("split".to_owned(), split.into())].into_iter().collect();
            writer.write(Document { record, fields, ..Document::default() })?;
        }
    }
    writer.finish()?;
    Ok(String::from_utf8(bytes)?)
}

/// The journal, with nothing about where things lie on its owner's machine.
pub fn journal(entries: &[Entry]) -> Result<String> {
    let unplace = |model: &mut ModelId| {
        if Path::new(&model.name).is_absolute() {
            model.name = format!("./{}", model.short());
        }
    };
    let mut entries = entries.to_vec();
    for entry in &mut entries {
        match &mut entry.event {
            Event::Started { settings, .. } => {
                let settings = Arc::make_mut(settings);
                settings.test = None;
                unplace(&mut settings.model);
            }
            Event::Supplied { supply, .. } => {
                supply.source = supply.source.as_deref().and_then(Path::file_name).map(PathBuf::from);
            }
            Event::Loaded { model, .. } => unplace(model),
            _ => {}
        }
    }
    Ok(String::from_utf8(Recording::to_bytes(&entries)?)?)
}
