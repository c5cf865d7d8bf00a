//! Finds the training sentences nearest to a text by Okapi BM25.

use std::collections::{BTreeMap, HashMap};

use unicode_segmentation::UnicodeSegmentation;

use crate::data::Record;

const K1: f32 = 1.2;
const B: f32 = 0.75;

pub struct Bm25 {
    records: Vec<Record>,
    /// For each word, the sentences that hold it, and what it adds to their scores.
    postings: HashMap<String, Vec<(usize, f32)>>,
}

fn words(text: &str) -> BTreeMap<String, f32> {
    let mut counts = BTreeMap::new();
    text.unicode_words().for_each(|word| *counts.entry(word.to_lowercase()).or_default() += 1.0);
    counts
}

impl Bm25 {
    pub fn new(records: Vec<Record>) -> Self {
        let counts: Vec<_> = records.iter().map(|record| words(&record.text)).collect();
        let total = records.len() as f32;
        let mean_length = counts.iter().flat_map(BTreeMap::values).sum::<f32>() / total;
        let mut postings: HashMap<String, Vec<(usize, f32)>> = HashMap::new();
        for (at, counts) in counts.into_iter().enumerate() {
            let damping = K1 * (1.0 - B + B * counts.values().sum::<f32>() / mean_length);
            for (word, count) in counts {
                postings.entry(word).or_default().push((at, count * (K1 + 1.0) / (count + damping)));
            }
        }
        for holders in postings.values_mut() {
            let held = holders.len() as f32;
            let rarity = ((total - held + 0.5) / (held + 0.5)).ln_1p();
            holders.iter_mut().for_each(|holder| holder.1 *= rarity);
        }
        Self { records, postings }
    }

    /// The nearest first.
    pub fn nearest(&self, text: &str, count: usize) -> Vec<&Record> {
        let mut scores = vec![0.0_f32; self.records.len()];
        for &(at, score) in words(text).keys().filter_map(|word| self.postings.get(word)).flatten() {
            scores[at] += score;
        }
        let mut order: Vec<_> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        order.into_iter().take(count).map(|at| &self.records[at]).collect()
    }
}
