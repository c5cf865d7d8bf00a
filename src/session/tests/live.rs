//! The worker, with a real model.

use std::path::Path;
use std::sync::{Arc, mpsc};

use proptest::prelude::*;

use super::changes::{assert_orderly, curation};
use super::gesture::gestures;
use super::{Live, RUN, Run, cases, is_idle};
use crate::data::Kind;
use crate::engine::{Device, Hardware};
use crate::export::{self, Format};
use crate::session::*;

fn events(entries: &[Entry]) -> Vec<&Event> {
    entries.iter().map(|entry| &entry.event).collect()
}

fn assert_pack_predicts_as_its_session(folder: &Path, state: &State) {
    let output = folder.join("pack");
    export::write(Format::Pack, &[], state, Some(folder), &output).unwrap();
    let pack = Pack::open(&output).unwrap();
    let hardware = Hardware { device: Device::default(), precision: pack.precision() };
    let mut extractor = pack.load(None, hardware, Arc::new(|_, _| {})).unwrap();
    let texts: Vec<_> = state.dev.iter().map(|record| record.text.as_str()).collect();
    assert_eq!(extractor.extract(&texts).unwrap(), state.outcome().unwrap().predicted);
}

#[test]
fn a_pack_predicts_exactly_as_its_session() {
    assert!(RUN.state.outcome().unwrap().score.total.hits > 0);
    assert_pack_predicts_as_its_session(RUN.copy(RUN.entries.len()).path(), &RUN.state);
}

#[test]
fn the_same_seed_gives_the_same_run() {
    assert_eq!(events(&Run::new().entries), events(&RUN.entries));
}

#[test]
fn a_fork_with_no_cache_goes_on_as_its_origin_did() {
    let (origin, fork) = (RUN.copy(RUN.entries.len()), tempfile::tempdir().unwrap());
    let before = super::files(origin.path());
    let session = Session::fork(Some(origin.path()), &RUN.entries[..RUN.until(2)], fork.path()).unwrap();
    Live::start(session, Options::default()).settle();
    assert_eq!(events(&Recording::read(fork.path()).unwrap().entries), events(&RUN.entries));
    assert!(super::files(origin.path()) == before);
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..cases(4) })]

    /// Commands arrive while the worker is busy, and need not wait for each other.
    #[test]
    fn any_commands_replayed_give_the_live_state(gestures in gestures(40), controls: [u8; 40]) {
        let (folder, mut live) = RUN.reopen(RUN.until(1));
        for (gesture, control) in gestures.iter().zip(controls) {
            let change = gesture.change(&live.state);
            let question = Command::Ask(Query::Preview(change.clone()));
            let controls = [Command::Step, Command::Resume, Command::Pause, Command::Review(control > 127), question];
            live.handle.send(controls[usize::from(control) % controls.len()].clone());
            let interrupts = control % 2 == 0;
            live.follow(|update| interrupts || matches!(update, Update::Entry(_) | Update::Refused(_)) || is_idle(update));
            live.handle.send(Command::Change(change));
        }
        let state = live.quit();
        let replayed = Recording::read(folder.path()).unwrap();
        let is_human = |event: &&Event| matches!(event, Event::Changed { by_hand: true, .. } | Event::Undone | Event::Redone);
        let confirmed = events(&replayed.entries).into_iter().filter(is_human).count();
        prop_assert_eq!(confirmed + live.refusals.len(), gestures.len());
        prop_assert!(replayed.whole().unwrap() == state);
        prop_assert_eq!(state.standing, state.outcome().map(|outcome| outcome.standing));
        state.history.iter().for_each(|point| assert_orderly(&point.rules));
        assert_pack_predicts_as_its_session(folder.path(), &state);
    }

    #[test]
    fn undo_restores_the_rules_and_the_predictions(gestures in gestures(16)) {
        let (_folder, mut live) = RUN.reopen(RUN.until(2));
        let seen = |state: &State| (curation(state), state.outcome().unwrap().predicted);
        let before = seen(&live.state);
        for gesture in gestures {
            let _ = live.change(gesture.change(&live.state));
        }
        while live.change(Change::Undo).is_ok() {}
        prop_assert_eq!(seen(&live.state), before);
    }
}

