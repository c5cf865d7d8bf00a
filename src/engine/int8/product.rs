//! Matrix products in int8, on `rten-gemm`'s kernels (AVX2, AVX-512 VNNI, Arm dot product, portable).
//!
//! A product is cut into tiles that fit the first-level cache, and each is turned back into floats
//! and handed on while it is still there.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, PackedAMatrix, PackedBMatrix, QuantParams};
use rten_tensor::NdTensorView;

use super::Rows;
use super::rounding::{ByteRange, Rounder};
use crate::engine::checkpoint::Weight;
use crate::engine::decoder::Projection;
use crate::engine::vector::{dot, vectorised};

/// A tile is this many tokens by this many outputs.
const BLOCK: usize = 64;
const STRIP: usize = 128;
const ZERO: u8 = 128;

thread_local! {
    static KERNEL: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

/// The range that this processor's kernel allows its weights.
pub fn weight_range() -> ByteRange {
    if KERNEL.with(|kernel| kernel.may_saturate()) { ByteRange::Paired } else { ByteRange::Full }
}

pub struct Linear {
    /// Of the RMS norm in front, if there is one.
    epsilon: Option<f32>,
    gains: Vec<f32>,
    strips: Vec<Strip>,
    pub outputs: usize,
}

struct Strip {
    weights: PackedBMatrix<i8>,
    units: Vec<f32>,
    bias: Vec<f32>,
    /// The columns of the result that it gives.
    outputs: usize,
}

struct Block {
    bytes: PackedAMatrix<u8>,
    units: Vec<f32>,
}

/// Rows of one of a projection's matrices, and where their biases start.
type Piece<'a> = (&'a Weight, Range<usize>, usize);

/// The rows of each strip. A gated strip holds both halves of its outputs.
fn pieces(projection: &Projection) -> Vec<Vec<Piece<'_>>> {
    let cuts = |rows: usize, step| (0..rows).step_by(step).map(move |first| first..rows.min(first + step));
    if let (true, [gate, up]) = (projection.gated, &projection.matrices[..]) {
        let both = |rows: Range<usize>| {
            vec![(gate, rows.clone(), rows.start), (up, rows.clone(), gate.rows() + rows.start)]
        };
        return cuts(gate.rows(), STRIP / 2).map(both).collect();
    }
    let (mut strips, mut before) = (Vec::new(), 0);
    for matrix in &projection.matrices {
        strips
            .extend(cuts(matrix.rows(), STRIP).map(|rows| vec![(matrix, rows.clone(), before + rows.start)]));
        before += matrix.rows();
    }
    strips
}

/// How much to grow each column of the weights, and shrink its input. Rounding errors grow with
/// the product of the two sides' lengths, which is least when each input is as large as its column.
/// No input has been seen yet, so the root of its norm's gain stands in for its size.
fn balance(projection: &Projection) -> Result<Vec<f32>> {
    const SAMPLED_RUNS: usize = 8;
    const RUN: usize = 16;
    let mut energies = vec![0.0; projection.matrices[0].columns()];
    for matrix in &projection.matrices {
        for first in (0..matrix.rows()).step_by(matrix.rows().div_ceil(SAMPLED_RUNS)) {
            for row in matrix.read(first..matrix.rows().min(first + RUN))?.chunks(energies.len()) {
                energies.iter_mut().zip(row).for_each(|(energy, x)| *energy += x * x);
            }
        }
    }
    let mean = energies.iter().sum::<f32>() / energies.len() as f32 + f32::MIN_POSITIVE;
    let gain = |column: usize| projection.norm.as_ref().map_or(1.0, |gains| gains[column].abs().max(1e-6));
    let growth = |(column, energy): (usize, &f32)| (gain(column) / (energy / mean + 1e-4)).sqrt().sqrt();
    Ok(energies.iter().enumerate().map(growth).collect())
}

