//! A sentence as the model reads it, and the states that it leaves.

use std::ops::Range;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Reader;
use super::units::{Unit, units};
use crate::data::Span;
use crate::engine::{Token, dot};

pub struct Passage {
    pub(super) units: Vec<Unit>,
    /// The preamble, the units and a line break.
    pub(super) path: Vec<Token>,
    /// Where each unit's tokens end, counted from the preamble's end; then the line break's.
    ends: Vec<usize>,
}

impl Passage {
    /// The units that a span touches.
    pub(super) fn cover(&self, span: Span) -> Range<usize> {
        let start = self.units.partition_point(|unit| unit.span.end <= span.start);
        start..self.units.partition_point(|unit| unit.span.start < span.end).max(start)
    }

    pub(super) fn span(&self, units: Range<usize>) -> Span {
        Span { start: self.units[units.start].span.start, end: self.units[units.end - 1].span.end }
    }

    /// The place in the path of a unit's first token. The line break counts as the unit after the last.
    pub(super) fn first_token(&self, unit: usize) -> usize {
        let start = self.path.len() - self.ends[self.units.len()];
        start + unit.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub(super) fn last_token(&self, unit: usize) -> usize {
        self.first_token(unit + 1) - 1
    }

    pub(super) fn quote(&self, span: Span) -> String {
        let shown: String = self.units[self.cover(span)].iter().map(|unit| unit.shown.as_str()).collect();
        shown.trim_start().to_owned()
    }
}

/// Scales each state of `width` numbers to unit variance.
pub(super) fn normalise(states: &mut [f32], width: usize) {
    for state in states.chunks_mut(width) {
        let scale = (dot(state, state) / width as f32 + 1e-6).sqrt().recip();
        state.iter_mut().for_each(|x| *x *= scale);
    }
}

/// The middle-layer states of a passage's tokens, each scaled to unit variance.
pub struct States {
    values: Vec<f16>,
    pub(super) width: usize,
    ends: Vec<usize>,
}

impl States {
    /// The number of units. The line break after them counts as one more in the other methods.
    pub(super) fn units(&self) -> usize {
        self.ends.len() - 1
    }

    fn token(&self, index: usize, out: &mut [f32]) {
        self.values[index * self.width..][..self.width].convert_to_f32_slice(out);
    }

    pub(super) fn first(&self, unit: usize, out: &mut [f32]) {
        self.token(unit.checked_sub(1).map_or(0, |before| self.ends[before]), out);
    }

    pub(super) fn last(&self, unit: usize, out: &mut [f32]) {
        self.token(self.ends[unit.min(self.units())] - 1, out);
    }
}

impl Reader {
    /// Each unit is tokenised alone, so that no token straddles the edge of a mention.
    pub fn passage(&self, text: &str) -> Result<Passage> {
        let units = units(text);
        let (mut path, mut ends) = (self.preamble.clone(), Vec::new());
        for shown in units.iter().map(|unit| unit.shown.as_str()).chain(["\n"]) {
            let tokens = self.model.encode(shown)?;
            // A tokenizer may drop a control character, and every unit needs a state.
            path.extend(if tokens.is_empty() { self.model.encode("?")? } else { tokens });
            ends.push(path.len() - self.preamble.len());
        }
        Ok(Passage { units, path, ends })
    }

    pub fn states(&mut self, passages: &[Passage]) -> Result<Vec<States>> {
        let paths: Vec<_> = passages.iter().map(|passage| passage.path.as_slice()).collect();
        let width = self.model.state_width();
        let pack = |(mut states, passage): (Vec<f32>, &Passage)| {
            normalise(&mut states, width / 2);
            let mut values = vec![f16::ZERO; states.len()];
            values.convert_from_f32_slice(&states);
            States { values, width, ends: passage.ends.clone() }
        };
        Ok(self.model.states(&paths, self.preamble.len())?.into_iter().zip(passages).map(pack).collect())
    }
}
