//! From rules and lifts to predictions. The dashboard, `apply` and `eval` all come through here.

use std::sync::Arc;

use super::rules::{Rule, RuleSet};
use super::slate::{PairCandidate, Slate, SpanCandidate, UNLIKE};
use crate::data::{Entity, Kind, Reason, Record, Relation};

/// A second label that the data allows beside the winner needs this much of the winner's vote.
const RUNNER_UP: f32 = 0.5;
/// Rules and resemblance rest on the same evidence, so raw shares are too sure. A score takes this
/// power of each label's vote.
const TEMPER: f32 = 0.55;
/// Added to the lifts of a rule that is like some label, so that resemblance decides where the model
/// has no word for a candidate. It is far below the lift of a phrase that fits.
const BASE_LIFT: f32 = 0.01;

/// A label that a candidate was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The label's rule with the largest vote.
    pub rule: Arc<Rule>,
    /// The label's share of the vote times the confidence of its [`Contest`].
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

/// A candidate as it comes to the vote.
pub struct Contest {
    /// The labels that may take it.
    pub open: Vec<usize>,
    /// The gate's confidence; for a pair, times the scores of its two mentions.
    pub confidence: f32,
    /// The least score at which it is extracted.
    pub least: f32,
}

/// A rule set's votes on a slate.
pub struct Ballot<'a> {
    rules: &'a RuleSet,
    slate: &'a Slate,
    texts: Vec<&'a str>,
    /// In the order of the rules.
    voters: Vec<Voter<'a>>,
    factors: Vec<Vec<f32>>,
    /// For each label, its vote on each candidate of its kind.
    totals: Vec<Vec<f32>>,
}

struct Voter<'a> {
    lifts: &'a [f32],
    base: f32,
    /// An index into [`Ballot::factors`].
    factors: usize,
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
        let voter = |rule: &Rule| {
            let (base, factors) = rule.like.as_deref().map_or((0.0, plain), |label| {
                let like = likes.iter().position(|&like| like == (rules.kind(rule), label));
                (BASE_LIFT, like.unwrap_or(unlike))
            });
            Some(Voter { lifts: lifts(rule)?, base, factors })
        };
        let voters: Vec<_> = rules.rules.iter().map(|rule| voter(rule)).collect::<Option<_>>()?;
        let mut totals: Vec<_> =
            rules.labels.iter().map(|label| vec![0.0; slate.count(label.kind)]).collect();
        for (rule, voter) in rules.rules.iter().zip(&voters) {
            let terms = totals[rule.label].iter_mut().zip(voter.lifts.iter().zip(&factors[voter.factors]));
            terms.for_each(|(total, (lift, factor))| *total += rule.strength * (lift + voter.base) * factor);
        }
        Some(Self { rules, slate, texts, voters, factors, totals })
    }

    /// The vote of each rule of a label on a candidate.
    pub fn votes(&self, label: usize, candidate: usize) -> impl Iterator<Item = (&'a Arc<Rule>, f32)> {
        let first = self.rules.rules.partition_point(|rule| rule.label < label);
        self.rules.of(label).iter().zip(&self.voters[first..]).map(move |(rule, voter)| {
            let lift = voter.lifts[candidate] + voter.base;
            (rule, rule.strength * lift * self.factors[voter.factors][candidate])
        })
    }

    pub fn loudest(&self, label: usize, candidate: usize) -> Option<Arc<Rule>> {
        self.votes(label, candidate).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(rule, _)| rule.clone())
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
    fn open_labels(&self, pair: &PairCandidate, spans: &[Vec<Verdict>]) -> Vec<usize> {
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

    /// `spans` are the verdicts on the mentions, which only a pair needs.
    pub fn contest(&self, kind: Kind, candidate: usize, spans: &[Vec<Verdict>]) -> Contest {
        let (finding, least) = (&self.rules.finding, self.rules.finding.threshold_of(kind));
        if kind == Kind::Relation {
            let pair = &self.slate.pairs[candidate];
            let score = |span: usize| spans[span].first().map_or(0.0, |verdict| verdict.score);
            let confidence = pair.confidence * score(pair.head) * score(pair.tail);
            return Contest { open: self.open_labels(pair, spans), confidence, least };
        }
        let SpanCandidate { passage, span, confidence, .. } = self.slate.spans[candidate];
        let listed = |list: &[String]| list.iter().any(|text| text == span.of(self.texts[passage]));
        let (always, never) = (listed(&finding.always), listed(&finding.never));
        let open = self
            .rules
            .labels_of(kind)
            .filter(|&label| !(never || always && self.rules.labels[label].is_none()));
        Contest { open: open.collect(), confidence, least: if always { 0.0 } else { least } }
    }

    /// The labels that lead with these totals, the winner first, and the winner's score.
    pub fn leaders(
        &self,
        Contest { open, confidence, .. }: &Contest,
        total: impl Fn(usize) -> f32,
    ) -> (Vec<usize>, f32) {
        let winner = open.iter().copied().max_by(|&a, &b| total(a).total_cmp(&total(b)));
        let Some(winner) = winner.filter(|&winner| total(winner) > 0.0) else { return (Vec::new(), 0.0) };
        let labels = &self.rules.labels;
        let is_runner_up = |&label: &usize| {
            labels[winner].with.contains(&labels[label].name) && total(label) >= RUNNER_UP * total(winner)
        };
        let leaders: Vec<_> =
            std::iter::once(winner).chain(open.iter().copied().filter(is_runner_up)).collect();
        let tempered = |labels: &[usize]| labels.iter().map(|&label| total(label).powf(TEMPER)).sum::<f32>();
        let score = confidence * tempered(&leaders) / tempered(open);
        (leaders, score)
    }

    fn elect(&self, kind: Kind, candidate: usize, spans: &[Vec<Verdict>]) -> Vec<Verdict> {
        let (contest, total) = (self.contest(kind, candidate, spans), |label| self.total(label, candidate));
        let (leaders, score) = self.leaders(&contest, total);
        if score < contest.least || leaders.first().is_none_or(|&winner| self.rules.labels[winner].is_none())
        {
            return Vec::new();
        }
        let verdict = |&label: &usize| {
            Some(Verdict {
                rule: self.loudest(label, candidate)?,
                score: score * total(label) / total(leaders[0]),
            })
        };
        leaders.iter().filter_map(verdict).collect()
    }

    pub fn verdicts(&self) -> Verdicts {
        let candidates = &self.slate.spans;
        let mut spans = vec![Vec::new(); candidates.len()];
        let mut order: Vec<_> = (0..candidates.len()).collect();
        for passage in order.chunk_by_mut(|&a, &b| candidates[a].passage == candidates[b].passage) {
            passage.sort_by(|&a, &b| candidates[b].confidence.total_cmp(&candidates[a].confidence));
            let mut kept: Vec<&SpanCandidate> = Vec::new();
            for &mut index in passage {
                if !kept.iter().any(|other| clash(&candidates[index], other)) {
                    spans[index] = self.elect(Kind::Entity, index, &[]);
                    kept.extend((!spans[index].is_empty()).then_some(&candidates[index]));
                }
            }
        }
        let pairs = (0..self.slate.pairs.len()).map(|pair| self.elect(Kind::Relation, pair, &spans));
        Verdicts { pairs: pairs.collect(), spans }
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
