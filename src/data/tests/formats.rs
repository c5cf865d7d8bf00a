//! The fixtures under `formats` all hold the same three sentences.

use super::*;

pub const WITH_RELATIONS: [(&str, Format); 7] = [
    ("records.jsonl", Format::Records),
    ("spert.json", Format::Spert),
    ("dygie.jsonl", Format::Dygie),
    ("doccano.jsonl", Format::Doccano),
    ("prodigy.jsonl", Format::Prodigy),
    ("label-studio.json", Format::LabelStudio),
    ("brat", Format::Brat),
];
pub const ENTITIES_ONLY: [(&str, Format); 11] = [
    ("iob1.conll", Format::Columns),
    ("tag-first.txt", Format::Columns),
    ("bioes.txt", Format::Columns),
    ("no-prefix.tsv", Format::Table),
    ("words.csv", Format::Table),
    ("gliner.json", Format::Gliner),
    ("spacy.json", Format::Spacy),
    ("doccano-old.jsonl", Format::Doccano),
    ("tags.jsonl", Format::TokenTags),
    ("numbered/train.json", Format::TokenTags),
    ("tags.parquet", Format::TokenTags),
];

fn expected(with_relations: bool) -> Vec<Record> {
    let mut records = vec![
        record(
            "Zoë Marsh joined Tidewell Labs , in Porto .",
            &[(0, 9, "PER"), (17, 30, "ORG"), (36, 41, "LOC")],
            &[(0, 1, "works_for"), (1, 2, "based_in")],
        ),
        record("It rained all day .", &[], &[]),
        record("Quayside hired \" Ivo \" today .", &[(0, 8, "ORG"), (17, 20, "PER")], &[(1, 0, "works_for")]),
    ];
    records.iter_mut().for_each(|record| record.relations.retain(|_| with_relations));
    records
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(fixture(&format!("formats/{name}"))).unwrap()
}

#[test]
fn every_format_gives_the_same_records() {
    for (files, with_relations) in [(&WITH_RELATIONS[..], true), (&ENTITIES_ONLY[..], false)] {
        for (name, format) in files {
            let dataset = load(&fixture(&format!("formats/{name}"))).unwrap();
            assert_eq!((dataset.format, dataset.records), (*format, expected(with_relations)), "{name}");
        }
    }
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    for name in ["iob1.conll", "words.csv", "no-prefix.tsv", "tags.jsonl", "spacy.json"] {
        let text = text_of(name);
        let marked = format!("\u{feff}{text}");
        let forms: [Vec<u8>; 5] = [
            text.replace('\n', "\r\n").into(),
            format!("\n\n{}", text.trim_end()).into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into(),
        ];
        for bytes in forms {
            assert_eq!(load_bytes("data.txt", &bytes).unwrap().records, expected(false), "{name}");
        }
    }
}

#[test]
fn a_table_may_come_from_a_spreadsheet() {
    let text = text_of("words.csv");
    let forms = [
        text.replace(',', ";").replace("\";\"", ","),
        text.replace("Sentence #,Word,Tag", "SENTENCE_ID, word ,TAG"),
        text.replace("Sentence #,Word,Tag\n", ""),
        text.replace(",joined,O\n", ",joined,O\n,,\n\n"),
        text.replace('\n', ",,\n"),
        format!("Exported on Monday,,\n\n{text}"),
    ];
    for form in forms {
        assert_eq!(parse("table", &form).unwrap().records, expected(false), "{form}");
    }
}

#[test]
fn a_blank_row_inside_a_numbered_sentence_is_noted_and_does_not_end_it() {
    let rows = ["1,Ada,B-PER", "", "1,Byron,I-PER", "1,ran,O", "2,It,O", "2,rained,O"];
    let id_last =
        rows.map(|row| row.split_once(',').map_or(",,".into(), |(id, rest)| format!("{rest},{id}")));
    let tables = [("sentence,word,tag\n", rows.join("\n")), ("word,tag,id\n", id_last.join("\n"))];
    for (header, rows) in tables {
        for table in [format!("{header}{rows}"), rows] {
            let dataset = parse("table", &table).unwrap();
            let expected = [record("Ada Byron ran", &[(0, 9, "PER")], &[]), record("It rained", &[], &[])];
            assert_eq!(dataset.records, expected, "{table}");
            assert_noted(&dataset, "goes on after a blank row");
        }
    }
}

#[test]
fn neither_a_documents_id_nor_a_words_feature_is_taken_for_a_sentences_id() {
    let documents = |row: fn(usize, &str) -> String| -> String {
        (0..6).map(|n| ["It", "rained", "today"].map(|word| row(n / 3, word)).concat() + "\n").collect()
    };
    let tables = [
        documents(|id, word| format!("doc{id} {word} O\n")),
        documents(|id, word| format!("{word} doc{id} O\n")),
        documents(|id, word| format!("{word} {} O\n", usize::from(id == 0 && word == "It"))),
    ];
    for table in tables {
        assert_eq!(
            parse("table", &table).unwrap().records,
            vec![record("It rained today", &[], &[]); 6],
            "{table}"
        );
    }
}

