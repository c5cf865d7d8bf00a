//! Finds out what integer tags stand for.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::notes::Notes;
use super::read_text;

/// Files beside the data that may name its tags.
pub const NAME_FILES: [&str; 8] = [
    "label.json",
    "labels.json",
    "label2id.json",
    "id2label.json",
    "labels.txt",
    "tags.txt",
    "dataset_info.json",
    "dataset_infos.json",
];

pub struct TagNames {
    names: BTreeMap<i64, String>,
    origin: Origin,
}

enum Origin {
    File(String),
    /// Made up, from the order in which the numbers occur.
    Inferred,
    /// Made up, on the custom that 1 and 2 are one label's `B-` and `I-`, 3 and 4 the next one's.
    OddAndEven,
}

impl TagNames {
    /// From a list of names, a map in either direction, or a Hugging Face description of `column`.
    pub fn from_json(value: &Value, column: &str, origin: &str) -> Option<TagNames> {
        let names = names(value, column).filter(|names| !names.is_empty())?;
        Some(TagNames { names, origin: Origin::File(origin.to_owned()) })
    }

    pub fn beside(folder: Option<&Path>, column: &str) -> Result<Option<TagNames>> {
        let paths = folder.into_iter().flat_map(|folder| NAME_FILES.map(|name| folder.join(name)));
        for path in paths.filter(|path| path.is_file()) {
            let origin = path.display().to_string();
            let read = || -> Result<Value> {
                let text = read_text(&path)?;
                Ok(if origin.ends_with(".txt") {
                    text.trim().lines().collect()
                } else {
                    serde_json::from_str(&text)?
                })
            };
            let value = read().with_context(|| format!("cannot read the names of tags from {origin}"))?;
            if let Some(names) = TagNames::from_json(&value, column, &origin) {
                return Ok(Some(names));
            }
        }
        Ok(None)
    }

    /// Makes names up. The commonest number means no mention, and a number that nearly always follows one
    /// other number continues that one's mention.
    pub fn infer(sentences: &[Vec<i64>], notes: &mut Notes) -> TagNames {
        let mut counts = BTreeMap::<i64, usize>::new();
        let mut before = BTreeMap::<i64, BTreeMap<Option<i64>, usize>>::new();
        for sentence in sentences {
            let mut last = None;
            for &tag in sentence {
                *counts.entry(tag).or_default() += 1;
                if last != Some(tag) {
                    *before.entry(tag).or_default().entry(last).or_default() += 1;
                }
                last = Some(tag);
            }
        }
        // In a handful of sentences the commonest may be chance, so custom is given some weight.
        let weight = |(tag, count): (&i64, &usize)| (count * if *tag == 0 { 4 } else { 1 }, *tag);
        let outside = counts.iter().map(weight).max().map_or(0, |(_, tag)| tag);
        let mut names = BTreeMap::from([(outside, "O".to_owned())]);
        for (&tag, earlier) in before.iter().filter(|(tag, _)| **tag != outside) {
            let runs: usize = earlier.values().sum();
            let opener =
                earlier.iter().find(|(_, count)| 10 * **count >= 9 * runs).and_then(|(last, _)| *last);
            if let Some(opener) = opener.filter(|opener| *opener != outside && !names.contains_key(opener)) {
                names.entry(tag).or_insert(format!("I-TAG_{opener}"));
                names.insert(opener, format!("B-TAG_{opener}"));
            }
        }
        let pairs: Vec<(i64, i64)> = names
            .iter()
            .filter_map(|(&tag, name)| Some((name.strip_prefix("I-TAG_")?.parse().ok()?, tag)))
            .collect();
        // Where the usual numbering shows, it also settles the numbers that are too rare to judge.
        let is_usual =
            outside == 0 && !pairs.is_empty() && pairs.iter().all(|&(b, i)| b % 2 == 1 && i == b + 1);
        let listed: String =
            pairs.iter().map(|(begin, inside)| format!(", {inside} continues {begin}")).collect();
        notes.add(
            "tags are numbers with no names (list those in a labels.json beside the file), and were taken to mean",
            format_args!("{outside} is O{}", if is_usual { ", odd begins a mention, the next even continues it" } else { &listed }),
        );
        TagNames { names, origin: if is_usual { Origin::OddAndEven } else { Origin::Inferred } }
    }

    pub fn name(&self, tag: i64) -> Result<String> {
        match (self.names.get(&tag), &self.origin) {
            (Some(name), _) => Ok(name.clone()),
            (None, Origin::OddAndEven) if tag % 2 == 1 => Ok(format!("B-TAG_{tag}")),
            (None, Origin::OddAndEven) => Ok(format!("I-TAG_{}", tag - 1)),
            (None, Origin::Inferred) => Ok(format!("I-TAG_{tag}")),
            (None, Origin::File(origin)) => {
                Err(anyhow!("expected a tag that is named in {origin}, found {tag}"))
            }
        }
    }
}

fn names(value: &Value, column: &str) -> Option<BTreeMap<i64, String>> {
    match value {
        Value::Array(list) => {
            (0..).zip(list).map(|(tag, name)| Some((tag, name.as_str()?.to_owned()))).collect()
        }
        Value::Object(members) => {
            let pair = |(key, value): (&String, &Value)| match value {
                Value::String(name) => Some((key.parse().ok()?, name.clone())),
                tag => Some((tag.as_i64()?, key.clone())),
            };
            let inner = [column, "info", "features", "feature", "names", "id2label", "label2id", "default"];
            let nested = inner.into_iter().find_map(|name| names(members.get(name)?, column));
            nested.or_else(|| members.iter().map(pair).collect())
        }
        _ => None,
    }
}
