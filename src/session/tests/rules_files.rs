//! Rules written out, edited and brought back.

use std::sync::Arc;

use proptest::prelude::*;

use super::gesture::{curated, gestures};
use super::{RUN, cases, pretend};
use crate::data::{Kind, printable};
use crate::filter::{Label, Origin, Rule, RuleSet, wording};
use crate::session::{Change, NoChange, rules_file};

fn import(yaml: &str) -> Change {
    Change::Import { name: "some/where/r.yaml".to_owned(), yaml: yaml.to_owned() }
}

/// Without what only a session knows.
fn anonymous(rules: &RuleSet) -> RuleSet {
    let rule = |rule: &Arc<Rule>| Rule {
        id: 0,
        prior: 0.0,
        origin: Origin::Imported,
        parent: None,
        ..Rule::clone(rule)
    };
    RuleSet { rules: rules.rules.iter().map(rule).map(Arc::new).collect(), ..rules.clone() }
}

fn assert_round_trip(rules: &RuleSet) {
    let yaml = rules_file::write(rules).unwrap();
    assert!(yaml.split('\n').all(|line| printable(line) == line), "{yaml:?}");
    let read =
        rules_file::complete("r.yaml", &yaml, true).unwrap_or_else(|error| panic!("{error:#}\n{yaml}"));
    assert_eq!(anonymous(&read), anonymous(rules), "{yaml}");
}

fn awkward_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[ -~]{1,6}",
        ".{1,40}",
        "[a \n\t\u{1b}\u{85}\u{202e}\u{2028}\u{feff}'\"\\\\#:]{1,8}",
        "null|~|<<|yes|No|true|1e3|0x1F|1_000|\\.inf|\\.nan|1999|2020-01-01|---|= a|a{119}",
    ]
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn an_unedited_file_changes_nothing(gestures in gestures(25)) {
        let state = curated(&gestures);
        assert_round_trip(&state.rules);
        let refusal = state.plan(&import(&rules_file::write(&state.rules).unwrap())).unwrap_err();
        prop_assert!(refusal.is::<NoChange>(), "{refusal:#}");
    }
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn any_text_and_strength_round_trips(
        name in awkward_text(),
        text in awkward_text(),
        powers in [-7.0..7.0_f32, -7.0..7.0_f32],
        mean in 1e-7..1.0_f32,
    ) {
        let phrase = wording::tidy(&text);
        prop_assume!(!wording::key(&phrase).is_empty());
        let mut rules = RuleSet { labels: Arc::new(vec![Label::new(&name, Kind::Entity)]), ..RuleSet::default() };
        Arc::make_mut(&mut rules.finding).never.push(text);
        for (id, (text, power)) in (1..).zip([&phrase, "plain words"].into_iter().zip(powers)) {
            let mut rule = Rule { mean, ..Rule::new(id, 0, text, Origin::Typed) };
            rule.set_strength(10_f32.powf(power));
            rules.put(rule);
        }
        assert_round_trip(&rules);
    }
}

#[test]
fn a_file_by_hand_needs_only_phrases_and_leaves_other_labels_alone() {
    let (mut state, old) = (RUN.state.clone(), &RUN.state.rules);
    let label = old.label(Kind::Entity, "SET").unwrap();
    let kept = &old.of(label)[0];
    let yaml = format!(
        "labels:\n  SET:\n    rules:\n      - {}\n      - moon base\n    vetoed: [crater]\n",
        kept.text
    );
    pretend(&mut state, &import(&yaml)).unwrap();

    let added = state.rules.twin(Kind::Entity, "moon base").unwrap();
    assert!(added.pinned && added.label == label && state.rules.is_vetoed(label, "Craters"));
    assert_eq!((state.rules.of(label).len(), state.rules.get(kept.id)), (2, Some(kept)));
    assert!((0..old.labels.len()).all(|other| other == label || state.rules.of(other) == old.of(other)));
    assert_eq!(state.undo.last().unwrap().summary, "took the rules from r.yaml");
    assert!(state.plan(&import(&yaml)).unwrap_err().is::<NoChange>());
}

#[test]
fn a_veto_or_a_listed_string_goes_only_when_a_file_says_so() {
    let mut state = RUN.state.clone();
    let set = |rules: &str, rest: &str| import(&format!("labels: {{SET: {{rules: [{rules}]{rest}}}}}"));
    let first = "labels: {SET: {rules: [quay], vetoed: [moon]}}\nfinding: {never: [Monday]}";
    pretend(&mut state, &import(first)).unwrap();
    pretend(&mut state, &import("labels: {SET: {rules: [pier]}}\nfinding: {threshold: 0.77}")).unwrap();
    assert_eq!((state.rules.finding.threshold, &state.rules.finding.never[0][..]), (0.77, "Monday"));
    assert!(format!("{:#}", state.plan(&set("moons", "")).unwrap_err()).contains("is vetoed"));
    pretend(&mut state, &set("moons", ", vetoed: []")).unwrap();
    assert!(state.rules.vetoes.is_empty());
}

#[test]
fn a_broken_file_names_its_line() {
    let set = |rest: &str| format!("labels:\n  SET:\n    rules:\n    - moon base\n{rest}\n");
    let many: String = (0..500).map(|number| format!("    - kind {number}\n")).collect();
    for (yaml, line, cause) in [
        (set("    - {text: quay, wieght: 1}"), 5, "wieght"),
        (set("    - {text: quay, weight: heavy}"), 5, ""),
        (set("    - {text: quay, weight: -1}"), 5, "above 0"),
        (set("    - {weight: 1}"), 5, "text"),
        (set("    - {text: ' '}"), 5, "empty"),
        (set("    - Moon  Bases"), 5, "already a rule of SET"),
        (set("    - {text: quay"), 5, ""),
        (set("\t- quay"), 4, "tab"),
        (set(&format!("    - {}", "x".repeat(121))), 5, "at most 120"),
        (set(&many), 504, "at most 500 rules"),
        (set("    vetoed: [moon base]"), 4, "is vetoed"),
        (set("  SET:\n    rules: [quay]"), 5, "SET"),
        (set("  PLACE:\n    rules: [quay]"), 5, "no label PLACE; it has CRAFT"),
        (set("  HERO:\n    rules: []"), 5, "no rule left"),
        (set("relations:\n  CALL:\n    arguments: [[TALENT, PLACE]]"), 6, "no label PLACE"),
        (set("relations:\n  CALL: {symmetric: true, rules: [visits]}"), 6, "only a new run"),
        (set("finding: {threshold: 7}"), 5, "lies between"),
        (set("finding: {always: [Oslo], never: [Oslo]}"), 5, "both"),
        (set("format: 2\nnovelty: 1"), 5, "has format 2"),
        ("[".repeat(100_000), 1, ""),
        (String::new(), 1, ""),
    ] {
        let refusal = format!("{:#}", RUN.state.plan(&import(&yaml)).unwrap_err());
        assert!(refusal.contains(&format!("r.yaml, line {line}: ")) && refusal.contains(cause), "{refusal}");
    }
}
