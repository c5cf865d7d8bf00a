//! Reads relations that give only the strings of their arguments, as NYT does, and finds those in the text.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::Format;
use super::draft::Draft;
use super::field::Field;
use crate::data::{ARGUMENT, Kind, Span};

/// Each triple costs a search of the text.
const MAX_TRIPLES: usize = 1000;
/// How many places of a repeated argument are considered.
const PLACES: usize = 32;

pub fn read(list: Field, text: &str, draft: &mut Draft) -> Result<Format> {
    let triples = list.each(|triple| {
        let head = triple.part(0, &["subject", "head", "em1Text"])?.word()?;
        let label = triple.part(1, &["predicate", "relation", "label", "type"])?.word()?;
        Ok((head, label, triple.part(2, &["object", "tail", "em2Text"])?.word()?))
    })?;
    ensure!(
        triples.len() <= MAX_TRIPLES,
        "field `{}`: more than the limit of {MAX_TRIPLES} triples",
        list.name
    );
    let mut seen = HashSet::new();
    for triple @ (head, label, tail) in &triples {
        if !seen.insert(triple) {
            draft.notes.add("a triple is given twice, and counts once", label);
            continue;
        }
        let (heads, tails) = (places(head, text, draft), places(tail, text, draft));
        // Where a name is repeated, the nearest pair is the likeliest to state the relation.
        let pairs = heads.iter().flat_map(|&head| tails.iter().map(move |&tail| (head, tail)));
        match pairs.min_by_key(|&(head, tail)| (head.overlaps(tail), head.cover(tail).len())) {
            Some((head, tail)) => {
                let arguments = (argument(head, draft)?, argument(tail, draft)?);
                draft.relation(arguments, label, None)?;
            }
            None => {
                let doubt = "a triple's argument is not in the text, so it counts as missed";
                draft.lose(Kind::Relation, label, doubt, if heads.is_empty() { head } else { tail })?;
            }
        }
    }
    Ok(Format::Triples)
}

fn argument(span: Span, draft: &mut Draft) -> Result<Option<usize>> {
    draft.mention_at(span).map_or_else(|| draft.entity(span, ARGUMENT, None), |known| Ok(Some(known)))
}

/// Where a string stands as whole words, or failing that, where it stands at all.
fn places(name: &str, text: &str, draft: &Draft) -> Vec<Span> {
    let name = name.trim();
    let length = name.chars().count();
    let (mut byte, mut start) = (0, 0);
    let found = text.match_indices(name).filter(|_| length > 0).take(PLACES).map(|(at, _)| {
        start += text[byte..at].chars().count();
        byte = at;
        Span { start, end: start + length }
    });
    let (partial, whole): (Vec<_>, Vec<_>) =
        found.partition(|span| draft.splits_word(span.start) || draft.splits_word(span.end));
    if whole.is_empty() { partial } else { whole }
}
