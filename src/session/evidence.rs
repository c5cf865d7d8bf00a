//! What each rule does on dev: the candidates that it decides, and what its absence would change.

use std::collections::{BTreeSet, HashMap};

use super::outcome::{Effect, flips};
use super::state::State;
use crate::data::{Kind, Record, Span};
use crate::filter::{Ballot, PairCandidate, Rule, RuleId, Slate, SpanCandidate, Verdicts};

/// A dev candidate on which a rule cast the largest vote of the winning label.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub kind: Kind,
    /// An index into [`State::dev`].
    pub passage: usize,
    /// The head and the tail; a mention is both.
    pub ends: [Span; 2],
    /// The gold labels at that place; none if nothing is marked there.
    pub gold: Vec<String>,
    /// For a rule of `(none)`, which rejects its candidates, that there is no gold label.
    pub is_right: bool,
    pub score: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// The surest first.
    pub cases: Vec<Case>,
    /// Mentions and pairs that are right with the rule and wrong without it, and the reverse.
    pub fixes: usize,
    pub breaks: usize,
}

impl Evidence {
    pub fn right(&self) -> usize {
        self.cases.iter().filter(|case| case.is_right).count()
    }

    pub fn wrong(&self) -> usize {
        self.cases.len() - self.right()
    }
}

impl State {
    /// The evidence for each rule. Nothing until dev has been scored.
    pub fn evidence(&self) -> Option<HashMap<RuleId, Evidence>> {
        let (rules, slate) = (&self.rules, self.slate.as_ref()?);
        let ballot = self.ballot(rules)?;
        let verdicts = ballot.verdicts();
        let mut all: HashMap<_, _> = rules.rules.iter().map(|rule| (rule.id, Evidence::default())).collect();
        // The passages in which a rule's absence might change a label. Only those are voted on again.
        let mut contested: HashMap<RuleId, BTreeSet<usize>> = HashMap::new();

        for kind in [Kind::Entity, Kind::Relation] {
            for candidate in 0..slate.count(kind) {
                let (passage, ends) = slate.place(kind, candidate);
                let gold = self.dev[passage].marks(kind).filter(|mark| mark.0 == ends);
                let gold: Vec<_> = gold.map(|mark| mark.1.to_owned()).collect();
                let open = self.open_labels(&ballot, &verdicts, slate, kind, candidate);
                for (label, score) in self.winners(&ballot, &verdicts, &open, kind, candidate) {
                    let own = &rules.labels[label];
                    let votes = || ballot.votes(label, candidate);
                    let Some((rule, _)) = votes().max_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
                    let is_right = if own.is_none() { gold.is_empty() } else { gold.contains(&own.name) };
                    let case = Case { kind, passage, ends, gold: gold.clone(), is_right, score };
                    all.get_mut(&rule.id)?.cases.push(case);

                    let rivals = open.iter().filter(|&&other| other != label);
                    let rival = rivals.map(|&other| ballot.total(other, candidate)).fold(0.0, f32::max);
                    // A label that shares candidates gains or loses its partner well before it loses itself.
                    let rival = if own.with.is_empty() { rival } else { 4.0 * rival };
                    let lead = 0.999 * ballot.total(label, candidate) - rival;
                    for (rule, _) in votes().filter(|&(_, vote)| vote >= lead) {
                        contested.entry(rule.id).or_default().insert(passage);
                    }
                }
            }
        }

        let predicted = ballot.records(&verdicts);
        let lifts = rules.rules.iter().map(|rule| (rule.id, &*self.lifts[&rules.phrase(rule)])).collect();
        for (id, passages) in contested {
            let of = |records: &[Record]| passages.iter().map(|&at| records[at].clone()).collect::<Vec<_>>();
            let without = self.predict_without(id, slate, &passages, &lifts)?;
            let flips = flips(&of(&self.dev), &without, &of(&predicted));
            let count = |effect| flips.iter().filter(|flip| flip.effect == effect).count();
            let evidence = all.get_mut(&id)?;
            (evidence.fixes, evidence.breaks) = (count(Effect::Fixed), count(Effect::Broken));
        }
        all.values_mut().for_each(|evidence| evidence.cases.sort_by(|a, b| b.score.total_cmp(&a.score)));
        Some(all)
    }

