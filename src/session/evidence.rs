//! What each rule does on dev: the candidates that it decides, and what its absence would change.

use std::collections::{BTreeSet, HashMap};

use super::outcome::{Effect, flips};
use super::state::State;
use crate::data::{Kind, Record, Span};
use crate::filter::{Ballot, Contest, PairCandidate, Rule, RuleId, Slate, SpanCandidate, Verdict};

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

/// By what factor two scores differ.
fn factor(a: f32, b: f32) -> f32 {
    (a / b).max(b / a)
}

/// The rules without which a candidate would have other leaders, or a score off by about `slack` or more.
fn swaying(ballot: &Ballot, contest: &Contest, candidate: usize, slack: f32) -> Vec<RuleId> {
    const ROUNDING: f32 = 1.001;
    if contest.confidence < contest.least {
        return Vec::new();
    }
    let total = |label| ballot.total(label, candidate);
    let (leaders, score) = ballot.leaders(contest, total);
    let sways = |label: usize, vote: f32| {
        let rest = (total(label) - ROUNDING * vote).max(0.0);
        let (others, changed) =
            ballot.leaders(contest, |other| if other == label { rest } else { total(other) });
        others != leaders || ROUNDING * factor(changed, score) >= slack
    };
    // A label that could lose all its rules to no effect needs no closer look. Most are such.
    let labels = contest.open.iter().filter(|&&label| sways(label, total(label)));
    let votes = labels.flat_map(|&label| ballot.votes(label, candidate));
    votes.filter(|(rule, vote)| sways(rule.label, *vote)).map(|(rule, _)| rule.id).collect()
}

impl State {
    /// The evidence for each rule. Nothing until dev has been scored.
    pub fn evidence(&self) -> Option<HashMap<RuleId, Evidence>> {
        let (rules, slate) = (&self.rules, self.slate.as_ref()?);
        let ballot = self.ballot(rules)?;
        let verdicts = ballot.verdicts();
        let mut all: HashMap<_, _> = rules.rules.iter().map(|rule| (rule.id, Evidence::default())).collect();
        // The passages in which a rule's absence might change a prediction. Only those are voted on again.
        let mut contested: HashMap<RuleId, BTreeSet<usize>> = HashMap::new();
        // For each mention, the factor by which its score may change before some pair could come or go.
        let mut pair_slack = vec![f32::INFINITY; slate.spans.len()];

        for kind in [Kind::Relation, Kind::Entity] {
            for candidate in 0..slate.count(kind) {
                let (passage, ends) = slate.place(kind, candidate);
                let contest = ballot.contest(kind, candidate, &verdicts.spans);
                let (leaders, score) = ballot.leaders(&contest, |label| ballot.total(label, candidate));
                let mut slack = factor(score, contest.least);
                if kind == Kind::Entity {
                    slack = slack.min(pair_slack[candidate]);
                } else {
                    // One rule may sway both of a pair's mentions.
                    for span in [slate.pairs[candidate].head, slate.pairs[candidate].tail] {
                        pair_slack[span] = pair_slack[span].min(slack.sqrt());
                    }
                }
                for rule in swaying(&ballot, &contest, candidate, slack) {
                    contested.entry(rule).or_default().insert(passage);
                }

                let gold = self.dev[passage].marks(kind).filter(|mark| mark.0 == ends);
                let gold: Vec<_> = gold.map(|mark| mark.1.to_owned()).collect();
                let none = leaders.first().filter(|&&label| rules.labels[label].is_none());
                let rejection = none.filter(|_| contest.confidence >= contest.least).and_then(|&none| {
                    Some(Verdict {
                        rule: ballot.loudest(none, candidate)?,
                        score: ballot.share(none, candidate),
                    })
                });
                for Verdict { rule, score } in verdicts.of(kind)[candidate].iter().chain(&rejection) {
                    let own = &rules.labels[rule.label];
                    let is_right = if own.is_none() { gold.is_empty() } else { gold.contains(&own.name) };
                    let case = Case { kind, passage, ends, gold: gold.clone(), is_right, score: *score };
                    all.get_mut(&rule.id)?.cases.push(case);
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
