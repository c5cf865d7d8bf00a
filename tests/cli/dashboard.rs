//! The dashboard of the real binary, driven by keys.
#![cfg(unix)]

use std::process::Command;
use std::sync::{Arc, RwLock};

use bcl::internal::filter::wording;
use bcl::internal::session::{Event, Recording, State};
use bcl::internal::tui::{self, Config, Opening};

use crate::mock::{MAGNET, Mock, usual};
use crate::sandbox::{RUN, Sandbox, assert_says};
use crate::terminal::Terminal;

const SMALL_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CLEAR_LINE: &str = "\x15";

/// bcl with a configuration file of the test's own.
fn command(sandbox: &Sandbox, config: &str, arguments: &str) -> Command {
    sandbox.write("config.yaml", config);
    let mut command = sandbox.command(arguments);
    command.env("BCL_CONFIG", "config.yaml");
    command
}

fn state(sandbox: &Sandbox, session: &str) -> State {
    Recording::read(&sandbox.path(session)).unwrap().state
}

/// Opens a dialog, and commits it once it has shown its effect.
#[track_caller]
fn steer(terminal: &mut Terminal, keys: &str, title: &str, news: &str) {
    let has_effect = |text: &str| text.split("what if").nth(1).is_some_and(|rest| rest.contains("Dev F1 "));
    terminal.press(keys).wait(title).until(has_effect).press("\r").wait(&format!("✓ {news}"));
}

#[test]
fn pinned_and_edited_rules_survive_and_a_vetoed_one_never_returns() {
    let sandbox = Sandbox::empty();
    let mut run = command(
        &sandbox,
        &format!("model: {SMALL_MODEL}"),
        "run --demo --max-train 60 --max-dev 30 --review --session s",
    );
    // This test needs the real model, from the usual cache.
    for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE"] {
        match std::env::var_os(name) {
            Some(value) => run.env(name, value),
            None => run.env_remove(name),
        };
    }
    let mut terminal = Terminal::open(&run);
    terminal.wait("REVIEW").wait("Resampling waits");
    steer(&mut terminal, "p", "Pin \"", "pinned");
    steer(&mut terminal, &format!("]e{CLEAR_LINE}stage gewgaw"), "Edit \"", "edited");
    steer(&mut terminal, "]awheeled contraption", "Add a rule", "added");
    steer(&mut terminal, "]v", "Veto \"", "vetoed");
    terminal.wait("REVIEW").press("r ").wait("FINISHED").press("q");
    assert_says(&terminal.ended(0), "bcl resume s");

    let Recording { entries, state, .. } = Recording::read(&sandbox.path("s")).unwrap();
    assert_eq!(state.model.name, SMALL_MODEL);
    let [pin, edit, add, veto] = &state.undo[..] else { panic!("{:?}", state.undo) };
    let last_change = entries.iter().rposition(|entry| matches!(entry.event, Event::Changed { .. })).unwrap();
    let later: Vec<_> = state.history.iter().filter(|point| point.entries > last_change).collect();
    assert!(later.len() > 3 && later[0].rules != state.rules, "the run must have resampled since");
    let export = sandbox.ok("export s --format rules");
    for step in [pin, edit, add] {
        let rule = &step.patch.after.rules[0];
        assert!(later.iter().all(|point| point.rules.get(rule.id).is_some_and(|kept| kept.pinned)));
        assert_says(&export, &format!("text: {},", rule.text));
    }
    assert_eq!(edit.patch.after.rules[0].parent, Some(edit.patch.before.rules[0].id));
    let vetoed = &veto.patch.before.rules[0];
    for rule in later.iter().flat_map(|point| point.rules.of(vetoed.label)) {
        assert_ne!(wording::key(&rule.text), wording::key(&vetoed.text));
    }
    let section = export.split(&format!(" {}:\n", state.rules.labels[vetoed.label].name)).nth(1).unwrap();
    assert!(!section.split("vetoed:").next().unwrap().contains(&format!("text: {},", vetoed.text)));
}

#[test]
fn a_finished_session_is_curated_exported_and_given_more_data() {
    let sandbox = Sandbox::finished();
    let mut terminal = Terminal::open(&command(&sandbox, "keys: {weigh: W}", "resume s"));
    terminal.wait("FINISHED");
    steer(&mut terminal, "az", "Add a rule", "added");
    steer(&mut terminal, "Wk", "Weigh \"z\"", "set the weight");
    steer(&mut terminal, "m", "Move \"z\"", "moved");
    steer(&mut terminal, "u", "Undo", "undid: moved");
    steer(&mut terminal, "F\rl", "Lower finds more", "set the least");
    terminal.press("aZ").wait("is already a rule").press("\r\x1b").until(|text| !text.contains("what if"));
    terminal.press("b\x05, x").wait("the editor, line").press("\x1b").wait("throws your edits away");
    terminal.press("\x1b").until(|text| !text.contains("what if"));
    terminal.press("2").wait("Rules that voted").press("cd\r").wait("✓ corrected dev sentence");
    terminal.press("3\x1b[200~Ada ate soup.\x1b[201~").wait("reading").wait("As the rules read it");
    terminal.press("\raa\r").wait("✓ added an example");
    terminal.press(&format!("x\r{CLEAR_LINE}seeds.yaml\r")).wait("already exists");
    terminal.press(&format!("{CLEAR_LINE}mine.yaml\r")).wait("✓ wrote mine.yaml");
    assert_eq!(sandbox.read("mine.yaml"), sandbox.ok("export s --format rules"));
    terminal.press("D\r").wait("✓ Reading").press("q").ended(0);
    let state = state(&sandbox, "s");
    assert!(state.supply.sentences > 16 && state.examples.len() == 1);
}

