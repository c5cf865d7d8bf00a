//! The worker's side of the `prompt` reader: its model, dev predictions, and answers to a person.
//!
//! A change is committed at once, with no model. Its dev predictions take a whole pass over dev,
//! so they follow as an entry of their own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Worker;
use crate::data::Record;
use crate::filter::{Origin, RuleSet, paper, wording};
use crate::reader::prompt::{Mention, Prompter, Replies, Tally, Tick};
use crate::session::predictions::digest;
use crate::session::{Answer, Change, Event, Patch, Phase, Predictions, Query, State};

#[derive(Default)]
pub struct Prompted {
    /// Loaded when first needed.
    prompter: Option<Prompter>,
    /// The training sample, and its generation.
    sample: (u32, Arc<Vec<Record>>),
    /// The rules may have changed since dev was last predicted.
    pub is_behind: bool,
}

impl Prompted {
    pub fn new(state: &State) -> Self {
        let has_rules = state.settings.variant.is_prompted() && state.phase != Phase::Starting;
        Self { is_behind: has_rules && state.predictions_of(&state.rules).is_none(), ..Self::default() }
    }
}

impl Worker {
    pub(super) fn is_prompted(&self) -> bool {
        self.state().settings.variant.is_prompted()
    }

    fn open_prompter(&mut self) -> Result<Prompter> {
        let mut prompter = if self.state().settings.variant.is_served {
            let server = self.options.server.clone();
            Prompter::new(server.context("this session's model is a server's: name it with --server")?)
        } else {
            Prompter::new(self.load_model()?)
        };
        let cache = self.introduce(&*prompter.model)?;
        prompter.replies = Some(cache.map(|file| Replies::kept_in(&file)).unwrap_or_default());
        Ok(prompter)
    }

    /// Does some work with the model, which gives way to any command.
    pub(super) fn prompting<T>(&mut self, work: impl FnOnce(&mut Prompter, Tick) -> Result<T>) -> Result<T> {
        let prompter = match self.prompted.prompter.take() {
            Some(prompter) => prompter,
            None => self.open_prompter()?,
        };
        let (prompter, link) = (self.prompted.prompter.insert(prompter), &mut self.link);
        let result = work(prompter, &mut |what, done, total| link.tick(what, done, total));
        link.tokens_run = prompter.model.tokens_run();
        result
    }

    pub(super) fn sample(&mut self) -> Result<Arc<Vec<Record>>> {
        let generation = self.state().supply.generation;
        if self.prompted.sample.0 != generation {
            self.prompted.sample = (generation, Arc::new(self.session.sample()?));
        }
        Ok(self.prompted.sample.1.clone())
    }

    pub(super) fn extract_prompted(
        &mut self,
        rules: &RuleSet,
        texts: &[&str],
    ) -> Result<(Vec<Record>, Tally)> {
        let recipe = self.state().recipe(rules);
        self.prompting(|prompter, tick| prompter.extract(&recipe, texts, tick))
    }

    /// The event that gives dev predictions for `rules`, unless the journal has them.
    fn prediction(&mut self, rules: &RuleSet) -> Result<Option<Event>> {
        if self.state().predictions_of(rules).is_some() {
            return Ok(None);
        }
        let dev = self.state().dev.clone();
        let (mut records, tally) =
            self.extract_prompted(rules, &dev.iter().map(|record| &*record.text).collect::<Vec<_>>())?;
        records.iter_mut().for_each(|record| record.text.clear());
        Ok(Some(Event::Predicted(Arc::new(Predictions { rules: digest(rules), records, tally }))))
    }

    pub(super) fn predict(&mut self, rules: &RuleSet) -> Result<()> {
        self.prediction(rules)?.map_or(Ok(()), |event| self.record(event))
    }

    /// Predicts dev after a change. A failure is reported once, and not tried again until the next.
    pub(super) fn keep_up(&mut self) -> Result<()> {
        let result = self.predict(&self.state().rules.clone());
        self.prompted.is_behind = result.as_ref().is_err_and(|error| error.is::<super::Interrupted>());
        result
    }

