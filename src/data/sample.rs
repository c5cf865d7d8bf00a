//! Draws and compares sets of records.

use std::collections::{BTreeMap, HashSet};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use xxhash_rust::xxh3::Xxh3;

use super::Record;

/// Mentions of each label that open a sample: enough for the first rules.
const OPENING_MENTIONS: usize = 3;
/// Sentences that compete for each place in the opening. More would favour fragments and lists.
const CONTENDERS: usize = 8;
/// What a sentence costs beyond its own length, in bytes.
const OVERHEAD: usize = 40;

/// A seeded sample of `size` records, and the rest, both shuffled.
///
/// The sample opens with short sentences that hold a few mentions of every label, and is uniform after
/// that. It misses a label only if `size` is too small to hold them all.
pub fn sample(mut records: Vec<Record>, size: usize, seed: u64) -> (Vec<Record>, Vec<Record>) {
    records.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let opening = opening(&records, size);
    let mut slots: Vec<_> = records.into_iter().map(Some).collect();
    let mut chosen: Vec<_> = opening.into_iter().filter_map(|index| slots[index].take()).collect();
    let mut rest = slots.into_iter().flatten();
    chosen.extend(rest.by_ref().take(size - chosen.len()));
    (chosen, rest.collect())
}

fn opening(records: &[Record], size: usize) -> Vec<usize> {
    let mut holders = BTreeMap::<_, Vec<usize>>::new();
    for (index, record) in records.iter().enumerate() {
        record.all_labels().for_each(|label| holders.entry(label).or_default().push(index));
    }
    let mut held: BTreeMap<_, usize> = holders.keys().map(|&label| (label, 0)).collect();
    // A rare label's sentences bring common labels with them, and seldom the reverse.
    let mut holders: Vec<_> = holders.into_iter().collect();
    holders.sort_by_key(|(_, indices)| indices.len());

    let mut chosen = indexmap::IndexSet::new();
    for wanted in 1..=OPENING_MENTIONS {
        for (label, indices) in &holders {
            if held[label] >= wanted || chosen.len() == size {
                continue;
            }
            let cost = |index: &&usize| {
                let record = &records[**index];
                let gains: HashSet<_> =
                    record.all_labels().filter(|label| held[label] < OPENING_MENTIONS).collect();
                (record.text.len() + OVERHEAD) / gains.len()
            };
            let contenders = indices.iter().filter(|index| !chosen.contains(*index)).take(CONTENDERS);
            if let Some(&best) = contenders.min_by_key(cost) {
                chosen.insert(best);
                records[best].all_labels().for_each(|label| *held.entry(label).or_default() += 1);
            }
        }
    }
    chosen.into_iter().collect()
}

/// How many sentences of `b` are also in `a`, whatever their spacing.
pub fn shared(a: &[Record], b: &[Record]) -> usize {
    let key = |record: &Record| record.text.split_whitespace().collect::<String>();
    let known: HashSet<_> = a.iter().map(key).filter(|key| !key.is_empty()).collect();
    b.iter().filter(|record| known.contains(&key(record))).count()
}

/// Changes with the texts, their annotations or their order, and not with the file format.
pub fn fingerprint(records: &[Record]) -> String {
    let mut hasher = Xxh3::new();
    for record in records {
        hasher.update(&serde_json::to_vec(record).expect("a record has only string keys"));
    }
    format!("{:016x}", hasher.digest())
}
