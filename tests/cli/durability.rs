//! A session outlives whatever happens to the process, the disk and the files around it.
#![cfg(unix)]

use std::io::Read;
use std::process::Stdio;
use std::time::Instant;

use bcl::internal::engine::RandomModel;
use portable_pty::{CommandBuilder, PtySize};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::sandbox::{BCL, RUN, Sandbox, assert_says, refusal, success};

const EDIT: &str = "labels:\n  SET: {rules: [r, t], vetoed: [h]}\nfinding: {always: [the]}\n";

fn rules(sandbox: &Sandbox, session: &str) -> String {
    let (rules, notes) = success(&mut sandbox.command(&format!("export {session}")));
    assert_eq!(notes, "");
    rules
}

/// Cuts a finished session back to the middle of its run.
fn unfinish(sandbox: &Sandbox) {
    let journal = sandbox.read("s/events.jsonl");
    let lines = journal.split_inclusive('\n').take_while(|line| !line.contains("\"proposed\""));
    sandbox.write("s/events.jsonl", lines.collect::<String>());
}

#[test]
fn a_hundred_kills_lose_nothing_and_change_no_rule() {
    let sandbox = Sandbox::new();
    sandbox.write("edit.yaml", EDIT);
    let stages = |session: &str| {
        let resume = |more| format!("resume {session} --headless {more}");
        [format!("{RUN} {session}"), resume("--rules edit.yaml"), resume("--max-train 24")]
    };
    let undisturbed = stages("whole").map(|stage| {
        let start = Instant::now();
        sandbox.ok(&stage);
        (start.elapsed(), rules(&sandbox, "whole"))
    });
    assert!(undisturbed[0].1 != undisturbed[1].1 && undisturbed[1].1 != undisturbed[2].1);

    let (mut rng, mut kills) = (ChaCha8Rng::seed_from_u64(1), 0);
    for session in (1..).map(|number| format!("killed-{number}")) {
        let journal = || std::fs::read(sandbox.path(&session).join("events.jsonl")).unwrap_or_default();
        for (mut stage, (duration, expected)) in stages(&session).into_iter().zip(&undisturbed) {
            // Each try may live a little longer, so that kills fall all over a stage and it does end.
            for attempt in 1.. {
                let before = journal();
                let mut command = sandbox.command(&stage);
                let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
                std::thread::sleep(duration.mul_f64(rng.random_range(0.0..0.06) * f64::from(attempt)));
                child.kill().unwrap();
                let output = child.wait_with_output().unwrap();
                let said = String::from_utf8_lossy(&output.stderr);
                if let Some(code) = output.status.code() {
                    assert_eq!(code, 0, "{stage}: {said}");
                    break;
                }
                kills += 1;
                let (after, sound) = (journal(), before.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
                assert!(after.starts_with(&before[..sound]));
                if after.is_empty() {
                    continue;
                }
                let (whole, notes) = success(&mut sandbox.command(&format!("export {session} -f session")));
                assert!(!notes.contains(", line "), "{notes}");
                assert!(!said.contains("took the rules") || whole.contains("took the rules"));
                if stage.starts_with("run") {
                    stage = format!("resume {session} --headless");
                }
            }
            assert_eq!(&rules(&sandbox, &session), expected, "{stage}");
        }
        if kills >= 100 {
            break;
        }
    }
}

#[test]
fn a_crash_before_the_first_event_leaves_the_folder_free() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("s")).unwrap();
    sandbox.write("s/events.jsonl", "");
    sandbox.write("s/train-1.json", "[");
    assert_says(&sandbox.refused("resume s"), "start it again");
    sandbox.ok(&format!("{RUN} s"));
    assert_says(&sandbox.refused(&format!("{RUN} s")), "already holds a session");
    assert_says(&sandbox.refused(&format!("{RUN} model")), "is not empty");
}

