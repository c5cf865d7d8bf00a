//! Labels, their rules, and the person's standing decisions about them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lifts::Phrase;
use super::wording;
use crate::data::{Kind, Record};

/// The label whose rules reject a candidate. Entities and relations each have one.
pub const NONE: &str = "(none)";

pub type RuleId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub kind: Kind,
    /// For a relation, the entity labels of the heads and tails that it joins. Empty means any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<[String; 2]>,
    /// A symmetric relation always has the earlier mention as its head.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub symmetric: bool,
    /// Labels that the training data puts on one candidate together with this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<String>,
}

impl Label {
    pub fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), kind, arguments: Vec::new(), symmetric: false, with: Vec::new() }
    }

    pub fn is_none(&self) -> bool {
        self.name == NONE
    }

    pub fn joins(&self, head: &str, tail: &str) -> bool {
        self.arguments.is_empty() || self.arguments.iter().any(|[h, t]| h == head && t == tail)
    }
}

/// Where a rule's wording came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The label's own name.
    Name,
    /// The model's description of one of the first mentions.
    Described,
    Refined,
    Generalised,
    /// The model's description of a mention that the rules got wrong.
    Fitted,
    Typed,
    Edited,
    Imported,
}

impl Origin {
    pub fn is_human(self) -> bool {
        matches!(self, Self::Typed | Self::Edited | Self::Imported)
    }

    pub fn is_mutant(self) -> bool {
        matches!(self, Self::Refined | Self::Generalised | Self::Fitted)
    }
}

/// One particle: a phrase that votes for a label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub id: RuleId,
    /// An index into [`RuleSet::labels`].
    pub label: usize,
    pub text: Arc<str>,
    /// Its mean affinity over training candidates, or 0 until that has been measured.
    pub mean: f32,
    /// The label of the training candidates that it describes, if it describes any. It votes less on
    /// a candidate that does not resemble those. This goes with the words, wherever the rule is moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<Arc<str>>,
    /// `exp(θ)`, the factor of its vote. The weight on screen is its share of the label's total.
    pub strength: f32,
    /// The `θ` that it is drawn towards, from its perplexity.
    pub prior: f32,
    /// Resampling never removes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// A person set its strength, so learning leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fixed: bool,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<RuleId>,
}

impl Rule {
    pub fn new(id: RuleId, label: usize, text: &str, origin: Origin) -> Self {
        let text = text.into();
        Self {
            id,
            label,
            text,
            mean: 0.0,
            like: None,
            strength: 1.0,
            prior: 0.0,
            pinned: false,
            fixed: false,
            origin,
            parent: None,
        }
    }

    /// Strengths keep three digits, so that a rules file can state them exactly.
    pub fn set_strength(&mut self, strength: f32) {
        self.strength = significant(strength.clamp(1e-6, 1e6), 3);
    }
}

/// Rounds to a number of significant digits.
pub fn significant(value: f32, digits: usize) -> f32 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Veto {
    pub label: usize,
    pub text: String,
}

impl Veto {
    pub fn bars(&self, label: usize, text: &str) -> bool {
        self.label == label && wording::key(&self.text) == wording::key(text)
    }
}

/// Which of the finder's candidates may be extracted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Finding {
    /// The least score for a mention. Lower trades precision for recall.
    pub threshold: f32,
    /// The same for a relation.
    pub relation_threshold: f32,
    /// Strings that are a mention wherever they stand as whole words, and strings that never are.
    pub always: Vec<String>,
    pub never: Vec<String>,
}

impl Finding {
    /// The finder offers nothing less likely than the first.
    pub const THRESHOLDS: std::ops::RangeInclusive<f32> = 0.1..=0.99;

    pub fn threshold_of(&self, kind: Kind) -> f32 {
        match kind {
            Kind::Entity => self.threshold,
            Kind::Relation => self.relation_threshold,
        }
    }
}

impl Default for Finding {
    fn default() -> Self {
        Self { threshold: 0.32, relation_threshold: 0.18, always: Vec::new(), never: Vec::new() }
    }
}

/// Everything that decides a prediction, apart from the model and the finder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleSet {
    /// Only ever added to, so that an index stays valid.
    pub labels: Arc<Vec<Label>>,
    /// By label and then by text, so that votes are summed in one order however the set was made.
    pub rules: Vec<Arc<Rule>>,
    pub vetoes: Arc<Vec<Veto>>,
    pub finding: Arc<Finding>,
}

impl RuleSet {
    pub fn label(&self, kind: Kind, name: &str) -> Option<usize> {
        self.labels.iter().position(|label| label.kind == kind && label.name == name)
    }

