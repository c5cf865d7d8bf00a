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

#[test]
fn the_tutorial_runs_from_top_to_bottom() {
    let sandbox = Sandbox::empty();
    let demo: Vec<_> = include_str!("../../assets/demo.jsonl").lines().collect();
    sandbox.write("train.jsonl", demo[..30].join("\n"));
    sandbox.write("test.jsonl", demo[30..40].join("\n"));
    sandbox.write("more.jsonl", demo[40..48].join("\n"));
    sandbox.write("notes.txt", "Nora Vale flew to Lisbon.");
    sandbox.write("config.yaml", "model: HuggingFaceTB/SmolLM2-135M-Instruct");
    for line in commands(&Path::new(ROOT).join("docs/tutorial.md")) {
        let mut command = sandbox.shell(&line);
        command.env("BCL_CONFIG", "config.yaml");
        for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE"] {
            match std::env::var_os(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        success(&mut command);
    }
    assert_says(&sandbox.read("found.jsonl"), r#""text":"Nora Vale""#);
}

/// The others need data, models or servers that a test does not have. Each must get past its arguments.
#[test]
fn every_other_command_is_understood() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|kind| kind == "md"));
    let lines = pages.chain([Path::new(ROOT).join("README.md")]).flat_map(|page| commands(&page));
    let lines: Vec<_> = lines.filter(|line| line.starts_with("bcl ") && !line.contains('[')).collect();
    assert!(lines.len() > 20);
    for line in lines {
        let words = shell_words::split(&line).unwrap();
        let words = words.into_iter().take_while(|word| !["|", ">", "<"].contains(&word.as_str()));
        assert_eq!(bcl::internal::cli::check_arguments(words), Ok(()), "{line}");
    }
}
