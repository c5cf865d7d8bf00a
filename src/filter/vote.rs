//! From rules and lifts to predictions. The dashboard, `apply` and `eval` all come through here.

use std::sync::Arc;

use super::rules::{Rule, RuleSet};
use super::slate::{PairCandidate, Slate, SpanCandidate, UNLIKE};
use crate::data::{Entity, Kind, Reason, Record, Relation};

/// A second label that the data allows beside the winner needs this much of the winner's vote.
const RUNNER_UP: f32 = 0.5;
/// Rules and resemblance rest on the same evidence, so raw shares are too sure. A score takes this
/// power of each label's vote.
const TEMPER: f32 = 0.6;

/// A label that a candidate was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The label's rule with the largest vote.
    pub rule: Arc<Rule>,
    /// The label's share of the vote times the finder's confidence.
    pub score: f32,
}

/// For each candidate its labels, the winner first; none if it was rejected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts {
    pub spans: Vec<Vec<Verdict>>,
    pub pairs: Vec<Vec<Verdict>>,
}

impl Verdicts {
    pub fn of(&self, kind: Kind) -> &[Vec<Verdict>] {
        match kind {
            Kind::Entity => &self.spans,
            Kind::Relation => &self.pairs,
        }
    }
}

/// A rule set's votes on a slate.
pub struct Ballot<'a> {
    rules: &'a RuleSet,
    slate: &'a Slate,
    texts: Vec<&'a str>,
    /// In the order of the rules: its lifts, and which of `factors` they are multiplied by.
    lifts: Vec<(&'a [f32], usize)>,
    factors: Vec<Vec<f32>>,
    /// For each label, its vote on each candidate of its kind.
    totals: Vec<Vec<f32>>,
}

impl<'a> Ballot<'a> {
    /// Nothing if the lifts of some rule are not known.
    pub fn new(
        rules: &'a RuleSet,
        slate: &'a Slate,
        texts: Vec<&'a str>,
        lifts: impl Fn(&Rule) -> Option<&'a [f32]>,
    ) -> Option<Self> {
        let longest = slate.spans.len().max(slate.pairs.len());
        let (likes, mut factors): (Vec<_>, Vec<_>) = slate.likeness().into_iter().unzip();
        let (unlike, plain) = (factors.len(), factors.len() + 1);
        factors.extend([vec![UNLIKE; longest], vec![1.0; longest]]);
        let factors_of = |rule: &Rule| match &rule.like {
            Some(label) => {
                likes.iter().position(|&like| like == (rules.kind(rule), &**label)).unwrap_or(unlike)
            }
            None => plain,
        };
        let lifts: Vec<_> =
            rules.rules.iter().map(|rule| Some((lifts(rule)?, factors_of(rule)))).collect::<Option<_>>()?;
        let mut totals: Vec<_> =
            rules.labels.iter().map(|label| vec![0.0; slate.count(label.kind)]).collect();
        for (rule, &(lifts, at)) in rules.rules.iter().zip(&lifts) {
            let terms = totals[rule.label].iter_mut().zip(lifts.iter().zip(&factors[at]));
            terms.for_each(|(total, (lift, factor))| *total += rule.strength * lift * factor);
        }
        Some(Self { rules, slate, texts, lifts, factors, totals })
    }

    /// The vote of each rule of a label on a candidate.
    pub fn votes(&self, label: usize, candidate: usize) -> impl Iterator<Item = (&'a Arc<Rule>, f32)> {
        let first = self.rules.rules.partition_point(|rule| rule.label < label);
        let rules = self.rules.of(label).iter().zip(&self.lifts[first..]);
        rules.map(move |(rule, &(lifts, factors))| {
            (rule, rule.strength * lifts[candidate] * self.factors[factors][candidate])
        })
    }

    pub fn total(&self, label: usize, candidate: usize) -> f32 {
        self.totals[label][candidate]
    }

    /// A label's share of the vote of all labels of its kind.
    pub fn share(&self, label: usize, candidate: usize) -> f32 {
        let all: f32 =
            self.rules.labels_of(self.rules.labels[label].kind).map(|l| self.total(l, candidate)).sum();
        self.total(label, candidate) / all.max(f32::MIN_POSITIVE)
    }

    /// The labels that may take a pair, given what its two spans were taken for.
    pub fn open_labels(&self, pair: &PairCandidate, spans: &[Vec<Verdict>]) -> Vec<usize> {
        let name =
            |span: usize| spans[span].first().map(|verdict| &self.rules.labels[verdict.rule.label].name);
        let (Some(head), Some(tail)) = (name(pair.head), name(pair.tail)) else { return Vec::new() };
        let forward = self.slate.spans[pair.head].span < self.slate.spans[pair.tail].span;
        let open = self.rules.labels_of(Kind::Relation).filter(|&label| {
            let label = &self.rules.labels[label];
            if label.symmetric {
                forward && (label.joins(head, tail) || label.joins(tail, head))
            } else {
                label.joins(head, tail)
            }
        });
        let open: Vec<_> = open.collect();
        if open.iter().all(|&label| self.rules.labels[label].is_none()) { Vec::new() } else { open }
    }

