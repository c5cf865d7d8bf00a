//! A person's changes and questions.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::link::Interrupted;
use super::{Worker, mutants};
use crate::data::{self, Kind, Record, Score};
use crate::filter::{self, Origin, Rule, RuleSet};
use crate::reader::Depth;
use crate::session::{Answer, Change, Event, Mode, Patch, Phase, Query, Session, State, Tested, Update};

/// A test in progress, of the rules as they were when it began.
pub struct Testing {
    rules: RuleSet,
    gold: Vec<Record>,
    predicted: Vec<Record>,
}

impl Worker {
    /// A change as a patch whose new phrases are measured, and the state that it leads to.
    fn prepare(&mut self, change: &Change) -> Result<(String, Patch, State)> {
        if self.is_prompted() {
            return self.prepare_prompted(change);
        }
        let state = self.state().clone();
        let (summary, mut patch) = state.plan(change)?;
        for kind in [Kind::Entity, Kind::Relation] {
            let is_new = |rule: &Rule| rule.mean == 0.0 && state.rules.kind(rule) == kind;
            let mut new: Vec<_> = patch.after.rules.iter().filter(|rule| is_new(rule)).cloned().collect();
            if new.is_empty() {
                continue;
            }
            let (mut bench, training, _) = self.bench()?;
            training.gather(&mut bench, &state, state.read)?;
            mutants::set_priors(&mut bench, kind, &mut new)?;
            let mut rules = state.rules.clone();
            patch.apply(&mut rules);
            new.iter().for_each(|rule| rules.put(rule.clone()));
            let learning: Vec<_> =
                new.iter().filter(|rule| rule.origin != Origin::Imported).map(|rule| rule.id).collect();
            let seen = training.observe(&mut bench, &rules, kind, std::iter::empty())?;
            rules.reweigh(&filter::fit_newcomers(&rules, &seen, &learning));
            for rule in patch.after.rules.iter_mut().filter(|rule| is_new(rule)) {
                *rule = Rule::clone(rules.get(rule.id).context("a new rule was lost")?);
            }
        }
        let mut after = state;
        after.patch(&patch);
        if after.rules.finding.always != after.found_by.1 && after.rehearsals.is_some() {
            self.fit_finder()?;
        }
        Ok((summary, patch, after))
    }

    pub(super) fn commit(&mut self, change: &Change, by_hand: bool) -> Result<()> {
        let was_in_review = matches!(self.state().phase, Phase::Review(_));
        self.link.is_committing = true;
        let prepared = self.prepare(change).and_then(|(summary, patch, after)| {
            // Before dev has been found, a change need not wait for that.
            let events =
                if after.slate.is_some() { self.catch_up(&after, &[], Depth::Exact)? } else { Vec::new() };
            Ok((summary, patch, events))
        });
        self.link.is_committing = false;
        let (summary, patch, mut events) = prepared?;
        events.push(match change {
            Change::Undo => Event::Undone,
            Change::Redo => Event::Redone,
            _ => Event::Changed { summary, patch: Arc::new(patch), by_hand },
        });
        events.into_iter().try_for_each(|event| self.record(event))?;
        self.prompted.is_behind = self.is_prompted();
        // A review must show what will happen to the rules as they are now.
        if was_in_review && self.link.mode == Mode::Paused {
            self.link.mode = Mode::Stepping;
        }
        Ok(())
    }

