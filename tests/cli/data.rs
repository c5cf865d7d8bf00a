//! Large data files, under a cap on memory.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use crate::sandbox::{RUN, Sandbox, assert_says, refusal, success};

fn capped(sandbox: &Sandbox, megabytes: usize, arguments: &str) -> Command {
    let mut command = sandbox.limited(&format!("ulimit -d {megabytes}000"), arguments);
    command.env("RAYON_NUM_THREADS", "2");
    command
}

#[test]
fn a_run_learns_from_a_file_of_100_mb() {
    let sandbox = Sandbox::new();
    let demo = sandbox.read("train.jsonl");
    let copies = 100_000_000_usize.div_ceil(demo.len());
    sandbox.write("train.jsonl", demo.repeat(copies));
    let (result, progress) = success(&mut capped(&sandbox, 2000, &format!("{RUN} s")));
    assert_says(&progress, &format!("Reading 16 of {} sentences", copies * demo.lines().count()));
    assert_says(&result, "dev F1");
}

#[test]
fn a_file_beyond_a_limit_is_refused_before_it_is_read_whole() {
    let sandbox = Sandbox::empty();
    sandbox.write("note.ann", "");
    let long = "a".repeat(9 << 20);
    let labels: String = (0..1001).map(|n| format!("a B-{n}\n\n")).collect();
    let files = [
        ("line.conll", format!("a O\nb O\n{long}"), "line 3: this line is longer than the limit"),
        ("sentence.conll", format!("{} O\n", &long[..999]).repeat(9000), "sentence is longer than the limit"),
        ("labels.conll", labels + &long, "line 2001: more than 1000 different labels"),
        ("record.jsonl", format!("{{\"text\": \"{long}"), "line 1: this record is longer than the limit"),
        ("deep.json", format!("{{\"text\": {}", "[".repeat(1 << 20)), "nested deeper than the limit"),
        ("note.txt", String::new(), "this file is longer than the limit"),
    ];
    for (name, start, words) in files {
        sandbox.write(name, start);
        File::options().append(true).open(sandbox.path(name)).unwrap().set_len(16 << 30).unwrap();
        assert_says(&refusal(&mut capped(&sandbox, 300, &format!("data {name}"))), words);
    }
}
