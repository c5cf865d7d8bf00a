//! Matrix products in int8, on `rten-gemm`'s kernels (AVX2, AVX-512 VNNI, Arm dot product, portable).
//!
//! Those kernels allow one scale a row, and a few activations are hundreds of times larger than
//! the rest. So both sides are first rotated, which spreads an outlier over the row and leaves
//! every dot product as it was.

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use super::Rows;
use crate::engine::decoder::{Projection, floats};
use crate::engine::vector::{add_scaled, rms_norm, vectorised};

/// Each round of the rotation doubles the number of places that a value is spread over.
const ROUNDS: usize = 8;
const ZERO: u8 = 128;

pub struct Linear {
    norm: Option<Vec<f32>>,
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Option<Vec<f32>>,
}

impl Linear {
    pub fn outputs(&self) -> usize {
        self.scales.len()
    }
}

pub struct Multiplier {
    epsilon: f32,
    // Kept between products, because fresh pages cost more than the arithmetic around a product.
    bytes: Vec<u8>,
    sums: Vec<i32>,
}

type Kernel = GemmExecutor<u8, i8, i32>;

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

/// Rotates a row and rounds it to whole numbers within `±limit` of `zero`. Returns their unit.
fn quantise(row: &mut [f32], spare: &mut [f32], limit: f32, zero: u8, bytes: &mut [u8]) -> f32 {
    vectorised(
        #[inline(always)]
        || rotate(row, spare),
    );
    let (least, most) = MinMax::new(row).dispatch();
    let unit = (most.max(-least) / limit).max(f32::MIN_POSITIVE);
    // Adding 1.5 × 2^23 leaves the nearest whole number in a float's lowest bits.
    let (inverse, offset) = (unit.recip(), 12_582_912.0 + f32::from(zero));
    vectorised(
        #[inline(always)]
        || {
            bytes
                .iter_mut()
                .zip(row.iter())
                .for_each(|(byte, x)| *byte = (x * inverse + offset).to_bits() as u8)
        },
    );
    unit
}

impl Multiplier {
    pub fn new(epsilon: f32) -> Self {
        Self { epsilon, bytes: Vec::new(), sums: Vec::new() }
    }

    pub fn prepare(&self, projection: Projection) -> Result<Linear> {
        let kernel = Kernel::new();
        // Without VNNI, x86 sums pairs of products in 16 bits, which full-range weights overflow.
        let limit = if kernel.may_saturate() { 64.0 } else { 127.0 };
        let inputs = projection.matrices[0].dim(1)?;
        ensure!(inputs % 2 == 0, "a model of odd width needs `--precision f32`");
        let mut bytes = vec![0; projection.matrices.iter().map(|matrix| matrix.elem_count()).sum()];
        let (mut scales, mut spare) = (Vec::new(), vec![0.0; inputs]);
        let mut destinations = bytes.chunks_mut(inputs);
        for matrix in &projection.matrices {
            ensure!(matrix.dim(1)? == inputs, "the model's weights do not fit its configuration");
            // A few rows at a time stay in the processor's cache.
            for block in matrix.chunk(matrix.dim(0)?.div_ceil(8), 0)? {
                for (row, bytes) in floats(&block)?.chunks_mut(inputs).zip(&mut destinations) {
                    scales.push(quantise(row, &mut spare, limit, 0, bytes) / (1 << ROUNDS) as f32);
                }
            }
        }
        let weights = NdTensorView::from_data([scales.len(), inputs], bytemuck::cast_slice::<u8, i8>(&bytes));
        let weights = kernel.prepack_b(weights.transposed());
        Ok(Linear { norm: projection.norm, weights, scales, bias: projection.bias })
    }

    /// Hands each row of the product to `finish`, with the matching item of `outputs`.
    pub fn multiply<T: Send>(
        &mut self,
        x: &Rows,
        linear: &Linear,
        outputs: impl IndexedParallelIterator<Item = T>,
        finish: impl Fn(T, &mut [f32]) + Sync,
    ) -> Result<()> {
        let (count, width) = (x.count(), linear.outputs());
        let (bytes, sums) = (grown(&mut self.bytes, x.values.len()), grown(&mut self.sums, count * width));
        let rows = x.values.par_chunks(x.width).zip(bytes.par_chunks_mut(x.width)).with_min_len(8);
        let scratch = || (vec![0.0; x.width], vec![0.0; x.width]);
        let units: Vec<f32> = rows
            .map_init(scratch, |(row, spare), (values, bytes)| {
                row.copy_from_slice(values);
                if let Some(gain) = &linear.norm {
                    rms_norm(row, gain, self.epsilon);
                }
                quantise(row, spare, 127.0, ZERO, bytes)
            })
            .collect();

        let zeros = vec![ZERO; count];
        let options = GemmOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..Default::default() };
        let inputs = GemmInputA::Unpacked(NdTensorView::from_data([count, x.width], &*bytes));
        let product = Kernel::new().gemm(sums, inputs, GemmInputB::Packed(&linear.weights), options);
        product.map_err(|error| anyhow!("the model's weights do not fit its configuration: {error}"))?;

        let rows = outputs.zip(sums.par_chunks(width).zip(units)).with_min_len(8);
        let scratch = || vec![0.0; width];
        rows.for_each_init(scratch, |row, (output, (sums, unit))| {
            let terms = sums.iter().zip(&linear.scales);
            vectorised(
                #[inline(always)]
                || row.iter_mut().zip(terms).for_each(|(y, (&sum, scale))| *y = sum as f32 * scale * unit),
            );
            if let Some(bias) = &linear.bias {
                add_scaled(row, 1.0, bias);
            }
            finish(output, row);
        });
        Ok(())
    }
}

fn grown<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    buffer.resize(buffer.len().max(len), T::default());
    &mut buffer[..len]
}
