//! The training sentences, and what the model has said about them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Bench;
use crate::data::{Kind, Record};
use crate::filter::{NONE, Observations, RuleSet};
use crate::reader::{Cue, Description, Finder, Gate, Lesson, Passage, Rehearsal, States};
use crate::session::{Session, State};

/// The first batch ends once each label has this many candidates, or at this many characters.
const FIRST_CANDIDATES: usize = 3;
const FIRST_CHARACTERS: usize = 1500;
/// The rest is read in this many batches, of at least this many sentences.
const BATCHES: usize = 12;
const SMALLEST_BATCH: usize = 8;

/// A training candidate under one of its labels.
#[derive(Clone)]
struct Row {
    kind: Kind,
    cue: Cue,
    is_real: bool,
    /// None for a false candidate that `(none)` rules should not learn from.
    label: Option<usize>,
    /// None if the finder did not offer it.
    promise: Option<f32>,
}

/// The candidates of one kind that rules learn from.
#[derive(Default)]
pub struct Evidence {
    pub cues: Vec<Cue>,
    pub gold: Vec<usize>,
    sentences: Vec<usize>,
    pub descriptions: Vec<Vec<Description>>,
}

/// What evidence was gathered from: sentences read, whether rehearsed, and the person's examples.
type Basis = (usize, bool, Arc<Vec<Record>>);

#[derive(Default)]
pub struct Training {
    generation: u32,
    records: Vec<Record>,
    passages: Vec<Passage>,
    /// For the finder, while it is being fitted.
    states: Vec<States>,
    /// For each passage read so far.
    rows: Vec<Vec<Row>>,
    rehearsed: bool,
    basis: Option<Basis>,
    evidence: [Evidence; 2],
    /// All the rows behind the evidence.
    gathered: Vec<Row>,
    pub finder: Option<Arc<Finder>>,
}

impl Training {
    pub fn open(&mut self, bench: &mut Bench, session: &Session) -> Result<()> {
        let generation = session.state.supply.generation;
        if self.generation != generation {
            let records = session.sample()?;
            let passages =
                records.iter().map(|record| bench.reader.passage(&record.text)).collect::<Result<_>>()?;
            let finder = Session::finder(session.path(), generation).ok().map(Arc::new);
            *self = Self { generation, records, passages, finder, ..Self::default() };
        }
        Ok(())
    }

    /// The sentences read once the next batch is.
    pub fn next_batch(&self, state: &State) -> usize {
        let total = self.records.len();
        if state.read > 0 {
            return total.min(state.read.saturating_add(
                state.settings.variant.batch.unwrap_or(total.div_ceil(BATCHES).max(SMALLEST_BATCH)),
            ));
        }
        let rules = &state.rules;
        let mut wanted: Vec<_> =
            rules.labels.iter().map(|label| if label.is_none() { 0 } else { FIRST_CANDIDATES }).collect();
        let mut characters = 0;
        let is_enough = |record: &Record| {
            for kind in [Kind::Entity, Kind::Relation] {
                for label in record.marks(kind).filter_map(|(_, name)| rules.label(kind, name)) {
                    wanted[label] = wanted[label].saturating_sub(1);
                }
            }
            characters += record.text.len() + 40 * (record.entities.len() + record.relations.len());
            wanted.iter().all(|&count| count == 0) || characters >= FIRST_CHARACTERS
        };
        self.records.iter().position(is_enough).map_or(total, |last| last + 1)
    }

    pub fn fit_finder(&mut self, bench: &mut Bench, task: Kind) -> Result<(Finder, Vec<Rehearsal>)> {
        while self.states.len() < self.passages.len() {
            bench.tick("reading for the finder", self.states.len(), self.passages.len())?;
            let rest = &self.passages[self.states.len()..];
            self.states.extend(bench.reader.states(&rest[..bench.reader.mouthful(rest)])?);
        }
        bench.tick("fitting the finder", 0, 0)?;
        Ok(Finder::fit(task, &self.records, &self.passages, &std::mem::take(&mut self.states)))
    }

    /// Has the model describe the candidates of the first `count` sentences.
    pub fn read(&mut self, bench: &mut Bench, state: &State, count: usize) -> Result<()> {
        if self.rehearsed != state.rehearsals.is_some() {
            (self.rehearsed, self.rows) = (!self.rehearsed, Vec::new());
        }
        let (start, unrehearsed) = (self.rows.len(), Rehearsal::default());
        while self.rows.len() < count {
            let first = self.rows.len();
            bench.tick("reading", first - start, count - start)?;
            let rows = (first..first + bench.reader.mouthful(&self.passages[first..count])).map(|at| {
                let rehearsal = state.rehearsals.as_ref().map_or(&unrehearsed, |rehearsals| &rehearsals[at]);
                rows(bench, &state.rules, &self.records[at], &self.passages[at], rehearsal)
            });
            let rows: Vec<_> = rows.collect::<Result<_>>()?;
            bench.reader.glances(&rows.iter().flatten().map(|row| &row.cue).collect::<Vec<_>>())?;
            let labelled = rows.iter().flatten().filter(|row| row.label.is_some());
            bench.reader.describe(&labelled.map(|row| &row.cue).collect::<Vec<_>>())?;
            self.rows.extend(rows);
        }
        Ok(())
    }

