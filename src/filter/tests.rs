use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::data::{Kind, Span};

const PLACE: usize = 0;
const TEAM: usize = 1;
const REJECT: usize = 2;

fn rule_set(rules: &[(usize, &str)]) -> RuleSet {
    let labels = ["PLACE", "TEAM", NONE].map(|name| Label::new(name, Kind::Entity));
    let mut set = RuleSet { labels: Arc::new(labels.to_vec()), ..RuleSet::default() };
    for (id, &(label, text)) in (1..).zip(rules) {
        set.put(Rule { mean: 1.0, ..Rule::new(id, label, text, Origin::Described) });
    }
    set
}

fn answered(affinities: &[f32]) -> Vec<usize> {
    (0..affinities.len()).filter(|&at| affinities[at] > 0.03).collect()
}

/// Ten places and then ten teams, with each phrase's affinity on the one and on the other.
fn observations(phrases: &[(&str, f32, f32)]) -> Observations {
    let column =
        |&(text, place, team): &(&str, f32, f32)| (Arc::from(text), [[place; 10], [team; 10]].concat());
    let gold = [[PLACE; 10], [TEAM; 10]].concat();
    Observations {
        kind: Kind::Entity,
        gold,
        sentences: (0..20).collect(),
        answers: phrases.iter().map(|phrase| (phrase.0.into(), answered(&column(phrase).1))).collect(),
        affinities: phrases.iter().map(column).collect(),
    }
}

fn resampled(rules: &RuleSet, seen: &Observations, challengers: &[(usize, &str)]) -> RuleSet {
    let challengers: Vec<_> =
        challengers.iter().map(|&(label, text)| Rule::new(0, label, text, Origin::Refined)).collect();
    let mut proposal = Proposal::default();
    resample(rules, seen, &challengers, &mut 1000, &mut proposal);
    rules.resampled(&proposal)
}

fn texts(rules: &RuleSet, label: usize) -> Vec<&str> {
    rules.of(label).iter().map(|rule| &*rule.text).collect()
}

#[test]
fn a_rule_that_discriminates_outweighs_one_that_does_not() {
    let mut rules = rule_set(&[(PLACE, "city"), (PLACE, "name"), (TEAM, "club")]);
    rules.reweigh(&weigh(
        &rules,
        &observations(&[("city", 0.5, 0.01), ("name", 0.2, 0.2), ("club", 0.01, 0.3)]),
    ));
    let [city, name] = [1, 2].map(|id| rules.weight(rules.get(id).unwrap()));
    assert!(city > 2.0 * name, "{city} against {name}");
}

#[test]
fn a_challenger_enters_only_the_label_that_it_describes() {
    let rules = rule_set(&[(PLACE, "city"), (TEAM, "name")]);
    let seen =
        observations(&[("city", 0.3, 0.1), ("name", 0.05, 0.06), ("club", 0.0, 0.5), ("airport", 0.4, 0.0)]);
    let after = resampled(&rules, &seen, &[(TEAM, "club"), (TEAM, "airport")]);
    assert_eq!(texts(&after, TEAM), ["club", "name"]);
    assert_eq!(after.twin(Kind::Entity, "club").unwrap().like.as_deref(), Some("TEAM"));
}

#[test]
fn a_word_that_discriminates_but_describes_nothing_stays_out() {
    let rules = rule_set(&[(PLACE, "city"), (TEAM, "name")]);
    let seen = observations(&[("city", 0.3, 0.1), ("name", 0.05, 0.06), ("lens", 0.0, 0.005)]);
    assert_eq!(texts(&resampled(&rules, &seen, &[(TEAM, "lens")]), TEAM), ["name"]);
}

#[test]
fn a_word_that_only_starts_answers_stays_out() {
    let rules = rule_set(&[(PLACE, "city"), (TEAM, "name")]);
    let mut seen = observations(&[("city", 0.3, 0.1), ("name", 0.05, 0.06), ("sporting", 0.0, 0.5)]);
    seen.answers.remove("sporting");
    assert_eq!(texts(&resampled(&rules, &seen, &[(TEAM, "sporting")]), TEAM), ["name"]);
}

#[test]
fn of_two_rules_that_read_alike_the_commoner_stays() {
    let seen = observations(&[("city", 0.3, 0.0), ("club", 0.0, 0.5), ("type of club", 0.0, 0.2)]);
    let measured = |mut rules: RuleSet| {
        rules.rules.iter_mut().for_each(|rule| Arc::make_mut(rule).mean = 0.0);
        rules.reweigh(&weigh(&rules, &seen));
        rules
    };
    let both = measured(rule_set(&[(PLACE, "city"), (TEAM, "club"), (TEAM, "type of club")]));
    let after = resampled(&both, &seen, &[]);
    assert_eq!(texts(&after, TEAM), ["club"]);
    assert_eq!(texts(&resampled(&after, &seen, &[(TEAM, "type of club")]), TEAM), ["club"]);
    let rarer = measured(rule_set(&[(PLACE, "city"), (TEAM, "type of club")]));
    assert_eq!(texts(&resampled(&rarer, &seen, &[(TEAM, "club")]), TEAM), ["club"]);
}

