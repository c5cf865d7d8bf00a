//! How well a phrase fits each candidate.

use std::fmt::Write;
use std::sync::Arc;

use half::bf16;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::data::Kind;

/// All that a rule's lift on a candidate depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phrase {
    pub kind: Kind,
    pub text: Arc<str>,
    pub mean: f32,
}

impl Eq for Phrase {}

impl std::hash::Hash for Phrase {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.kind, &self.text, self.mean.to_bits()).hash(state);
    }
}

/// A phrase's lift on each candidate: its affinity over the square root of its mean affinity.
/// Values are rounded to bf16, and written as four hexadecimal digits each, to keep journals small.
#[derive(Clone, Debug, PartialEq)]
pub struct Lifts(Arc<[f32]>);

impl FromIterator<f32> for Lifts {
    fn from_iter<I: IntoIterator<Item = f32>>(lifts: I) -> Self {
        Self(lifts.into_iter().map(|lift| bf16::from_f32(lift).to_f32()).collect())
    }
}

impl std::ops::Deref for Lifts {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl Serialize for Lifts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut digits = String::with_capacity(4 * self.len());
        for &lift in self.iter() {
            write!(digits, "{:04x}", bf16::from_f32(lift).to_bits()).map_err(serde::ser::Error::custom)?;
        }
        serializer.serialize_str(&digits)
    }
}

impl<'de> Deserialize<'de> for Lifts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        let lift = |at: usize| {
            let bits = u16::from_str_radix(digits.get(at..at + 4)?, 16).ok()?;
            Some(bf16::from_bits(bits).to_f32()).filter(|lift| lift.is_finite() && *lift >= 0.0)
        };
        let lifts: Option<_> = (0..digits.len()).step_by(4).map(lift).collect();
        lifts.map(Self).ok_or_else(|| D::Error::custom("expected four hexadecimal digits for each lift"))
    }
}
