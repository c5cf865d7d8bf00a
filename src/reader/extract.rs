//! Applies a finder and rules to new text, asking the model only what can change the result.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Cue, Depth, Finder, Gate, Passage, Reader};
use crate::data::{self, Kind, Record, Slicer};
use crate::filter::{Ballot, Lifts, RuleId, RuleSet, Slate};

impl Reader {
    /// The cues of some of a slate's candidates.
    pub fn cues(
        &self,
        passages: &[Passage],
        slate: &Slate,
        kind: Kind,
        candidates: &[usize],
    ) -> Result<Vec<Cue>> {
        let cue = |&candidate: &usize| {
            let (passage, ends) = slate.place(kind, candidate);
            self.cue(&passages[passage], kind, ends)
        };
        candidates.iter().map(cue).collect()
    }

    /// One record for each document, with offsets into it.
    pub fn extract(
        &mut self,
        finder: &Finder,
        gate: Option<&Gate>,
        rules: &RuleSet,
        documents: &[&str],
    ) -> Result<Vec<Record>> {
        let mut records: Vec<_> =
            documents.iter().map(|&text| Record { text: text.into(), ..Default::default() }).collect();
        let mut pieces = documents.iter().enumerate().flat_map(|(document, text)| {
            let slicer = Slicer::new(text);
            data::passages(text).into_iter().map(move |span| (document, span.start, slicer.slice(span)))
        });
        loop {
            let (mut places, mut texts, mut passages, mut tokens) = (Vec::new(), Vec::new(), Vec::new(), 0);
            while tokens < 8 * self.model.batch_size()
                && let Some((document, start, text)) = pieces.next()
            {
                let passage = self.passage(text)?;
                tokens += passage.path.len() - self.preamble.len();
                places.push((document, start));
                texts.push(text);
                passages.push(passage);
            }
            if passages.is_empty() {
                return Ok(records);
            }
            // Outlooks on new text are of no later use, and must not reach a session's cache.
            let kept = std::mem::take(&mut self.memo);
            let found = self.annotate(finder, gate, rules, &texts, &passages);
            self.memo = kept;
            self.model.forget();
            for ((document, start), found) in places.into_iter().zip(found?) {
                records[document].absorb(found, start);
            }
        }
    }

    fn annotate(
        &mut self,
        finder: &Finder,
        gate: Option<&Gate>,
        rules: &RuleSet,
        texts: &[&str],
        passages: &[Passage],
    ) -> Result<Vec<Record>> {
        let mut slate = Slate::default();
        self.find(finder, &rules.finding.always, (0, texts, passages), &mut slate)?;
        let mut lifts = HashMap::new();
        let offered =
            (0..slate.spans.len()).filter(|&span| slate.spans[span].confidence >= rules.finding.threshold);
        self.score(rules, passages, &slate, (Kind::Entity, offered.collect()), &mut lifts)?;

        let mut passed = Vec::new();
        if let Some(gate) = gate {
            let ballot = Ballot::new(rules, &slate, texts.to_vec(), |rule| {
                Some(lifts.get(&rule.id).map_or(&[], |lifts| lifts))
            });
            let ballot = ballot.context("a rule was not scored")?;
            let spans = ballot.verdicts().spans;
            passed.extend(
                (0..slate.pairs.len())
                    .filter(|&pair| !ballot.open_labels(&slate.pairs[pair], &spans).is_empty()),
            );
            let cues = self.cues(passages, &slate, Kind::Relation, &passed)?;
            let asked: Vec<_> =
                cues.iter().zip(&passed).map(|(cue, &pair)| (cue, slate.pairs[pair].promise)).collect();
            for (&pair, confidence) in passed.iter().zip(self.gate(gate, &asked)?) {
                slate.pairs[pair].confidence = confidence;
            }
            passed.retain(|&pair| slate.pairs[pair].confidence >= rules.finding.relation_threshold);
        }
        self.score(rules, passages, &slate, (Kind::Relation, passed), &mut lifts)?;

        let ballot =
            Ballot::new(rules, &slate, texts.to_vec(), |rule| lifts.get(&rule.id).map(|lifts| &**lifts));
        let ballot = ballot.context("a rule was not scored")?;
        Ok(ballot.records(&ballot.verdicts()))
    }

    /// Scores the rules of one kind on some candidates. The others get lifts of zero.
    fn score(
        &mut self,
        rules: &RuleSet,
        passages: &[Passage],
        slate: &Slate,
        (kind, candidates): (Kind, Vec<usize>),
        lifts: &mut HashMap<RuleId, Lifts>,
    ) -> Result<()> {
        let cues = self.cues(passages, slate, kind, &candidates)?;
        let phrases: Vec<_> = rules.of_kind(kind).map(|rule| rules.phrase(rule)).collect();
        for (rule, scored) in
            rules.of_kind(kind).zip(self.lifts(&cues.iter().collect::<Vec<_>>(), &phrases, Depth::Exact)?)
        {
            let mut column = vec![0.0; slate.count(kind)];
            candidates.iter().zip(scored).for_each(|(&candidate, lift)| column[candidate] = lift);
            lifts.insert(rule.id, column.into_iter().collect());
        }
        Ok(())
    }
}
