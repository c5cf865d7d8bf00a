//! The paper's method: its schedule, steering, transfer, and `bcl compare`.

use std::sync::mpsc;
use std::time::Duration;

use bcl::internal::data::Kind;
use bcl::internal::engine::RandomModel;
use bcl::internal::reader::prompt::{Endpoint, Limits, Server};
use bcl::internal::session::{
    Answer, Change, Command, Event, Handle, Options, Phase, Query, Recording, Session, State, Status, Update,
};
use serde_json::{Value, json};

use crate::mock::{MAGNET, Mock, Request, Response, usual, with_scores};
use crate::sandbox::{Sandbox, assert_says, success};

const LOCAL: &str = "run train.jsonl --method paper --task entities --model ./model --particles 2 --batch 2 \
                     --max-train 8 --max-dev 2 --headless --session";

fn state(sandbox: &Sandbox, name: &str) -> State {
    Recording::read(&sandbox.path(name)).unwrap().state
}

#[test]
fn a_local_run_forks_to_the_same_end_and_its_pack_predicts_as_it_did() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.ok(&format!("{LOCAL} s")), "label names alone");
    sandbox.ok("resume s --at 0 --session fork --headless");
    let (run, fork) = (state(&sandbox, "s"), state(&sandbox, "fork"));
    assert_eq!((&run.rules, run.standing, run.settings.seed), (&fork.rules, fork.standing, 42));

    assert_says(&success(&mut sandbox.command("export s -f pack -o pack")).1, "holds sentences");
    sandbox
        .write("dev.jsonl", run.dev.iter().map(|record| format!("{}\n", json!(record))).collect::<String>());
    let applied = sandbox.ok("apply pack dev.jsonl");
    let applied: Vec<bcl::internal::data::Record> =
        applied.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(applied, run.outcome().unwrap().predicted);
    for format in ["prompt", "html", "csv", "guidelines", "spacy", "session"] {
        assert_says(&sandbox.ok(&format!("export s -f {format}")), "TALENT");
    }
    assert_says(&sandbox.refused("eval s dev.jsonl --reader vote"), "only rules learned by vote");
}

#[test]
fn each_iteration_keeps_the_heavier_half_and_mutates_it_in_three_ways() {
    let sandbox = Sandbox::new();
    sandbox.ok(&Mock::start(with_scores).run("s").replace("--max-train 12", "--max-train 60"));
    let entries = Recording::read(&sandbox.path("s")).unwrap().entries;
    let (mut state, mut origins) = (State::start(&entries[0]).unwrap(), Vec::new());
    for entry in &entries[1..] {
        let before = state.clone();
        state.apply(entry).unwrap();
        match &entry.event {
            Event::Observed { read } => assert_eq!(*read, before.read + 4),
            Event::Resampled => {
                for label in
                    (0..state.rules.labels.len()).filter(|&label| !state.rules.labels[label].is_none())
                {
                    let heavier: Vec<_> =
                        before.rules.heaviest(label)[..2].iter().map(|rule| rule.id).collect();
                    let (kept, new): (Vec<_>, Vec<_>) =
                        state.rules.of(label).iter().partition(|rule| heavier.contains(&rule.id));
                    assert_eq!((kept.len(), new.len()), (2, 2));
                    assert!(new.iter().all(|rule| heavier.contains(&rule.parent.unwrap())));
                    assert!(
                        (new.iter().map(|rule| state.rules.weight(rule)).sum::<f32>() - 0.5).abs() < 0.01
                    );
                    origins.extend(new.iter().map(|rule| format!("{:?}", rule.origin)));
                }
            }
            _ => {}
        }
    }
    origins.sort();
    origins.dedup();
    assert_eq!(origins, ["Fitted", "Generalised", "Refined"]);
    assert_eq!(state.iteration, 3, "this model's F1 never moves");
}

