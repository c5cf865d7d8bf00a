//! The particle filter's schedule: initialise, then observe, update and resample until it settles.

use std::sync::Arc;

use anyhow::Result;

use super::Worker;
use super::mutants::{challengers, first_particles, name_rule};
use crate::data::Kind;
use crate::filter::{self, Proposal, Rule};
use crate::session::{Change, Event, Mode, Phase, State};

fn kinds(state: &State) -> impl Iterator<Item = Kind> {
    [Kind::Entity, Kind::Relation].into_iter().filter(|&kind| kind <= state.settings.task)
}

impl Worker {
    /// Takes the run one step further.
    pub(super) fn advance(&mut self) -> Result<()> {
        if self.state().phase == Phase::Starting {
            return self.initialise();
        }
        self.fit_finder()?;
        self.score_dev(&[])?;
        match self.state().phase {
            Phase::Resampled if self.has_settled() => self.finish(),
            Phase::Starting | Phase::Resampled | Phase::Finished => self.observe(),
            Phase::Observed => self.update_weights(),
            Phase::Weighed => self.propose(),
            Phase::Review(_) => self.record(Event::Resampled),
        }
    }

    fn initialise(&mut self) -> Result<()> {
        let state = self.state().clone();
        let (mut bench, training, _) = self.bench()?;
        let read = training.next_batch(&state);
        training.gather(&mut bench, &state, read)?;
        let mut rules = state.rules.clone();
        for kind in kinds(&state) {
            first_particles(&mut bench, training, &mut rules, kind)?;
        }
        self.record(Event::Initialised {
            read,
            rules: rules.rules.iter().map(|rule| Rule::clone(rule)).collect(),
        })
    }

    /// Fits the finder once on the whole sample, so that dev candidates stay fixed while the filter
    /// runs; and again, to the same result, if its file has been lost.
    pub(super) fn fit_finder(&mut self) -> Result<()> {
        let (task, is_fitted) = (self.state().settings.task, self.state().rehearsals.is_some());
        let (mut bench, training, _) = self.bench()?;
        if is_fitted && training.finder.is_some() {
            return Ok(());
        }
        let (finder, rehearsals) = training.fit_finder(&mut bench, task)?;
        self.session.save_finder(&finder)?;
        self.training.finder = Some(Arc::new(finder));
        if is_fitted { Ok(()) } else { self.record(Event::Fitted { rehearsals: Arc::new(rehearsals) }) }
    }

    fn observe(&mut self) -> Result<()> {
        let state = self.state().clone();
        let (mut bench, training, _) = self.bench()?;
        let read = training.next_batch(&state);
        training.gather(&mut bench, &state, read)?;
        self.record(Event::Observed { read })
    }

    fn update_weights(&mut self) -> Result<()> {
        let state = self.state().clone();
        let (mut bench, training, _) = self.bench()?;
        training.gather(&mut bench, &state, state.read)?;
        let (mut weights, mut names) = (Vec::new(), Vec::new());
        for kind in kinds(&state) {
            let named = |label| {
                state
                    .names
                    .iter()
                    .find(|rule| rule.label == label)
                    .cloned()
                    .or(name_rule(&state.rules, label))
            };
            let mut named: Vec<_> = state.rules.labels_of(kind).filter_map(named).collect();
            let seen =
                training.observe(&mut bench, &state.rules, kind, named.iter().map(|rule| &rule.text))?;
            weights.extend(filter::weigh(&state.rules, &seen));
            named.iter_mut().for_each(|rule| rule.mean = seen.mean(rule));
            names.extend(named);
        }
        let mut after = State { names: Arc::new(names.clone()), ..state.clone() };
        after.rules.reweigh(&weights);
        self.score_dev(&[&after.rules, &after.names_alone()])?;
        if after.names != state.names {
            self.record(Event::Named { rules: names })?;
        }
        self.record(Event::Weighed { weights })
    }

    fn propose(&mut self) -> Result<()> {
        let state = self.state().clone();
        let (mut bench, training, _) = self.bench()?;
        training.gather(&mut bench, &state, state.read)?;
        let (mut proposal, mut next_id) = (Proposal::default(), state.next_id);
        for kind in kinds(&state) {
            let rivals = if state.settings.mutation {
                challengers(&mut bench, training, &state.rules, kind)?
            } else {
                Vec::new()
            };
            let seen =
                training.observe(&mut bench, &state.rules, kind, rivals.iter().map(|rule| &rule.text))?;
            filter::resample(&state.rules, &seen, &rivals, &mut next_id, &mut proposal);
        }
        self.score_dev(&[&state.rules.resampled(&proposal)])?;
        self.record(Event::Proposed { proposal: Arc::new(proposal) })?;
        if self.link.review || self.link.mode == Mode::Stepping {
            self.link.mode = Mode::Paused;
        }
        Ok(())
    }

    fn has_settled(&self) -> bool {
        let state = self.state();
        let since_read = state.iterations().filter(|(_, point)| point.read == state.supply.sentences);
        filter::has_settled(&since_read.filter_map(|(_, point)| point.dev).collect::<Vec<_>>())
    }

    /// A run that nobody has touched ends on its best iteration.
    pub(super) fn finish(&mut self) -> Result<()> {
        let state = self.state().clone();
        let judged = |(at, point): (usize, &crate::session::Point)| {
            Some((at, state.outcome_of(&point.rules)?.standing))
        };
        let (points, standings): (Vec<_>, Vec<_>) = state.iterations().filter_map(judged).unzip();
        // Rules from the first few batches can win on dev only by luck. The paper takes any iteration.
        let first = if self.is_prompted() { 0 } else { standings.len() / 2 };
        if let Some(best) = filter::best_iteration(&standings, first)
            .filter(|_| state.undo.is_empty() && state.redo.is_empty())
        {
            let change = Change::Restore { point: points[best] };
            if state.plan(&change).is_ok() {
                self.commit(&change, false)?;
            }
        }
        self.record(Event::Finished)?;
        self.link.mode = Mode::Paused;
        if state.settings.test.is_some() { self.begin_test() } else { Ok(()) }
    }
}
