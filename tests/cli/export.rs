//! `bcl export`.

use serde_json::{Value, json};

use crate::sandbox::{RUN, Sandbox, assert_says, success};

const TEXT_FORMATS: [&str; 8] = ["rules", "prompt", "html", "csv", "guidelines", "spacy", "data", "session"];
const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/session");

/// An export of the kept session, which has relations and every sort of human change, and its notes.
fn kept(format: &str) -> (String, String) {
    success(Sandbox::empty().command(&format!("export --format {format}")).arg(KEPT))
}

fn records(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_user_is_told_exactly_which_exports_hold_sentences() {
    let demo = records(include_str!("../../assets/demo.jsonl"));
    let words: Vec<Vec<_>> =
        demo.iter().map(|record| record["text"].as_str().unwrap().split(' ').collect()).collect();
    let phrases: Vec<_> = words.iter().flat_map(|words| words.windows(4)).map(|run| run.join(" ")).collect();
    for format in TEXT_FORMATS {
        let (text, notes) = kept(format);
        let quotes = phrases.iter().any(|phrase| text.contains(phrase));
        assert_eq!(notes.contains("holds sentences from your data"), quotes, "{format}");
    }
}

#[test]
fn exports_show_the_curated_rules_of_both_kinds() {
    for format in ["rules", "prompt", "html", "csv", "guidelines", "spacy"] {
        let text = kept(format).0;
        ["sea port", "TALENT", "RIDER"].iter().for_each(|words| assert_says(&text, words));
    }
    let page = kept("html").0;
    ["Dev F1 over the run", "weights over time", "added an example", "<mark class=\"tail\">"]
        .iter()
        .for_each(|words| assert_says(&page, words));
    assert!(
        ["<script", "src=", "http:", "https:", "url(", "NaN"].iter().all(|outside| !page.contains(outside))
    );
}

#[test]
fn corrected_data_has_the_corrections_and_the_examples_and_can_be_read_again() {
    let (text, sandbox) = (kept("data").0, Sandbox::empty());
    let records = records(&text);
    let (example, dev) = records.split_last().unwrap();
    let source = example["text"].as_str().unwrap().strip_suffix(" Twice.").unwrap();
    let corrected = dev.iter().find(|record| record["text"] == source).unwrap();
    assert_eq!((&corrected["split"], &example["split"]), (&json!("dev"), &json!("train")));
    assert!(corrected["relations"] == json!([]) && example["relations"] != json!([]));
    sandbox.write("corrected.jsonl", &text);
    assert_eq!(sandbox.ok("data corrected.jsonl --to jsonl"), text);
}

#[test]
fn the_prompt_is_a_conversation_with_a_worked_example_and_a_place_for_the_text() {
    let request: Value = serde_json::from_str(&kept("prompt").0).unwrap();
    let messages = request["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user"]);
    let answer: Value = serde_json::from_str(messages[2]["content"].as_str().unwrap()).unwrap();
    assert_says(messages[1]["content"].as_str().unwrap(), answer["relations"][0]["head"].as_str().unwrap());
    assert_eq!(messages[3]["content"], "Text: {{text}}");
}

#[test]
fn a_session_of_the_papers_method_exports_without_evidence() {
    let sandbox = Sandbox::new();
    let small = "--max-train 2 --max-dev 1 --particles 2 --no-mutation --task entities";
    sandbox.ok(&format!("run train.jsonl --model ./model --method paper {small} --session s"));
    for format in TEXT_FORMATS {
        assert_says(&sandbox.ok(&format!("export s -f {format}")), "TALENT");
    }
    assert_says(&sandbox.ok("export s -f html"), "listed in a prompt");
    assert_says(&success(&mut sandbox.command("export s -f pack")).1, "holds sentences");
}

#[test]
fn an_export_never_overwrites() {
    let sandbox = Sandbox::finished();
    let before = sandbox.files("");
    for format in TEXT_FORMATS.into_iter().chain(["pack"]) {
        for output in ["seeds.yaml", "model"] {
            assert_says(&sandbox.refused(&format!("export s -f {format} -o {output}")), "already exists");
        }
    }
    assert!(sandbox.files("") == before);
    sandbox.ok("export s -f pack");
    sandbox.ok("export s -f pack");
    assert!(sandbox.path("train-pack/pack.json").exists() && sandbox.path("train-2-pack/pack.json").exists());
}

#[test]
fn a_session_in_one_file_names_no_local_path_and_exports_as_its_folder_does() {
    let sandbox = Sandbox::new();
    sandbox.write("test.jsonl", sandbox.read("train.jsonl").lines().next().unwrap());
    sandbox.ok(&format!("{RUN} s --test test.jsonl"));
    sandbox.write("edit.yaml", "labels: {SET: {rules: [r]}}");
    success(sandbox.command("resume s --rules").arg(sandbox.path("edit.yaml")));
    sandbox.ok("export s -f session -o one.jsonl");

    let folder = sandbox.path("");
    let name = folder.file_name().unwrap().to_str().unwrap();
    assert!(sandbox.read("s/events.jsonl").contains(name) && !sandbox.read("one.jsonl").contains(name));
    // The prompt's example is a training sentence, and those stay in the folder.
    for format in TEXT_FORMATS.into_iter().filter(|&format| format != "prompt") {
        assert_eq!(
            sandbox.ok(&format!("export one.jsonl -f {format}")),
            sandbox.ok(&format!("export s -f {format}"))
        );
    }
    assert_says(&sandbox.refused("export one.jsonl -f pack"), "only a session's folder");
}

#[test]
fn tricky_text_stays_text_as_data_as_label_and_as_rule() {
    let tricky = records(include_str!("../fixtures/tricky/texts.jsonl"));
    let texts =
        tricky.iter().map(|record| record["text"].as_str().unwrap()).filter(|text| !text.trim().is_empty());
    let texts: Vec<_> = texts.chain(["@cmd ${paths.x} [a](b) *c* `d`", "-1+1"]).collect();
    let label = "=<b>org:${x}";
    let marked = |text: &&str| json!({"text": text, "entities": [{"start": 0, "end": 1, "label": label}]});
    let rules: Vec<_> =
        texts.iter().chain(&["a"]).map(|text| json!({"text": text, "pinned": true})).collect();
    let sandbox = Sandbox::new();
    sandbox.write("<i>.jsonl", texts.iter().map(|text| format!("{}\n", marked(text))).collect::<String>());
    sandbox.write("tricky.yaml", json!({"labels": {label: {"rules": rules}}}).to_string());
    let (result, progress) = success(
        &mut sandbox.command("run <i>.jsonl --dev <i>.jsonl --rules tricky.yaml --model ./model --session s"),
    );

    let export = |format: &str| sandbox.ok(&format!("export s -f {format}"));
    for text in TEXT_FORMATS.map(export).iter().chain([&result, &progress]) {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
    let page = export("html");
    assert!(!page.contains("<script") && !page.contains("<b>org") && !page.contains("<i>."));
    ["<b>&lt;script&gt;alert(1)", "<mark class=\"head\">"].iter().for_each(|words| assert_says(&page, words));

    let guidelines = export("guidelines");
    ["\\<script\\>", "\\[a\\](b) \\*c\\* \\`d\\`"].iter().for_each(|words| assert_says(&guidelines, words));
    assert!(!export("spacy").contains('$'));

    let table = export("csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    assert!(rows.iter().any(|row| &row[2] == "'=SUM(A1:A9) Holdings opened in Dublin."));

    sandbox.write("again.yaml", export("rules"));
    assert_says(&success(&mut sandbox.command("resume s --rules again.yaml")).1, "already has the rules");
}
