mod faults;
mod formats;
mod passages;
mod properties;
mod scoring;

use std::path::PathBuf;

use super::*;

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name].iter().collect()
}

fn record(text: &str, entities: &[(usize, usize, &str)], relations: &[(usize, usize, &str)]) -> Record {
    let entity = |&(start, end, label): &(_, _, &str)| Entity {
        span: Span { start, end },
        label: label.into(),
        reason: None,
    };
    let relation =
        |&(head, tail, label): &(_, _, &str)| Relation { head, tail, label: label.into(), reason: None };
    Record {
        text: text.into(),
        entities: entities.iter().map(entity).collect(),
        relations: relations.iter().map(relation).collect(),
        unplaced: Vec::new(),
    }
}

/// Each mention as `text/LABEL`.
fn mentions(records: &[Record]) -> Vec<String> {
    let of = |record: &Record| {
        record.entities.iter().map(|e| format!("{}/{}", e.span.of(&record.text), e.label)).collect::<Vec<_>>()
    };
    records.iter().flat_map(of).collect()
}

fn load_bytes(name: &str, bytes: &[u8]) -> anyhow::Result<Dataset> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    load(&folder.path().join(name))
}

#[track_caller]
fn assert_noted(dataset: &Dataset, words: &str) {
    assert!(dataset.notes.iter().any(|note| note.contains(words)), "no {words:?} in {:#?}", dataset.notes);
}