    /// Gathers the evidence in the first `read` sentences and the person's examples.
    pub fn gather(&mut self, bench: &mut Bench, state: &State, read: usize) -> Result<()> {
        let basis = Some((read, state.rehearsals.is_some(), state.examples.clone()));
        if self.basis == basis {
            return Ok(());
        }
        self.read(bench, state, read)?;
        let (rules, mut all) = (&state.rules, self.rows[..read].to_vec());
        for example in state.examples.iter() {
            let passage = bench.reader.passage(&example.text)?;
            all.push(rows(bench, rules, example, &passage, &Rehearsal::default())?);
        }

        for (kind, evidence) in [Kind::Entity, Kind::Relation].into_iter().zip(&mut self.evidence) {
            *evidence = Evidence::default();
            for (sentence, rows) in all.iter().enumerate() {
                for (row, label) in
                    rows.iter().filter(|row| row.kind == kind).filter_map(|row| Some((row, row.label?)))
                {
                    evidence.cues.push(row.cue.clone());
                    evidence.gold.push(label);
                    evidence.sentences.push(sentence);
                }
            }
            evidence.descriptions = bench.reader.describe(&evidence.cues.iter().collect::<Vec<_>>())?;
        }
        (self.basis, self.gathered) = (basis, all.concat());
        Ok(())
    }

    /// Fits a gate to the evidence gathered.
    pub fn gate(&self, bench: &mut Bench, rules: &RuleSet) -> Result<Gate> {
        let mut gate = Gate::default();
        for kind in [Kind::Entity, Kind::Relation] {
            let lessons = self.gathered.iter().filter(|row| row.kind == kind).map(|row| Lesson {
                cue: &row.cue,
                promise: row.promise,
                is_real: row.is_real,
                label: row.label.map(|label| rules.labels[label].name.as_str()),
            });
            bench.tick("fitting the gate", 0, 0)?;
            bench.reader.fit_gate(&mut gate, kind, &lessons.collect::<Vec<_>>())?;
        }
        Ok(gate)
    }

    pub fn evidence(&self, kind: Kind) -> &Evidence {
        &self.evidence[kind as usize]
    }

    /// Scores the rules of one kind, and some more phrases, on the evidence gathered.
    pub fn observe<'a>(
        &self,
        bench: &mut Bench,
        rules: &'a RuleSet,
        kind: Kind,
        more: impl Iterator<Item = &'a Arc<str>>,
    ) -> Result<Observations> {
        let mut seen = HashSet::new();
        let texts = rules.of_kind(kind).map(|rule| &rule.text).chain(more);
        let texts: Vec<_> = texts.filter(|&text| seen.insert(text)).cloned().collect();
        let Evidence { cues, gold, sentences, descriptions } = self.evidence(kind);
        let affinities = bench.reader.affinities(kind, &cues.iter().collect::<Vec<_>>(), &texts)?;
        let mut answers: HashMap<_, Vec<_>> = HashMap::new();
        for (candidate, descriptions) in descriptions.iter().enumerate() {
            descriptions
                .iter()
                .for_each(|(text, _)| answers.entry(text.clone()).or_default().push(candidate));
        }
        Ok(Observations {
            answers,
            kind,
            gold: gold.clone(),
            sentences: sentences.clone(),
            affinities: texts.into_iter().zip(affinities).collect(),
        })
    }

    pub fn finder(&self) -> Result<Arc<Finder>> {
        self.finder.clone().context("the finder has not been fitted yet")
    }
}

fn rows(
    bench: &Bench,
    rules: &RuleSet,
    record: &Record,
    passage: &Passage,
    Rehearsal(offers): &Rehearsal,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for kind in [Kind::Entity, Kind::Relation] {
        for (ends, label) in
            record.marks(kind).filter_map(|(ends, name)| Some((ends, rules.label(kind, name)?)))
        {
            let promise = offers.iter().find(|offer| (offer.0, offer.1) == (kind, ends)).map(|offer| offer.2);
            rows.push(Row {
                kind,
                cue: bench.reader.cue(passage, kind, ends)?,
                is_real: true,
                label: Some(label),
                promise,
            });
        }
    }

    // The gate is only ever asked about pairs that some label could take.
    let names =
        |span| record.entities.iter().filter(move |entity| entity.span == span).map(|entity| &entity.label);
    let labels = || rules.labels.iter().filter(|label| label.kind == Kind::Relation && !label.is_none());
    let is_open = |[head, tail]: [_; 2]| {
        names(head).any(|h| names(tail).any(|t| labels().any(|label| label.joins(h, t))))
    };
    for &(kind, ends, promise) in offers.iter().filter(|offer| offer.0 == Kind::Entity || is_open(offer.1)) {
        if record.marks(kind).all(|mark| mark.0 != ends) {
            // A mention with a wrong edge is described like the right one, and would teach `(none)` to reject both.
            let is_apart =
                kind == Kind::Relation || record.entities.iter().all(|entity| !entity.span.overlaps(ends[0]));
            let label = rules.label(kind, NONE).filter(|_| is_apart && promise > 0.0);
            rows.push(Row {
                kind,
                cue: bench.reader.cue(passage, kind, ends)?,
                is_real: false,
                label,
                promise: Some(promise),
            });
        }
    }
    Ok(rows)
}
