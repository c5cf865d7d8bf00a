//! `bcl apply`.

use crate::sandbox::{Sandbox, assert_says, success};

#[test]
fn the_files_are_checked_before_the_model_is_looked_for() {
    let sandbox = Sandbox::finished();
    assert_says(&sandbox.refused("apply s absent.txt --model ./absent"), "cannot open absent.txt");
    assert_says(&sandbox.refused("apply s train.jsonl --model ./absent -o seeds.yaml"), "already exists");
}

#[test]
fn an_output_is_continued_only_with_the_rules_that_began_it() {
    let sandbox = Sandbox::finished();
    sandbox.ok("export s --format pack --output pack");
    sandbox.write("one.txt", "Nora Vale flew to Lisbon.");
    sandbox.write("two.txt", "It rained.");
    sandbox.ok("apply s one.txt --output out.jsonl");
    let begun = sandbox.read("out.jsonl");
    sandbox.write("edit.yaml", "labels: {SET: {rules: [r]}}");
    sandbox.ok("resume s --rules edit.yaml");

    let go_on = |rules: &str| format!("apply {rules} one.txt two.txt --output out.jsonl --continue");
    for other in ["s", "pack --reader prompt"] {
        assert_says(&sandbox.refused(&go_on(other)), "begun with other rules");
        assert_eq!(sandbox.read("out.jsonl"), begun);
    }
    sandbox.ok(&go_on("pack"));
    assert_eq!(sandbox.read("out.jsonl"), sandbox.ok("apply pack one.txt two.txt"));

    std::fs::remove_file(sandbox.path(".out.jsonl.bcl")).unwrap();
    assert_says(&sandbox.refused(&go_on("pack")), "without .out.jsonl.bcl");
}

#[test]
fn a_line_that_gets_no_answer_is_noted() {
    let sandbox = Sandbox::finished();
    sandbox.write("texts.csv", "Monday's export\nid,text\n1,It rained.\n");
    let (answers, notes) = success(&mut sandbox.command("apply s texts.csv"));
    assert_eq!(answers.lines().count(), 1);
    assert_says(&notes, "texts.csv, line 1: a line above the header was skipped");
}
