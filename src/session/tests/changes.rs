//! What changes do to a state, with no worker.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::Index;

use super::gesture::{curated, gestures};
use super::{RUN, cases, pretend};
use crate::data::{Entity, Kind, Record, Relation, Span};
use crate::filter::{NONE, RuleSet, wording};
use crate::session::{Change, Effect, State, flips};

/// All that a change can touch.
pub fn curation(state: &State) -> (RuleSet, Vec<Record>, Vec<Record>) {
    (state.rules.clone(), state.dev.to_vec(), state.examples.to_vec())
}

/// No vetoed rule, no two that say the same, and no two with one id.
pub fn assert_orderly(rules: &RuleSet) {
    let (mut keys, mut ids) = (HashSet::new(), HashSet::new());
    for rule in &rules.rules {
        assert!(!rules.is_vetoed(rule.label, &rule.text), "{rule:?} is vetoed");
        assert!(keys.insert((rules.kind(rule), wording::key(&rule.text))), "{rule:?} has a twin");
        assert!(ids.insert(rule.id), "{rule:?} shares its id");
    }
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn undo_and_redo_retrace_any_changes(gestures in gestures(25)) {
        let mut state = RUN.state.clone();
        let mut trail = vec![curation(&state)];
        for gesture in gestures {
            let change = gesture.change(&state);
            if !matches!(change, Change::Undo | Change::Redo) && pretend(&mut state, &change).is_ok() {
                trail.push(curation(&state));
            }
        }
        for earlier in trail.iter().rev().skip(1) {
            pretend(&mut state, &Change::Undo).unwrap();
            prop_assert_eq!(&curation(&state), earlier);
        }
        for later in &trail[1..] {
            pretend(&mut state, &Change::Redo).unwrap();
            prop_assert_eq!(&curation(&state), later);
        }
    }

    #[test]
    fn no_changes_leave_a_vetoed_rule_a_twin_or_a_bare_label(gestures in gestures(40)) {
        let rules = curated(&gestures).rules;
        assert_orderly(&rules);
        for (label, own) in rules.labels.iter().enumerate() {
            prop_assert!(own.is_none() || !rules.of(label).is_empty(), "{} is bare", own.name);
        }
    }

    #[test]
    fn restore_keeps_every_human_change(gestures in gestures(25), point: Index) {
        let before = curated(&gestures);
        let mut after = before.clone();
        let restored = pretend(&mut after, &Change::Restore { point: point.index(before.history.len()) });
        prop_assume!(restored.is_ok());
        for rule in before.rules.rules.iter().filter(|rule| rule.pinned || rule.origin.is_human()) {
            let kept = after.rules.get(rule.id).unwrap();
            prop_assert_eq!((&kept.text, kept.label, kept.pinned), (&rule.text, rule.label, rule.pinned));
            prop_assert!(!rule.fixed || kept == rule);
        }
        let judgements = before.undo.iter().filter(|step| !step.patch.restores);
        for rule in judgements.flat_map(|step| step.patch.removed()) {
            prop_assert!(after.rules.get(rule.id).is_none(), "{rule:?} came back");
        }
        prop_assert_eq!((&after.rules.vetoes, &after.rules.finding), (&before.rules.vetoes, &before.rules.finding));
        prop_assert_eq!((after.dev, after.examples), (before.dev, before.examples));
    }

    #[test]
    fn a_preview_shows_what_the_change_then_does(gestures in gestures(10)) {
        let (last, earlier) = gestures.split_last().unwrap();
        let mut state = curated(earlier);
        let change = last.change(&state);
        if let Ok(Some(preview)) = state.preview(&change) {
            pretend(&mut state, &change).unwrap();
            prop_assert_eq!(preview.after, state.outcome().unwrap().standing);
        }
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn evidence_agrees_with_taking_each_rule_away(gestures in gestures(12), shares_candidates: bool) {
        let mut state = curated(&gestures);
        if shares_candidates {
            let labels = std::sync::Arc::make_mut(&mut state.rules.labels);
            let names: Vec<_> = labels.iter().filter(|l| !l.is_none()).map(|l| l.name.clone()).collect();
            for label in labels.iter_mut().filter(|label| !label.is_none()) {
                label.with = names.iter().filter(|name| **name != label.name).cloned().collect();
            }
        }
        let (evidence, with) = (state.evidence().unwrap(), state.outcome().unwrap().predicted);
        for rule in &state.rules.rules {
            let mut rules = state.rules.clone();
            rules.remove(rule.id);
            let flips = flips(&state.dev, &state.outcome_of(&rules).unwrap().predicted, &with);
            let count = |effect| flips.iter().filter(|flip| flip.effect == effect).count();
            let own = &evidence[&rule.id];
            prop_assert_eq!((own.fixes, own.breaks), (count(Effect::Fixed), count(Effect::Broken)), "{:?}", rule);
        }
        let labelling = state.rules.rules.iter().filter(|rule| !state.rules.labels[rule.label].is_none());
        prop_assert_eq!(
            labelling.map(|rule| evidence[&rule.id].cases.len()).sum::<usize>(),
            with.iter().map(|record| record.entities.len() + record.relations.len()).sum::<usize>()
        );
    }
}

#[test]
fn restore_on_an_untouched_run_gives_exactly_the_earlier_rules() {
    for (at, point) in RUN.state.iterations().filter(|(_, point)| point.rules != RUN.state.rules) {
        let mut state = RUN.state.clone();
        pretend(&mut state, &Change::Restore { point: at }).unwrap();
        assert_eq!(state.rules, point.rules);
    }
}

#[test]
fn a_rule_that_rejects_has_the_rejected_candidates_as_its_cases() {
    let mut state = RUN.state.clone();
    let (before, none) = (state.evidence().unwrap(), state.rules.label(Kind::Entity, NONE).unwrap());
    let spare = state.rules.of_kind(Kind::Entity).filter(|rule| state.rules.of(rule.label).len() > 1);
    let rule = spare.max_by_key(|rule| before[&rule.id].right()).unwrap().id;
    pretend(&mut state, &Change::Move { rule, label: none }).unwrap();
    let after = &state.evidence().unwrap()[&rule];
    assert!(after.wrong() > 0 && after.breaks > 0, "{after:?}");
    assert!(after.cases.iter().all(|case| case.is_right == case.gold.is_empty()));
}

#[test]
fn an_impossible_change_is_explained() {
    let mut state = RUN.state.clone();
    let (name, sentence) = (state.rules.labels[0].name.clone(), state.dev[0].clone());
    while let [_, second, ..] = state.rules.of(0) {
        let text = second.text.to_string();
        pretend(&mut state, &Change::Veto { label: 0, text }).unwrap();
    }
    let last = state.rules.of(0)[0].clone();
    let marked = |end, label: &str| {
        let entity = Entity { span: Span { start: 0, end }, label: label.to_owned(), reason: None };
        Record { text: sentence.text.clone(), entities: vec![entity], ..Record::default() }
    };
    let dangling = vec![Relation { head: 0, tail: 7, label: "CALL".to_owned(), reason: None }];
    let correct = |record| Change::Correct { passage: 0, record };
    for (change, explanation) in [
        (Change::Veto { label: 0, text: last.text.to_string() }, "would have no rule left"),
        (Change::Move { rule: last.id, label: 1 }, "would have no rule left"),
        (Change::Add { label: 0, text: " - ".to_owned() }, "cannot be empty"),
        (Change::Veto { label: 0, text: String::new() }, "cannot be empty"),
        (Change::Add { label: 1, text: last.text.to_uppercase() }, "is already a rule of"),
        (Change::Add { label: 0, text: "x".repeat(121) }, "at most 120 characters"),
        (Change::Weigh { rule: last.id, weight: f32::NAN }, "between 0 and 1"),
        (Change::Threshold { kind: Kind::Entity, score: 1.5 }, "lies between"),
        (correct(marked(9999, &name)), "must lie in its sentence"),
        (correct(Record { relations: dangling, ..marked(2, &name) }), "must join two mentions"),
        (correct(marked(2, "UNHEARD OF")), "is not a label"),
        (correct(marked(2, NONE)), "is not a label"),
        (Change::Example(marked(2, &name)), "or in dev"),
        (Change::Example(Record { text: "word ".repeat(201), ..marked(2, &name) }), "at most 1000"),
        (Change::Redo, "nothing to redo"),
    ] {
        let refusal = state.plan(&change).unwrap_err().to_string();
        assert!(refusal.contains(explanation), "{change:?}: {refusal}");
    }
}
