//! Where particles come from: the model's words for the first candidates, and its mutations.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::Bench;
use super::training::{Evidence, Training};
use crate::data::Kind;
use crate::filter::{Origin, RULES_PER_LABEL, Rule, RuleSet, wording};

/// The phrases for mislabelled candidates that each label tries in an iteration.
const FITTED_PER_LABEL: usize = 16;
/// Parents mutated between two looks at the commands.
const LITTER: usize = 32;

/// A label's name as a rule. No two rules may read the same, so labels whose paths end alike keep their paths.
pub fn name_rule(rules: &RuleSet, label: usize) -> Option<Rule> {
    let (own, key) =
        (&rules.labels[label], |at: usize| wording::key(&wording::of_label(&rules.labels[at].name)));
    let is_shared = own.name.contains('/')
        && rules.labels_of(own.kind).any(|other| other != label && key(other) == key(label));
    let text = wording::of_label(&if is_shared { own.name.replace('/', " ") } else { own.name.clone() });
    (!own.is_none()).then(|| Rule::new(label as u32, label, &text, Origin::Name))
}

/// The model's phrases for a label's candidates, by their total probability. `need` says how much
/// each candidate counts. With each phrase comes the candidate that gave it most.
fn commonest(evidence: &Evidence, label: usize, need: impl Fn(usize) -> f32) -> Vec<(Arc<str>, usize)> {
    let mut totals: BTreeMap<&Arc<str>, (f32, f32, usize)> = BTreeMap::new();
    for row in (0..evidence.gold.len()).filter(|&row| evidence.gold[row] == label) {
        for (text, probability) in &evidence.descriptions[row] {
            // The root favours a phrase that fits many candidates over one that fits one perfectly.
            let mass = need(row) * probability.sqrt();
            let (total, most, source) = totals.entry(text).or_default();
            *total += mass;
            if mass > *most {
                (*most, *source) = (mass, row);
            }
        }
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    totals.into_iter().map(|(text, (.., source))| (text.clone(), source)).collect()
}

pub fn set_priors(bench: &mut Bench, kind: Kind, rules: &mut [Rule]) -> Result<()> {
    let texts: Vec<_> = rules.iter().map(|rule| rule.text.clone()).collect();
    rules.iter_mut().zip(bench.reader.priors(kind, &texts)?).for_each(|(rule, prior)| rule.prior = prior);
    Ok(())
}

/// Adds to the person's own rules each label's name, and the model's words for its first candidates.
pub fn first_particles(
    bench: &mut Bench,
    training: &Training,
    rules: &mut RuleSet,
    kind: Kind,
) -> Result<()> {
    let mut offered: Vec<_> = rules.of_kind(kind).map(|rule| Rule::clone(rule)).collect();
    offered.extend(rules.labels_of(kind).filter_map(|label| name_rule(rules, label)));
    for label in rules.labels_of(kind) {
        let described = commonest(training.evidence(kind), label, |_| 1.0).into_iter().take(RULES_PER_LABEL);
        offered.extend(described.map(|(text, _)| Rule::new(0, label, &text, Origin::Described)));
    }
    set_priors(bench, kind, &mut offered)?;
    let seen = training.observe(bench, rules, kind, offered.iter().map(|rule| &rule.text))?;
    for mut rule in offered {
        if rule.origin != Origin::Imported {
            let is_fit = rule.origin == Origin::Name || seen.home(rules, &rule.text) == Some(rule.label);
            let is_new = rules.twin(kind, &rule.text).is_none() && !rules.is_vetoed(rule.label, &rule.text);
            if !(is_fit && is_new && rules.of(rule.label).len() < RULES_PER_LABEL) {
                continue;
            }
            rule.id = rules.rules.iter().map(|rule| rule.id).max().unwrap_or(0) + 1;
            rule.set_strength(rule.prior.exp());
        }
        seen.measure(rules, &mut rule);
        rules.put(rule);
    }
    Ok(())
}

/// Mutants of the present rules: narrower ones, broader ones, and ones fitted to the candidates
/// that the rules now get wrong.
pub fn challengers(bench: &mut Bench, training: &Training, rules: &RuleSet, kind: Kind) -> Result<Vec<Rule>> {
    let mut mutants = Vec::new();
    let parents: Vec<_> = rules.of_kind(kind).collect();
    for (litter, some) in parents.chunks(LITTER).enumerate() {
        for origin in [Origin::Refined, Origin::Generalised] {
            bench.tick("mutating", litter * LITTER, parents.len())?;
            let children = bench.reader.mutate(
                kind,
                origin,
                &some.iter().map(|rule| rule.text.clone()).collect::<Vec<_>>(),
            )?;
            for (parent, children) in some.iter().zip(children) {
                mutants.extend(children.iter().map(|text| Rule {
                    parent: Some(parent.id),
                    ..Rule::new(0, parent.label, text, origin)
                }));
            }
        }
    }

    let seen = training.observe(bench, rules, kind, std::iter::empty())?;
    let shares = seen.shares(rules);
    for label in rules.labels_of(kind) {
        let phrases = commonest(training.evidence(kind), label, |row| 1.05 - shares[row]).into_iter();
        let is_new = |text: &str| rules.twin(kind, text).is_none() && !rules.is_vetoed(label, text);
        for (text, row) in phrases.filter(|(text, _)| is_new(text)).take(FITTED_PER_LABEL) {
            // Its parent is the rule that came closest on that candidate.
            let vote =
                |rule: &&Arc<Rule>| rule.strength * seen.affinities[&rule.text][row] / rule.mean.sqrt();
            let parent =
                rules.of(label).iter().max_by(|a, b| vote(a).total_cmp(&vote(b))).map(|rule| rule.id);
            mutants.push(Rule { parent, ..Rule::new(0, label, &text, Origin::Fitted) });
        }
    }
    set_priors(bench, kind, &mut mutants)?;
    Ok(mutants)
}

/// Phrases for a person to choose from: the model's words for the label's hard candidates, and its
/// rewordings of what they have typed.
pub fn suggestions(
    bench: &mut Bench,
    training: &Training,
    rules: &RuleSet,
    label: usize,
    typed: &str,
) -> Result<Vec<Arc<str>>> {
    let (kind, typed) = (rules.labels[label].kind, wording::tidy(typed));
    let mut texts = Vec::new();
    for origin in [Origin::Refined, Origin::Generalised].into_iter().filter(|_| !typed.is_empty()) {
        texts.extend(
            bench.reader.mutate(kind, origin, &[typed.as_str().into()])?.concat().into_iter().take(3),
        );
    }
    let shares = training.observe(bench, rules, kind, std::iter::empty())?.shares(rules);
    let used =
        commonest(training.evidence(kind), label, |row| 1.05 - shares[row]).into_iter().map(|(text, _)| text);
    let (completions, others): (Vec<_>, Vec<_>) = used.partition(|text| text.contains(&typed));
    let mut seen = std::collections::HashSet::from([wording::key(&typed)]);
    let all = completions.iter().take(4).chain(&texts).chain(&completions).chain(&others);
    let is_new = |text: &&Arc<str>| {
        rules.twin(kind, text).is_none() && !rules.is_vetoed(label, text) && seen.insert(wording::key(text))
    };
    Ok(all.filter(is_new).take(8).cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::Label;

    #[test]
    fn labels_whose_paths_end_alike_get_different_name_rules() {
        let labels = ["/country/capital", "/us_state/capital", "/person/religion"];
        let labels = Arc::new(labels.map(|name| Label::new(name, Kind::Relation)).to_vec());
        let rules = RuleSet { labels, ..RuleSet::default() };
        let names = [0, 1, 2].map(|label| name_rule(&rules, label).unwrap().text.to_string());
        assert_eq!(names, ["country capital", "us state capital", "religion"]);
    }
}