#[test]
fn fillers_and_names_are_no_rules() {
    for text in ["noun", "type of thing", "was", "Cuban leader", "Manchester United", "(1)"] {
        assert!(!wording::is_telling(text), "{text}");
    }
    assert!(["US state", "part of", "type of cell"].into_iter().all(wording::is_telling));
    for (a, b) in [("organization", "organisation"), ("lived in", "lives"), ("cell type", "type of cell")] {
        assert!(wording::are_alike(a, b), "{a}");
    }
    assert!(!wording::are_alike("team", "football team"));
}

#[test]
fn spellings_of_one_phrase_share_a_key() {
    for (a, b) in [
        ("county", " Counties"),
        ("football club", "Football-Clubs"),
        ("bus", "buses"),
        ("batsman", "batsmen"),
    ] {
        assert_eq!(wording::key(a), wording::key(b));
    }
    assert_ne!(wording::key("county"), wording::key("country"));
    assert!(wording::extends("English counties", "county") && !wording::extends("countryside", "country"));
    assert_eq!(wording::of_label("OrgBased_In"), "org based in");
}

/// The label and rule of each mention in "Kent county", given each candidate and each rule's lifts on them.
fn extracted(rules: &RuleSet, candidates: &[(usize, usize, usize, f32)], lifts: &[&[f32]]) -> Vec<String> {
    let candidate = |&(start, end, depth, confidence)| SpanCandidate {
        passage: 0,
        span: Span { start, end },
        depth,
        promise: 0.0,
        confidence,
        resembles: vec![("TEAM".into(), 1.0)],
    };
    let slate = Slate { spans: candidates.iter().map(candidate).collect(), pairs: Vec::new() };
    let ballot =
        Ballot::new(rules, &slate, vec!["Kent county"], |rule| Some(lifts[rule.id as usize - 1])).unwrap();
    let record = ballot.records(&ballot.verdicts()).remove(0);
    let shown = |entity: &crate::data::Entity| {
        format!("{} {} {}", entity.span.of(&record.text), entity.label, entity.reason.as_ref().unwrap().rule)
    };
    record.entities.iter().map(shown).collect()
}

#[test]
fn votes_add_up_within_a_label_and_none_rejects() {
    let rules = rule_set(&[(PLACE, "shire"), (TEAM, "club"), (TEAM, "side"), (REJECT, "noun")]);
    let lifts: [&[f32]; 4] = [&[4.0, 1.0], &[3.0, 0.0], &[2.0, 0.0], &[0.0, 2.0]];
    assert_eq!(extracted(&rules, &[(0, 4, 0, 0.9), (5, 11, 0, 0.9)], &lifts), ["Kent TEAM club"]);
}

#[test]
fn resemblance_turns_a_rule_down_but_the_rule_says_the_label() {
    let mut rules = rule_set(&[(PLACE, "shire"), (TEAM, "club")]);
    let vote = |rules: &RuleSet| extracted(rules, &[(0, 4, 0, 0.9)], &[&[4.0], &[1.0]]);
    assert_eq!(vote(&rules), ["Kent PLACE shire"]);
    rules.put(Rule { like: Some("PLACE".into()), ..Rule::clone(rules.get(1).unwrap()) });
    assert_eq!(vote(&rules), ["Kent TEAM club"]);
    rules.put(Rule { like: Some("TEAM".into()), label: PLACE, ..Rule::clone(rules.get(2).unwrap()) });
    assert_eq!(vote(&rules), ["Kent PLACE club"]);
}

#[test]
fn a_split_vote_drops_a_doubtful_mention_unless_it_is_listed() {
    let mut rules = rule_set(&[(PLACE, "shire"), (TEAM, "club")]);
    let vote = |rules: &RuleSet, club| extracted(rules, &[(0, 4, 0, 0.5)], &[&[1.0], &[club]]);
    assert_eq!(vote(&rules, 0.01), ["Kent PLACE shire"]);
    assert!(vote(&rules, 0.9).is_empty());
    Arc::make_mut(&mut rules.finding).always.push("Kent".into());
    assert_eq!(vote(&rules, 0.9), ["Kent PLACE shire"]);
}