#[test]
fn a_change_is_previewed_by_the_model_and_its_predictions_follow_it() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(usual));
    sandbox.ok(&mock.run("s"));
    let limits = Limits {
        concurrency: 2,
        spacing: Duration::ZERO,
        budget: None,
        timeout: Duration::from_secs(60),
        patience: Duration::ZERO,
    };
    let server = Server::connect(Endpoint::new(&mock.url, None, false).unwrap(), limits, None, None).ok();
    let ((sender, updates), session) = (mpsc::channel(), Session::open(&sandbox.path("s")).unwrap());
    let mut state = session.state().clone();
    let handle =
        Handle::spawn(session, Options { server, ..Options::default() }, Vec::new(), move |update| {
            drop(sender.send(update))
        });
    let obey = |state: &mut State, command: Option<Command>| {
        command.into_iter().for_each(|command| handle.send(command));
        let mut last = None;
        loop {
            match updates.recv().unwrap() {
                Update::Entry(entry) => state.apply(&entry).unwrap(),
                Update::Answer(_, answer) => last = Some(answer),
                Update::Status(Status { task: None, .. }) => return last,
                Update::Status(_) => {}
                other => panic!("{other:?}"),
            }
        }
    };
    obey(&mut state, None);
    let (before, label) = (state.standing, state.rules.label(Kind::Entity, "TALENT").unwrap());
    let change = Change::Add { label, text: MAGNET.to_owned() };
    assert!(state.ballot(&state.rules).is_none() && state.preview(&change).unwrap().is_none());
    assert!(state.plan(&Change::Threshold { kind: Kind::Entity, score: 0.7 }).is_err());

    let answer = obey(&mut state, Some(Command::Ask(Query::Preview(change.clone()))));
    let Some(Answer::Preview(Some(preview))) = answer else { panic!("{answer:?}") };
    assert!(!preview.flips.is_empty() && preview.flips.iter().all(|flip| flip.after == ["TALENT"]));
    let asked = mock.requests().len();
    obey(&mut state, Some(Command::Change(change)));
    assert_eq!(
        (state.standing, state.history.last().unwrap().dev),
        (Some(preview.after), Some(preview.after))
    );
    obey(&mut state, Some(Command::Change(Change::Undo)));
    assert_eq!((state.standing, mock.requests().len()), (before, asked));

    obey(&mut state, Some(Command::Change(Change::Redo)));
    obey(&mut state, Some(Command::Step));
    let Phase::Review(proposal) = state.phase.clone() else { panic!("{:?}", state.phase) };
    let child = proposal.swaps.iter().find_map(|swap| swap.enters.clone()).unwrap();
    obey(
        &mut state,
        Some(Command::Change(Change::Veto { label: child.label, text: child.text.to_string() })),
    );
    let answer = obey(&mut state, Some(Command::Ask(Query::Extract("We met Quuxley.".to_owned()))));
    assert!(matches!(answer, Some(Answer::Extracted(record)) if record.entities[0].label == "TALENT"));
    let answer = obey(&mut state, Some(Command::Ask(Query::Suggest { label, text: "star".to_owned() })));
    assert!(matches!(answer, Some(Answer::Suggested(phrases)) if phrases.len() == 8));
    obey(&mut state, Some(Command::Resume));
    assert!(
        state.rules.twin(Kind::Entity, MAGNET).is_some()
            && state.rules.twin(Kind::Entity, &child.text).is_none()
    );
    assert!(sandbox.files("s").values().all(|bytes| !String::from_utf8_lossy(bytes).contains("Quuxley")));
}

#[test]
fn rules_learned_by_vote_go_to_another_model_through_the_prompt_reader() {
    let (sandbox, mock) = (Sandbox::finished(), Mock::start(usual));
    RandomModel { seed: 9, ..RandomModel::tiny() }.write(&sandbox.path("other")).unwrap();
    let eval = "eval s train.jsonl --sample 2 --json --model ./other";
    assert_says(&sandbox.refused(eval), "--reader prompt");
    assert_says(&sandbox.ok(&format!("{eval} --reader prompt")), "\"unparsed\": 0");

    sandbox.write("new.txt", "We flew to Oslo.");
    assert_says(
        &sandbox.ok(&format!("apply s new.txt --server {}", mock.url)),
        r#""start":11,"end":15,"label":"SET""#,
    );
    let instruction = mock.requests().pop().unwrap().body["messages"][0]["content"].to_string();
    let rules = state(&sandbox, "s").rules;
    rules.rules.iter().for_each(|rule| assert_says(&instruction, &format!(" {}", rule.text)));
    assert_says(&sandbox.refused(&format!("resume s --headless --server {}", mock.url)), "needs a new run");
}