#[test]
fn neighbouring_mentions_stay_apart_in_every_scheme() {
    for tags in [["I-X", "I-X", "B-X"], ["B-X", "I-X", "B-X"], ["B-X", "E-X", "S-X"], ["B-X", "L-X", "U-X"]] {
        let text = format!("a {}\nb {}\nc {}\nd O\n", tags[0], tags[1], tags[2]);
        assert_eq!(mentions(&parse("tags", &text).unwrap().records), ["a b/X", "c/X"], "{tags:?}");
    }
}

#[test]
fn comments_and_word_numbers_are_not_words_but_hashtags_are() {
    let dataset = parse("tags", "# id = 1\n1\t#\tO\n2\t#Oslo\tB-LOC\n\n# id = 2\n1\tHi\tO\n").unwrap();
    assert_eq!(dataset.records, [record("# #Oslo", &[(2, 7, "LOC")], &[]), record("Hi", &[], &[])]);
    assert_eq!(parse("tags", "#\tO\n#Oslo\tB-LOC\nhi\tO\n").unwrap().records[0].text, "# #Oslo hi");
}

#[test]
fn numbers_without_names_are_paired_and_noted() {
    let dataset = parse("numbers", &text_of("numbered/train.json")).unwrap();
    assert_eq!(
        mentions(&dataset.records),
        ["Zoë Marsh/TAG_1", "Tidewell Labs/TAG_3", "Porto/TAG_5", "Quayside/TAG_3", "Ivo/TAG_1"]
    );
    assert_noted(&dataset, "labels.json");
}

#[test]
fn utf16_offsets_are_converted_and_code_points_are_not() {
    let dataset = load(&fixture("tricky/utf16-offsets.jsonl")).unwrap();
    assert_eq!(mentions(&dataset.records), ["Lisbon/LOC", "Nora Vale/PER", "Kyoto/LOC"]);
    assert_noted(&dataset, "UTF-16");
    let imported =
        parse("doccano", r#"{"text": "🎉🎉 to Lisbon today", "label": [[6, 12, "LOC"]]}"#).unwrap();
    assert_eq!(mentions(&imported.records), ["Lisbon/LOC"]);
}

#[test]
fn triples_are_aligned_to_the_nearest_whole_words() {
    let line = r#"{"text": "Yorkshire is not York, and far from York lies Hull.", "triple_list": [["York", "near", "Hull"], ["York", "near", "Leeds"]]}"#;
    let dataset = parse("triples", line).unwrap();
    let mut wanted =
        record(&dataset.records[0].text, &[(36, 40, ARGUMENT), (46, 50, ARGUMENT)], &[(0, 1, "near")]);
    wanted.unplaced.push(Unplaced { kind: Kind::Relation, label: "near".into() });
    assert_eq!(dataset.records, [wanted]);
    assert_noted(&dataset, "Leeds");
}

#[test]
fn brat_joins_a_mention_across_a_line_end_and_no_further() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.txt"), "left\nhand and foot").unwrap();
    let lines = "T1\tPart 0 4;5 9\tleft hand\nT2\tPart 0 4;14 18\tleft foot\nR1\tBeside Arg1:T1 Arg2:T2\n";
    std::fs::write(folder.path().join("a.ann"), lines).unwrap();
    let dataset = load(folder.path()).unwrap();
    assert_eq!(mentions(&dataset.records), ["left\nhand/Part"]);
    assert_eq!(dataset.records[0].unplaced.len(), 2);
    assert_noted(&dataset, "a.ann, line 2: a mention is discontinuous");
}

#[test]
fn a_label_studio_task_that_nobody_did_is_not_a_negative_example() {
    let tasks = r#"[{"data": {"body": "Ada"}, "annotations": []},
        {"data": {"body": "Bo"}, "annotations": [{"was_cancelled": true, "result": []}]},
        {"data": {"body": "Rain"}, "annotations": [{"result": []}]}]"#;
    let dataset = parse("tasks", tasks).unwrap();
    assert_eq!(dataset.records, [record("Rain", &[], &[])]);
    assert_noted(&dataset, "the first of 2");
}

#[test]
fn records_may_be_wrapped_in_one_object() {
    let wrapped = r#"{"classes": ["PER"], "annotations": [["Ada ran", {"entities": [[0, 3, "PER"]]}]]}"#;
    assert_eq!(mentions(&parse("wrapped", wrapped).unwrap().records), ["Ada/PER"]);
}