#[test]
fn the_papers_method_is_paused_stepped_and_steered() {
    // The run stays where it is for as long as the server holds its answers back.
    let (sandbox, gate) = (Sandbox::new(), Arc::new(RwLock::new(())));
    let (closed, gate) = (gate.write().unwrap(), gate.clone());
    let mock = Mock::start(move |request| {
        drop((request.number >= 3).then(|| gate.read()));
        usual(request)
    });
    let mut terminal = Terminal::open(&sandbox.command(&mock.run("s").replace("--headless", "")));
    terminal.wait("describing").press(" ").wait("PAUSED");
    drop(closed);
    terminal.press("n").wait("REVIEW").wait("Resampling waits");
    steer(&mut terminal, &format!("a{MAGNET}"), "Add a rule", "added");
    terminal.wait("REVIEW").press("2").wait("None: they are read together");
    terminal.press(" ").wait("FINISHED").press("q").ended(0);
    assert!(state(&sandbox, "s").rules.rules.iter().any(|rule| &*rule.text == MAGNET && rule.pinned));
}

#[test]
fn a_replay_forks_a_new_session_and_leaves_the_original_untouched() {
    let sandbox = Sandbox::finished();
    let (before, all) = (sandbox.files("s"), state(&sandbox, "s").entries);
    let mut terminal = Terminal::open(&command(&sandbox, "", "replay s"));
    terminal.wait("REPLAY").press("$").wait(&format!("{all}/{all}")).press("v").wait("cannot be changed");
    terminal.press("0>>f").wait("forked").wait("PAUSED").press("q");
    assert_says(&terminal.ended(0), "bcl resume sessions/train-jsonl-1");
    assert_eq!(state(&sandbox, "sessions/train-jsonl-1").iteration, 1);
    assert!(sandbox.files("s") == before);
}

#[test]
fn the_recorded_demo_plays_with_no_model_and_through_any_resize() {
    let sandbox = Sandbox::empty();
    let mut terminal = Terminal::open(&command(&sandbox, "", ""));
    terminal.wait("model tokens").press("jj\r").wait("REPLAY").press("+++++").wait("Finished");
    terminal.resize(30, 8).wait("The terminal is 30×8").resize(200, 60).wait("All labels");
    terminal.press("4").wait("vetoed").press("q");
    assert!(!terminal.ended(0).contains("resume"));
}

#[test]
fn a_run_that_cannot_begin_says_why_and_leaves_the_terminal_sane() {
    let sandbox = Sandbox::new();
    let left = Terminal::open(&command(&sandbox, "", "run --demo --model ./absent --session s")).ended(1);
    assert_says(&left, "there is no model folder");
    assert!(!left.contains("resume") && !sandbox.path("s").exists());

    let mut terminal = Terminal::open(&command(&sandbox, "model: ./absent", ""));
    terminal.wait("Run the demo").press("\r").wait("there is no model folder").wait("Open a data file");
    terminal.press("jjj\rtrain\r").wait("Start the run").wait("TALENT").press("q").ended(0);

    sandbox.write("theme.yaml", "good: green\nbad: rde\n");
    let left = Terminal::open(&command(&sandbox, "", "run --demo --theme theme.yaml --session s")).ended(1);
    assert_says(&left, "theme.yaml, line 2");
    assert!(!sandbox.path("s").exists());
}

#[test]
fn a_signal_restores_the_terminal_and_says_how_to_resume() {
    let sandbox = Sandbox::new();
    let mut terminal =
        Terminal::open(&command(&sandbox, "", &format!("{} s", RUN.replace("--headless", "--review"))));
    assert_says(&terminal.wait("REVIEW").terminate().ended(1), "bcl resume s");
    sandbox.ok("resume s");
}

/// The test runs itself in the terminal, where it replays a recording whose last entry is unsound.
#[test]
fn a_panic_restores_the_terminal_and_is_then_shown() {
    if std::env::var_os("BCL_TEST_PANICS").is_some() {
        let mut recording = tui::demo().unwrap();
        recording.entries.push(recording.entries[0].clone());
        let config = Config::parse("".as_ref(), "").unwrap();
        return tui::show(config, Opening::Replay(Box::new(recording), None)).unwrap();
    }
    let (sandbox, mut itself) = (Sandbox::empty(), Command::new(std::env::current_exe().unwrap()));
    itself.args(["a_panic_restores_the_terminal", "--nocapture", "--format=terse"]);
    // A backtrace would push the message off the screen.
    itself.env("BCL_TEST_PANICS", "1").env("RUST_LIB_BACKTRACE", "0");
    let mut terminal = Terminal::open(itself.current_dir(sandbox.path("")));
    let left = terminal.wait("REPLAY").press("$").ended(101);
    ["a recording is sound", "This is a bug in bcl"].iter().for_each(|words| assert_says(&left, words));
}
