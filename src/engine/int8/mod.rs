//! The fast CPU backend: int8 matrix products, and attention that reads only ancestors.
//!
//! A token's result does not depend on what else is in its batch, to the last bit. That is why a
//! resumed run, a pack and a deleted cache all give the same predictions.

mod attention;
mod product;
mod rounding;

use anyhow::Result;
use rayon::prelude::*;

use super::Token;
use super::config::Config;
use super::decoder::{Backend, HeadNorms, Projection};
use super::outlook::Summary;
use super::tree::Batch;
use super::vector::{exp, vectorised};
use product::Linear;
pub use product::weight_range;
pub use rounding::ByteRange;

pub struct Int8 {
    config: Config,
    weight_range: ByteRange,
    /// Kept between batches, because fresh pages of this size cost as much as the softmax.
    logits: Vec<f32>,
}

pub struct Rows {
    values: Vec<f32>,
    width: usize,
}

impl Rows {
    fn zeros(count: usize, width: usize) -> Self {
        Self { values: vec![0.0; count * width], width }
    }

    fn count(&self) -> usize {
        self.values.len() / self.width
    }

    fn par_rows(&mut self) -> rayon::slice::ChunksMut<'_, f32> {
        self.values.par_chunks_mut(self.width)
    }
}

impl Int8 {
    pub fn new(config: &Config, weight_range: ByteRange) -> Result<Self> {
        attention::check(config)?;
        Ok(Self { config: config.clone(), weight_range, logits: Vec::new() })
    }
}

impl Backend for Int8 {
    type Rows = Rows;
    type Linear = Linear;
    type Attention = attention::Cache;
    type Plan = attention::Plan;

    fn linear(&self, projection: Projection) -> Result<Linear> {
        Linear::new(&projection, self.config.epsilon, self.weight_range)
    }

    fn attention(&self, norms: HeadNorms) -> Result<Self::Attention> {
        Ok(attention::Cache::new(&self.config, norms))
    }

    fn plan(&self, batch: &Batch) -> Result<Self::Plan> {
        Ok(attention::Plan::new(&self.config, batch))
    }

    fn upload(&self, values: Vec<f32>, width: usize) -> Result<Rows> {
        Ok(Rows { values, width })
    }

    fn download(&self, rows: &Rows) -> Result<Vec<f32>> {
        Ok(rows.values.clone())
    }

    fn select(&self, rows: &Rows, which: &[u32]) -> Result<Rows> {
        let row = |&row: &u32| &rows.values[row as usize * rows.width..][..rows.width];
        Ok(Rows { values: which.iter().map(row).collect::<Vec<_>>().concat(), width: rows.width })
    }

    fn project(&mut self, x: &Rows, linear: &Linear) -> Result<Rows> {
        let mut y = Rows::zeros(x.count(), linear.outputs);
        linear.multiply(x, &mut y.values, <[f32]>::copy_from_slice)?;
        Ok(y)
    }

    fn project_onto(&mut self, x: &Rows, linear: &Linear, sum: &mut Rows) -> Result<()> {
        linear.multiply(x, &mut sum.values, add)
    }

    fn project_gated(&mut self, x: &Rows, linear: &Linear) -> Result<Rows> {
        let mut y = Rows::zeros(x.count(), linear.outputs);
        linear.multiply(x, &mut y.values, gate)?;
        Ok(y)
    }

    fn project_softmax(&mut self, x: &Rows, linear: &Linear) -> Result<Vec<Summary>> {
        let size = x.count() * linear.outputs;
        self.logits.resize(self.logits.len().max(size), 0.0);
        linear.multiply(x, &mut self.logits[..size], <[f32]>::copy_from_slice)?;
        let summary = |logits| {
            vectorised(
                #[inline(always)]
                || summarise(logits),
            )
        };
        Ok(self.logits[..size].par_chunks(linear.outputs).map(summary).collect())
    }

    fn attend(&self, qkv: Rows, layer: &mut Self::Attention, plan: &Self::Plan) -> Result<Rows> {
        Ok(layer.attend(&self.config, qkv, plan))
    }
}

#[inline(always)]
fn add(sums: &mut [f32], products: &[f32]) {
    for (sum, product) in sums.iter_mut().zip(products) {
        *sum += product;
    }
}

#[inline(always)]
fn gate(outputs: &mut [f32], products: &[f32]) {
    let (gates, ups) = products.split_at(outputs.len());
    for (output, (gate, up)) in outputs.iter_mut().zip(gates.iter().zip(ups)) {
        *output = gate * up / (1.0 + exp(-gate));
    }
}

#[inline(always)]
fn summarise(logits: &[f32]) -> Summary {
    // Each lane keeps its own maximum and total, so that the loops vectorise.
    const LANES: usize = 256;
    let (mut maxima, mut totals) = ([f32::MIN; LANES], [0.0; LANES]);
    for logits in logits.chunks(LANES) {
        for (largest, &logit) in maxima.iter_mut().zip(logits) {
            *largest = if logit > *largest { logit } else { *largest };
        }
    }
    let largest = maxima.into_iter().fold(f32::MIN, f32::max);
    for logits in logits.chunks(LANES) {
        for (total, logit) in totals.iter_mut().zip(logits) {
            *total += exp(logit - largest);
        }
    }
    let log_total = largest + totals.iter().sum::<f32>().ln();
    let floor = Summary::floor(log_total, largest);
    let lanes = (0..LANES).filter(|&lane| maxima[lane] >= floor);
    let tokens = lanes.flat_map(|lane| (lane..logits.len()).step_by(LANES));
    Summary::new(log_total, largest, tokens.map(|token| (token as Token, logits[token])))
}
