//! Arithmetic on one vector, in the widest instructions that the processor has.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

/// Runs `work` compiled for this processor's vector instructions. Whatever it calls must be
/// `#[inline(always)]`, or it falls back to the baseline's.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);
    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;
        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Work(work).dispatch()
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    struct Dot<'a>(&'a [f32], &'a [f32]);
    impl SimdOp for Dot<'_> {
        type Output = f32;
        #[inline(always)]
        fn eval<I: Isa>(self, isa: I) -> f32 {
            let ops = isa.f32();
            // Four sums hide the latency of the multiply-add.
            let mut sums = [ops.zero(); 4];
            let (mut a, mut b) = (self.0.chunks_exact(4 * ops.len()), self.1.chunks_exact(4 * ops.len()));
            for (a, b) in (&mut a).zip(&mut b) {
                let (a, b) = (ops.load_many::<4>(a), ops.load_many::<4>(b));
                for i in 0..4 {
                    sums[i] = ops.mul_add(a[i], b[i], sums[i]);
                }
            }
            let rest: f32 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
            rest + ops.sum(ops.add(ops.add(sums[0], sums[1]), ops.add(sums[2], sums[3])))
        }
    }
    Dot(a, b).dispatch()
}

/// `sum += scale × x`
pub fn add_scaled(sum: &mut [f32], scale: f32, x: &[f32]) {
    vectorised(
        #[inline(always)]
        || sum.iter_mut().zip(x).for_each(|(sum, x)| *sum += scale * x),
    );
}

pub fn rms_norm(x: &mut [f32], gain: &[f32], epsilon: f32) {
    let scale = (dot(x, x) / x.len() as f32 + epsilon).sqrt().recip();
    vectorised(
        #[inline(always)]
        || x.iter_mut().zip(gain).for_each(|(x, gain)| *x *= scale * gain),
    );
}

/// `e^x` to a few parts in a million, in plain arithmetic that the compiler can vectorise.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 × 2^23 leaves the nearest whole number in a float's lowest bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let twos = x * std::f32::consts::LOG2_E + ROUND;
    let rest = x - (twos - ROUND) * std::f32::consts::LN_2;
    let series =
        1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(twos.to_bits().wrapping_add(127) << 23)
}
