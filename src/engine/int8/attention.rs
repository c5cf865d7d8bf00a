//! Attention over the tree, on keys and values kept in f16.
//!
//! The queries of a few neighbouring tokens lie side by side in vector lanes and meet only the keys
//! of those tokens' lineages, so a shared prefix is read once for all of them.

use anyhow::{Result, ensure};
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use rten_simd::ops::{BitOps, Extend, FloatOps, NumOps};
use rten_simd::{Isa, Simd, SimdOp, SimdUnaryOp};
use rten_vecmath::Exp;

use super::Rows;
use crate::engine::config::Config;
use crate::engine::decoder::HeadNorms;
use crate::engine::tree::{Batch, NodeId, attended};
use crate::engine::vector::{rms_norm, vectorised};

const LANES: usize = 16;
/// Keys, or coordinates of a value, that are summed in registers at once.
const BLOCK: usize = 8;
/// Coordinates widened from f16 at once: the widest vector's worth.
const STRIP: usize = 32;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

pub fn check(config: &Config) -> Result<()> {
    let fits = config.group() <= LANES && config.head_size.is_multiple_of(STRIP);
    ensure!(fits, "this model's attention heads have an unusual shape that needs `--precision f32`");
    Ok(())
}

pub struct Plan {
    nodes: Vec<NodeId>,
    cache_rows: usize,
    cos: Vec<f32>,
    sin: Vec<f32>,
    tiles: Vec<Tile>,
}

struct Tile {
    /// Padded to whole blocks.
    keys: Vec<NodeId>,
    /// For each key, 0 in the lanes that attend to it and minus infinity in the others.
    mask: Vec<Lanes>,
}

impl Plan {
    pub fn new(config: &Config, batch: &Batch) -> Self {
        let group = config.group();
        let tile = |lineages: &[Vec<NodeId>]| {
            let seen = attended(lineages);
            let padded = seen.len().next_multiple_of(BLOCK);
            let mut tile =
                Tile { keys: vec![seen[0].1; padded], mask: vec![Lanes([f32::NEG_INFINITY; LANES]); padded] };
            for ((key, mask), (position, node)) in tile.keys.iter_mut().zip(&mut tile.mask).zip(seen) {
                *key = node;
                for (lanes, lineage) in mask.0.chunks_mut(group).zip(lineages) {
                    if lineage.get(position) == Some(&node) {
                        lanes.fill(0.0);
                    }
                }
            }
            tile
        };
        let (cos, sin) = config.rotations(batch.positions());
        let tiles = batch.lineages.par_chunks(LANES / group).map(tile).collect();
        Self { nodes: batch.nodes.clone(), cache_rows: batch.rows, cos, sin, tiles }
    }
}

/// One layer's keys and values: for each key head and then each value head, a row for each node.
pub struct Cache {
    norms: HeadNorms,
    heads: Vec<Vec<f16>>,
}

impl Cache {
    pub fn new(config: &Config, norms: HeadNorms) -> Self {
        Self { norms, heads: vec![Vec::new(); 2 * config.kv_heads] }
    }

    pub fn attend(&mut self, config: &Config, mut qkv: Rows, plan: &Plan) -> Rows {
        let (size, group, width) = (config.head_size, config.group(), qkv.width);
        self.rotate(config, &mut qkv, plan);
        self.heads.par_iter_mut().enumerate().for_each(|(head, cache)| {
            cache.resize(plan.cache_rows * size, f16::ZERO);
            for (row, &node) in qkv.values.chunks(width).zip(&plan.nodes) {
                let fresh = &row[(config.heads + head) * size..][..size];
                cache[node as usize * size..][..size].convert_from_f32_slice(fresh);
            }
        });

        let mut mixed = Rows::zeros(qkv.count(), config.heads * size);
        let (tile_rows, mixed_width, scale) = (LANES / group, mixed.width, (size as f32).sqrt().recip());
        let tiles = mixed.values.par_chunks_mut(tile_rows * mixed_width);
        let tiles = tiles.zip(qkv.values.par_chunks(tile_rows * width)).zip(&plan.tiles);
        tiles.for_each(|((mixed, qkv), tile)| {
            let mut pieces: Vec<Vec<&mut [f32]>> = (0..config.kv_heads).map(|_| Vec::new()).collect();
            for (index, sum) in mixed.chunks_mut(size).enumerate() {
                pieces[index % config.heads / group].push(sum);
            }
            // A step of generation has too few tiles to share out evenly.
            pieces.into_par_iter().enumerate().for_each(|(head, sums)| {
                let mut lanes = vec![Lanes([0.0; LANES]); size];
                let columns = head * group * size..(head + 1) * group * size;
                let queries = qkv.chunks(width).flat_map(|row| row[columns.clone()].chunks(size));
                for (lane, query) in queries.enumerate() {
                    lanes.iter_mut().zip(query).for_each(|(lanes, x)| lanes.0[lane % LANES] = x * scale);
                }
                let (keys, values) = (&self.heads[head], &self.heads[config.kv_heads + head]);
                Mix { tile, keys, values, lanes: &mut lanes }.dispatch();
                for (lane, sum) in sums.into_iter().enumerate() {
                    sum.iter_mut().zip(&lanes).for_each(|(x, lanes)| *x = lanes.0[lane % LANES]);
                }
            });
        });
        mixed
    }

