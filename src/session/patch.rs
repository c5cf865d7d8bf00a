//! The difference that a human change made, in a form that can be turned round to undo it, even
//! after the filter has moved on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::Record;
use crate::filter::{Finding, Label, Rule, RuleSet, Veto};

/// The things that a change touched, as they were before it or after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Side {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vetoes: Vec<Veto>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<(usize, Label)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// A dev sentence's gold annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gold: Option<(usize, Record)>,
    /// A sentence added to training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Record>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub before: Side,
    pub after: Side,
    /// It goes back to earlier rules, so it is no judgement on those that it removes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restores: bool,
}

impl Side {
    /// What `ours` has that `theirs` lacks.
    fn apart(ours: &RuleSet, theirs: &RuleSet) -> Self {
        let rules = ours.rules.iter().filter(|&rule| theirs.get(rule.id) != Some(rule));
        let labels = ours.labels.iter().cloned().enumerate();
        Self {
            rules: rules.map(|rule| Rule::clone(rule)).collect(),
            vetoes: ours.vetoes.iter().filter(|veto| !theirs.vetoes.contains(veto)).cloned().collect(),
            labels: labels.filter(|(at, label)| theirs.labels.get(*at) != Some(label)).collect(),
            finding: (ours.finding != theirs.finding).then(|| Finding::clone(&ours.finding)),
            ..Self::default()
        }
    }
}

impl Patch {
    pub fn between(before: &RuleSet, after: &RuleSet) -> Self {
        Self { before: Side::apart(before, after), after: Side::apart(after, before), restores: false }
    }

    pub fn inverse(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..*self }
    }

    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// The rules that it takes away for good.
    pub fn removed(&self) -> impl Iterator<Item = &Rule> {
        self.before.rules.iter().filter(|rule| self.after.rules.iter().all(|kept| kept.id != rule.id))
    }

    pub fn apply(&self, rules: &mut RuleSet) {
        let Self { before, after, .. } = self;
        self.removed().for_each(|rule| rules.remove(rule.id));
        for rule in &after.rules {
            let mut rule = rule.clone();
            let old = before.rules.iter().find(|old| old.id == rule.id);
            // What the filter has learned since stays, unless the change was about that.
            if let (Some(old), Some(now)) = (old, rules.get(rule.id))
                && (old.strength, old.mean, old.fixed) == (rule.strength, rule.mean, rule.fixed)
            {
                (rule.strength, rule.mean, rule.like) = (now.strength, now.mean, now.like.clone());
            }
            // While it was away, the filter may have brought in the same phrase.
            if rules.get(rule.id).is_none()
                && let Some(twin) = rules.twin(rules.kind(&rule), &rule.text).map(|twin| twin.id)
            {
                rules.remove(twin);
            }
            rules.put(rule);
        }
        if !(before.vetoes.is_empty() && after.vetoes.is_empty()) {
            let vetoes = Arc::make_mut(&mut rules.vetoes);
            vetoes.retain(|veto| !before.vetoes.contains(veto));
            vetoes.extend(after.vetoes.iter().cloned());
            vetoes.sort();
            let barred = rules
                .rules
                .iter()
                .filter(|rule| after.vetoes.iter().any(|veto| veto.bars(rule.label, &rule.text)));
            barred.map(|rule| rule.id).collect::<Vec<_>>().into_iter().for_each(|id| rules.remove(id));
        }
        for (at, label) in &after.labels {
            Arc::make_mut(&mut rules.labels)[*at] = label.clone();
        }
        if let Some(finding) = &after.finding {
            rules.finding = Arc::new(finding.clone());
        }
    }
}
