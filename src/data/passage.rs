//! Divides a text into the pieces that the model reads one at a time.

use super::gaps::{Gap, gaps};
use super::{Entity, Kind, Record, Relation, Span, Unplaced};

/// A paragraph of up to this many code points that stands alone is taken to be a sentence already.
const WHOLE: usize = 400;
/// Only a mention longer than this makes a longer passage.
const LONGEST: usize = 1000;
/// A forced cut would rather not leave a piece shorter than this.
const SHORTEST: usize = 250;

/// The sentences of a text, trimmed. Together they cover everything but white space.
pub fn passages(text: &str) -> Vec<Span> {
    cut(&text.chars().collect::<Vec<_>>(), &[], &[])
}

impl Record {
    /// One record for each passage, with offsets into that passage.
    ///
    /// No cut falls inside a mention, nor between related mentions if one passage can hold both. A
    /// relation that is cut becomes unplaced, so a score over the passages counts the same gold.
    pub fn passages(&self) -> Vec<Record> {
        let text: Vec<char> = self.text.chars().collect();
        let mentions: Vec<Span> = self.entities.iter().map(|entity| entity.span).collect();
        let pairs =
            self.relations.iter().map(|relation| mentions[relation.head].cover(mentions[relation.tail]));
        let mut spans =
            cut(&text, &mentions, &pairs.filter(|pair| pair.len() <= LONGEST).collect::<Vec<_>>());
        if spans.is_empty() && !(self.entities.is_empty() && self.unplaced.is_empty()) {
            spans.push(Span { start: 0, end: text.len() });
        }
        let part =
            |span: &Span| Record { text: text[span.start..span.end].iter().collect(), ..Record::default() };
        let mut parts: Vec<Record> = spans.iter().map(part).collect();

        let mut homes = Vec::with_capacity(mentions.len());
        for entity in &self.entities {
            let home = spans.partition_point(|span| span.end <= entity.span.start).min(spans.len() - 1);
            let rebase = |at: usize| at.clamp(spans[home].start, spans[home].end) - spans[home].start;
            let span = Span { start: rebase(entity.span.start), end: rebase(entity.span.end) };
            homes.push((home, parts[home].entities.len()));
            parts[home].entities.push(Entity { span, ..entity.clone() });
        }
        for relation in &self.relations {
            let ((home, head), (other, tail)) = (homes[relation.head], homes[relation.tail]);
            if home == other {
                parts[home].relations.push(Relation { head, tail, ..relation.clone() });
            } else {
                parts[home].unplaced.push(Unplaced { kind: Kind::Relation, label: relation.label.clone() });
            }
        }
        if let Some(first) = parts.first_mut() {
            first.unplaced.extend_from_slice(&self.unplaced);
        }
        parts
    }
}

fn cut(text: &[char], mentions: &[Span], pairs: &[Span]) -> Vec<Span> {
    let all = Span { start: 0, end: text.len() }.trimmed(text);
    let gaps = gaps(text);
    let (in_mention, in_pair) = (inside(mentions, text.len()), inside(pairs, text.len()));
    let is_short = all.len() <= WHOLE && !gaps.iter().skip(all.start + 1).any(|&gap| gap == Gap::Paragraph);
    let ends_sentence =
        |&at: &usize| !is_short && gaps[at] >= Gap::Sentence && !in_mention[at] && !in_pair[at];

    let mut spans = Vec::new();
    let mut start = all.start;
    for end in (all.start + 1..all.end).filter(ends_sentence).chain([all.end]) {
        let last = Span { start, end }.trimmed(text).end;
        while start < last {
            let mut stop = last;
            if last - start > LONGEST {
                let free = |at: &usize| !in_mention[*at];
                let merit = |&at: &usize| (!in_pair[at], at - start >= SHORTEST, gaps[at]);
                let best = (start + 1..=start + LONGEST).filter(free).max_by_key(merit);
                stop = best.or_else(|| (start + LONGEST..last).find(free)).unwrap_or(last);
            }
            spans.push(Span { start, end: stop }.trimmed(text));
            start = Span { start: stop, end: last }.trimmed(text).start;
        }
        start = end;
    }
    spans
}

/// For each position, whether a cut there would divide one of the spans.
fn inside(spans: &[Span], length: usize) -> Vec<bool> {
    let mut reach = vec![0; length];
    for span in spans {
        if let Some(end) = reach.get_mut(span.start + 1) {
            *end = span.end.max(*end);
        }
    }
    let mut furthest = 0;
    let covered = |(at, end): (usize, usize)| {
        furthest = end.max(furthest);
        at < furthest
    };
    reach.into_iter().enumerate().map(covered).collect()
}
