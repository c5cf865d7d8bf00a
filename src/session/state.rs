//! A session's state: a pure fold over its entries. The live view, replay, headless output and
//! export all read this, and a clone is cheap.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::event::{Entry, Event, Gating, Settings, Supply, Tested};
use super::patch::Patch;
use super::predictions::Predictions;
use crate::data::{Kind, Record};
use crate::engine::ModelId;
use crate::filter::{Lifts, Phrase, Proposal, Rule, RuleId, RuleSet, Slate, Standing};
use crate::reader::Rehearsal;

/// What the filter did last.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// Nothing: there are no particles yet.
    Starting,
    Resampled,
    Observed,
    Weighed,
    /// It has shown what resampling would do.
    Review(Arc<Proposal>),
    Finished,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Moment {
    /// The end of an iteration; for iteration 0, the first particles.
    Iteration,
    /// A change, an undo or a redo.
    Change { summary: String, by_hand: bool },
}

/// A point of the history, which can be compared with another or restored.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub moment: Moment,
    /// The number of entries up to and including the one that made it.
    pub entries: usize,
    pub iteration: u32,
    pub read: usize,
    pub rules: RuleSet,
    pub dev: Option<Standing>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub summary: String,
    pub patch: Arc<Patch>,
    pub by_hand: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub settings: Arc<Settings>,
    /// The model with its revision and fingerprint, and the engine that it last ran on.
    pub model: ModelId,
    pub fingerprint: Option<u64>,
    pub engine: String,

    pub supply: Supply,
    /// The iteration in which that came.
    pub supplied_at: u32,
    /// With the person's corrections.
    pub dev: Arc<Vec<Record>>,
    /// Sentences that the person added to training.
    pub examples: Arc<Vec<Record>>,

    /// None until the finder has been fitted to the current supply.
    pub rehearsals: Option<Arc<Vec<Rehearsal>>>,
    /// The generation of the finder that gave the slate, and the strings listed for it.
    pub found_by: (u32, Vec<String>),
    pub slate: Option<Arc<Slate>>,
    /// None until the slate has been judged.
    pub gating: Option<Gating>,
    pub lifts: Arc<HashMap<Phrase, Lifts>>,
    /// The `prompt` reader has no candidates and no lifts, but these, by the digest of their rules.
    pub predictions: Arc<HashMap<u64, Arc<Predictions>>>,

    pub phase: Phase,
    pub iteration: u32,
    pub read: usize,
    pub rules: RuleSet,
    pub names: Arc<Vec<Rule>>,
    /// Every rule that there has been, as it entered.
    pub lineage: Arc<HashMap<RuleId, Rule>>,
    pub next_id: RuleId,

    pub history: Vec<Arc<Point>>,
    /// The changes that stand, and those undone since the last of them; the latest last.
    pub undo: Vec<Arc<Step>>,
    pub redo: Vec<Arc<Step>>,
    pub standing: Option<Standing>,
    /// Cleared by anything that may change a prediction.
    pub tested: Option<Tested>,

    pub entries: usize,
    pub ms: u64,
    pub tokens: u64,
}

impl State {
    /// The state after a journal's first entry.
    pub fn start(first: &Entry) -> Result<Self> {
        let Event::Started { settings, dev, rules } = &first.event else {
            bail!("a journal begins with `started`")
        };
        let mut state = Self {
            settings: settings.clone(),
            model: settings.model.clone(),
            fingerprint: None,
            engine: String::new(),
            supply: Supply::default(),
            supplied_at: 0,
            dev: dev.clone(),
            examples: Arc::default(),
            rehearsals: None,
            found_by: (0, Vec::new()),
            slate: None,
            gating: None,
            lifts: Arc::default(),
            predictions: Arc::default(),
            phase: Phase::Starting,
            iteration: 0,
            read: 0,
            rules: RuleSet { rules: Vec::new(), ..rules.clone() },
            names: Arc::default(),
            lineage: Arc::default(),
            next_id: 1,
            history: Vec::new(),
            undo: Vec::new(),
            redo: Vec::new(),
            standing: None,
            tested: None,
            entries: 1,
            ms: 0,
            tokens: 0,
        };
        state.check(&first.event)?;
        rules.rules.iter().for_each(|rule| state.rules.put(Rule::clone(rule)));
        Ok(state)
    }

    pub fn fold<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Result<Self> {
        let mut entries = entries.into_iter();
        let mut state = Self::start(entries.next().context("the journal is empty")?)?;
        entries.try_for_each(|entry| state.apply(entry))?;
        Ok(state)
    }

    /// Takes in the next entry, or stays as it is if the entry makes no sense here.
    pub fn apply(&mut self, entry: &Entry) -> Result<()> {
        self.check(&entry.event)?;
        let moment = self.happen(&entry.event);
        (self.entries, self.ms, self.tokens) = (self.entries + 1, entry.ms, entry.tokens);
        if entry.event.may_change_predictions() {
            (self.standing, self.tested) = (entry.dev, None);
        }
        // The predictions for a change come after it.
        if matches!(entry.event, Event::Predicted(_))
            && let Some(point) = self.history.last_mut().filter(|point| point.dev.is_none())
        {
            Arc::make_mut(point).dev = entry.dev;
        }
        // The first particles get their point once dev can be scored.
        let is_first =
            entry.dev.is_some() && self.history.iter().all(|point| point.moment != Moment::Iteration);
        if let Some(moment) = moment.or(is_first.then_some(Moment::Iteration)) {
            let Self { entries, iteration, read, .. } = *self;
            self.history.push(Arc::new(Point {
                moment,
                entries,
                iteration,
                read,
                rules: self.rules.clone(),
                dev: entry.dev,
            }));
        }
        Ok(())
    }