fn rows(report: &Value, table: usize) -> Vec<&str> {
    report["tables"][table]["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["method"].as_str().unwrap())
        .collect()
}

#[test]
fn a_comparison_goes_on_after_an_interruption_and_then_asks_nothing_more() {
    let sandbox = Sandbox::new();
    let compare = |mock: &Mock, more: &str| {
        format!(
            "compare train.jsonl --test train.jsonl --task entities --max-train 12 --max-dev 4 --max-test 8 \
             --particles 2 --study ablation,size,batch,frequency --sizes 6 --batches 8 --patience 0 --server {} {more}",
            mock.url
        )
    };
    let failing =
        Mock::start(|request| if request.number < 200 { usual(request) } else { Response::Raw("") });
    assert_says(&sandbox.refused(&compare(&failing, "")), "the same command goes on");

    let mock = Mock::start(usual);
    let report: Value = serde_json::from_str(&sandbox.ok(&compare(&mock, "--format json"))).unwrap();
    assert!(mock.requests().iter().all(|request| !request.text().starts_with("def ")), "codeie was done");
    assert_eq!(rows(&report, 0), ["one-shot", "chatie", "codeie", "guidener", "retrieval", "paper"]);
    assert_eq!(
        rows(&report, 1)[1..],
        ["no weight update", "no selection", "no mutation", "shuffled rules"]
            .map(|twist| format!("paper, {twist}"))
    );
    assert_eq!(rows(&report, 4), ["paper", "paper, 6 sentences"]);
    assert_eq!(rows(&report, 5), ["paper", "paper, batches of 8"]);
    let (first, second) = (&report["tables"][0]["rows"][0], &report["tables"][0]["rows"][1]);
    assert!(first["f1"].as_f64() > Some(0.0) && first["p"].is_null() && second["p"].as_f64() < Some(1.0));
    assert_eq!((&first["tokens_per_sentence"], &second["tokens_per_sentence"]), (&json!(100), &json!(200)));

    let asked = mock.requests().len();
    let markdown = sandbox.ok(&compare(&mock, "--format markdown"));
    assert_says(&markdown, "### F1 by a mention's frequency in training\n\n| method ");
    assert_eq!(mock.requests().len(), asked + 3, "only the probes");

    let folder = std::fs::read_dir(sandbox.path("comparisons")).unwrap().next().unwrap().unwrap().path();
    let other = compare(&mock, &format!("--seed 2 --folder {}", folder.display()));
    assert_says(&sandbox.refused(&other), "other data or settings");
    let last = |name: &str| {
        Recording::read(&folder.join(name))
            .unwrap()
            .state
            .iterations()
            .next_back()
            .unwrap()
            .1
            .rules
            .rules
            .len()
    };
    assert!(last("paper-no-mutation") < last("paper") && last("paper") < last("paper-no-selection"));
}

#[test]
fn the_default_method_is_ablated_and_transferred() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(usual));
    let report = sandbox.ok(&format!(
        "compare train.jsonl --test train.jsonl --task entities --max-train 16 --max-dev 4 --max-test 4 --model ./model \
         --methods vote --study ablation --transfer mock --server {} --folder c --format json",
        mock.url
    ));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!((rows(&report, 1).len(), rows(&report, 2)), (5, vec!["one-shot", "vote+prompt"]));
    assert_eq!(mock.requests().len(), 3 + 2 * 4, "only the transfer leaves the machine");
    let has_example = |request: &Request| request.body["messages"][2]["role"] == "assistant";
    assert!(mock.requests()[3..].iter().all(has_example));

    let is_unmoved =
        |state: State| state.rules.rules.iter().all(|rule| rule.strength == state.lineage[&rule.id].strength);
    assert!(is_unmoved(state(&sandbox, "c/vote-no-weight-update")) && !is_unmoved(state(&sandbox, "c/vote")));
    let unselected = state(&sandbox, "c/vote-no-selection");
    assert_eq!(unselected.iterations().next_back().unwrap().1.rules.rules.len(), unselected.lineage.len());
}
