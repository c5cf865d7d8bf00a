//! Turns the strings of an answer into spans: in order of appearance, one occurrence each.

use crate::data::{Slicer, Span};
use crate::reader::units::units;

/// The most words and punctuation marks in a mention that the local engine is offered.
const LONGEST: usize = 12;

pub struct Places<'a> {
    slicer: Slicer<'a>,
    units: Vec<Span>,
    taken: Vec<Span>,
}

impl<'a> Places<'a> {
    pub fn new(text: &'a str) -> Self {
        let units = units(text).into_iter().map(|unit| unit.span).collect();
        Self { slicer: Slicer::new(text), units, taken: Vec::new() }
    }

    fn is_free(&self, span: Span) -> bool {
        self.taken.iter().all(|taken| !taken.overlaps(span))
    }

    /// The strings that can be taken without overlapping a mention.
    pub fn free(&self) -> Vec<&'a str> {
        let starting = |first: usize| {
            self.units[first..].iter().take(LONGEST).map(move |last| self.units[first].cover(*last))
        };
        let spans = (0..self.units.len()).flat_map(starting).filter(|&span| self.is_free(span));
        spans.map(|span| self.slicer.slice(span)).collect()
    }

    /// The next occurrence of `string` as whole words. It lies inside or across another mention
    /// only where it occurs nowhere else.
    pub fn take(&mut self, string: &str) -> Option<Span> {
        let (string, previous) = (string.trim(), self.taken.last().map_or(0, |span| span.start));
        let length = string.chars().count();
        let spans = self.units.iter().map(|unit| Span { start: unit.start, end: unit.start + length });
        let span = spans
            .filter(|span| self.units.binary_search_by_key(&span.end, |unit| unit.end).is_ok())
            .filter(|&span| length > 0 && self.slicer.slice(span) == string && !self.taken.contains(&span))
            .min_by_key(|&span| (!self.is_free(span), span.start < previous))?;
        self.taken.push(span);
        Some(span)
    }
}