    /// The labels that compete for a candidate; none if it never comes to a vote.
    fn open_labels(
        &self,
        ballot: &Ballot,
        verdicts: &Verdicts,
        slate: &Slate,
        kind: Kind,
        candidate: usize,
    ) -> Vec<usize> {
        let (rules, finding) = (&self.rules, &self.rules.finding);
        if kind == Kind::Relation {
            let pair = &slate.pairs[candidate];
            let is_offered = pair.confidence >= finding.relation_threshold;
            return if is_offered { ballot.open_labels(pair, &verdicts.spans) } else { Vec::new() };
        }
        let SpanCandidate { passage, span, confidence, .. } = slate.spans[candidate];
        let listed = |list: &[String]| list.iter().any(|text| text == span.of(&self.dev[passage].text));
        if confidence < finding.threshold || listed(&finding.never) {
            return Vec::new();
        }
        let may_reject = !listed(&finding.always);
        rules.labels_of(kind).filter(|&label| may_reject || !rules.labels[label].is_none()).collect()
    }

    /// The labels that a candidate was given, or `(none)` if that is what rejected it, with their scores.
    fn winners(
        &self,
        ballot: &Ballot,
        verdicts: &Verdicts,
        open: &[usize],
        kind: Kind,
        candidate: usize,
    ) -> Vec<(usize, f32)> {
        let given = &verdicts.of(kind)[candidate];
        let total = |label: usize| ballot.total(label, candidate);
        let leader = open.iter().copied().max_by(|&a, &b| total(a).total_cmp(&total(b)));
        match leader.filter(|&label| self.rules.labels[label].is_none() && total(label) > 0.0) {
            Some(none) if given.is_empty() => vec![(none, ballot.share(none, candidate))],
            _ => given.iter().map(|verdict| (verdict.rule.label, verdict.score)).collect(),
        }
    }

    /// The predictions on some dev passages if one rule were gone.
    fn predict_without(
        &self,
        id: RuleId,
        slate: &Slate,
        passages: &BTreeSet<usize>,
        lifts: &HashMap<RuleId, &[f32]>,
    ) -> Option<Vec<Record>> {
        let (mut part, mut kept) = (Slate::default(), [Vec::new(), Vec::new()]);
        for (passage, &original) in passages.iter().enumerate() {
            let spans = |end| slate.spans.partition_point(|span| span.passage < end);
            let pairs = |end| slate.pairs.partition_point(|pair| slate.spans[pair.head].passage < end);
            let (spans, pairs) = (spans(original)..spans(original + 1), pairs(original)..pairs(original + 1));
            let (first, moved_to) = (spans.start, part.spans.len());
            let moved = |span: usize| span - first + moved_to;
            part.pairs.extend(slate.pairs[pairs.clone()].iter().map(|pair| PairCandidate {
                head: moved(pair.head),
                tail: moved(pair.tail),
                ..pair.clone()
            }));
            part.spans.extend(
                slate.spans[spans.clone()].iter().map(|span| SpanCandidate { passage, ..span.clone() }),
            );
            kept[Kind::Entity as usize].extend(spans);
            kept[Kind::Relation as usize].extend(pairs);
        }
        let mut rules = self.rules.clone();
        rules.remove(id);
        let column = |rule: &Rule| {
            let lifts = lifts[&rule.id];
            kept[rules.kind(rule) as usize].iter().map(|&candidate| lifts[candidate]).collect::<Vec<_>>()
        };
        let columns: HashMap<_, _> = rules.rules.iter().map(|rule| (rule.id, column(rule))).collect();
        let texts = passages.iter().map(|&at| self.dev[at].text.as_str()).collect();
        let ballot = Ballot::new(&rules, &part, texts, |rule| columns.get(&rule.id).map(Vec::as_slice))?;
        Some(ballot.records(&ballot.verdicts()))
    }
}
