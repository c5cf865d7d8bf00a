//! Keeps the dev candidates, their gate and their lifts in step with the rules.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::{Bench, Worker};
use crate::data::{self, Kind};
use crate::filter::{Lifts, Phrase, RuleSet, Slate};
use crate::reader::{Cue, Depth, Finder, Passage};
use crate::session::folder::save_gate;
use crate::session::{Event, Gating, State};

#[derive(Default)]
pub struct Dev {
    passages: Vec<Passage>,
    /// A slate in the making: what it is for, and how many passages it covers.
    search: ((u32, Vec<String>), usize, Slate),
}

impl Dev {
    fn open(&mut self, bench: &Bench, state: &State) -> Result<()> {
        if self.passages.is_empty() {
            self.passages =
                state.dev.iter().map(|record| bench.reader.passage(&record.text)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    fn find(&mut self, bench: &mut Bench, state: &State, finder: &Finder) -> Result<Slate> {
        self.open(bench, state)?;
        let wanted = (state.supply.generation, state.rules.finding.always.clone());
        if self.search.0 != wanted {
            self.search = (wanted, 0, Slate::default());
        }
        let ((_, always), done, slate) = &mut self.search;
        while *done < self.passages.len() {
            bench.tick("finding dev mentions", *done, self.passages.len())?;
            let part = *done..*done + bench.reader.mouthful(&self.passages[*done..]);
            let texts: Vec<_> = state.dev[part.clone()].iter().map(|record| record.text.as_str()).collect();
            bench.reader.find(finder, always, (part.start, &texts, &self.passages[part.clone()]), slate)?;
            // Cues follow their passage at once, so that what memory can hold is whole sentences.
            for kind in [Kind::Entity, Kind::Relation] {
                let cues = cues(bench, &self.passages, slate, kind, &part)?;
                bench.reader.glances(&cues.iter().collect::<Vec<_>>())?;
            }
            *done = part.end;
        }
        Ok(slate.clone())
    }

    /// Goes through dev a mouthful at a time, with the cues of each for one kind.
    fn visit(
        &mut self,
        bench: &mut Bench,
        state: &State,
        (slate, kind): (&Slate, Kind),
        mut visit: impl FnMut(&mut Bench, &[&Cue]) -> Result<()>,
    ) -> Result<()> {
        self.open(bench, state)?;
        let mut done = 0;
        while done < self.passages.len() {
            bench.tick("scoring dev", done, self.passages.len())?;
            let part = done..done + bench.reader.mouthful(&self.passages[done..]);
            let cues = cues(bench, &self.passages, slate, kind, &part)?;
            visit(bench, &cues.iter().collect::<Vec<_>>())?;
            done = part.end;
        }
        Ok(())
    }

    pub fn score(
        &mut self,
        bench: &mut Bench,
        state: &State,
        slate: &Slate,
        phrases: Vec<Phrase>,
        depth: Depth,
    ) -> Result<Vec<(Phrase, Lifts)>> {
        let (mut scored, mut seen) = (Vec::new(), HashSet::new());
        for kind in [Kind::Entity, Kind::Relation] {
            let phrases: Vec<_> = phrases
                .iter()
                .filter(|&phrase| phrase.kind == kind && seen.insert(phrase))
                .cloned()
                .collect();
            let mut columns = vec![Vec::new(); phrases.len()];
            if !phrases.is_empty() {
                self.visit(bench, state, (slate, kind), |bench, cues| {
                    let lifts = bench.reader.lifts(cues, &phrases, depth)?;
                    columns.iter_mut().zip(lifts).for_each(|(column, lifts)| column.extend(lifts));
                    Ok(())
                })?;
            }
            scored.extend(phrases.into_iter().zip(columns.into_iter().map(Lifts::from_iter)));
        }
        Ok(scored)
    }
}

/// The cues in some passages, held in the model as far as memory allows.
fn cues(
    bench: &mut Bench,
    passages: &[Passage],
    slate: &Slate,
    kind: Kind,
    part: &Range<usize>,
) -> Result<Vec<Cue>> {
    let candidates: Vec<_> =
        (0..slate.count(kind)).filter(|&at| part.contains(&slate.place(kind, at).0)).collect();
    let cues = bench.reader.cues(passages, slate, kind, &candidates)?;
    cues.iter().for_each(|cue| bench.reader.hold(cue));
    Ok(cues)
}

impl Worker {
    /// The events that `state` needs before its rules, and `more`, can vote on dev.
    pub(super) fn catch_up(&mut self, state: &State, more: &[&RuleSet], depth: Depth) -> Result<Vec<Event>> {
        let (mut state, mut events) = (state.clone(), Vec::new());
        let mut add = |state: &mut State, event| {
            state.happen(&event);
            events.push(event);
        };
        let names = state.names_alone();
        let unscored = |state: &State| {
            let sets = [&state.rules, &names].into_iter().chain(more.iter().copied());
            sets.flat_map(|rules| state.unscored(rules)).collect::<Vec<_>>()
        };

        let always = state.rules.finding.always.clone();
        if state.rehearsals.is_some() && state.found_by != (state.supply.generation, always.clone()) {
            let (mut bench, training, dev) = self.bench()?;
            let slate = Arc::new(dev.find(&mut bench, &state, &*training.finder()?)?);
            state.lifts = Arc::default();
            let lifts = dev.score(&mut bench, &state, &slate, unscored(&state), depth)?;
            add(&mut state, Event::Found { slate, always, lifts });
        }
        let Some(slate) = state.slate.clone() else { return Ok(Vec::new()) };

        let (read, examples) = (state.read, data::fingerprint(&state.examples));
        let is_fresh = |gating: &Gating| {
            (gating.read, &gating.examples) == (read, &examples) && self.session.has_gate(gating)
        };
        if state.rehearsals.is_some() && !state.gating.as_ref().is_some_and(is_fresh) {
            let (mut bench, training, dev) = self.bench()?;
            training.gather(&mut bench, &state, read)?;
            let (gate, mut judgements) = (training.gate(&mut bench, &state.rules)?, [Vec::new(), Vec::new()]);
            for (kind, judgements) in [Kind::Entity, Kind::Relation].into_iter().zip(&mut judgements) {
                dev.visit(&mut bench, &state, (&slate, kind), |bench, cues| {
                    let promises =
                        (judgements.len()..slate.count(kind)).map(|candidate| slate.promise(kind, candidate));
                    judgements.extend(bench.reader.judge(&gate, kind, cues, promises)?);
                    Ok(())
                })?;
            }
            let gating = Gating { gate: save_gate(self.session.path(), &gate)?, read, examples };
            add(&mut state, Event::Gated { gating, judgements: Arc::new(judgements) });
        }

        let phrases = unscored(&state);
        if !phrases.is_empty() {
            let (mut bench, _, dev) = self.bench()?;
            let lifts = dev.score(&mut bench, &state, &slate, phrases, depth)?;
            add(&mut state, Event::Scored { lifts });
        }
        Ok(events)
    }

    /// Records whatever is needed before the rules, and `more`, can vote on dev.
    pub(super) fn score_dev(&mut self, more: &[&RuleSet]) -> Result<()> {
        let events = self.catch_up(&self.state().clone(), more, Depth::Exact)?;
        events.into_iter().try_for_each(|event| self.record(event))
    }
}
