//! A second look at each candidate, once the model has read its cue. It says how sure it is that
//! there is anything there, and which labels' training candidates this one resembles. It decides no
//! label: resemblance only turns down a rule whose own training candidates were unlike this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use super::Reader;
use super::cue::{self, Cue};
use super::linear::{Examples, Linear, binary_loss, softmax, softmax_loss};
use super::passage::normalise;
use crate::data::Kind;
use crate::engine::add_scaled;
use crate::filter::{Judgement, NONE, Origin, Rule, RuleSet, UNLIKE, significant};

const PRESENCE_PENALTY: f32 = 800.0;
const RESEMBLANCE_PENALTY: f32 = 40.0;
/// The power of a label's relative likelihood that its rules' votes are multiplied by.
const SHARPNESS: f32 = 1.5;
/// The promise of a string that a person has listed, which no gate doubts.
pub(super) const CERTAIN: f32 = 99.0;

/// A training candidate. Without a promise, the finder did not offer it.
pub struct Lesson<'a> {
    pub cue: &'a Cue,
    pub promise: Option<f32>,
    pub is_real: bool,
    pub label: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Judge {
    /// A correction to the finder's log odds.
    presence: Linear,
    resemblance: Linear,
    /// With the number of training candidates of each.
    labels: Vec<(Arc<str>, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate(BTreeMap<Kind, Judge>);

fn features(glance: &[f16], promise: f32, out: &mut [f32]) {
    if let Some((last, states)) = out.split_last_mut().filter(|(_, states)| states.len() == glance.len()) {
        glance.convert_to_f32_slice(states);
        *last = promise;
    }
}

impl Gate {
    /// One rule a label, with no words: every answer starts with it, so resemblance alone decides,
    /// as a plain linear classifier would. This shows what the readable rules cost or gain.
    pub fn wordless(&self, rules: &RuleSet) -> RuleSet {
        let mut wordless = RuleSet { rules: Vec::new(), ..rules.clone() };
        for (&kind, judge) in &self.0 {
            for ((name, _), rarity) in judge.labels.iter().zip(judge.rarities()) {
                let Some(label) = rules.label(kind, name) else { continue };
                let (like, strength) = (Some(name.clone()), rarity.powf(-SHARPNESS));
                wordless.put(Rule {
                    mean: 1.0,
                    like,
                    strength,
                    ..Rule::new(label as u32, label, "", Origin::Name)
                });
            }
        }
        wordless
    }
}

impl Judge {
    /// What each label's likelihood is multiplied by. That leaves out how common a label is, which the
    /// rules' weights already say. It also undoes much of what they say, since a label that is rare in a
    /// small sample is often less rare in new text. `(none)` gets no such help.
    fn rarities(&self) -> Vec<f32> {
        const EVENING: f32 = 0.6;
        let size = |count: u32| count as f32 + 5.0;
        let largest = size(self.labels.iter().map(|label| label.1).max().unwrap_or(0));
        let rarity = |(name, count): &(Arc<str>, u32)| {
            (largest / size(*count)).powf(if **name == *NONE { 1.0 } else { 1.0 + EVENING })
        };
        self.labels.iter().map(rarity).collect()
    }
}

impl Reader {
    fn glance_width(&self, kind: Kind) -> usize {
        (cue::views(kind) + 1) * self.model.state_width() / 2
    }

    /// For each cue, the middle-layer states at its telling tokens, and its final state.
    pub fn glances(&mut self, cues: &[&Cue]) -> Result<Vec<Arc<[f16]>>> {
        let outlooks = self.answer(cues)?;
        let new: Vec<_> = cues
            .iter()
            .zip(outlooks)
            .filter(|(cue, _)| self.memo.glance(cue.glance_key()).is_none())
            .collect();
        let paths: Vec<_> = new.iter().map(|(cue, _)| cue.path.as_slice()).collect();
        let (skip, width) = (self.preamble.len(), self.model.state_width());
        for ((cue, outlook), mut states) in new.iter().zip(self.model.states(&paths, skip)?) {
            normalise(&mut states, width / 2);
            let mut glance = vec![0.0; cue.telling.len() * width / 2];
            for (mean, view) in glance.chunks_mut(width / 2).zip(&cue.telling) {
                for token in view {
                    let state = &states[(token - skip) * width..][width / 2..width];
                    add_scaled(mean, (view.len() as f32).recip(), state);
                }
            }
            glance.extend(outlook.state());
            self.memo.insert_glance(cue.glance_key(), glance.into_iter().map(f16::from_f32).collect());
        }
        Ok(cues.iter().filter_map(|cue| self.memo.glance(cue.glance_key()).cloned()).collect())
    }

    /// Fits the part of a gate that judges one kind.
    pub fn fit_gate(&mut self, gate: &mut Gate, kind: Kind, lessons: &[Lesson]) -> Result<()> {
        if lessons.is_empty() {
            return Ok(());
        }
        let glances = self.glances(&lessons.iter().map(|lesson| lesson.cue).collect::<Vec<_>>())?;
        let width = self.glance_width(kind) + 1;

        let offered: Vec<_> = lessons
            .iter()
            .zip(&glances)
            .filter_map(|(lesson, glance)| Some((glance, lesson.promise?, lesson.is_real)))
            .collect();
        let presence = Examples {
            width,
            outputs: 1,
            rows: &vec![1; offered.len()],
            features: &|at, _, out| features(offered[at].0, offered[at].1, out),
            loss: &|at, scores| binary_loss(&mut scores[0][0], offered[at].1, offered[at].2),
            penalty: PRESENCE_PENALTY,
            trusted: 1,
        };

        let labelled: Vec<_> = lessons
            .iter()
            .zip(&glances)
            .filter_map(|(lesson, glance)| Some((glance, lesson.label?)))
            .collect();
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        labelled.iter().for_each(|(_, label)| *counts.entry(label).or_default() += 1);
        let targets: Vec<_> = labelled.iter().map(|&(_, label)| counts.range(..label).count()).collect();
        let resemblance = Examples {
            width,
            outputs: counts.len(),
            rows: &vec![1; labelled.len()],
            features: &|at, _, out| features(labelled[at].0, 0.0, out),
            loss: &|at, scores| softmax_loss(&mut scores[0], targets[at]),
            penalty: RESEMBLANCE_PENALTY,
            trusted: 0,
        };
        let labels = counts.iter().map(|(&label, &count)| (label.into(), count)).collect();
        gate.0.insert(kind, Judge { presence: presence.fit(), resemblance: resemblance.fit(), labels });
        Ok(())
    }

    /// Judges cues of one kind, each with the finder's log odds for it.
    pub fn judge(
        &mut self,
        gate: &Gate,
        kind: Kind,
        cues: &[&Cue],
        promises: impl Iterator<Item = f32>,
    ) -> Result<Vec<Judgement>> {
        let mut row = vec![0.0; self.glance_width(kind) + 1];
        let Some(judge @ Judge { presence, resemblance, labels }) = gate.0.get(&kind) else {
            return Ok(vec![Judgement::default(); cues.len()]);
        };
        ensure!(
            presence.fits(row.len(), 1) && resemblance.fits(row.len(), labels.len()),
            "the finder does not fit this model"
        );
        let rarities = judge.rarities();
        let judge = |(glance, promise): (&Arc<[f16]>, f32)| {
            features(glance, promise, &mut row);
            let confidence = 1.0 / (1.0 + (-promise - presence.scores(&row)[0]).exp());
            // Just short of certain, so that a string that a person listed comes first.
            let confidence =
                if promise >= CERTAIN { 1.0 } else { (confidence * 1e3).round().min(999.0) / 1e3 };
            let mut likelihoods = resemblance.scores(&row);
            softmax(&mut likelihoods);
            likelihoods.iter_mut().zip(&rarities).for_each(|(likelihood, rarity)| *likelihood *= rarity);
            let best = likelihoods.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            let factors = likelihoods.iter().map(|likelihood| (likelihood / best).powf(SHARPNESS));
            let alike = labels.iter().zip(factors).filter(|&(_, factor)| factor > UNLIKE);
            Judgement {
                confidence,
                resembles: alike
                    .map(|((label, _), factor)| (label.clone(), significant(factor, 2)))
                    .collect(),
            }
        };
        Ok(self.glances(cues)?.iter().zip(promises).map(judge).collect())
    }
}
