//! The two rates by which engines are compared, on tokens drawn at random.

use std::time::Instant;

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Model, Token};

pub const PROMPT_TOKENS: usize = 256;
pub const SEQUENCES: usize = 32;
pub const STEPS: usize = 16;

/// Tokens a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    /// One prompt through every layer, with logits for its last token.
    pub prompt: f64,
    /// Sequences that branch from that prompt and each take their likeliest token, step by step.
    pub generation: f64,
}

impl Model {
    fn random_tokens(&self, count: usize, seed: u64) -> Vec<Token> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        (0..count).map(|_| rng.random_range(0..self.config.vocabulary as Token)).collect()
    }

    /// Measures once, with nothing cached.
    pub fn rates(&mut self) -> Result<Rates> {
        self.forget();
        let prompt = self.random_tokens(PROMPT_TOKENS, 0);
        let start = Instant::now();
        self.outlooks(&[&prompt])?;
        let prompt_time = start.elapsed().as_secs_f64();

        // Unlike `generate`, this goes on past an end token, so that every step is full.
        let mut paths: Vec<_> =
            (0..SEQUENCES as Token).map(|first| [&prompt[..], &[first]].concat()).collect();
        let start = Instant::now();
        for _ in 0..STEPS {
            let outlooks = self.outlooks(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            for (path, outlook) in paths.iter_mut().zip(outlooks) {
                path.extend(outlook.likely().first().map(|best| best.0));
            }
        }
        let generation = (SEQUENCES * STEPS) as f64 / start.elapsed().as_secs_f64();
        Ok(Rates { prompt: PROMPT_TOKENS as f64 / prompt_time, generation })
    }

    /// The log probability of each of `tokens` but the first.
    pub fn log_probabilities(&mut self, tokens: &[Token]) -> Result<Vec<f32>> {
        let paths: Vec<_> = (1..tokens.len()).map(|length| &tokens[..length]).collect();
        let scored = self.outlooks(&paths)?.into_iter().zip(tokens.iter().skip(1));
        scored.map(|(outlook, &next)| Ok(outlook.log_probability(&self.direction(next)?))).collect()
    }
}
