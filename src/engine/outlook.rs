//! What the model expects after a path, small enough to keep for thousands of paths.

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use serde::{Deserialize, Serialize};

use super::Token;

/// An outlook lists at most this many next tokens, none but the first rarer than [`RAREST`].
pub const LISTED: usize = 12;
pub const RAREST: f32 = 0.005;

/// A softmax over the vocabulary, reduced to its normaliser and its likeliest tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub log_total: f32,
    /// With their probabilities, likeliest first.
    pub likely: Vec<(Token, f32)>,
}

impl Summary {
    /// The least logit that is listed.
    pub fn floor(log_total: f32, largest: f32) -> f32 {
        largest.min(log_total + RAREST.ln())
    }

    /// From `logits` that include the `largest`.
    pub fn new(log_total: f32, largest: f32, logits: impl Iterator<Item = (Token, f32)>) -> Self {
        let floor = Self::floor(log_total, largest);
        let likely = logits.filter(|&(_, logit)| logit >= floor);
        let mut likely: Vec<_> = likely.map(|(token, logit)| (token, (logit - log_total).exp())).collect();
        likely.sort_by(|a, b| b.1.total_cmp(&a.1));
        likely.truncate(LISTED);
        Self { log_total, likely }
    }

    /// With exact logits for the listed tokens. They hold most of the probability, so this also removes
    /// most of the normaliser's rounding error.
    pub fn refined(self, logit: impl Fn(Token) -> Result<f32>) -> Result<Self> {
        let exact = self.likely.iter().map(|&(token, _)| Ok((token, logit(token)?)));
        let exact: Vec<_> = exact.collect::<Result<_>>()?;
        let unlisted = (1.0 - self.likely.iter().map(|likely| likely.1).sum::<f32>()).max(0.0);
        let listed: f32 = exact.iter().map(|(_, logit)| (logit - self.log_total).exp()).sum();
        let largest = exact.iter().fold(f32::MIN, |largest, (_, logit)| logit.max(largest));
        Ok(Self::new(self.log_total + (unlisted + listed).ln(), largest, exact.into_iter()))
    }
}

/// One token's row of the output head.
pub struct Direction(pub(super) Vec<f32>);

/// The final state after a path. Any next token's probability is one dot product away.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlook {
    pub(super) state: Box<[f32]>,
    pub(super) summary: Summary,
}

impl Outlook {
    pub fn state(&self) -> &[f32] {
        &self.state
    }

    /// The likeliest next tokens with their probabilities, likeliest first.
    pub fn likely(&self) -> &[(Token, f32)] {
        &self.summary.likely
    }

    pub fn log_probability(&self, next: &Direction) -> f32 {
        (super::vector::dot(&self.state, &next.0) - self.summary.log_total).min(0.0)
    }

    /// With its state at the precision that [`Self::to_bytes`] keeps.
    pub fn rounded(mut self) -> Self {
        Vec::<f16>::from_f32_slice(&self.state).convert_to_f32_slice(&mut self.state);
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_stdvec(&self.summary).unwrap_or_default();
        bytes.extend(bytemuck::cast_slice::<f16, u8>(&Vec::from_f32_slice(&self.state)));
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (summary, state) = postcard::take_from_bytes(bytes).ok()?;
        let state: Vec<f16> = state.as_chunks().0.iter().map(|&pair| f16::from_ne_bytes(pair)).collect();
        Some(Self { state: state.to_f32_vec().into(), summary })
    }
}
