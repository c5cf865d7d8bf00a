//! Bad input is refused with its place and cause, or noted.

use super::*;

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    let message = load_bytes("bad.txt", bytes.as_ref()).unwrap_err().to_string();
    assert!(message.contains("bad.txt") && message.contains(words), "no {words:?} in: {message}");
}

#[test]
fn a_file_that_is_missing_empty_or_not_data_is_named() {
    assert!(load(&fixture("absent.json")).unwrap_err().to_string().contains("absent.json: cannot open"));
    assert_refused("", "empty");
    assert_refused("[]", "no records");
    assert_refused("O rei foi\nO povo ficou\n", "line 1: expected annotated data");
    assert_refused(b"PK\x03\x04\0", "spreadsheet");
    assert_refused(b"PAR1\0\0\0\0", "Parquet");
    assert_refused("Word,Tag\rAda,B-PER\r", "carriage return");
}

#[test]
fn an_error_names_the_line_and_the_field() {
    let good = r#"{"text": "Ada", "entities": []}"#;
    assert_refused("Ada B-PER\nran O\nfast\nhome O\n", "line 3: expected 2 columns");
    assert_refused(b"Ada B-PER\nran O\ncaf\xe9 O\n", "line 3: byte 0xE9 is not valid UTF-8");
    assert_refused(format!("{good}\n\n{{\"text\": oops}}"), "line 3: not valid JSON");
    assert_refused(format!("[{good},\n{good}"), "line 2: the file ends before its list is closed");
    assert_refused(r#"{"text": null}"#, "field `text`: expected a string");
    assert_refused(
        r#"{"tokens": ["a", "b"], "tags": ["O"]}"#,
        "field `tags`: expected one tag for each of the 2 tokens",
    );
    assert_refused(
        format!("{good}\n{}", r#"{"text": "Ada", "entities": [{"start": "x", "end": 3, "label": "PER"}]}"#),
        "line 2: field `entities[0]`: field `start`: expected a whole number, found \"x\"",
    );
}

#[test]
fn limits_are_enforced_by_name() {
    let labelled = |label: &str| format!("{{\"text\": \"a\", \"entities\": [[0, 1, \"{label}\"]]}}\n");
    assert_refused(
        format!("a O\nb O\n{} O\n", "c".repeat(9 << 20)),
        "line 3: this line is longer than the limit",
    );
    assert_refused(format!("{{\"text\": \"{}\"}}", "c".repeat(9 << 20)), "record is longer than the limit");
    assert_refused(format!("{{\"text\": {}", "[".repeat(100_000)), "nested deeper");
    assert_refused(labelled(&"L".repeat(201)), "longer than the limit of 200");
    assert_refused(
        (0..2000).map(|n| labelled(&format!("L{n}"))).collect::<String>(),
        "line 1001: more than 1000",
    );
}

#[test]
fn an_unusable_annotation_is_noted_and_still_counts_as_gold() {
    let line = r#"{"text": "Ada met Bo", "entities": [{"start": 0, "end": 4, "label": "PER"},
        {"start": 8, "end": 12, "label": "PER"}, {"start": 4, "end": 7, "label": "PER", "text": "Cy"},
        {"start": 8, "end": 10, "label": "per"}],
        "relations": [{"head": 0, "tail": 1, "label": "met"}, {"head": 0, "tail": 3, "label": "met"}]}"#;
    let dataset = parse("gold", line).unwrap();
    assert_eq!(mentions(&dataset.records), ["Ada/PER", "Bo/per"]);
    assert_eq!(dataset.records[0].relations[0].tail, 1);
    for words in ["trimmed", "not a range", "not what stands", "not a usable mention", "PER and per"] {
        assert_noted(&dataset, words);
    }
    let counts = |kind| Score::of(&dataset.records, &dataset.records, kind).total;
    assert_eq!(counts(Kind::Entity), Counts { hits: 2, predicted: 2, gold: 4 });
    assert_eq!(counts(Kind::Relation), Counts { hits: 1, predicted: 1, gold: 2 });
}

#[test]
fn labels_that_only_look_the_same_are_noted() {
    assert_noted(&parse("tags", "a B-caf\u{e9}\nb B-cafe\u{301}\n").unwrap(), "Unicode form");
}

#[test]
fn a_brat_document_needs_both_halves_and_usual_line_ends() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = || load(folder.path()).unwrap_err().to_string();
    std::fs::write(folder.path().join("a.ann"), "T1\tPER 0 3\tAda\rT2\tPER 4 6\tBo\r").unwrap();
    assert!(refusal().contains("a.ann: the .txt file"), "{}", refusal());
    std::fs::write(folder.path().join("a.txt"), "Ada Bo").unwrap();
    assert!(refusal().contains("a.ann: lines end with a bare carriage return"), "{}", refusal());
}

#[test]
fn nothing_that_a_terminal_would_obey_is_printable() {
    assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a␛[2J↵��é");
}

#[test]
fn a_file_is_never_overwritten() {
    assert!(
        create(tempfile::NamedTempFile::new().unwrap().path())
            .unwrap_err()
            .to_string()
            .contains("already exists")
    );
}