    /// Answers the latest query. If that is interrupted, the query stays.
    pub(super) fn answer(&mut self) -> Result<()> {
        let Some(query) = self.queries.last().cloned() else { return Ok(()) };
        let answer = match self.reply(&query) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            answer => answer.unwrap_or_else(|error| Answer::Refused(format!("{error:#}"))),
        };
        self.queries.pop();
        self.link.send(Update::Answer(query, answer));
        Ok(())
    }

    fn reply(&mut self, query: &Query) -> Result<Answer> {
        if self.is_prompted() {
            return self.reply_prompted(query);
        }
        let state = self.state().clone();
        Ok(match query {
            Query::Preview(change) => {
                let (.., after) = self.prepare(change)?;
                let mut preview = |depth| {
                    let mut after = after.clone();
                    for event in
                        if after.slate.is_some() { self.catch_up(&after, &[], depth)? } else { Vec::new() }
                    {
                        after.happen(&event);
                    }
                    let mut preview = state.compare(&after);
                    preview.iter_mut().for_each(|preview| preview.exact = depth == Depth::Exact);
                    if depth == Depth::Stored {
                        self.link.send(Update::Answer(query.clone(), Answer::Preview(preview.clone())));
                    }
                    anyhow::Ok(preview)
                };
                preview(Depth::Stored)?;
                Answer::Preview(preview(Depth::Exact)?)
            }
            Query::Extract(text) => Answer::Extracted(self.extract(&state.rules, &[text])?.remove(0)),
            Query::Describe { text, kind, ends } => {
                let (mut bench, ..) = self.bench()?;
                bench.tick("describing", 0, 0)?;
                let cue = bench.reader.cue(&bench.reader.passage(text)?, *kind, *ends)?;
                Answer::Described(bench.reader.describe(&[&cue])?.concat())
            }
            Query::Suggest { label, text } => {
                anyhow::ensure!(
                    state.phase != Phase::Starting && *label < state.rules.labels.len(),
                    "there are no rules yet"
                );
                let (mut bench, training, _) = self.bench()?;
                training.gather(&mut bench, &state, state.read)?;
                bench.tick("suggesting", 0, 0)?;
                Answer::Suggested(mutants::suggestions(&mut bench, training, &state.rules, *label, text)?)
            }
        })
    }

    fn extract(&mut self, rules: &RuleSet, texts: &[&str]) -> Result<Vec<Record>> {
        if self.is_prompted() {
            return Ok(self.extract_prompted(rules, texts)?.0);
        }
        anyhow::ensure!(self.state().slate.is_some(), "the finder has not been fitted yet");
        self.fit_finder()?;
        self.score_dev(&[])?;
        let gate = Session::gate(
            self.session.path(),
            self.state().gating.as_ref().context("the gate has not been fitted yet")?,
        )?;
        let (bench, training, _) = self.bench()?;
        bench.reader.extract(&*training.finder()?, &gate, rules, texts)
    }

    pub(super) fn begin_test(&mut self) -> Result<()> {
        let state = self.state();
        anyhow::ensure!(state.slate.is_some() || self.is_prompted(), "the finder has not been fitted yet");
        anyhow::ensure!(state.phase != Phase::Starting, "there are no rules yet");
        let path = state.settings.test.as_ref().context("this run has no test file: use `bcl eval`")?;
        let (mut gold, symmetric) = (data::load(path)?.records, state.rules.symmetric());
        gold.iter_mut().for_each(|record| record.orient(&symmetric));
        self.testing = Some(Testing { rules: state.rules.clone(), gold, predicted: Vec::new() });
        Ok(())
    }

    /// Takes the test a few sentences further. It begins again if the rules have changed.
    pub(super) fn test(&mut self) -> Result<()> {
        const SENTENCES: usize = 32;
        let Some(Testing { rules, gold, predicted }) = &self.testing else { return Ok(()) };
        if *rules != self.state().rules {
            return self.begin_test();
        }
        if predicted.len() == gold.len() {
            let score = Score::of(gold, predicted, self.state().settings.task);
            self.testing = None;
            return self
                .record(Event::Tested(Tested { counts: score.total, interval: score.interval(None) }));
        }
        self.link.tick("scoring the test file", predicted.len(), gold.len())?;
        let (rules, next) = (rules.clone(), gold[predicted.len()..].iter().take(SENTENCES));
        let texts: Vec<_> = next.map(|record| record.text.clone()).collect();
        let found = self.extract(&rules, &texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        self.count_tokens();
        self.testing.iter_mut().for_each(|testing| testing.predicted.extend(found.iter().cloned()));
        Ok(())
    }
}