    fn rotate(&self, config: &Config, qkv: &mut Rows, plan: &Plan) {
        let half = config.head_size / 2;
        let angles = plan.cos.par_chunks(half).zip(plan.sin.par_chunks(half));
        qkv.par_rows().zip(angles).with_min_len(16).for_each(|(row, (cos, sin))| {
            let row = &mut row[..(config.heads + config.kv_heads) * config.head_size];
            if let Some(gains) = &self.norms {
                for (index, head) in row.chunks_mut(config.head_size).enumerate() {
                    rms_norm(head, &gains[usize::from(index >= config.heads)], config.epsilon);
                }
            }
            vectorised(
                #[inline(always)]
                || {
                    for head in row.chunks_mut(config.head_size) {
                        let (low, high) = head.split_at_mut(half);
                        turn(low, high, cos, sin);
                    }
                },
            );
        });
    }
}

#[inline(always)]
fn turn(low: &mut [f32], high: &mut [f32], cos: &[f32], sin: &[f32]) {
    // In fixed lengths: half a head is too short for the compiler's own vector loop.
    let pairs = low.as_chunks_mut::<LANES>().0.iter_mut().zip(high.as_chunks_mut::<LANES>().0);
    let angles = cos.as_chunks::<LANES>().0.iter().zip(sin.as_chunks::<LANES>().0);
    for ((a, b), (cos, sin)) in pairs.zip(angles) {
        for i in 0..LANES {
            (a[i], b[i]) = (a[i] * cos[i] - b[i] * sin[i], b[i] * cos[i] + a[i] * sin[i]);
        }
    }
}

/// One tile against one head. `lanes` holds the queries going in and the result coming out.
struct Mix<'a> {
    tile: &'a Tile,
    keys: &'a [f16],
    values: &'a [f16],
    lanes: &'a mut [Lanes],
}

#[repr(align(64))]
struct Strips([[f32; STRIP]; BLOCK]);

impl Strips {
    /// Widens the coordinates from `first` on of a block of nodes.
    #[inline(always)]
    fn load<I: Isa>(&mut self, isa: I, cache: &[f16], size: usize, nodes: &[NodeId; BLOCK], first: usize) {
        let (narrow, wide) = (isa.f16(), isa.f32());
        for (strip, &node) in self.0.iter_mut().zip(nodes) {
            let stored = cache[node as usize * size + first..][..STRIP].reinterpret_cast();
            for (strip, stored) in strip.chunks_exact_mut(narrow.len()).zip(stored.chunks_exact(narrow.len()))
            {
                let stored = narrow.from_bits(isa.u16().load(stored).to_bits());
                wide.store(narrow.extend_low(stored), strip);
                wide.store(narrow.extend_high(stored), &mut strip[wide.len()..]);
            }
        }
        // Otherwise the compiler picks single values out of registers, at several times the cost
        // of broadcasting them from memory.
        std::hint::black_box(self);
    }
}

impl SimdOp for Mix<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self { tile, keys, values, lanes } = self;
        let (ops, size) = (isa.f32(), lanes.len());
        let blocks = tile.keys.as_chunks::<BLOCK>().0;
        let mut strips = Strips([[0.0; STRIP]; BLOCK]);

        let mut shares = tile.mask.clone();
        for (nodes, scores) in blocks.iter().zip(shares.as_chunks_mut::<BLOCK>().0) {
            for (strip, queries) in lanes.as_chunks::<STRIP>().0.iter().enumerate() {
                strips.load(isa, keys, size, nodes, strip * STRIP);
                accumulate(isa, scores, queries, |key, coordinate| strips.0[key][coordinate]);
            }
        }

        let mut totals = Lanes([0.0; LANES]);
        for at in (0..LANES).step_by(ops.len()) {
            let mut largest = ops.splat(f32::MIN);
            for score in shares.iter() {
                largest = ops.max(largest, ops.load(&score.0[at..]));
            }
            let mut total = ops.zero();
            for score in shares.iter_mut() {
                let behind = ops.sub(ops.load(&score.0[at..]), largest);
                // Masked keys must weigh exactly nothing, and subnormal numbers are slow.
                let floor = ops.splat(-40.0);
                let share =
                    ops.select(Exp::apply(isa, ops.max(behind, floor)), ops.zero(), ops.gt(behind, floor));
                total = ops.add(total, share);
                ops.store(share, &mut score.0[at..]);
            }
            ops.store(ops.max(total, ops.one()), &mut totals.0[at..]);
        }

        lanes.fill(Lanes([0.0; LANES]));
        for (nodes, shares) in blocks.iter().zip(shares.as_chunks::<BLOCK>().0) {
            for (strip, sums) in lanes.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
                strips.load(isa, values, size, nodes, strip * STRIP);
                for (block, sums) in sums.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
                    accumulate(isa, sums, shares, |coordinate, key| {
                        strips.0[key][block * BLOCK + coordinate]
                    });
                }
            }
        }
        for sum in lanes {
            for at in (0..LANES).step_by(ops.len()) {
                ops.store(ops.div(ops.load(&sum.0[at..]), ops.load(&totals.0[at..])), &mut sum.0[at..]);
            }
        }
    }
}

/// `sums[i] += terms[j] × factor(i, j)`, for each `j` in order.
#[inline(always)]
fn accumulate<I: Isa, const N: usize>(
    isa: I,
    sums: &mut [Lanes; BLOCK],
    terms: &[Lanes; N],
    factor: impl Fn(usize, usize) -> f32,
) {
    let ops = isa.f32();
    for at in (0..LANES).step_by(ops.len()) {
        let mut registers = [ops.zero(); BLOCK];
        for (register, sum) in registers.iter_mut().zip(&*sums) {
            *register = ops.load(&sum.0[at..]);
        }
        for (j, term) in terms.iter().enumerate() {
            let term = ops.load(&term.0[at..]);
            for (i, register) in registers.iter_mut().enumerate() {
                *register = ops.mul_add(term, ops.splat(factor(i, j)), *register);
            }
        }
        for (register, sum) in registers.into_iter().zip(&mut *sums) {
            ops.store(register, &mut sum.0[at..]);
        }
    }
}
