//! The paper's schedule: initialise, then observe, update and resample until dev F1 saturates or the
//! data runs out. The arithmetic is in [`crate::filter::paper`].

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::Worker;
use super::mutants::name_rule;
use crate::data::Record;
use crate::filter::{Origin, Proposal, Rule, RuleSet, Weight, paper, wording};
use crate::reader::prompt::{Mention, Trial};
use crate::session::change::admit;
use crate::session::{Event, Mode, Phase, State};

/// The mentions of each label that the first particles describe.
const FIRST_MENTIONS: usize = 6;
const MUTATIONS: [Origin; 3] = [Origin::Refined, Origin::Generalised, Origin::Fitted];

/// Nothing observes `(none)`, which has only the rules that a person gives it.
fn labels(rules: &RuleSet) -> impl Iterator<Item = usize> {
    (0..rules.labels.len()).filter(|&label| !rules.labels[label].is_none())
}

/// The sentences on which a label is observed once `read` are read: the last batch and the person's
/// examples. If those lack the label, the latest sentence that has it joins them.
fn batch<'a>(state: &'a State, sample: &'a [Record], read: usize, label: usize) -> Vec<&'a Record> {
    let own = &state.rules.labels[label];
    let has_label = |record: &&Record| record.labels(own.kind).any(|name| name == own.name);
    let start = read.saturating_sub(state.settings.variant.paper_batch());
    let mut batch: Vec<_> = sample[start..read].iter().chain(state.examples.iter()).collect();
    if !batch.iter().any(has_label) {
        batch.extend(sample[..start].iter().rev().chain(&sample[read..]).find(has_label));
    }
    batch
}

impl Worker {
    /// Takes the run one step further.
    pub(super) fn advance_paper(&mut self) -> Result<()> {
        let state = self.state().clone();
        if state.phase == Phase::Starting {
            return self.extract_particles(&state);
        }
        self.predict(&state.rules)?;
        if state.names.is_empty() {
            let rules = labels(&state.rules).filter_map(|label| name_rule(&state.rules, label)).collect();
            return self.record(Event::Named { rules });
        }
        self.predict(&state.names_alone())?;
        match state.phase {
            Phase::Resampled if self.has_converged() => self.finish(),
            Phase::Starting | Phase::Resampled | Phase::Finished => {
                let read = state
                    .supply
                    .sentences
                    .min(state.read.saturating_add(state.settings.variant.paper_batch()));
                // The replies are kept, so the update that follows asks nothing.
                self.posterior(&state, read)?;
                self.record(Event::Observed { read })
            }
            Phase::Observed => {
                let weights = self.posterior(&state, state.read)?;
                self.record(Event::Weighed { weights })
            }
            Phase::Weighed => {
                let proposal = self.resampling(&state)?;
                self.predict(&state.rules.resampled(&proposal))?;
                self.record(Event::Proposed { proposal: Arc::new(proposal) })?;
                if self.link.review || self.link.mode == Mode::Stepping {
                    self.link.mode = Mode::Paused;
                }
                Ok(())
            }
            Phase::Review(_) => self.record(Event::Resampled),
        }
    }

    /// Eq. 6 to 9. A phrase belongs to the label whose mentions it was given for most often.
    fn extract_particles(&mut self, state: &State) -> Result<()> {
        let (sample, variant, mut rules) = (self.sample()?, state.settings.variant, state.rules.clone());
        let count =
            |label, read| Mention::all(&state.rules, label, &sample[..read]).take(FIRST_MENTIONS).count();
        let reaching = |wanted| {
            (1..=sample.len()).find(|&read| labels(&state.rules).all(|label| count(label, read) >= wanted))
        };
        // Most of the sample is left for observation, however rare a label is.
        let enough = reaching(FIRST_MENTIONS).unwrap_or(sample.len()).min(sample.len() / 3);
        let read = enough.max(reaching(1).unwrap_or(sample.len()));

        let of = |label| {
            Mention::all(&state.rules, label, &sample[..read]).take(FIRST_MENTIONS).map(move |m| (label, m))
        };
        let (owners, mentions): (Vec<_>, Vec<_>) = labels(&state.rules).flat_map(of).unzip();
        let described = self.prompting(|prompter, tick| prompter.describe(&mentions, tick))?;
        let mut votes: IndexMap<_, f32> = IndexMap::new();
        for (&label, phrases) in owners.iter().zip(&described) {
            for (rank, phrase) in phrases.iter().enumerate() {
                *votes.entry((label, phrase.as_str())).or_default() += 1.0 / (1 + rank) as f32;
            }
        }
        votes.sort_by(|_, a, _, b| b.total_cmp(a));
        let offered = votes
            .keys()
            .map(|&(label, phrase)| (variant.particles, Rule::new(0, label, phrase, Origin::Described)));
        // A label that the model found no words for starts from its name.
        let names = labels(&state.rules).filter_map(|label| Some((1, name_rule(&state.rules, label)?)));
        for (room, rule) in offered.chain(names) {
            if rules.of(rule.label).len() < room && admit(&rules, rule.label, &rule.text).is_ok() {
                let id = rules.rules.iter().map(|rule| rule.id).max().unwrap_or(0) + 1;
                rules.put(Rule { id, ..rule });
            }
        }

        let learning = rules.rules.iter().filter(|rule| !rule.fixed).map(|rule| Rule::clone(rule)).collect();
        for (rule, log_weight) in self.priors(learning)? {
            rules.put(paper::with_log_weight(&rule, log_weight));
        }
        self.record(Event::Initialised {
            read,
            rules: rules.rules.iter().map(|rule| Rule::clone(rule)).collect(),
        })
    }