    pub fn labels_of(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).filter(move |&label| self.labels[label].kind == kind)
    }

    pub fn kind(&self, rule: &Rule) -> Kind {
        self.labels[rule.label].kind
    }

    pub fn get(&self, id: RuleId) -> Option<&Arc<Rule>> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    pub fn of(&self, label: usize) -> &[Arc<Rule>] {
        let start = self.rules.partition_point(|rule| rule.label < label);
        &self.rules[start..self.rules.partition_point(|rule| rule.label <= label)]
    }

    /// A label's rules in the order in which a person reads them.
    pub fn heaviest(&self, label: usize) -> Vec<&Arc<Rule>> {
        let mut rules: Vec<_> = self.of(label).iter().collect();
        rules.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        rules
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.iter().filter(move |rule| self.kind(rule) == kind)
    }

    /// The sum of a label's strengths.
    pub fn scale(&self, label: usize) -> f32 {
        self.of(label).iter().map(|rule| rule.strength).sum()
    }

    /// A rule's share of its label, from 0 to 1.
    pub fn weight(&self, rule: &Rule) -> f32 {
        rule.strength / self.scale(rule.label)
    }

    pub fn phrase(&self, rule: &Rule) -> Phrase {
        Phrase { kind: self.kind(rule), text: rule.text.clone(), mean: rule.mean }
    }

    /// The rule of this kind, under any label, that says the same as `text`.
    pub fn twin(&self, kind: Kind, text: &str) -> Option<&Arc<Rule>> {
        let key = wording::key(text);
        self.of_kind(kind).find(|rule| wording::key(&rule.text) == key)
    }

    pub fn vetoed(&self, label: usize) -> impl Iterator<Item = &str> {
        self.vetoes.iter().filter(move |veto| veto.label == label).map(|veto| veto.text.as_str())
    }

    pub fn is_vetoed(&self, label: usize, text: &str) -> bool {
        self.vetoes.iter().any(|veto| veto.bars(label, text))
    }

    /// The vetoed phrase that a rule contains, which a person should be told about.
    pub fn flag(&self, rule: &Rule) -> Option<&str> {
        self.vetoed(rule.label).find(|vetoed| wording::extends(&rule.text, vetoed))
    }

    /// Adds a rule, or replaces the one with its id.
    pub fn put(&mut self, rule: Rule) {
        self.remove(rule.id);
        let at = self.rules.partition_point(|other| (other.label, &other.text) < (rule.label, &rule.text));
        self.rules.insert(at, Arc::new(rule));
    }

    pub fn remove(&mut self, id: RuleId) {
        self.rules.retain(|rule| rule.id != id);
    }

    pub fn symmetric(&self) -> Vec<String> {
        self.labels.iter().filter(|label| label.symmetric).map(|label| label.name.clone()).collect()
    }

    /// Takes in the labels of `records`, with what they join and what they occur with.
    pub fn learn_labels(&mut self, records: &[Record], task: Kind) {
        let mut seen: std::collections::BTreeMap<(Kind, bool, &str), Label> = Default::default();
        for record in records {
            let entity = |index: usize| &record.entities[index];
            let entities = record.entities.iter().map(|e| (Kind::Entity, e.label.as_str(), [e, e]));
            let relations = record
                .relations
                .iter()
                .map(|r| (Kind::Relation, r.label.as_str(), [r.head, r.tail].map(entity)));
            let marks: Vec<_> = entities.chain(relations).filter(|&(kind, ..)| kind <= task).collect();
            for &(kind, name, ends) in &marks {
                seen.entry((kind, true, NONE)).or_insert_with(|| Label::new(NONE, kind));
                let label = seen.entry((kind, name == NONE, name)).or_insert_with(|| Label::new(name, kind));
                if kind == Kind::Relation {
                    label.arguments.push(ends.map(|end| end.label.clone()));
                }
                let beside = marks
                    .iter()
                    .filter(|m| m.0 == kind && m.1 != name && m.2.map(|e| e.span) == ends.map(|e| e.span));
                label.with.extend(beside.map(|mark| mark.1.to_owned()));
            }
        }
        for fresh in seen.into_values() {
            let index = self.label(fresh.kind, &fresh.name).unwrap_or(self.labels.len());
            let labels = Arc::make_mut(&mut self.labels);
            labels.resize(labels.len().max(index + 1), Label::new(&fresh.name, fresh.kind));
            merge(&mut labels[index].arguments, fresh.arguments);
            merge(&mut labels[index].with, fresh.with);
        }
    }
}

fn merge<T: Ord>(set: &mut Vec<T>, more: Vec<T>) {
    set.extend(more);
    set.sort();
    set.dedup();
}