#[test]
fn a_full_disk_is_reported_and_the_run_goes_on_once_there_is_room() {
    let sandbox = Sandbox::finished();
    let expected = rules(&sandbox, "s");
    unfinish(&sandbox);
    // With this signal ignored, a write beyond the limit is cut short and fails, as on a full disk.
    let blocks = sandbox.read("s/events.jsonl").len() / 512 + 2;
    let full = format!("trap '' XFSZ; ulimit -f {blocks}");
    assert_says(&refusal(&mut sandbox.limited(&full, "resume s --headless")), "cannot write s/events.jsonl");
    sandbox.ok("resume s --headless");
    assert_eq!(rules(&sandbox, "s"), expected);

    for format in ["pack", "html"] {
        let export = format!("export s --format {format} --output out");
        assert_says(&refusal(&mut sandbox.limited("trap '' XFSZ; ulimit -f 4", &export)), "cannot write out");
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_closed_terminal_loses_nothing() {
    let sandbox = Sandbox::finished();
    let terminal = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(BCL);
    command.cwd(sandbox.path(""));
    command.env("BCL_LOG_DIR", sandbox.home());
    command.env("BCL_CONFIG", sandbox.home().join("config.yaml"));
    command.args(RUN.split_whitespace().filter(|&word| word != "--headless").chain(["closed"]));
    let mut child = terminal.slave.spawn_command(command).unwrap();
    drop(terminal.slave);
    let mut screen = terminal.master.try_clone_reader().unwrap();
    let journal = || std::fs::read_to_string(sandbox.path("closed/events.jsonl")).unwrap_or_default();
    while !journal().contains("initialised") {
        assert!(screen.read(&mut [0; 4096]).unwrap() > 0);
    }
    drop((screen, terminal.master));
    child.wait().unwrap();
    sandbox.ok("resume closed --headless");
    assert_eq!(rules(&sandbox, "closed"), rules(&sandbox, "s"));
}

#[test]
fn a_run_goes_on_when_nobody_reads_its_output() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for arguments in [&format!("{RUN} s"), "export s --format html"] {
        let mut command = sandbox.command(arguments);
        command.stdout(writer.try_clone().unwrap()).stderr(writer.try_clone().unwrap());
        assert!(command.status().unwrap().success(), "{arguments}");
    }
    assert_says(&sandbox.read("s/events.jsonl"), "\"finished\"");
}

#[test]
fn a_session_needs_neither_its_place_nor_its_cache_nor_its_data_file() {
    let sandbox = Sandbox::finished();
    let expected = rules(&sandbox, "s");
    unfinish(&sandbox);
    std::fs::remove_dir_all(sandbox.path("s/cache")).unwrap();
    std::fs::rename(sandbox.path("s"), sandbox.path("moved")).unwrap();
    sandbox.write("train.jsonl", "something else now");
    sandbox.ok("resume moved --headless");
    assert_eq!(rules(&sandbox, "moved"), expected);
}

#[test]
fn a_changed_training_sample_is_refused() {
    let sandbox = Sandbox::finished();
    unfinish(&sandbox);
    sandbox.write("s/train-1.json", sandbox.read("s/train-1.json").replacen("TALENT", "HERO", 1));
    assert_says(&sandbox.refused("resume s --headless"), "train-1.json has changed since the run");
}

#[test]
fn a_lost_or_damaged_finder_is_fitted_again() {
    let sandbox = Sandbox::finished();
    sandbox.write("text.txt", "Eamon Tierlan dropped the binoculars into the Seine.");
    let expected = sandbox.ok("apply s text.txt");
    for part in ["finder-", "gate-"] {
        let files = sandbox.files("s").into_keys();
        let fitted = files.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(part));
        fitted.for_each(|path| std::fs::write(path, "{").unwrap());
        assert_says(&sandbox.refused("apply s text.txt"), "`bcl resume --headless s` fits one");
        sandbox.ok("resume --headless s");
        assert_eq!(sandbox.ok("apply s text.txt"), expected);
    }
}

#[test]
fn a_changed_model_is_refused_and_a_moved_one_can_be_named() {
    let sandbox = Sandbox::finished();
    let expected = rules(&sandbox, "s");
    sandbox.ok("export s --format pack --output pack");
    unfinish(&sandbox);
    std::fs::rename(sandbox.path("model"), sandbox.path("elsewhere")).unwrap();
    assert_says(&sandbox.refused("resume s --headless"), "there is no model");

    RandomModel { seed: 7, ..RandomModel::tiny() }.write(&sandbox.path("model")).unwrap();
    for arguments in ["resume s --headless", "apply pack train.jsonl"] {
        assert_says(&sandbox.refused(arguments), "does not have the weights");
    }
    sandbox.ok("resume s --headless --model elsewhere");
    assert_eq!(rules(&sandbox, "s"), expected);
}

#[test]
fn a_session_in_use_can_be_read_but_not_written() {
    let sandbox = Sandbox::finished();
    let (held, before) =
        (bcl::internal::session::Session::open(&sandbox.path("s")).unwrap(), sandbox.files("s"));
    for arguments in ["resume s --headless", &format!("{RUN} s")] {
        assert_says(&sandbox.refused(arguments), "in use by another bcl");
    }
    sandbox.ok("export s --format pack");
    sandbox.ok("resume s --at 1 --session fork --headless");
    assert!(sandbox.files("s") == before);
    drop(held);
    sandbox.ok("resume s --headless");
}

#[test]
fn of_two_runs_that_race_for_a_folder_one_wins() {
    let sandbox = Sandbox::finished();
    let start =
        || sandbox.command(&format!("{RUN} raced")).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut codes = [start(), start()].map(|child| child.unwrap().wait().unwrap().code());
    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    assert_eq!(rules(&sandbox, "raced"), rules(&sandbox, "s"));
}

#[test]
fn damage_in_the_middle_names_its_line_and_what_precedes_it_goes_on() {
    let sandbox = Sandbox::finished();
    let (expected, journal) = (rules(&sandbox, "s"), sandbox.read("s/events.jsonl"));
    let line = 1 + journal.lines().position(|line| line.contains("\"weighed\"")).unwrap();
    let damaged = journal.replacen(r#""weights":[{"id":"#, r#""weights":[{"id":1"#, 1);
    sandbox.write("s/events.jsonl", &damaged);

    let refusal = sandbox.refused("resume s --headless");
    assert_says(&refusal, &format!("events.jsonl, line {line}: it has been altered"));
    assert_says(&refusal, "--at last --session NEW");
    sandbox.ok("resume s --at last --session NEW --headless");
    assert_eq!((rules(&sandbox, "NEW"), sandbox.read("s/events.jsonl")), (expected, damaged));
}

#[test]
fn a_broken_rules_file_changes_nothing() {
    let sandbox = Sandbox::finished();
    sandbox.write("broken.yaml", "labels:\n  SET: {rules: [r]}\n  STAGE: {rules: [t]}\n");
    let before = sandbox.files("");
    for arguments in
        ["resume s --max-train 40", "resume s --at 1 --session fork", "run train.jsonl --model ./model"]
    {
        assert_says(&sandbox.refused(&format!("{arguments} --rules broken.yaml")), "broken.yaml, line 3");
    }
    assert!(sandbox.files("") == before && !sandbox.path("fork").exists());
}
