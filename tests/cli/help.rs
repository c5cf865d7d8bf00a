//! Help, exit codes and the log.

use crate::sandbox::{Sandbox, assert_says};

#[test]
fn help_has_examples_and_says_where_the_log_is() {
    let sandbox = Sandbox::empty();
    assert_says(&sandbox.ok("--help"), "Logs for bug reports");
    assert_says(&sandbox.ok("export --help"), "bcl export sessions/news-1 --format pack");
    assert_says(&sandbox.ok("--version"), env!("CARGO_PKG_VERSION"));
    assert_says(&sandbox.ok("completions bash"), "--max-train");
    assert_eq!(sandbox.command("export --colour").output().unwrap().status.code(), Some(2));
}

#[test]
fn the_log_has_the_version_the_progress_and_the_error_but_no_value_of_a_flag() {
    let sandbox = Sandbox::finished();
    sandbox.refused("resume missing --model=secret --train secret");
    let logs = std::fs::read_dir(sandbox.home().join("logs")).unwrap();
    let log: String = logs.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    for words in [env!("CARGO_PKG_VERSION"), "iteration 1: read", "--train", "missing is not a session"] {
        assert_says(&log, words);
    }
    assert!(!log.contains("secret"));
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let sandbox = Sandbox::new();
    let output = sandbox.command("data train.jsonl").env("BCL_LOG_DIR", "seeds.yaml/logs").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
