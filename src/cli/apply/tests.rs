use std::path::Path;

use clap::Parser;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::data::Entity;

const TEXTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tricky/texts.jsonl");

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

/// Stands in for a model: every "Nora Vale" is a person.
fn find_nora(texts: &[&str]) -> Result<Vec<Record>> {
    assert!(texts.iter().map(|text| text.chars().count()).sum::<usize>() <= 2 * BATCH);
    let answer = |text: &&str| {
        let entity = |(at, _)| {
            let start = text[..at].chars().count();
            Entity { span: Span { start, end: start + 9 }, label: "PER".into(), reason: None }
        };
        Record { entities: text.match_indices("Nora Vale").map(entity).collect(), ..Record::default() }
    };
    Ok(texts.iter().map(answer).collect())
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn apply(&self, output: &str, arguments: &[&str]) -> Result<String> {
        let output = self.0.path().join(output).display().to_string();
        let command =
            Command::try_parse_from(["apply", "pack", "--output", &output].iter().chain(arguments))?;
        answer_all(&command.args, inputs(&command.args)?, true, "rules", &mut find_nora)?;
        Ok(std::fs::read_to_string(output)?)
    }
}

fn values(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_record_gets_one_answer_and_keeps_its_fields() {
    let answers = values(&Scratch::new().apply("out", &[TEXTS]).unwrap());
    let inputs = values(&std::fs::read_to_string(TEXTS).unwrap());
    let kept =
        |values: &[Value]| values.iter().map(|value| json!([value["id"], value["text"]])).collect::<Vec<_>>();
    assert_eq!(kept(&answers), kept(&inputs));
    assert_eq!(
        answers[2]["entities"],
        json!([{ "start": 2, "end": 11, "label": "PER", "text": "Nora Vale" }])
    );
    assert_eq!(answers[5].to_string(), r#"{"id":6,"text":"","entities":[],"relations":[]}"#);
}

#[test]
fn annotations_in_the_input_do_not_reach_the_answer() {
    let formats = Path::new(TEXTS).parent().unwrap().with_file_name("formats");
    for name in [
        "records.jsonl",
        "iob1.conll",
        "spert.json",
        "dygie.jsonl",
        "label-studio.json",
        "tags.parquet",
        "brat",
    ] {
        let output = Scratch::new().apply("out", &[formats.join(name).to_str().unwrap()]).unwrap();
        let records = data::parse("out", &output).unwrap().records;
        assert_eq!((records.len(), &*records[1].text), (3, "It rained all day ."), "{name}");
        assert!(records.iter().all(|record| record.all_labels().count() == 0), "{name}");
    }
}

#[test]
fn the_tags_of_a_whole_text_are_kept_in_every_json_format() {
    let scratch = Scratch::new();
    let input = scratch.file("in.jsonl", r#"{"text": "Nora Vale", "tags": ["film"]}"#);
    for target in ["jsonl", "label-studio", "doccano"] {
        let output = scratch.apply(target, &[&input, "--to", target]).unwrap();
        assert!(output.contains(r#""tags":["film"]"#), "{output}");
    }
}

#[test]
fn a_folder_is_read_in_order_without_the_output_or_other_files() {
    let scratch = Scratch::new();
    scratch.file("b.csv", "id;Text\n  \n7;\"Two\nlines\"\n");
    scratch.file("a.txt", "[Applause]\r\nNora Vale spoke.");
    scratch.file("c.png", [0, 1, 2]);
    let arguments = [scratch.0.path().to_str().unwrap(), "--continue"];
    let first = scratch.apply("out.jsonl", &arguments).unwrap();
    let answers = values(&first);
    assert_eq!((answers.len(), &answers[0]["entities"][0]["start"]), (2, &json!(12)));
    assert_eq!((&answers[1]["id"], &answers[1]["text"]), (&json!("7"), &json!("Two\nlines")));
    assert_eq!(scratch.apply("out.jsonl", &arguments).unwrap(), first);
}

#[test]
fn a_very_long_file_comes_out_in_parts_that_lose_nothing() {
    let scratch = Scratch::new();
    let text = "Zoë met Nora Vale in a café. ".repeat(50_000);
    let answers = values(&scratch.apply("out", &[&scratch.file("long.txt", &text)]).unwrap());
    let parts: Vec<&str> = answers.iter().map(|answer| answer["text"].as_str().unwrap()).collect();
    assert!(parts.len() == 2 && parts.concat() == text);
    assert_eq!(answers[1]["offset"], parts[0].chars().count());
    let entities = answers.iter().flat_map(|answer| answer["entities"].as_array().unwrap());
    assert_eq!(entities.filter(|entity| entity["text"] == "Nora Vale").count(), 50_000);
}

#[test]
fn shards_divide_the_documents() {
    let shard = |which| Scratch::new().apply("out", &[TEXTS, "--shard", which]);
    let ids: Vec<_> = values(&shard("2/5").unwrap()).iter().map(|answer| answer["id"].clone()).collect();
    assert_eq!(ids, [2, 7, 12]);
    assert!(shard("0/5").is_err() && shard("6/5").is_err());
}

#[test]
fn a_job_stopped_anywhere_continues_to_the_same_file() {
    for target in ["jsonl", "conll", "label-studio", "doccano"] {
        let scratch = Scratch::new();
        let whole = scratch.apply("stopped", &[TEXTS, "--to", target]).unwrap();
        for end in (0..whole.len()).step_by(17).chain(whole.len() - 4..=whole.len()) {
            scratch.file("stopped", &whole.as_bytes()[..end]);
            let continued = scratch.apply("stopped", &[TEXTS, "--to", target, "--continue"]);
            assert_eq!(continued.unwrap(), whole, "{target} stopped at {end}");
        }
    }
}

#[test]
fn another_file_is_neither_replaced_nor_continued() {
    let scratch = Scratch::new();
    for content in ["my notes", "{\"text\": \"Other\", \"entities\": []}\n", "[{\"text\": \"Other\"}]"] {
        let path = scratch.file("mine", content);
        assert!(scratch.apply("mine", &[TEXTS]).unwrap_err().to_string().contains("already exists"));
        for target in ["jsonl", "conll", "label-studio", "doccano"] {
            let error = scratch.apply("mine", &[TEXTS, "--to", target, "--continue"]).unwrap_err();
            assert!(error.to_string().contains("does not answer"), "{error}");
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), content);
    }
}

#[test]
fn what_comes_before_a_faulty_record_is_answered() {
    let scratch = Scratch::new();
    let error =
        scratch.apply("out", &[&scratch.file("in.jsonl", "{\"text\": \"a\"}\n{\"text\": 1}\n")]).unwrap_err();
    assert!(error.to_string().contains("in.jsonl, line 2"), "{error}");
    assert_eq!(values(&std::fs::read_to_string(scratch.0.path().join("out")).unwrap()).len(), 1);
    assert!(scratch.apply("none", &[&scratch.file("bad.jsonl", "oops")]).is_err());
    assert!(["none", ".none.bcl"].iter().all(|name| !scratch.0.path().join(name).exists()));
}
