//! The backend on Candle tensors: the f32 reference on the CPU, and every GPU.

use anyhow::Result;
use candle_core::{D, DType, Device, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope_thd;

use super::config::Config;
use super::decoder::{Backend, HeadNorms, Projection};
use super::outlook::{LISTED, Summary};
use super::tree::{Batch, attended};

pub struct Tensors {
    pub config: Config,
    pub device: Device,
    pub dtype: DType,
}

pub struct Linear {
    norm: Option<Tensor>,
    weight: Tensor,
    bias: Option<Tensor>,
}

pub struct Attention {
    norms: Option<[Tensor; 2]>,
    /// A row for each node: its keys, then its values.
    cache: Tensor,
}

pub struct Plan {
    cos: Tensor,
    sin: Tensor,
    cache_rows: usize,
    /// For every number of the batch's keys and values, its row in the cache.
    destinations: Tensor,
    tiles: Vec<Tile>,
}

/// Neighbouring tokens, which mostly share their lineages. One mask for a whole large batch would
/// make attention quadratic in the batch.
struct Tile {
    rows: usize,
    attended: Tensor,
    mask: Tensor,
}

fn floats(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?)
}

impl Tensors {
    fn tensor(&self, values: Vec<f32>, shape: impl Into<candle_core::Shape>) -> Result<Tensor> {
        Ok(Tensor::from_vec(values, shape, &self.device)?.to_dtype(self.dtype)?)
    }

    fn vector(&self, values: Vec<f32>) -> Result<Tensor> {
        let len = values.len();
        self.tensor(values, len)
    }

    fn kv_width(&self) -> usize {
        2 * self.config.kv_heads * self.config.head_size
    }
}

impl Backend for Tensors {
    type Rows = Tensor;
    type Linear = Linear;
    type Attention = Attention;
    type Plan = Plan;

    fn linear(&self, projection: Projection) -> Result<Linear> {
        let matrices = projection.matrices.iter().map(|matrix| matrix.tensor(self.dtype));
        let weight = Tensor::cat(&matrices.collect::<Result<Vec<_>>>()?, 0)?.to_device(&self.device)?;
        let vector = |values: Option<Vec<f32>>| values.map(|values| self.vector(values)).transpose();
        Ok(Linear { norm: vector(projection.norm)?, weight, bias: vector(projection.bias)? })
    }

    fn attention(&self, norms: HeadNorms) -> Result<Attention> {
        let norms = norms.map(|[q, k]| anyhow::Ok([self.vector(q)?, self.vector(k)?])).transpose()?;
        Ok(Attention { norms, cache: Tensor::zeros((1, self.kv_width()), self.dtype, &self.device)? })
    }

    fn plan(&self, batch: &Batch) -> Result<Plan> {
        let count = batch.nodes.len();
        let tile = |lineages: &[Vec<u32>]| {
            let keys = attended(lineages);
            let hidden = |lineage: &Vec<u32>, (at, node): (usize, u32)| lineage.get(at) != Some(&node);
            let mask = lineages.iter().flat_map(|lineage| {
                keys.iter().map(move |&key| if hidden(lineage, key) { f32::NEG_INFINITY } else { 0.0 })
            });
            Ok(Tile {
                rows: lineages.len(),
                mask: Tensor::from_vec(mask.collect(), (1, lineages.len(), 1, keys.len()), &self.device)?,
                attended: Tensor::from_iter(keys.iter().map(|&(_, node)| node), &self.device)?,
            })
        };
        let (cos, sin) = self.config.rotations(batch.positions());
        let nodes = Tensor::from_slice(&batch.nodes, (count, 1), &self.device)?;
        Ok(Plan {
            cos: self.tensor(cos, (count, self.config.head_size / 2))?,
            sin: self.tensor(sin, (count, self.config.head_size / 2))?,
            cache_rows: batch.rows,
            destinations: nodes.broadcast_as((count, self.kv_width()))?.contiguous()?,
            tiles: batch
                .lineages
                .chunks(if self.device.is_cpu() { 64 } else { 512 })
                .map(tile)
                .collect::<Result<_>>()?,
        })
    }

    fn upload(&self, values: Vec<f32>, width: usize) -> Result<Tensor> {
        let count = values.len() / width;
        self.tensor(values, (count, width))
    }

    fn download(&self, rows: &Tensor) -> Result<Vec<f32>> {
        floats(rows)
    }

    fn select(&self, rows: &Tensor, which: &[u32]) -> Result<Tensor> {
        Ok(rows.index_select(&Tensor::new(which, &self.device)?, 0)?)
    }

