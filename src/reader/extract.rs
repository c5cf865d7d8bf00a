//! Applies a finder and rules to new text, asking the model only what can change the result.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Cue, Depth, Finder, Gate, Passage, Reader};
use crate::data::{self, Kind, Record, Slicer};
use crate::filter::{Ballot, Contest, Lifts, RuleId, RuleSet, Slate};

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
        gate: &Gate,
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
        gate: &Gate,
        rules: &RuleSet,
        texts: &[&str],
        passages: &[Passage],
    ) -> Result<Vec<Record>> {
        let mut slate = Slate::default();
        self.find(finder, &rules.finding.always, (0, texts, passages), &mut slate)?;
        let mut lifts = HashMap::new();
        self.score(
            gate,
            rules,
            passages,
            (Kind::Entity, (0..slate.spans.len()).collect()),
            &mut slate,
            &mut lifts,
        )?;

        // A pair needs no cue if it would score too little even with the gate's full confidence.
        slate.pairs.iter_mut().for_each(|pair| pair.confidence = 1.0);
        let ballot = Ballot::new(rules, &slate, texts.to_vec(), |rule| {
            Some(lifts.get(&rule.id).map_or(&[], |lifts| lifts))
        });
        let ballot = ballot.context("a rule was not scored")?;
        let spans = ballot.verdicts().spans;
        let open = (0..slate.pairs.len()).filter(|&pair| {
            let Contest { open, confidence, least } = ballot.contest(Kind::Relation, pair, &spans);
            !open.is_empty() && confidence >= least
        });
        self.score(gate, rules, passages, (Kind::Relation, open.collect()), &mut slate, &mut lifts)?;

        let ballot =
            Ballot::new(rules, &slate, texts.to_vec(), |rule| lifts.get(&rule.id).map(|lifts| &**lifts));
        let ballot = ballot.context("a rule was not scored")?;
        Ok(ballot.records(&ballot.verdicts()))
    }

    /// Judges some candidates of one kind, and scores its rules on those that pass. The others get
    /// lifts of zero.
    fn score(
        &mut self,
        gate: &Gate,
        rules: &RuleSet,
        passages: &[Passage],
        (kind, asked): (Kind, Vec<usize>),
        slate: &mut Slate,
        lifts: &mut HashMap<RuleId, Lifts>,
    ) -> Result<()> {
        let all = self.cues(passages, slate, kind, &asked)?;
        let promises = asked.iter().map(|&candidate| slate.promise(kind, candidate));
        let judgements = self.judge(gate, kind, &all.iter().collect::<Vec<_>>(), promises)?;
        let (mut candidates, mut cues) = (Vec::new(), Vec::new());
        for ((candidate, cue), judgement) in asked.into_iter().zip(all).zip(judgements) {
            if judgement.confidence >= rules.finding.threshold_of(kind) {
                candidates.push(candidate);
                cues.push(cue);
            }
            slate.judge(kind, candidate, judgement);
        }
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
