use std::sync::Arc;

use super::bench::shuffled;
use super::frequency::Tiers;
use super::significance::p_value;
use crate::data::{Counts, Entity, Kind, Record, Span};
use crate::filter::{Label, NONE, Origin, Rule, RuleSet};

#[test]
fn the_paired_test_agrees_with_counting_the_swaps() {
    let [right, wrong] = [1, 0].map(|hits| Counts { hits, predicted: 1, gold: 1 });
    assert_eq!(p_value(&[right, wrong], &[right, wrong]), 1.0);
    // Better on 5 sentences of 5: only 2 of the 32 ways to swap are as lopsided.
    assert!((p_value(&[right; 5], &[wrong; 5]) - 2.0 / 32.0).abs() < 0.01);
    // Better on 4 and worse on 1: 12 of the 32, however many sentences both get right.
    let ours = [right, right, right, right, wrong, right, right];
    let theirs = [wrong, wrong, wrong, wrong, right, right, right];
    assert!((p_value(&ours, &theirs) - 12.0 / 32.0).abs() < 0.02);
}

/// Each letter is a mention.
fn letters(text: &str, label: &str) -> Record {
    let entity =
        |start| Entity { span: Span { start, end: start + 1 }, label: label.to_owned(), reason: None };
    Record { text: text.to_owned(), entities: (0..text.len()).map(entity).collect(), ..Record::default() }
}

#[test]
fn mentions_fall_into_tiers_by_their_frequency_in_training() {
    let gold = [letters("aaabbbcxyz", "X")];
    let tiers = Tiers::new(&[letters("aaaaabbbc", "X")], &gold, Kind::Entity);
    assert_eq!(tiers.names(), ["seen 5+ times", "3 to 4", "under 3"]);
    let mut predicted = gold.clone();
    predicted[0].entities.drain(3..5);
    let scores = tiers.scores(&gold, &predicted).map(|score| (score.total.gold, score.total.f1()));
    assert_eq!(scores, [(3, 100.0), (3, 50.0), (4, 100.0)]);
}

#[test]
fn shuffling_keeps_the_pool_of_rules_and_each_label_s_count() {
    let labels = ["A", "B", NONE].map(|name| Label::new(name, Kind::Entity));
    let mut rules = RuleSet { labels: Arc::new(labels.into()), ..RuleSet::default() };
    (0..30)
        .for_each(|id| rules.put(Rule::new(id, id as usize % 3, &format!("rule {id}"), Origin::Described)));
    let dealt = shuffled(&rules, 1);
    assert_eq!([0, 1].map(|label| dealt.of(label).len()), [10, 10]);
    assert_eq!(dealt.of(2), rules.of(2));
    assert_ne!(dealt.of(0), rules.of(0));
    assert!(rules.rules.iter().all(|rule| dealt.get(rule.id).unwrap().text == rule.text));
}