    pub(super) fn happen(&mut self, event: &Event) -> Option<Moment> {
        match event {
            Event::Started { .. } => {}
            Event::Supplied { supply, labels } => {
                (self.supply, self.rules.labels, self.rehearsals) = (supply.clone(), labels.clone(), None);
                self.supplied_at = self.iteration;
                if self.phase != Phase::Starting {
                    self.phase = Phase::Resampled;
                }
            }
            Event::Loaded { model, fingerprint, engine } => {
                (self.model, self.fingerprint, self.engine) =
                    (model.clone(), Some(*fingerprint), engine.clone());
            }
            Event::Initialised { read, rules } => {
                (self.read, self.phase) = (*read, Phase::Resampled);
                self.rules.rules.clear();
                rules.iter().for_each(|rule| self.rules.put(rule.clone()));
                self.remember(rules);
            }
            Event::Fitted { rehearsals } => self.rehearsals = Some(rehearsals.clone()),
            Event::Found { slate, always, lifts } => {
                (self.slate, self.found_by) = (Some(slate.clone()), (self.supply.generation, always.clone()));
                (self.lifts, self.gating) = (Arc::new(lifts.iter().cloned().collect()), None);
            }
            Event::Gated { gating, judgements } => {
                let slate = Arc::make_mut(self.slate.as_mut()?);
                for (kind, judgements) in [Kind::Entity, Kind::Relation].into_iter().zip(&**judgements) {
                    judgements
                        .iter()
                        .enumerate()
                        .for_each(|(at, judgement)| slate.judge(kind, at, judgement.clone()));
                }
                self.gating = Some(gating.clone());
            }
            Event::Scored { lifts } => Arc::make_mut(&mut self.lifts).extend(lifts.iter().cloned()),
            Event::Predicted(predictions) => {
                Arc::make_mut(&mut self.predictions).insert(predictions.rules, predictions.clone());
            }
            Event::Observed { read } => {
                (self.read, self.iteration, self.phase) = (*read, self.iteration + 1, Phase::Observed)
            }
            Event::Named { rules } => self.names = Arc::new(rules.clone()),
            Event::Weighed { weights } => {
                self.rules.reweigh(weights);
                self.phase = Phase::Weighed;
            }
            Event::Proposed { proposal } => self.phase = Phase::Review(proposal.clone()),
            Event::Resampled => {
                if let Phase::Review(proposal) = std::mem::replace(&mut self.phase, Phase::Resampled) {
                    self.rules = self.rules.resampled(&proposal);
                    self.remember(proposal.swaps.iter().flat_map(|swap| &swap.enters));
                }
                return Some(Moment::Iteration);
            }
            Event::Changed { summary, patch, by_hand } => {
                self.undo.push(Arc::new(Step {
                    summary: summary.clone(),
                    patch: patch.clone(),
                    by_hand: *by_hand,
                }));
                self.redo.clear();
                self.patch(patch);
                return Some(Moment::Change { summary: summary.clone(), by_hand: *by_hand });
            }
            Event::Undone => {
                let step = self.undo.pop()?;
                self.patch(&step.patch.inverse());
                self.redo.push(step.clone());
                return Some(Moment::Change { summary: format!("undid: {}", step.summary), by_hand: true });
            }
            Event::Redone => {
                let step = self.redo.pop()?;
                self.patch(&step.patch);
                self.undo.push(step.clone());
                return Some(Moment::Change { summary: format!("redid: {}", step.summary), by_hand: true });
            }
            Event::Finished => self.phase = Phase::Finished,
            Event::Tested(tested) => self.tested = Some(tested.clone()),
        }
        None
    }

    pub(super) fn patch(&mut self, patch: &Patch) {
        patch.apply(&mut self.rules);
        self.remember(&patch.after.rules);
        if let Some((at, record)) = &patch.after.gold {
            Arc::make_mut(&mut self.dev)[*at] = record.clone();
        }
        if patch.before.example != patch.after.example {
            let examples = Arc::make_mut(&mut self.examples);
            examples.retain(|example| Some(example) != patch.before.example.as_ref());
            examples.extend(patch.after.example.clone());
        }
        // The proposal was made for other rules.
        if matches!(self.phase, Phase::Review(_)) {
            self.phase = Phase::Weighed;
        }
    }

    fn remember<'a>(&mut self, rules: impl IntoIterator<Item = &'a Rule>) {
        for rule in rules {
            if !self.lineage.contains_key(&rule.id) {
                self.next_id = self.next_id.max(rule.id.saturating_add(1));
                Arc::make_mut(&mut self.lineage).insert(rule.id, rule.clone());
            }
        }
    }

    /// The point at which each iteration ended, with its place in the history.
    pub fn iterations(&self) -> impl DoubleEndedIterator<Item = (usize, &Point)> {
        self.history
            .iter()
            .map(|point| &**point)
            .enumerate()
            .filter(|(_, point)| point.moment == Moment::Iteration)
    }
}
