//! The commands that the docs show.

use std::path::Path;

use crate::sandbox::{Sandbox, assert_says, success};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The lines of a page's shell blocks, with the variables that they set filled in.
fn commands(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().replace("\\\n", " ");
    let blocks = text.split("```sh\n").skip(1).filter_map(|block| block.split("```").next());
    let lines: Vec<_> = blocks.flat_map(str::lines).collect();
    let variables: Vec<_> =
        lines.iter().filter_map(|line| line.strip_suffix('"')?.split_once("=\"")).collect();
    let fill = |line: String, (name, value): &(&str, &str)| line.replace(&format!("${name}"), value);
    lines.iter().map(|&line| variables.iter().rev().fold(line.to_owned(), fill)).collect()
}

/// A folder with a few of the demo's sentences under each name that the docs use.
fn readers_folder(sentences: usize) -> Sandbox {
    let sandbox = Sandbox::empty();
    let demo: Vec<_> = include_str!("../../assets/demo.jsonl").lines().collect();
    let (train, rest) = demo.split_at(sentences);
    let parts: [(_, &[&str], &[&str]); 4] = [
        (train, &["train.jsonl", "conll04_train.json"], &["train.conll", "eng.train"]),
        (&rest[..2], &["test.jsonl", "conll04_test.json"], &["test.conll", "eng.testb"]),
        (&rest[2..4], &["dev.jsonl"], &["eng.testa"]),
        (&rest[4..8], &["more.jsonl"], &[]),
    ];
    for (lines, records, columns) in parts {
        records.iter().for_each(|name| sandbox.write(name, lines.join("\n")));
        for name in columns {
            sandbox.ok(&format!("data {} --to conll --output {name}", records[0]));
        }
    }
    ["notes.txt", "article.txt"].iter().for_each(|name| sandbox.write(name, "Nora Vale flew to Lisbon."));
    sandbox.write("config.yaml", "model: HuggingFaceTB/SmolLM2-135M-Instruct");
    sandbox
}

/// With the configured model, from the real cache.
fn run(sandbox: &Sandbox, line: &str) {
    let mut command = sandbox.shell(&line.replace(" tests/", &format!(" '{ROOT}'/tests/")));
    command.env("BCL_CONFIG", "config.yaml");
    for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE"] {
        match std::env::var_os(name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    success(&mut command);
}

/// Runs a page's commands in order. One that needs a server, a GPU or a large model is only parsed.
fn follow(page: &str, sandbox: &Sandbox) {
    for line in commands(&Path::new(ROOT).join(page)).iter().filter(|line| line.starts_with("bcl ")) {
        let words = shell_words::split(line).unwrap();
        let needs_more = ["--server", "--device", "--model", "--transfer", "--shape"];
        if words.iter().any(|word| needs_more.contains(&word.as_str())) {
            assert_eq!(bcl::internal::cli::check_arguments(words), Ok(()), "{line}");
        } else {
            run(sandbox, line);
        }
    }
}

#[test]
fn the_tutorial_runs_from_top_to_bottom() {
    let sandbox = readers_folder(30);
    follow("docs/tutorial.md", &sandbox);
    assert_says(&sandbox.read("found.jsonl"), r#""text":"Nora Vale""#);
}

#[test]
fn the_readme_runs() {
    let sandbox = readers_folder(8);
    follow("README.md", &sandbox);
    assert!(sandbox.path("news/events.jsonl").exists());
}

#[test]
fn the_page_on_files_runs() {
    let sandbox = readers_folder(8);
    run(&sandbox, "bcl run train.conll --session sessions/news-1");
    follow("docs/files.md", &sandbox);
    assert!(sandbox.path("report.html").exists());
}

#[test]
fn every_other_page_runs() {
    let sandbox = readers_folder(4);
    for file in std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") && !["tutorial.md", "files.md"].contains(&name.as_str()) {
            follow(&format!("docs/{name}"), &sandbox);
        }
    }
    assert!(sandbox.path("conll03/comparison.json").exists());
}
