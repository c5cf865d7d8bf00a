//! The questions put to the model. Saved finders and lifts depend on their exact wording.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::passage::Passage;
use super::{Reader, pairs};
use crate::data::{Kind, Span};
use crate::engine::{Outlook, Token};

const ENTITY_PREAMBLE: &str = r#"Say what kind of thing each quoted phrase is in its sentence.

Sentence: Last spring Volvo closed two plants and moved 900 jobs to Texas.
"Texas" - type: state
"Last spring" - type: date
"Volvo" - type: car maker

Sentence: Ines Carvalho read from Hamlet in Danish, though she was on penicillin.
"Hamlet" - type: play
"penicillin" - type: drug
"Ines Carvalho" - type: actress

Sentence:"#;

const RELATION_PREAMBLE: &str = r#"Say what kind of thing each quoted phrase is in its sentence, and how one is related to another.

Sentence: Last spring Volvo, a unit of Geely, bought Polestar and moved 900 jobs to its plant near Austin, Texas.
"Texas" - type: state
"Volvo" - type: car maker
"Volvo" ... "Polestar" - relation: bought
"Volvo" ... "Geely" - relation: belongs to
"Texas" ... "Austin" - relation: contains
"plant" ... "Austin" - relation: located near

Sentence: Ines Carvalho, a Chilean who starred in Hamlet, took antibiotics such as penicillin for her tonsillitis.
"penicillin" - type: drug
"Ines Carvalho" - type: actress
"penicillin" ... "tonsillitis" - relation: treats
"Ines Carvalho" ... "tonsillitis" - relation: suffers from
"penicillin" ... "antibiotics" - relation: example of
"Ines Carvalho" ... "Hamlet" - relation: acted in
"Ines Carvalho" ... "Chilean" - relation: comes from

Sentence: The mayor's sister, Ada Obi, said that the brakes of the bus had failed on ice, causing the crash.
"Ada Obi" ... "mayor" - relation: sister of
"brakes" ... "bus" - relation: part of
"crash" ... "ice" - relation: caused by

Sentence:"#;

pub(super) fn preamble(task: Kind) -> &'static str {
    match task {
        Kind::Entity => ENTITY_PREAMBLE,
        Kind::Relation => RELATION_PREAMBLE,
    }
}

/// The number of views that a cue of this kind has in [`Cue::telling`].
pub(super) fn views(kind: Kind) -> usize {
    match kind {
        Kind::Entity => 5,
        Kind::Relation => pairs::VIEWS + 4,
    }
}

/// A path that ends where the model is about to answer, or part of the way through its answer.
#[derive(Clone)]
pub struct Cue {
    pub(super) path: Vec<Token>,
    pub key: u64,
    /// The places in the path whose states say most about the candidate. Each view is the mean of some.
    pub(super) telling: Vec<Vec<usize>>,
}

impl Cue {
    pub(super) fn new(path: Vec<Token>) -> Self {
        Self { key: xxh3_64(bytemuck::cast_slice(&path)), path, telling: Vec::new() }
    }

    /// Two mentions with the same words have the same cue, but not the same glance.
    pub(super) fn glance_key(&self) -> u64 {
        self.telling.iter().fold(!self.key, |key, view| xxh3_64_with_seed(bytemuck::cast_slice(view), key))
    }

    pub(super) fn key_after(key: u64, token: Token) -> u64 {
        xxh3_64_with_seed(&token.to_le_bytes(), key)
    }

    pub(super) fn followed_by(&self, tokens: &[Token]) -> Self {
        let key = tokens.iter().fold(self.key, |key, &token| Self::key_after(key, token));
        Self { path: [&self.path, tokens].concat(), key, telling: Vec::new() }
    }
}

impl Reader {
    /// Asks about a span, which is given as both ends, or about a pair of spans.
    pub fn cue(&self, passage: &Passage, kind: Kind, [head, tail]: [Span; 2]) -> Result<Cue> {
        let mut path = passage.path.clone();
        // Gives the places of the first and the last token added.
        let mut add = |text: &str| {
            let first = path.len();
            path.extend(self.model.encode(text)?);
            anyhow::Ok((first, path.len() - 1))
        };
        add("\"")?;
        let (units, (_, head_again)) = (passage.cover(head), add(&passage.quote(head))?);
        let telling = match kind {
            Kind::Entity => {
                let (first, next) = (passage.first_token(units.start), passage.last_token(units.end));
                let last = passage.last_token(units.end.saturating_sub(1));
                [first, last, next, head_again, add("\" - type:")?.0].map(|place| vec![place]).into()
            }
            Kind::Relation => {
                add("\" ... \"")?;
                let (_, tail_again) = add(&passage.quote(tail))?;
                let (quote, colon) = add("\" - relation:")?;
                let in_sentence = pairs::views(&units, &passage.cover(tail))
                    .map(|view| view.map(|unit| passage.last_token(unit)).collect());
                in_sentence
                    .into_iter()
                    .chain([head_again, tail_again, quote, colon].map(|at| vec![at]))
                    .collect()
            }
        };
        Ok(Cue { telling, ..Cue::new(path) })
    }

    /// A cue that says nothing about its subject.
    pub(super) fn neutral_cue(&mut self, kind: Kind) -> Result<Cue> {
        let passage = self.passage("X and Y were mentioned.")?;
        let cue = self.cue(&passage, kind, [Span { start: 0, end: 1 }, Span { start: 6, end: 7 }])?;
        self.hold(&cue);
        Ok(cue)
    }

    /// Keeps a cue in the model, so that a new phrase costs one token there.
    pub fn hold(&mut self, cue: &Cue) {
        self.model.hold(&cue.path);
    }

    /// The outlook after each cue. The model runs only for those that it has not answered before.
    pub(super) fn answer(&mut self, cues: &[&Cue]) -> Result<Vec<Arc<Outlook>>> {
        let mut asked = HashSet::new();
        let new: Vec<_> =
            cues.iter().filter(|cue| self.memo.get(cue.key).is_none() && asked.insert(cue.key)).collect();
        let paths: Vec<_> = new.iter().map(|cue| cue.path.as_slice()).collect();
        for (cue, outlook) in new.iter().zip(self.model.outlooks(&paths)?) {
            self.memo.insert(cue.key, outlook);
        }
        Ok(cues.iter().filter_map(|cue| self.memo.get(cue.key).cloned()).collect())
    }
}
