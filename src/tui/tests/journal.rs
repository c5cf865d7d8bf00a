//! Journals with made-up lifts, for tests and benchmarks that must not depend on a model's numbers.

use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::bcl::data::{Kind, Record};
use super::bcl::filter::{Origin, Proposal, Rule, RuleSet, Slate, Swap, Weight};
use super::bcl::session::{Change, Entry, Event, Recording, Session, State};

pub struct Journal {
    pub entries: Vec<Entry>,
    pub state: State,
    /// If not, each entry repeats the last standing, which is much quicker.
    pub is_scored: bool,
}

/// From 0 to 1, and always the same for one seed.
fn chance(seed: impl std::fmt::Debug) -> f32 {
    (xxh3_64(format!("{seed:?}").as_bytes()) % 1000) as f32 / 1000.0
}

fn event(json: serde_json::Value) -> Event {
    serde_json::from_value(json).unwrap()
}

impl Journal {
    /// The finder offers nearly all the gold. `phrases` gives a label's first rules.
    pub fn new(dev: Vec<Record>, task: Kind, phrases: impl Fn(&str) -> Vec<String>) -> Self {
        use serde_json::json;
        let mut rules = RuleSet::default();
        rules.learn_labels(&dev, task);
        let settings = json!({
            "name": "fixture", "task": task, "model": {"name": "./absent"}, "precision": "fast", "seed": 1,
            "mutation": true,
        });
        let started = event(json!({"started": {"settings": settings, "dev": dev, "rules": rules}}));
        let first = Entry { ms: 0, tokens: 0, dev: None, event: started };
        let mut journal =
            Self { state: State::start(&first).unwrap(), entries: vec![first], is_scored: true };
        let supply = json!({"generation": 1, "sentences": 200, "fingerprint": ""});
        journal.push(event(json!({"supplied": {"supply": supply, "labels": rules.labels}})));

        let (mut first, mut names) = (Vec::new(), Vec::new());
        for (label, own) in rules.labels.iter().enumerate().filter(|(_, own)| !own.is_none()) {
            names.push(Rule { mean: 0.01, ..Rule::new(label as u32, label, &own.name, Origin::Name) });
            for text in phrases(&own.name) {
                first.push(Rule {
                    mean: 0.01,
                    ..Rule::new(first.len() as u32 + 1, label, &text, Origin::Described)
                });
            }
        }
        journal.push(Event::Initialised { read: 10, rules: first.clone() });

        let (mut spans, mut pairs) = (Vec::new(), Vec::new());
        for (passage, record) in dev.iter().enumerate().filter(|(passage, _)| passage % 17 != 16) {
            let links = record.relations.iter().filter(|_| task == Kind::Relation);
            pairs.extend(
                links.map(
                    |r| json!({"head": spans.len() + r.head, "tail": spans.len() + r.tail, "promise": 1}),
                ),
            );
            spans.extend(record.entities.iter().map(|entity| {
                let depth =
                    record.entities.iter().filter(|outer| outer.span.contains(entity.span)).count() - 1;
                json!({"passage": passage, "span": entity.span, "depth": depth, "promise": 1})
            }));
        }
        journal.push(event(
            json!({"found": {"slate": {"spans": spans, "pairs": pairs}, "always": [], "lifts": []}}),
        ));
        journal.score(&[first, names.clone()].concat());
        let judgements = [spans.len(), pairs.len()].map(|count| {
            Vec::from_iter(
                (0..count).map(|at| json!({"confidence": 0.3 + 0.7 * chance(at).powf(0.2), "resembles": []})),
            )
        });
        journal.push(Event::Named { rules: names });
        let gating = json!({"gate": 0, "read": 10, "examples": ""});
        journal.push(event(json!({"gated": {"gating": gating, "judgements": judgements}})));
        journal
    }

    pub fn push(&mut self, event: Event) {
        let count = self.entries.len() as u64;
        let mut entry = Entry { ms: 400 * count, tokens: 300 * count, dev: self.state.standing, event };
        if self.is_scored {
            let mut trial = self.state.clone();
            trial.apply(&entry).unwrap();
            entry.dev = trial.outcome().map(|outcome| outcome.standing);
        }
        self.state.apply(&entry).unwrap();
        self.entries.push(entry);
    }

    /// A rule fits its own label's mentions better than others, and a mutant better still.
    fn score(&mut self, rules: &[Rule]) {
        let State { dev, rules: set, slate, .. } = &self.state;
        let slate: &Slate = slate.as_ref().unwrap();
        let scored = |rule: &Rule| {
            let (own, phrase) = (&set.labels[rule.label], set.phrase(rule));
            let fit = match rule.origin {
                Origin::Name => 3.0,
                Origin::Described => 5.0,
                _ => 9.0,
            };
            let lift = |candidate| {
                let (passage, ends) = slate.place(own.kind, candidate);
                let is_own = dev[passage].marks(own.kind).any(|mark| mark == (ends, &own.name));
                (chance((&rule.text, candidate)).powi(5) * if is_own { fit } else { 1.0 }).powi(3)
            };
            (phrase, (0..slate.count(own.kind)).map(lift).collect())
        };
        self.push(Event::Scored { lifts: rules.iter().map(scored).collect() });
    }

    /// An iteration up to its review, where a mutant would replace the lightest rule of one label.
    pub fn review(&mut self) -> &mut Self {
        self.push(Event::Observed { read: (self.state.read + 30).min(200) });
        let State { rules, iteration, next_id, .. } = self.state.clone();
        let weight = |rule: &Arc<Rule>| {
            let strength = 0.3 + chance(rule.id) + 0.4 * chance((rule.id, iteration));
            let json = serde_json::json!({"id": rule.id, "strength": (strength * 100.0).round() / 100.0, "mean": rule.mean});
            serde_json::from_value::<Weight>(json).unwrap()
        };
        self.push(Event::Weighed { weights: rules.rules.iter().map(weight).collect() });

        let labels: Vec<_> = (0..rules.labels.len()).filter(|&label| !rules.of(label).is_empty()).collect();
        let label = labels[iteration as usize % labels.len()];
        let own = self.state.rules.heaviest(label);
        let (parent, leaves) = (own[0].clone(), own.iter().rfind(|rule| !rule.pinned).map(|rule| rule.id));
        let text = format!("{} no. {iteration}", parent.text.split(" no. ").next().unwrap());
        let mutant =
            Rule { mean: 0.01, parent: Some(parent.id), ..Rule::new(next_id, label, &text, Origin::Refined) };
        self.score(std::slice::from_ref(&mutant));
        let swaps = vec![Swap { label, leaves, enters: Some(mutant), gain: 1.0 }];
        self.push(Event::Proposed { proposal: Arc::new(Proposal { swaps, ..Proposal::default() }) });
        self
    }

    pub fn iterate(&mut self, times: usize) -> &mut Self {
        (0..times).for_each(|_| self.review().push(Event::Resampled));
        self
    }

    pub fn change(&mut self, change: &Change) -> &mut Self {
        let (summary, patch) = self.state.plan(change).unwrap();
        self.push(Event::Changed { summary, patch: Arc::new(patch), by_hand: true });
        self
    }

    pub fn save(&self, folder: &Path) -> Session {
        std::fs::write(folder.join("events.jsonl"), Recording::to_bytes(&self.entries).unwrap()).unwrap();
        Session::open(folder).unwrap()
    }
}
