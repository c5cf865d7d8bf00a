//! The expected values were worked out from the paper's formulas as they stand, with plain
//! exponentials in Python, and not in log space.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::data::Kind;
use crate::filter::{Label, Origin};

#[track_caller]
fn assert_near(found: impl IntoIterator<Item = f64>, expected: &[f64], tolerance: f64) {
    let found: Vec<_> = found.into_iter().collect();
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn plain(log_weights: Vec<f64>) -> impl Iterator<Item = f64> {
    log_weights.into_iter().map(f64::exp)
}

/// One label, with the rules `a`, `b`, … numbered from 1.
fn rules(log_weights: &[f64]) -> RuleSet {
    let mut rules = RuleSet { labels: Arc::new(vec![Label::new("X", Kind::Entity)]), ..RuleSet::default() };
    for ((id, letter), &log_weight) in (1..).zip('a'..).zip(log_weights) {
        rules.put(with_log_weight(&Rule::new(id, 0, &letter.to_string(), Origin::Described), log_weight));
    }
    rules
}

fn shares(rules: &RuleSet) -> impl Iterator<Item = f64> {
    rules.rules.iter().map(|rule| rules.weight(rule).into())
}

fn kept(rules: &RuleSet, count: usize) -> String {
    survivors(rules, 0, count).iter().map(|rule| &*rule.text).collect()
}

#[test]
fn equation_9_gives_the_inverse_geometric_mean_of_the_token_probabilities() {
    // (1/2 · 1/8 · 1/4)^(-1/3) = 4.
    let fluency = [0.5_f64, 0.125, 0.25].map(f64::ln).iter().sum::<f64>() / 3.0;
    assert_near([perplexity(fluency)], &[4.0], 1e-12);
}

#[test]
fn equations_7_and_8_weigh_by_the_softmax_of_negative_perplexity() {
    let fluencies = [-1.0, -1.5, -2.0];
    assert_near(
        plain(Prior::Literal.log_weights(&fluencies)),
        &[0.846_865_77, 0.145_203_32, 0.007_930_91],
        1e-8,
    );
    assert_near(
        plain(Prior::Tempered.log_weights(&fluencies)),
        &[0.506_480_39, 0.307_195_89, 0.186_323_72],
        1e-8,
    );
}

#[test]
fn real_perplexities_keep_their_order_where_weights_would_underflow() {
    let log_weights = Prior::Literal.log_weights(&[22_691.0_f64, 21.0, 900.0, 3000.0].map(|ppl| -ppl.ln()));
    assert_near(log_weights.clone(), &[-22_670.0, 0.0, -879.0, -2979.0], 1e-6);
    let mut rules = rules(&log_weights);
    rules.reweigh(&weigh(&rules, 0, &[0.0, -9.0, -9.0, -9.0], 2.0));
    assert_eq!(kept(&rules, 3), "bcd");
    assert_near([log_weight(&rules.rules[0])], &[-22_668.0], 0.01);
}

#[test]
fn equation_11_shares_confidence_by_a_softmax() {
    assert_near(confidences(&[-0.5, -1.0, -2.0]), &[0.546_549_39, 0.331_498_96, 0.121_951_65], 1e-8);
}

#[test]
fn equations_13_and_14_multiply_and_normalise() {
    // Before Eq. 14: 1.49175, 0.58218 and 0.25524.
    let (before, after) = ([0.5_f64, 0.3, 0.2].map(f64::ln), [0.640_463_32, 0.249_951_12, 0.109_585_56]);
    assert_near(plain(posterior(&before, &[0.546_549_39, 0.331_498_96, 0.121_951_65], 2.0)), &after, 1e-7);

    let mut rules = rules(&before);
    rules.reweigh(&weigh(&rules, 0, &[-0.5, -1.0, -2.0], 2.0));
    assert_near(shares(&rules), &after, 1e-3);
}

#[test]
fn equations_16_and_17_weigh_the_children_who_share_half_of_the_label() {
    let rules = rules(&[0.1_f64, 0.6, 0.2, 0.1].map(f64::ln));
    let priors = Prior::Literal.log_weights(&[2.0_f64, 3.0].map(|ppl| -ppl.ln()));
    let child = |id, text| Rule::new(id, 0, text, Origin::Refined);
    let children: Vec<_> = [child(5, "x"), child(6, "y")].into_iter().zip(priors).collect();
    let mut proposal = Proposal::default();
    replace(&rules, 0, &survivors(&rules, 0, 2), &children, &mut proposal);

    let after = rules.resampled(&proposal);
    assert_eq!(after.rules.iter().map(|rule| &*rule.text).collect::<String>(), "bcxy");
    // 0.6 : 0.2 of one half, and 1 : 1/e of the other.
    assert_near(shares(&after), &[0.375, 0.125, 0.365_529, 0.134_471], 1e-3);
}

#[test]
fn a_pinned_rule_survives_and_a_fixed_weight_stays() {
    let mut rules = rules(&[0.5_f64, 0.3, 0.15, 0.05].map(f64::ln));
    let lightest = Rule { pinned: true, fixed: true, ..Rule::clone(&rules.rules[3]) };
    rules.put(lightest);
    assert_eq!(kept(&rules, 2), "abd");
    rules.reweigh(&weigh(&rules, 0, &[-3.0, -1.0, -2.0, 0.0], 2.0));
    assert_near(shares(&rules).skip(3), &[0.05], 1e-3);
}

#[test]
fn a_strength_that_a_person_set_replaces_the_kept_log_weight() {
    let rule = Rule { strength: 0.5, ..Rule::clone(&rules(&[-900.0]).rules[0]) };
    assert_near([log_weight(&rule)], &[0.5_f64.ln()], 1e-6);
}

#[test]
fn a_run_stops_below_three_per_cent_over_three_iterations() {
    assert!(!has_saturated(&[50.0, 50.0, 50.0]));
    assert!(has_saturated(&[50.0, 70.0, 70.0, 51.4]));
    assert!(!has_saturated(&[50.0, 40.0, 40.0, 51.6]));
    assert!(has_saturated(&[0.0; 4]));
    assert!(!has_saturated(&[0.0, 0.0, 0.0, 1.0]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn weights_sum_to_one_and_move_by_at_most_beta(particles in prop::collection::vec((-14.0..0.0, -20.0..0.0), 1..12)) {
        let (fluencies, scores): (Vec<f64>, Vec<f64>) = particles.into_iter().unzip();
        let before = Prior::Literal.log_weights(&fluencies);
        let after = posterior(&before, &confidences(&scores), 2.0);
        prop_assert!(before.iter().zip(&after).all(|(a, b)| (a - b).abs() <= 2.0 + 1e-6));
        prop_assert!((plain(after).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}
