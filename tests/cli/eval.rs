//! Scoring a file of predictions, which needs no model.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_says};

fn record(text: &str, labels: [&str; 2]) -> String {
    let entities = [(0, labels[0]), (9, labels[1])]
        .map(|(at, label)| json!({"start": at, "end": at + 4, "label": label}));
    json!({"text": text, "entities": entities}).to_string() + "\n"
}

#[test]
fn predictions_are_scored_against_the_same_texts_only() {
    let sandbox = Sandbox::empty();
    sandbox.write("gold.conll", "Kent B-ORG\nlost O\n");
    sandbox.write("gold.jsonl", record("Kent won York", ["ORG", "LOC"]));
    sandbox.write("found.jsonl", record("Kent won York", ["LOC", "LOC"]));
    let figures: Value =
        serde_json::from_str(&sandbox.ok("eval --predictions found.jsonl gold.jsonl --json")).unwrap();
    assert_eq!([&figures["spans"]["f1"], &figures["entities"]["f1"]], [100.0, 50.0]);

    assert_says(
        &sandbox.refused("eval --predictions found.jsonl gold.conll"),
        "record 1 of found.jsonl has another text",
    );
    sandbox.write("found.jsonl", record("Kent won York", ["LOC", "LOC"]).repeat(2));
    assert_says(
        &sandbox.refused("eval --predictions found.jsonl gold.jsonl"),
        "has 2 records, and gold.jsonl has 1",
    );
}