#[test]
fn a_veto_never_returns_and_a_pin_never_leaves() {
    let (_folder, mut live) = RUN.reopen(RUN.until(0));
    let first = live.state.rules.clone();
    let later = RUN.state.lineage.values().filter(|rule| first.get(rule.id).is_none());
    let vetoed: Vec<_> = later.filter(|rule| first.twin(first.kind(rule), &rule.text).is_none()).collect();
    let is_dropped = |id| RUN.state.history.iter().any(|point| point.rules.get(id).is_none());
    let pinned: Vec<_> = first.rules.iter().map(|rule| rule.id).filter(|&id| is_dropped(id)).collect();
    assert!(!vetoed.is_empty() && !pinned.is_empty());
    for rule in &vetoed {
        let _ =
            live.change(Change::Veto { label: rule.label, text: format!(" {} ", rule.text.to_uppercase()) });
    }
    pinned.iter().for_each(|&rule| live.change(Change::Pin { rule, pinned: true }).unwrap());
    live.obey(Command::Resume);
    let _ = live.change(Change::Restore { point: 0 });

    assert_eq!(live.state.phase, Phase::Finished);
    for rules in live.state.history.iter().map(|point| &point.rules) {
        assert!(pinned.iter().all(|&id| rules.get(id).is_some()));
    }
    for rule in live.state.lineage.values().filter(|rule| first.get(rule.id).is_none()) {
        assert!(vetoed.iter().all(|old| (old.label, &old.text) != (rule.label, &rule.text)), "{rule:?}");
    }
}

#[test]
fn what_a_review_shows_is_what_happens_even_after_quitting() {
    let (folder, mut live) = RUN.reopen(RUN.until(0));
    live.obey(Command::Step);
    let before = live.quit();
    let Phase::Review(proposal) = &before.phase else { panic!("{:?}", before.phase) };

    let mut live =
        Live::start(Session::open(folder.path()).unwrap(), Options { review: true, ..Options::default() });
    live.settle();
    assert_eq!(live.state.phase, before.phase);
    live.obey(Command::Resume);
    assert_eq!(live.state.history.last().unwrap().rules, before.rules.resampled(proposal));
}

#[test]
fn a_change_is_on_disk_before_it_is_confirmed_and_outlives_a_panic() {
    let (folder, (sender, updates)) = (RUN.copy(RUN.entries.len()), mpsc::channel());
    let (path, rule) = (folder.path().to_owned(), RUN.state.rules.rules[0].id);
    // Updates are delivered on the worker's thread, so this panics there.
    let sink = move |update| match update {
        Update::Entry(entry) => {
            sender.send(Ok(Recording::read(&path).unwrap().entries.last() == Some(&entry))).unwrap();
            panic!("a fault in the worker");
        }
        Update::Ended(why) => sender.send(Err(why)).unwrap(),
        _ => {}
    };
    let commands = vec![Command::Change(Change::Pin { rule, pinned: true })];
    let _handle = Handle::spawn(Session::open(folder.path()).unwrap(), Options::default(), commands, sink);
    assert_eq!(updates.recv().unwrap(), Ok(true));
    assert!(updates.recv().unwrap().unwrap_err().unwrap().contains("everything confirmed is saved"));
    assert!(Session::open(folder.path()).unwrap().state().rules.get(rule).unwrap().pinned);
}

#[test]
fn a_crash_in_the_middle_of_a_change_leaves_no_trace_of_it() {
    let (folder, mut live) = RUN.reopen(RUN.entries.len());
    live.change(Change::Mention { text: "the".to_owned(), is: Some(true) }).unwrap();
    let mentions = |state: &State| state.slate.as_ref().unwrap().count(Kind::Entity);
    assert!(mentions(&live.quit()) > mentions(&RUN.state));

    let entries = Recording::read(folder.path()).unwrap().entries;
    for count in RUN.entries.len() + 1..entries.len() {
        std::fs::write(folder.path().join(journal::FILE), Recording::to_bytes(&entries[..count]).unwrap())
            .unwrap();
        let state = Live::paused(Session::open(folder.path()).unwrap()).quit();
        assert_eq!(state.outcome().unwrap().predicted, RUN.state.outcome().unwrap().predicted);
        assert_eq!(state.standing, RUN.state.standing);
    }
}
