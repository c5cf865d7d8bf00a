//! What a state's rules predict on dev, and what a change would do to that. No model is needed.

use std::collections::BTreeMap;

use super::change::Change;
use super::state::State;
use crate::data::{Kind, Record, Score, Span};
use crate::filter::{Ballot, Phrase, RuleSet, Standing, Verdicts};

/// A rule set's predictions on dev.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdicts: Verdicts,
    /// In the order of [`State::dev`].
    pub predicted: Vec<Record>,
    /// Of entities or of relations, whichever the task is.
    pub score: Score,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Broken,
    Fixed,
    /// As wrong as before.
    Neither,
}

/// A mention or pair whose labels a change alters. No labels means that it is not extracted.
#[derive(Clone, Debug, PartialEq)]
pub struct Flip {
    pub kind: Kind,
    pub passage: usize,
    /// The head and the tail; a mention is both.
    pub ends: [Span; 2],
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub gold: Vec<String>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Preview {
    pub before: Standing,
    pub after: Standing,
    pub flips: Vec<Flip>,
    /// False while a new phrase's scores are still partly estimates.
    pub exact: bool,
}

impl State {
    /// The votes of any rule set on dev. Nothing until dev is found and those rules are scored on it.
    pub fn ballot<'a>(&'a self, rules: &'a RuleSet) -> Option<Ballot<'a>> {
        let slate = self.slate.as_ref().filter(|_| self.gating.is_some())?;
        let texts = self.dev.iter().map(|record| record.text.as_str()).collect();
        Ballot::new(rules, slate, texts, |rule| self.lifts.get(&rules.phrase(rule)).map(|lifts| &**lifts))
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome_of(&self.rules)
    }

    pub fn outcome_of(&self, rules: &RuleSet) -> Option<Outcome> {
        if self.settings.variant.is_prompted() {
            return self.prompted_outcome(rules);
        }
        let (ballot, slate, task) = (self.ballot(rules)?, self.slate.as_ref()?, self.settings.task);
        let verdicts = ballot.verdicts();
        let predicted = ballot.records(&verdicts);
        let score = Score::of(&self.dev, &predicted, task);

        let (mut loss, mut count) = (0.0, 0);
        for kind in [Kind::Entity, Kind::Relation] {
            for candidate in 0..slate.count(kind) {
                let (passage, ends) = slate.place(kind, candidate);
                let gold = self.dev[passage].marks(kind).filter(|mark| mark.0 == ends);
                for label in gold.filter_map(|(_, name)| rules.label(kind, name)) {
                    loss -= (0.01 + 0.99 * ballot.share(label, candidate)).ln();
                    count += 1;
                }
            }
        }
        let standing = Standing {
            f1: score.total.f1(),
            interval: score.interval(None),
            loss: loss / count.max(1) as f32,
        };
        Some(Outcome { verdicts, predicted, score, standing })
    }

    /// Each label's name as its only rule.
    pub fn names_alone(&self) -> RuleSet {
        let mut rules = RuleSet { rules: Vec::new(), ..self.rules.clone() };
        self.names.iter().for_each(|rule| rules.put(rule.clone()));
        rules
    }

    pub fn baseline(&self) -> Option<Outcome> {
        self.outcome_of(&self.names_alone()).filter(|_| !self.names.is_empty())
    }

    /// The phrases of `rules` that have not been scored on the dev candidates.
    pub(super) fn unscored(&self, rules: &RuleSet) -> Vec<Phrase> {
        rules
            .rules
            .iter()
            .map(|rule| rules.phrase(rule))
            .filter(|phrase| !self.lifts.contains_key(phrase))
            .collect()
    }

    /// What a change would do, or why it cannot be made. Nothing if only the model can tell, or if
    /// dev has not been read yet.
    pub fn preview(&self, change: &Change) -> anyhow::Result<Option<Preview>> {
        let mut after = self.clone();
        after.patch(&self.plan(change)?.1);
        Ok(self
            .compare(&after)
            .filter(|_| after.rules.finding.always == after.found_by.1 && after.examples == self.examples))
    }

    /// How the predictions of a later state differ from this one's.
    pub fn compare(&self, later: &State) -> Option<Preview> {
        let (before, after) = (self.outcome()?, later.outcome()?);
        let flips = flips(&later.dev, &before.predicted, &after.predicted);
        Some(Preview { before: before.standing, after: after.standing, flips, exact: true })
    }
}

/// The mentions and pairs that two sets of predictions label differently.
pub fn flips(gold: &[Record], before: &[Record], after: &[Record]) -> Vec<Flip> {
    let mut flips = Vec::new();
    for (passage, (gold, (before, after))) in gold.iter().zip(before.iter().zip(after)).enumerate() {
        for kind in [Kind::Entity, Kind::Relation] {
            if before.marks(kind).eq(after.marks(kind)) {
                continue;
            }
            let mut places: BTreeMap<[Span; 2], [Vec<String>; 3]> = BTreeMap::new();
            for (side, record) in [before, after, gold].into_iter().enumerate() {
                for (ends, label) in record.marks(kind) {
                    places.entry(ends).or_default()[side].push(label.to_owned());
                }
            }
            for (ends, [before, after, gold]) in places.into_iter().filter(|(_, sides)| sides[0] != sides[1])
            {
                let is_right = |labels: &[String]| {
                    labels.len() == gold.len() && gold.iter().all(|label| labels.contains(label))
                };
                let effect = match (is_right(&before), is_right(&after)) {
                    (false, true) => Effect::Fixed,
                    (true, false) => Effect::Broken,
                    _ => Effect::Neither,
                };
                flips.push(Flip { kind, passage, ends, before, after, gold, effect });
            }
        }
    }
    flips
}