    /// Eq. 7 to 9, 16 and 17: rules, in order of label, with log weights that sum to 1 in each label.
    fn priors(&mut self, rules: Vec<Rule>) -> Result<Vec<(Rule, f64)>> {
        let texts: Vec<_> = rules.iter().map(|rule| &*rule.text).collect();
        let mut fluencies = self.prompting(|prompter, tick| prompter.fluency(&texts, tick))?.into_iter();
        let prior = self.state().settings.variant.prior;
        let weigh =
            |group: &[Rule]| prior.log_weights(&fluencies.by_ref().take(group.len()).collect::<Vec<_>>());
        let weights: Vec<_> = rules.chunk_by(|a, b| a.label == b.label).flat_map(weigh).collect();
        Ok(rules.into_iter().zip(weights).collect())
    }

    /// Eq. 10 to 14, on the batch that ends at `read`.
    fn posterior(&mut self, state: &State, read: usize) -> Result<Vec<Weight>> {
        let (sample, variant, rules) = (self.sample()?, state.settings.variant, &state.rules);
        if !variant.weight_update {
            return Ok(Vec::new());
        }
        let mut particles = Vec::new();
        for label in labels(rules) {
            let batch = batch(state, &sample, read, label);
            particles.extend(rules.of(label).iter().map(|rule| {
                batch
                    .iter()
                    .map(|record| Trial { label: &rules.labels[label], phrase: &rule.text, record })
                    .collect()
            }));
        }
        let mut scores = self
            .prompting(|prompter, tick| prompter.observe(&particles, variant.likelihood, tick))?
            .into_iter();
        let weigh = |label| {
            let scores: Vec<_> = scores.by_ref().take(rules.of(label).len()).collect();
            paper::weigh(rules, label, &scores, variant.beta)
        };
        Ok(labels(rules).flat_map(weigh).collect())
    }

    /// Tier 1, and Eq. 15 to 17.
    fn resampling(&mut self, state: &State) -> Result<Proposal> {
        let (sample, variant, rules) = (self.sample()?, state.settings.variant, &state.rules);
        let half = variant.particles.div_ceil(2);
        let kept = |label| paper::survivors(rules, label, if variant.selection { half } else { usize::MAX });

        let (mut parents, mut asked) = (Vec::new(), Vec::new());
        for label in labels(rules).filter(|_| state.settings.mutation) {
            let batch = batch(state, &sample, state.read, label);
            let of = |&record| Mention::all(rules, label, std::slice::from_ref(record));
            let contexts = batch.iter().flat_map(of).collect::<Vec<_>>().into_iter().cycle();
            // Each survivor meets every kind of mutation in three iterations.
            let kinds = MUTATIONS.into_iter().cycle().skip(state.iteration as usize % MUTATIONS.len());
            for ((parent, origin), context) in kept(label).into_iter().take(half).zip(kinds).zip(contexts) {
                parents.push(parent);
                asked.push((&*parent.text, origin, context));
            }
        }
        let litters = self.prompting(|prompter, tick| prompter.mutate(&asked, tick))?;

        // Every parent's first child comes before any second one.
        let mut offered: Vec<_> = litters
            .iter()
            .enumerate()
            .flat_map(|(at, litter)| litter.iter().enumerate().map(move |child| (at, child)))
            .collect();
        offered.sort_by_key(|&(at, (rank, _))| (parents[at].label, rank));
        let (mut all, mut children) = (rules.clone(), Vec::<Rule>::new());
        for (at, (_, text)) in offered {
            let (label, id) = (parents[at].label, state.next_id.saturating_add(children.len() as u32));
            let room =
                if variant.selection { variant.particles.saturating_sub(kept(label).len()) } else { half };
            let is_name = Mention::all(rules, label, &sample[..state.read])
                .any(|mention| wording::key(mention.ends[0].of(&mention.record.text)) == wording::key(text));
            if all.of(label).len() - rules.of(label).len() < room
                && !is_name
                && admit(&all, label, text).is_ok()
            {
                let child = Rule { parent: Some(parents[at].id), ..Rule::new(id, label, text, asked[at].1) };
                all.put(child.clone());
                children.push(child);
            }
        }

        let (children, mut proposal) = (self.priors(children)?, Proposal::default());
        for label in labels(rules) {
            let own: Vec<_> = children.iter().filter(|(child, _)| child.label == label).cloned().collect();
            paper::replace(rules, label, &kept(label), &own, &mut proposal);
        }
        Ok(proposal)
    }

    /// More data, from `resume --train`, begins the count of iterations again.
    fn has_converged(&self) -> bool {
        let state = self.state();
        let points =
            state.iterations().map(|(_, point)| point).filter(|point| point.iteration >= state.supplied_at);
        let f1s: Vec<_> =
            points.filter_map(|point| Some(state.outcome_of(&point.rules)?.standing.f1)).collect();
        paper::has_saturated(&f1s)
            || (state.iteration > state.supplied_at && state.read == state.supply.sentences)
    }
}
