//! Phrases as answers to cues: those that the model would give, and the probability of any other.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::cue::Cue;
use super::{Memo, Reader};
use crate::data::Kind;
use crate::engine::{Direction, Token};
use crate::filter::{Phrase, wording};

/// A search for the model's own answers follows those at least this likely, for this many tokens.
const FOLLOWED: f32 = 0.03;
const LONGEST_ANSWER: usize = 4;
/// A phrase's later tokens are estimated, not run, where its lift cannot reach this.
const NEGLIGIBLE_LIFT: f32 = 0.05;

/// A whole answer, and its probability.
pub type Description = (Arc<str>, f32);

pub(super) struct Spelling {
    tokens: Vec<Token>,
    directions: Vec<Direction>,
    /// Each token's log probability after a neutral cue, which stands in where the model is not run.
    neutral: Vec<f32>,
    /// How many of its first tokens a description would follow.
    words: usize,
}

#[derive(Clone, Copy)]
enum Reach {
    /// While the answer so far is at least this likely.
    Above(f32),
    /// Exactly as far as [`Reader::describe`] goes, whatever else happens to be stored.
    Described,
}

/// How far the model is asked to follow a phrase of several tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// As far as matters to a vote.
    Exact,
    /// As far as it has already. This gives a first impression at once.
    Stored,
}

impl Spelling {
    /// The phrase's affinity, from stored outlooks for as long as it is worth going on, and estimated
    /// from there. If an outlook that it needed is missing, also the number of tokens before that.
    fn follow(&self, memo: &Memo, cue: &Cue, reach: Reach) -> (f32, Option<usize>) {
        let (mut key, mut log_probability, mut listed) = (cue.key, 0.0_f32, 1.0);
        for (at, (next, &token)) in self.directions.iter().zip(&self.tokens).enumerate() {
            let wanted = match reach {
                Reach::Above(floor) => at == 0 || log_probability.exp() >= floor,
                Reach::Described => listed >= FOLLOWED && at <= LONGEST_ANSWER,
            };
            let Some(outlook) = memo.get(key).filter(|_| wanted) else {
                return (
                    (log_probability + self.neutral[at..].iter().sum::<f32>()).exp(),
                    wanted.then_some(at),
                );
            };
            log_probability += outlook.log_probability(next);
            let is_followed = |likely: &&(Token, f32)| likely.0 == token && at < self.words;
            listed *= outlook.likely().iter().find(is_followed).map_or(0.0, |likely| likely.1);
            key = Cue::key_after(key, token);
        }
        (log_probability.exp(), None)
    }
}

impl Reader {
    /// For each cue, the model's likeliest answers that read as a kind of thing, likeliest first.
    pub fn describe(&mut self, cues: &[&Cue]) -> Result<Vec<Vec<Description>>> {
        let line_break = self.model.encode("\n")?[0];
        let end = self.model.direction(line_break)?;
        let mut found = vec![Vec::new(); cues.len()];
        let mut front: Vec<(usize, Vec<Token>, f32)> =
            (0..cues.len()).map(|cue| (cue, Vec::new(), 1.0)).collect();
        while !front.is_empty() {
            let asked: Vec<_> = front.iter().map(|(cue, tokens, _)| cues[*cue].followed_by(tokens)).collect();
            let outlooks = self.answer(&asked.iter().collect::<Vec<_>>())?;
            for ((cue, tokens, so_far), outlook) in std::mem::take(&mut front).into_iter().zip(outlooks) {
                let (text, whole) =
                    (self.model.decode(&tokens)?, so_far * outlook.log_probability(&end).exp());
                if whole >= FOLLOWED / 4.0 && wording::is_telling(text.trim()) {
                    found[cue].push((Arc::from(text.trim()), whole));
                }
                for &(token, probability) in outlook.likely().iter().filter(|_| tokens.len() < LONGEST_ANSWER)
                {
                    if so_far * probability >= FOLLOWED && self.is_word(token) {
                        front.push((cue, [&tokens[..], &[token]].concat(), so_far * probability));
                    }
                }
            }
        }
        found
            .iter_mut()
            .for_each(|answers: &mut Vec<Description>| answers.sort_by(|a, b| b.1.total_cmp(&a.1)));
        Ok(found)
    }

    fn is_word(&self, token: Token) -> bool {
        self.model.decode(&[token]).is_ok_and(|text| text.contains(char::is_alphabetic) || text == "-")
    }