impl Linear {
    pub fn new(projection: &Projection, epsilon: f32, range: ByteRange) -> Result<Self> {
        let growth = balance(projection)?;
        let inputs = growth.len();
        ensure!(inputs % 2 == 0, "a model of odd width needs `--precision f32`");
        let strip = |pieces: Vec<Piece>| {
            let count = pieces.iter().map(|(_, rows, _)| rows.len()).sum();
            let (mut bytes, mut units, mut bias) = (vec![0; count * inputs], Vec::new(), Vec::new());
            let (mut rounder, mut destinations) = (Rounder::new(&growth, range, 0), bytes.chunks_mut(inputs));
            for (matrix, rows, first) in pieces {
                bias.extend(projection.bias.iter().flat_map(|bias| &bias[first..][..rows.len()]));
                let values = matrix.read(rows)?;
                vectorised(
                    #[inline(always)]
                    || {
                        for (row, bytes) in values.chunks(inputs).zip(&mut destinations) {
                            units.push(rounder.round(row, bytes));
                        }
                    },
                );
            }
            bias.resize(count, 0.0);
            let weights = NdTensorView::from_data([count, inputs], bytemuck::cast_slice::<u8, i8>(&bytes));
            let weights = KERNEL.with(|kernel| kernel.prepack_b(weights.transposed()));
            Ok(Strip { weights, units, bias, outputs: if projection.gated { count / 2 } else { count } })
        };
        let strips: Vec<Strip> = pieces(projection).into_par_iter().map(strip).collect::<Result<_>>()?;
        let gain = |column: usize| projection.norm.as_ref().map_or(1.0, |gains| gains[column]);
        Ok(Self {
            epsilon: projection.norm.as_ref().map(|_| epsilon),
            gains: growth.iter().enumerate().map(|(column, growth)| gain(column) / growth).collect(),
            outputs: strips.iter().map(|strip| strip.outputs).sum(),
            strips,
        })
    }

    fn block(&self, values: &[f32]) -> Result<Block> {
        const GROUP: usize = 8;
        let width = self.gains.len();
        let (mut bytes, mut units) = (vec![0; values.len()], vec![0.0; values.len() / width]);
        let groups = values.par_chunks(GROUP * width).zip(bytes.par_chunks_mut(GROUP * width));
        let rounder = || Rounder::new(&self.gains, ByteRange::Full, ZERO);
        groups.zip(units.par_chunks_mut(GROUP)).for_each_init(
            rounder,
            |rounder, ((values, bytes), units)| {
                vectorised(
                    #[inline(always)]
                    || {
                        for ((row, bytes), unit) in
                            values.chunks(width).zip(bytes.chunks_mut(width)).zip(units)
                        {
                            let size = |epsilon: f32| (dot(row, row) / width as f32 + epsilon).sqrt();
                            *unit = rounder.round(row, bytes) / self.epsilon.map_or(1.0, size);
                        }
                    },
                );
            },
        );
        let bytes = NdTensorView::from_data([units.len(), width], &*bytes);
        let zeros = QuantParams { zero_point: &[ZERO; BLOCK][..units.len()] };
        Ok(Block { bytes: KERNEL.with(|kernel| kernel.prepack_a_quantized(bytes, zeros))?, units })
    }

    /// Calls `finish` with each piece of each row of `y`, and the products that belong there.
    /// It must be `#[inline(always)]`.
    pub fn multiply(
        &self,
        x: &Rows,
        y: &mut [f32],
        finish: impl Fn(&mut [f32], &[f32]) + Sync,
    ) -> Result<()> {
        let blocks = x.values.par_chunks(BLOCK * x.width).map(|values| self.block(values));
        let blocks: Vec<Block> = blocks.collect::<Result<_>>()?;

        let mut rests: Vec<&mut [f32]> = y.chunks_mut(self.outputs).collect();
        let mut pieces = Vec::with_capacity(self.strips.len() * rests.len());
        for strip in &self.strips {
            pieces
                .extend(rests.iter_mut().map(|rest| rest.split_off_mut(..strip.outputs).unwrap_or_default()));
        }
        let columns = pieces.chunks_mut(x.count()).zip(&self.strips);
        let tiles = columns
            .flat_map(|(column, strip)| column.chunks_mut(BLOCK).zip(&blocks).map(move |tile| (strip, tile)));

        let tiles = tiles.collect::<Vec<_>>().into_par_iter().with_max_len(4);
        tiles.try_for_each(|(strip, (pieces, block))| {
            let mut sums = [std::mem::MaybeUninit::uninit(); BLOCK * STRIP];
            let (a, b) = (GemmInputA::Packed(&block.bytes), GemmInputB::Packed(&strip.weights));
            let sums = &mut sums[..block.units.len() * strip.units.len()];
            let sums = KERNEL.with(|kernel| kernel.gemm_uninit(sums, a, b, Default::default()))?;
            vectorised(
                #[inline(always)]
                || {
                    let products = &mut [0.0; STRIP][..strip.units.len()];
                    for ((piece, sums), unit) in
                        pieces.iter_mut().zip(sums.chunks(products.len())).zip(&block.units)
                    {
                        let columns = strip.units.iter().zip(&strip.bias);
                        for ((product, &sum), (scale, bias)) in products.iter_mut().zip(sums).zip(columns) {
                            *product = sum as f32 * scale * unit + bias;
                        }
                        finish(piece, products);
                    }
                },
            );
            Ok(())
        })
    }
}