    fn elect(&self, open: &[usize], candidate: usize, confidence: f32) -> Vec<Verdict> {
        let total = |&label: &usize| self.total(label, candidate);
        let Some(winner) = open.iter().max_by(|a, b| total(a).total_cmp(&total(b))) else {
            return Vec::new();
        };
        let labels = &self.rules.labels;
        if labels[*winner].is_none() || total(winner) <= 0.0 {
            return Vec::new();
        }
        let beside = |label: &&usize| labels[*winner].with.contains(&labels[**label].name);
        let runners_up = open.iter().filter(beside).filter(|label| total(label) >= RUNNER_UP * total(winner));
        let elected: Vec<_> = std::iter::once(winner).chain(runners_up).collect();
        let tempered = |label: &usize| total(label).powf(TEMPER);
        let share =
            elected.iter().copied().map(tempered).sum::<f32>() / open.iter().map(tempered).sum::<f32>();
        let verdict = |&label: &usize| {
            let (rule, _) = self.votes(label, candidate).max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(Verdict { rule: rule.clone(), score: confidence * share * total(&label) / total(winner) })
        };
        elected.into_iter().filter_map(verdict).collect()
    }

    pub fn verdicts(&self) -> Verdicts {
        let (finding, candidates) = (&self.rules.finding, &self.slate.spans);
        let labels: Vec<_> = self.rules.labels_of(Kind::Entity).collect();
        let real: Vec<_> =
            labels.iter().copied().filter(|&label| !self.rules.labels[label].is_none()).collect();
        let listed = |list: &[String], c: &SpanCandidate| {
            list.iter().any(|text| text == c.span.of(self.texts[c.passage]))
        };

        let mut spans = vec![Vec::new(); candidates.len()];
        let mut order: Vec<_> = (0..candidates.len()).collect();
        for passage in order.chunk_by_mut(|&a, &b| candidates[a].passage == candidates[b].passage) {
            passage.sort_by(|&a, &b| candidates[b].confidence.total_cmp(&candidates[a].confidence));
            let mut kept: Vec<&SpanCandidate> = Vec::new();
            for &mut index in passage {
                let candidate = &candidates[index];
                let blocked =
                    kept.iter().any(|other| clash(candidate, other)) || listed(&finding.never, candidate);
                if candidate.confidence >= finding.threshold && !blocked {
                    let open = if listed(&finding.always, candidate) { &real } else { &labels };
                    spans[index] = self.elect(open, index, candidate.confidence);
                    kept.extend((!spans[index].is_empty()).then_some(candidate));
                }
            }
        }

        let pair = |(index, pair): (usize, &PairCandidate)| {
            if pair.confidence < finding.relation_threshold {
                return Vec::new();
            }
            self.elect(&self.open_labels(pair, &spans), index, pair.confidence)
        };
        Verdicts { pairs: self.slate.pairs.iter().enumerate().map(pair).collect(), spans }
    }

    /// One record for each text.
    pub fn records(&self, verdicts: &Verdicts) -> Vec<Record> {
        let mut records: Vec<_> =
            self.texts.iter().map(|&text| Record { text: text.into(), ..Default::default() }).collect();
        let explain = |verdict: &Verdict| {
            let reason =
                Reason { rule: verdict.rule.text.to_string(), score: (verdict.score * 1e3).round() / 1e3 };
            (self.rules.labels[verdict.rule.label].name.clone(), Some(reason))
        };
        let mut entity_of = Vec::new();
        for (candidate, verdicts) in self.slate.spans.iter().zip(&verdicts.spans) {
            let entities = &mut records[candidate.passage].entities;
            entity_of.push(entities.len());
            entities.extend(verdicts.iter().map(explain).map(|(label, reason)| Entity {
                span: candidate.span,
                label,
                reason,
            }));
        }
        for (pair, verdicts) in self.slate.pairs.iter().zip(&verdicts.pairs) {
            let (head, tail) = (entity_of[pair.head], entity_of[pair.tail]);
            let relations =
                verdicts.iter().map(explain).map(|(label, reason)| Relation { head, tail, label, reason });
            records[self.slate.spans[pair.head].passage].relations.extend(relations);
        }
        records
    }
}

fn clash(a: &SpanCandidate, b: &SpanCandidate) -> bool {
    let nested =
        a.depth != b.depth && a.span != b.span && (a.span.contains(b.span) || b.span.contains(a.span));
    a.span.overlaps(b.span) && !nested
}