    fn spell(&mut self, kind: Kind, texts: &[Arc<str>]) -> Result<Vec<Arc<Spelling>>> {
        let new: Vec<_> =
            texts.iter().filter(|&text| !self.spellings.contains_key(&(kind, text.clone()))).collect();
        if !new.is_empty() {
            let cue = self.neutral_cue(kind)?;
            let spelled: Vec<_> = new
                .iter()
                .map(|text| self.model.encode(format!(" {text}").trim_end()))
                .collect::<Result<_>>()?;
            let starts = spelled
                .iter()
                .flat_map(|tokens| (0..tokens.len()).map(|length| cue.followed_by(&tokens[..length])));
            let mut outlooks =
                self.answer(&starts.collect::<Vec<_>>().iter().collect::<Vec<_>>())?.into_iter();
            for (text, tokens) in new.into_iter().zip(spelled) {
                let directions: Vec<_> =
                    tokens.iter().map(|&token| self.model.direction(token)).collect::<Result<_>>()?;
                let neutral =
                    directions.iter().zip(&mut outlooks).map(|(next, at)| at.log_probability(next)).collect();
                let words = tokens.iter().take_while(|&&token| self.is_word(token)).count();
                self.spellings
                    .insert((kind, text.clone()), Arc::new(Spelling { tokens, directions, neutral, words }));
            }
        }
        Ok(texts.iter().map(|text| self.spellings[&(kind, text.clone())].clone()).collect())
    }

    /// The log weight that each phrase starts from: a little higher where its perplexity is low.
    pub fn priors(&mut self, kind: Kind, texts: &[Arc<str>]) -> Result<Vec<f32>> {
        const USUAL_LOG_PERPLEXITY: f32 = 7.0;
        let prior = |spelling: &Arc<Spelling>| {
            let log_perplexity = -spelling.neutral.iter().sum::<f32>() / spelling.neutral.len().max(1) as f32;
            ((USUAL_LOG_PERPLEXITY - log_perplexity) * 10.0).round().clamp(-50.0, 50.0) / 100.0
        };
        Ok(self.spell(kind, texts)?.iter().map(prior).collect())
    }

    /// Each phrase's affinity on cues that have been described: exact wherever the description went,
    /// and estimated beyond. So a new phrase never means reading the training data again.
    pub fn affinities(&mut self, kind: Kind, cues: &[&Cue], texts: &[Arc<str>]) -> Result<Vec<Vec<f32>>> {
        let (spellings, memo) = (self.spell(kind, texts)?, &self.memo);
        let column = |spelling: &Arc<Spelling>| {
            cues.iter().map(|cue| spelling.follow(memo, cue, Reach::Described).0).collect()
        };
        Ok(spellings.par_iter().map(column).collect())
    }

    /// Each phrase's lift on each cue. The phrases are all of one kind.
    pub fn lifts(&mut self, cues: &[&Cue], phrases: &[Phrase], depth: Depth) -> Result<Vec<Vec<f32>>> {
        let Some(kind) = phrases.first().map(|phrase| phrase.kind) else { return Ok(Vec::new()) };
        let spellings =
            self.spell(kind, &phrases.iter().map(|phrase| phrase.text.clone()).collect::<Vec<_>>())?;
        let mut lifts = vec![vec![0.0; cues.len()]; phrases.len()];
        let mut open: Vec<_> =
            (0..cues.len()).flat_map(|cue| (0..phrases.len()).map(move |phrase| (cue, phrase))).collect();
        while !open.is_empty() {
            let mut missing = Vec::new();
            open.retain(|&(cue, phrase)| {
                let scale = phrases[phrase].mean.sqrt();
                let (affinity, stopped) =
                    spellings[phrase].follow(&self.memo, cues[cue], Reach::Above(NEGLIGIBLE_LIFT * scale));
                lifts[phrase][cue] = affinity / scale;
                let stopped = stopped.filter(|_| depth == Depth::Exact);
                missing.extend(stopped.map(|at| (cue, &spellings[phrase].tokens[..at])));
                stopped.is_some()
            });
            missing.sort_unstable();
            missing.dedup();
            let asked: Vec<_> =
                missing.into_iter().map(|(cue, tokens)| cues[cue].followed_by(tokens)).collect();
            self.answer(&asked.iter().collect::<Vec<_>>())?;
        }
        Ok(lifts)
    }
}
