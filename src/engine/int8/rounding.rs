//! From floats to bytes, with as little lost as one scale a row allows.
//!
//! A few activations are hundreds of times larger than the rest. So both sides of a product are
//! first rotated, which spreads an outlier over the row and leaves every dot product as it was.

/// Each round of the rotation doubles the number of places that a value is spread over.
const ROUNDS: usize = 8;

/// A Walsh-Hadamard transform in its constant-geometry form, which suits any even length.
/// It multiplies dot products by `2^ROUNDS`.
#[inline(always)]
fn rotate(row: &mut [f32], spare: &mut [f32]) {
    #[inline(always)]
    fn round(from: &[f32], to: &mut [f32]) {
        let (low, high) = from.split_at(from.len() / 2);
        for (pair, (a, b)) in to.as_chunks_mut().0.iter_mut().zip(low.iter().zip(high)) {
            *pair = [a + b, a - b];
        }
    }
    for _ in 0..ROUNDS / 2 {
        round(row, spare);
        round(spare, row);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ByteRange {
    /// Each number is within ±127.
    Full,
    /// Also, each pair of neighbours sums to within ±128. Without VNNI, x86 adds a pair's products in
    /// 16 bits, which larger weights overflow. This costs half a bit, where halving each would cost one.
    Paired,
}

pub struct Rounder<'a> {
    gains: &'a [f32],
    range: ByteRange,
    zero: u8,
    row: Vec<f32>,
    spare: Vec<f32>,
}

impl<'a> Rounder<'a> {
    /// Will multiply rows by `gains`, rotate them, and round them to a range around `zero`.
    pub fn new(gains: &'a [f32], range: ByteRange, zero: u8) -> Self {
        Self { gains, range, zero, row: vec![0.0; gains.len()], spare: vec![0.0; gains.len()] }
    }

    /// Returns the unit of the bytes, such that two rows' units turn their product back.
    #[inline(always)]
    pub fn round(&mut self, values: &[f32], bytes: &mut [u8]) -> f32 {
        for (x, (value, gain)) in self.row.iter_mut().zip(values.iter().zip(self.gains)) {
            *x = value * gain;
        }
        rotate(&mut self.row, &mut self.spare);
        // Floats without their signs are ordered as their bits are.
        let mut largest = self.row.iter().fold(0, |largest, x| x.abs().to_bits().max(largest));
        if self.range == ByteRange::Paired {
            let pairs = self.row.as_chunks().0.iter();
            largest = pairs.fold(largest, |largest, [a, b]| (a + b).abs().to_bits().max(largest));
        }
        let unit = (f32::from_bits(largest) / 127.0).max(1e-30);
        // Adding 1.5 × 2^23 leaves the nearest whole number in a float's lowest bits.
        let (inverse, offset) = (unit.recip(), 12_582_912.0 + f32::from(self.zero));
        for (byte, x) in bytes.iter_mut().zip(&self.row) {
            *byte = (x * inverse + offset).to_bits() as u8;
        }
        unit / (1 << (ROUNDS / 2)) as f32
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn paired_weights_cannot_overflow_16_bits(row in prop::collection::vec(-9.0..9.0_f32, 96)) {
            let mut bytes = [0; 96];
            Rounder::new(&[1.0; 96], ByteRange::Paired, 0).round(&row, &mut bytes);
            for &[a, b] in bytes.as_chunks().0 {
                prop_assert!((255 * (i32::from(a as i8) + i32::from(b as i8))).abs() <= i16::MAX.into());
            }
        }
    }
}
