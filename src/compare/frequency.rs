//! The paper's appendix D: test mentions in tiers, by how often their string is a mention in training.

use std::collections::HashMap;

use crate::data::{Kind, Record, Score, Span};

pub struct Tiers {
    task: Kind,
    counts: HashMap<String, usize>,
    /// The least count of the frequent tier, and of the middle one.
    floors: [usize; 2],
}

impl Tiers {
    /// The top 30% of the gold test mentions, the next 30% and the last 40%, as nearly as ties allow:
    /// mentions that are equally frequent share a tier, and those never seen are always rare.
    pub fn new(train: &[Record], gold: &[Record], task: Kind) -> Self {
        let mut tiers = Self { task, counts: HashMap::new(), floors: [0; 2] };
        for (record, entity) in
            train.iter().flat_map(|record| record.entities.iter().map(move |e| (record, e)))
        {
            *tiers.counts.entry(entity.span.of(&record.text).to_owned()).or_default() += 1;
        }
        let marks = gold.iter().flat_map(|record| record.marks(task).map(move |mark| (record, mark.0)));
        let mut counts: Vec<_> = marks.map(|(record, ends)| tiers.count(&record.text, ends)).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let floor = |percent: usize| {
            counts.get((counts.len() * percent).div_ceil(100).saturating_sub(1)).map_or(1, |&n| n.max(1))
        };
        tiers.floors = [floor(30).max(floor(60) + 1), floor(60)];
        tiers
    }

    /// A pair is as rare as its rarer argument.
    fn count(&self, text: &str, ends: [Span; 2]) -> usize {
        let [head, tail] = ends.map(|end| self.counts.get(end.of(text)).copied().unwrap_or(0));
        head.min(tail)
    }

    pub fn names(&self) -> [String; 3] {
        let [frequent, middle] = self.floors;
        [
            format!("seen {frequent}+ times"),
            format!("{middle} to {}", frequent - 1),
            format!("under {middle}"),
        ]
    }

    /// A prediction falls in the tier of its own string.
    pub fn scores(&self, gold: &[Record], predicted: &[Record]) -> [Score; 3] {
        [0, 1, 2].map(|tier| {
            let part = |record: &Record| {
                let tier_of = |ends| {
                    self.floors.iter().filter(|&&floor| self.count(&record.text, ends) < floor).count()
                };
                let mut belongs = record.marks(self.task).map(|(ends, _)| tier_of(ends) == tier);
                let mut part = Record { unplaced: Vec::new(), ..record.clone() };
                match self.task {
                    Kind::Entity => part.entities.retain(|_| belongs.next() == Some(true)),
                    Kind::Relation => part.relations.retain(|_| belongs.next() == Some(true)),
                }
                part
            };
            let [gold, predicted]: [Vec<_>; 2] =
                [gold, predicted].map(|records| records.iter().map(part).collect());
            Score::of(&gold, &predicted, self.task)
        })
    }
}
