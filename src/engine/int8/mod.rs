//! The fast CPU backend: int8 matrix products, and attention that reads only ancestors.
//!
//! A token's result does not depend on what else is in its batch, to the last bit. That is why a
//! resumed run, a pack and a deleted cache all give the same predictions.

mod attention;
mod product;

use anyhow::Result;
use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{MaxNum, Silu, SumExpSub};

use super::config::Config;
use super::decoder::{Backend, HeadNorms, Projection};
use super::outlook::Summary;
use super::tree::Batch;
use super::vector::{add_scaled, vectorised};
use product::{Linear, Multiplier};

pub struct Int8 {
    config: Config,
    multiplier: Multiplier,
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
    pub fn new(config: &Config) -> Result<Self> {
        attention::check(config)?;
        Ok(Self { config: config.clone(), multiplier: Multiplier::new(config.epsilon) })
    }
}

impl Backend for Int8 {
    type Rows = Rows;
    type Linear = Linear;
    type Attention = attention::Cache;
    type Plan = attention::Plan;

    fn linear(&self, projection: Projection) -> Result<Linear> {
        self.multiplier.prepare(projection)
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
        let mut y = Rows::zeros(x.count(), linear.outputs());
        self.multiplier.multiply(x, linear, y.par_rows(), |y, product| y.copy_from_slice(product))?;
        Ok(y)
    }

    fn project_onto(&mut self, x: &Rows, linear: &Linear, sum: &mut Rows) -> Result<()> {
        self.multiplier.multiply(x, linear, sum.par_rows(), |sum, product| add_scaled(sum, 1.0, product))
    }

    fn project_gated(&mut self, x: &Rows, linear: &Linear) -> Result<Rows> {
        let mut y = Rows::zeros(x.count(), linear.outputs() / 2);
        self.multiplier.multiply(x, linear, y.par_rows(), |y, product| {
            let (gate, up) = product.split_at_mut(y.len());
            Silu {}.map_mut(gate);
            vectorised(
                #[inline(always)]
                || y.iter_mut().zip(gate.iter().zip(up.iter())).for_each(|(y, (gate, up))| *y = gate * up),
            );
        })?;
        Ok(y)
    }

    fn project_softmax(&mut self, x: &Rows, linear: &Linear) -> Result<Vec<Summary>> {
        let mut summaries = vec![None; x.count()];
        self.multiplier.multiply(x, linear, summaries.par_iter_mut(), |summary, logits| {
            let largest = MaxNum::new(&*logits).dispatch();
            let log_total = largest + SumExpSub::new(logits, largest).dispatch().ln();
            *summary = Some(Summary::new(log_total, largest, (0..).zip(logits.iter().copied())));
        })?;
        Ok(summaries.into_iter().flatten().collect())
    }

    fn attend(&self, qkv: Rows, layer: &mut Self::Attention, plan: &Self::Plan) -> Result<Rows> {
        Ok(layer.attend(&self.config, qkv, plan))
    }
}
