//! A journal may come from anyone, so every index in it is checked before it is used.

use anyhow::{Result, ensure};

use super::event::{Event, Tested};
use super::state::State;
use crate::data::{Record, Span};
use crate::filter::{Lifts, Phrase, Rule, RuleId, Slate, SpanCandidate, Weight};

impl State {
    pub(super) fn check(&self, event: &Event) -> Result<()> {
        let labels = self.rules.labels.len();
        let labelled = |rules: &mut dyn Iterator<Item = &Rule>| {
            let is_sound =
                |rule: &Rule| rule.label < labels && rule.id < RuleId::MAX / 2 && rule.strength > 0.0;
            rules.map(is_sound).min().unwrap_or(true)
        };
        let weighed = |weights: &[Weight]| weights.iter().all(|weight| weight.strength > 0.0);
        let fit = |slate: &Slate, lifts: &[(Phrase, Lifts)]| {
            lifts.iter().all(|(phrase, lifts)| lifts.len() == slate.count(phrase.kind))
        };
        let sound =
            match event {
                Event::Started { settings, dev, rules } => {
                    self.supply.generation == 0
                        && super::is_plain(&settings.model)
                        && settings.variant.is_sound()
                        && settings.example.iter().all(linked)
                        && rules.vetoes.iter().all(|veto| veto.label < labels)
                        && dev.iter().all(linked)
                        && labelled(&mut rules.rules.iter().map(|rule| &**rule))
                }
                Event::Loaded { model, .. } => super::is_plain(model),
                Event::Supplied { supply, labels } => {
                    supply.generation.checked_sub(1) == Some(self.supply.generation)
                        && supply.sentences >= self.read
                        && labels.len() >= self.rules.labels.len()
                        && labels.iter().zip(self.rules.labels.iter()).all(|(a, b)| a.kind == b.kind)
                }
                Event::Initialised { read, rules } => {
                    *read <= self.supply.sentences && labelled(&mut rules.iter())
                }
                Event::Named { rules } => labelled(&mut rules.iter()),
                Event::Fitted { rehearsals } => rehearsals.len() == self.supply.sentences,
                Event::Found { slate, lifts, .. } => {
                    let passage = |span: usize| slate.spans.get(span).map(|span| span.passage);
                    let text = |span: &SpanCandidate| self.dev.get(span.passage).map(|record| &record.text);
                    slate.spans.iter().all(|span| text(span).is_some_and(|text| lies_in(span.span, text)))
                        && slate.spans.is_sorted_by_key(|span| span.passage)
                        && slate.pairs.is_sorted_by_key(|pair| passage(pair.head))
                        && slate.pairs.iter().all(|pair| {
                            passage(pair.head).is_some() && passage(pair.head) == passage(pair.tail)
                        })
                        && fit(slate, lifts)
                }
                Event::Scored { lifts } => self.slate.as_ref().is_some_and(|slate| fit(slate, lifts)),
                Event::Gated { judgements, .. } => self.slate.as_ref().is_some_and(|slate| {
                    [slate.spans.len(), slate.pairs.len()] == judgements.each_ref().map(Vec::len)
                }),
                Event::Predicted(predictions) => {
                    predictions.records.len() == self.dev.len()
                        && predictions.on(&self.dev).all(|record| linked(&record))
                }
                Event::Observed { read } => *read <= self.supply.sentences,
                Event::Proposed { proposal } => {
                    proposal.swaps.iter().all(|swap| swap.label < labels)
                        && weighed(&proposal.weights)
                        && labelled(&mut proposal.swaps.iter().flat_map(|swap| &swap.enters))
                }
                Event::Changed { patch, .. } => [&patch.before, &patch.after].iter().all(|side| {
                    labelled(&mut side.rules.iter())
                        && side.vetoes.iter().all(|veto| veto.label < labels)
                        && side.labels.iter().all(|(at, new)| {
                            self.rules.labels.get(*at).is_some_and(|old| old.kind == new.kind)
                        })
                        && side.gold.iter().all(|(at, new)| {
                            self.dev.get(*at).is_some_and(|old| old.text == new.text) && linked(new)
                        })
                        && side.example.iter().all(linked)
                }),
                Event::Weighed { weights } => weighed(weights),
                Event::Undone => !self.undo.is_empty(),
                Event::Redone => !self.redo.is_empty(),
                Event::Tested(Tested { counts, .. }) => {
                    counts.hits <= counts.gold && counts.gold.max(counts.predicted) < u32::MAX / 2
                }
                _ => true,
            };
        ensure!(sound, "the event does not fit those before it");
        Ok(())
    }
}

fn lies_in(span: Span, text: &str) -> bool {
    span.start <= span.end && span.end <= text.chars().count()
}

/// Whether a record's mentions are in its text, and its relations between its mentions.
pub(super) fn linked(record: &Record) -> bool {
    record.entities.iter().all(|entity| lies_in(entity.span, &record.text))
        && record.relations.iter().all(|relation| relation.head.max(relation.tail) < record.entities.len())
}