    fn project(&mut self, x: &Tensor, linear: &Linear) -> Result<Tensor> {
        let x = linear.norm.as_ref().map_or(Ok(x.clone()), |gain| rms_norm(x, gain, self.config.epsilon))?;
        let y = x.matmul(&linear.weight.t()?)?;
        Ok(linear.bias.as_ref().map_or(Ok(y.clone()), |bias| y.broadcast_add(bias))?)
    }

    fn project_onto(&mut self, x: &Tensor, linear: &Linear, sum: &mut Tensor) -> Result<()> {
        *sum = (&*sum + self.project(x, linear)?)?;
        Ok(())
    }

    fn project_gated(&mut self, x: &Tensor, linear: &Linear) -> Result<Tensor> {
        Ok(candle_nn::ops::swiglu(&self.project(x, linear)?)?)
    }

    fn project_softmax(&mut self, x: &Tensor, linear: &Linear) -> Result<Vec<Summary>> {
        let logits = self.project(x, linear)?.to_dtype(DType::F32)?;
        let totals: Vec<f32> = floats(&logits.log_sum_exp(D::Minus1)?)?;
        // Candle cannot sort a row as long as a vocabulary on a GPU, so maxima are struck out in turn.
        let struck = Tensor::full(f32::NEG_INFINITY, (totals.len(), 1), &self.device)?.contiguous()?;
        let (mut tokens, mut values) = (Vec::new(), Vec::new());
        for _ in 0..LISTED {
            let best = logits.argmax_keepdim(1)?;
            values.push(logits.gather(&best, 1)?);
            logits.scatter_set(&best, &struck, 1)?;
            tokens.push(best);
        }
        let (tokens, values) = (Tensor::cat(&tokens, 1)?.to_vec2()?, Tensor::cat(&values, 1)?.to_vec2()?);
        let rows = totals.into_iter().zip(tokens).zip(values);
        Ok(rows
            .map(|((total, tokens), values): (_, Vec<f32>)| {
                Summary::new(total, values[0], tokens.into_iter().zip(values))
            })
            .collect())
    }

    fn attend(&self, qkv: Tensor, layer: &mut Attention, plan: &Plan) -> Result<Tensor> {
        let Config { heads, kv_heads, head_size, epsilon, .. } = self.config;
        let (count, group) = (qkv.dim(0)?, self.config.group());
        let qkv = qkv.reshape((1, count, (), head_size))?;
        let rotated = |first: usize, heads: usize, norm: usize| {
            let x = qkv.narrow(2, first, heads)?.contiguous()?;
            let x =
                layer.norms.as_ref().map_or(Ok(x.clone()), |gains| rms_norm(&x, &gains[norm], epsilon))?;
            rope_thd(&x, &plan.cos, &plan.sin)
        };
        let queries = rotated(0, heads, 0)?.reshape((count, kv_heads, group, head_size))?;
        let fresh =
            Tensor::cat(&[rotated(heads, kv_heads, 1)?, qkv.narrow(2, heads + kv_heads, kv_heads)?], 2)?;

        let missing = plan.cache_rows.saturating_sub(layer.cache.dim(0)?);
        if missing > 0 {
            layer.cache = layer.cache.pad_with_zeros(0, 0, missing.next_multiple_of(1024))?;
        }
        layer.cache.scatter_set(&plan.destinations, &fresh.reshape((count, ()))?.contiguous()?, 0)?;

        let (mut first, mut mixed) = (0, Vec::new());
        for tile in &plan.tiles {
            let seen = layer.cache.index_select(&tile.attended, 0)?.reshape(((), 2 * kv_heads, head_size))?;
            let seen = seen.transpose(0, 1)?.contiguous()?;
            let (keys, values) = (seen.narrow(0, 0, kv_heads)?, seen.narrow(0, kv_heads, kv_heads)?);
            let queries = queries.narrow(0, first, tile.rows)?.transpose(0, 1)?.contiguous()?;
            let scores =
                queries.reshape((kv_heads, (), head_size))?.matmul(&keys.t()?)?.to_dtype(DType::F32)?;
            let scores = (scores.reshape((kv_heads, tile.rows, group, ()))? / (head_size as f64).sqrt())?;
            let shares = softmax_last_dim(&scores.broadcast_add(&tile.mask)?)?.to_dtype(self.dtype)?;
            let sums = shares.reshape((kv_heads, tile.rows * group, ()))?.matmul(&values)?;
            mixed.push(sums.reshape((kv_heads, tile.rows, ()))?.transpose(0, 1)?.reshape((tile.rows, ()))?);
            first += tile.rows;
        }
        Ok(Tensor::cat(&mixed, 0)?)
    }
}
