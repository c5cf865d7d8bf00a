//! Files from someone else, or from a later release, are only data.
#![cfg(unix)]

use std::fs::File;
use std::os::unix::fs::symlink;

use crate::sandbox::{Sandbox, assert_says, refusal};

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = Sandbox::finished();
    sandbox.ok("export s --format pack --output pack");
    sandbox.ok("export s --output rules.yaml");
    for (file, old, arguments, what) in [
        ("pack/pack.json", "\"format\": ", "apply pack train.jsonl", "pack"),
        ("rules.yaml", "format: ", "resume s --rules rules.yaml", "rules file"),
        ("s/events.jsonl", "\"format\":", "export s", "session"),
    ] {
        sandbox.write(file, sandbox.read(file).replacen(old, &format!("{old}99"), 1));
        let refusal = sandbox.refused(arguments);
        [file, &format!("this {what} has format 99"), "upgrade bcl"]
            .iter()
            .for_each(|words| assert_says(&refusal, words));
    }
}

#[test]
fn links_in_a_session_are_never_written_through() {
    let sandbox = Sandbox::finished();
    let files = sandbox.files("s");
    std::fs::create_dir(sandbox.path("outside")).unwrap();
    let (journal, others): (Vec<_>, _) = files.keys().partition(|path| path.ends_with("events.jsonl"));
    let swap_for_link = |path: &&std::path::PathBuf| {
        let target = sandbox.path("outside").join(path.file_name().unwrap());
        std::fs::rename(path, &target).and_then(|()| symlink(&target, path)).unwrap();
    };
    others.iter().for_each(swap_for_link);
    sandbox.write("outside/finder-1.json", "precious");
    symlink(sandbox.path("outside/finder-1.json"), sandbox.path("s/train-2.json")).unwrap();
    let before = sandbox.files("outside");

    sandbox.ok("resume s --headless");
    sandbox.ok("resume s --headless --max-train 20");
    std::fs::remove_dir_all(sandbox.path("s/cache")).unwrap();
    symlink(sandbox.path("outside"), sandbox.path("s/cache")).unwrap();
    sandbox.ok("resume s --headless --max-train 24");
    assert!(sandbox.files("outside") == before);

    journal.iter().for_each(swap_for_link);
    assert_says(&sandbox.refused("resume s --headless"), "is a link");
}

#[test]
fn reading_a_session_or_a_pack_writes_nothing() {
    let sandbox = Sandbox::finished();
    sandbox.ok("export s --format pack --output pack");
    sandbox.write("text.txt", "Ada ate soup.");
    let before = sandbox.files("");
    for arguments in
        ["export s -f html", "apply s text.txt", "apply pack text.txt", "eval pack train.jsonl --sample 2"]
    {
        sandbox.ok(arguments);
    }
    assert!(sandbox.files("") == before);
}

#[test]
fn the_name_in_a_session_cannot_place_an_export() {
    let sandbox = Sandbox::finished();
    let journal = sandbox.read("s/events.jsonl").replacen("\"train.jsonl\"", "\"../model/x\"", 1);
    sandbox.write("s/events.jsonl", journal.replace("\"sum\":", "\"was\":"));
    sandbox.ok("export s --format pack");
    assert!(sandbox.path("model-pack").is_dir());
}

#[test]
#[cfg(target_os = "linux")]
fn oversized_files_are_refused_under_a_memory_cap() {
    let sandbox = Sandbox::finished();
    sandbox.ok("export s --format pack --output pack");
    let capped =
        |arguments| refusal(sandbox.limited("ulimit -d 800000", arguments).env("RAYON_NUM_THREADS", "2"));
    let inflate = |name| {
        let file = File::options().append(true).create(true).open(sandbox.path(name));
        file.unwrap().set_len(16 << 30).unwrap();
    };

    let doubling = (1..40).map(|n| format!("  L{n}: &l{n} [*l{m}, *l{m}]\n", m = n - 1));
    sandbox.write("doubling.yaml", format!("labels:\n  L0: &l0 [a]\n{}", doubling.collect::<String>()));
    sandbox.write("deep.yaml", format!("labels: {}", "[".repeat(1 << 20)));
    inflate("huge.yaml");
    assert_says(&capped("resume s --rules doubling.yaml"), "doubling.yaml, line ");
    assert_says(&capped("resume s --rules deep.yaml"), "deep.yaml, line 1");
    assert_says(&capped("resume s --rules huge.yaml"), "larger than 8 MiB");

    inflate("pack/finder.json");
    assert_says(&capped("apply pack train.jsonl"), "finder.json is larger than 512 MiB");

    let journal = sandbox.read("s/events.jsonl");
    let next = journal.lines().count() + 1;
    sandbox.write("s/events.jsonl", format!("{journal}{{\"x\":{}\n", "[".repeat(1 << 20)));
    assert_says(&capped("resume s"), &format!("line {next}: it is damaged"));
    sandbox.write("s/events.jsonl", &journal);
    inflate("s/events.jsonl");
    assert_says(&capped("resume s"), &format!("line {next}: it is longer than 256 MiB"));
    assert_says(&capped("export huge.yaml"), "this is not a bcl journal");
}