    /// A change in words, as a patch, and as the state that it leads to. A typed rule starts with its label's mean weight.
    pub(super) fn prepare_prompted(&self, change: &Change) -> Result<(String, Patch, State)> {
        let mut state = self.state().clone();
        let (summary, mut patch) = state.plan(change)?;
        if matches!(change, Change::Add { .. } | Change::Edit { .. }) {
            for rule in &mut patch.after.rules {
                let mean = state.rules.scale(rule.label) / state.rules.of(rule.label).len() as f32;
                *rule = paper::with_log_weight(rule, if mean > 0.0 { mean.ln().into() } else { 0.0 });
            }
        }
        state.patch(&patch);
        Ok((summary, patch, state))
    }

    pub(super) fn reply_prompted(&mut self, query: &Query) -> Result<Answer> {
        let state = self.state().clone();
        ensure!(state.phase != Phase::Starting, "there are no rules yet");
        Ok(match query {
            Query::Preview(change) => {
                self.predict(&state.rules)?;
                let (.., mut after) = self.prepare_prompted(change)?;
                if let Some(event) = self.prediction(&after.rules)? {
                    after.happen(&event);
                }
                Answer::Preview(self.state().compare(&after))
            }
            Query::Extract(text) => {
                let recipe = state.recipe(&state.rules);
                Answer::Extracted(
                    self.privately(|prompter, tick| prompter.extract(&recipe, &[text], tick))?.0.remove(0),
                )
            }
            Query::Describe { text, kind, ends } => self.privately(|prompter, tick| {
                ensure!(prompter.model.can_score(), "this server gives no probabilities");
                let record = Record { text: text.clone(), ..Record::default() };
                let mention = Mention { record: &record, kind: *kind, ends: *ends };
                let phrases = prompter.describe(&[mention], tick)?.concat();
                let affinities = prompter.affinities(mention, &phrases, tick)?;
                let mut described: Vec<_> = phrases.into_iter().map(Arc::from).zip(affinities).collect();
                described.sort_by(|a, b| b.1.total_cmp(&a.1));
                Ok(Answer::Described(described))
            })?,
            Query::Suggest { label, text } => {
                Answer::Suggested(self.suggest(&state, *label, &wording::tidy(text))?)
            }
        })
    }

    /// Replies about text that a person has only tried out must not reach the session's cache.
    fn privately<T>(&mut self, work: impl FnOnce(&mut Prompter, Tick) -> Result<T>) -> Result<T> {
        self.prompting(|prompter, tick| {
            let kept = prompter.replies.take();
            let result = work(prompter, tick);
            prompter.replies = kept;
            result
        })
    }

    /// The model's rewordings of what has been typed, and its words for the label's first mentions.
    fn suggest(&mut self, state: &State, label: usize, typed: &str) -> Result<Vec<Arc<str>>> {
        let (rules, sample) = (&state.rules, self.sample()?);
        let kind = rules.labels.get(label).context("there is no such label")?.kind;
        let mentions: Vec<_> = Mention::all(rules, label, &sample).take(8).collect();
        let context = mentions.first().filter(|_| !typed.is_empty());
        let parents: Vec<_> = context
            .iter()
            .flat_map(|&&mention| [Origin::Refined, Origin::Generalised].map(|how| (typed, how, mention)))
            .collect();
        let phrases = self.prompting(|prompter, tick| {
            Ok([prompter.mutate(&parents, tick)?, prompter.describe(&mentions, tick)?].concat().concat())
        })?;
        let mut seen = std::collections::HashSet::from([wording::key(typed)]);
        let is_new = |text: &String| {
            rules.twin(kind, text).is_none()
                && !rules.is_vetoed(label, text)
                && seen.insert(wording::key(text))
        };
        Ok(phrases.into_iter().filter(is_new).take(8).map(Arc::from).collect())
    }
}
