//! Whether two methods differ by more than chance: a paired approximate randomisation test.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::data::Counts;

const ROUNDS: usize = 9999;

/// The two-sided p-value of the difference in F1, from each method's counts on the same sentences.
/// It is how often the difference is as large when each sentence's two answers swap at random.
pub fn p_value(ours: &[Counts], theirs: &[Counts]) -> f32 {
    let gap = |swaps: &mut dyn FnMut() -> bool| {
        let mut totals = [Counts::default(); 2];
        for (&a, &b) in ours.iter().zip(theirs) {
            let side = usize::from(swaps());
            totals[side] += a;
            totals[1 - side] += b;
        }
        (totals[0].f1() - totals[1].f1()).abs()
    };
    let (seen, mut random) = (gap(&mut || false), ChaCha8Rng::seed_from_u64(1));
    let as_large = (0..ROUNDS).filter(|_| gap(&mut || random.random()) >= seen - 1e-4).count();
    (as_large + 1) as f32 / (ROUNDS + 1) as f32
}