#[test]
fn mentions_nest_across_depths_and_compete_within_one() {
    let rules = rule_set(&[(PLACE, "shire")]);
    let found = |depth| extracted(&rules, &[(0, 4, depth, 0.5), (0, 11, 0, 0.6)], &[&[1.0, 1.0]]);
    assert_eq!(found(0), ["Kent county PLACE shire"]);
    assert_eq!(found(1), ["Kent PLACE shire", "Kent county PLACE shire"]);
}

#[test]
fn a_pair_takes_only_relations_that_join_its_labels_and_may_take_two() {
    let mut rules = rule_set(&[(PLACE, "city"), (TEAM, "club")]);
    let relation = |name, head: &str, tail: &str, with: &[&str]| Label {
        arguments: vec![[head.into(), tail.into()]],
        with: with.iter().map(|&name| name.into()).collect(),
        ..Label::new(name, Kind::Relation)
    };
    let relations = [
        relation("based", "TEAM", "PLACE", &["named"]),
        relation("named", "TEAM", "PLACE", &["based"]),
        relation("hosts", "PLACE", "TEAM", &[]),
    ];
    Arc::make_mut(&mut rules.labels).extend(relations);
    for (id, text) in (3..).zip(["based in", "named after", "home of"]) {
        rules.put(Rule::new(id, id as usize, text, Origin::Typed));
    }
    let span = |start| SpanCandidate {
        passage: 0,
        span: Span { start, end: start + 1 },
        depth: 0,
        promise: 0.0,
        confidence: 0.9,
        resembles: Vec::new(),
    };
    let pair = PairCandidate { head: 0, tail: 1, promise: 0.0, confidence: 0.9, resembles: Vec::new() };
    let slate = Slate { spans: vec![span(0), span(2)], pairs: vec![pair] };
    let lifts: [&[f32]; 5] = [&[0.0, 1.0], &[1.0, 0.0], &[3.0], &[2.0], &[9.0]];
    let ballot = Ballot::new(&rules, &slate, vec!["a b"], |rule| Some(lifts[rule.id as usize - 1])).unwrap();
    let record = ballot.records(&ballot.verdicts()).remove(0);
    assert_eq!(record.labels(Kind::Relation).collect::<Vec<_>>(), ["based", "named"]);
    // A relation is no surer than its mentions.
    assert_eq!(record.relations[0].reason.as_ref().unwrap().score, 0.729);
}

#[test]
fn a_lucky_early_iteration_is_not_the_best() {
    let standing = |(f1, loss)| Standing { f1, interval: 0.0, loss };
    assert_eq!(best_iteration(&[(90.0, 0.5), (86.0, 0.29), (85.0, 0.3)].map(standing), 0), Some(1));
    assert_eq!(best_iteration(&[(90.0, 0.1), (84.0, 0.3), (85.0, 0.3)].map(standing), 1), Some(2));
    assert!(has_settled(&[(85.0, 0.3), (85.0, 0.299)].map(standing)));
    assert!(!has_settled(&[(85.0, 0.3), (85.0, 0.25)].map(standing)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn resampling_respects_pins_vetoes_and_its_limits(
        affinities in prop::collection::vec(prop::collection::vec(0.0_f32..0.5, 20), 40),
        pinned in prop::collection::vec(any::<bool>(), 16),
    ) {
        let words: Vec<_> = (0..40).map(|n| format!("word{n}x")).collect();
        let phrases: Vec<_> = words.iter().enumerate().map(|(n, word)| (n % 2, word.as_str())).collect();
        let mut rules = rule_set(&phrases[..16]);
        for (id, pinned) in (1..).zip(pinned) {
            rules.put(Rule { pinned, fixed: pinned && id % 3 == 0, ..Rule::clone(rules.get(id).unwrap()) });
        }
        rules.vetoes = Arc::new(phrases[16..24].iter().map(|&(label, text)| Veto { label, text: text.to_uppercase() }).collect());
        let texts = || words.iter().map(|word| word.as_str().into());
        let answers = texts().zip(affinities.iter().map(|column| answered(column))).collect();
        let seen = Observations { answers, affinities: texts().zip(affinities).collect(), ..observations(&[]) };

        let after = resampled(&rules, &seen, &phrases[8..]);
        for rule in rules.rules.iter().filter(|rule| rule.pinned) {
            prop_assert!(after.get(rule.id).is_some_and(|kept| !rule.fixed || kept.strength == rule.strength));
        }
        for rule in &after.rules {
            prop_assert!(!after.is_vetoed(rule.label, &rule.text) && rule.strength.is_finite());
            prop_assert_eq!(after.twin(Kind::Entity, &rule.text), Some(rule));
        }
        for label in [PLACE, TEAM] {
            prop_assert!((1..=RULES_PER_LABEL).contains(&after.of(label).len()));
            prop_assert!(rules.of(label).iter().filter(|rule| after.get(rule.id).is_none()).count() <= RULES_PER_LABEL / 2);
        }
    }
}
