//! Linear models, fitted by L-BFGS. The finder's parts are all of this form.

use std::collections::VecDeque;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::{add_scaled, dot};

/// A weight vector for each output, with its bias last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear(Vec<Vec<f32>>);

type Loss<'a> = dyn Fn(usize, &mut [Vec<f32>]) -> f32 + Sync + 'a;

/// Training examples, each of some rows that are scored together.
pub struct Examples<'a> {
    pub width: usize,
    pub outputs: usize,
    /// The number of rows of each example.
    pub rows: &'a [usize],
    /// Writes the features of an example's row. Many rows share their parts, so none are stored.
    pub features: &'a (dyn Fn(usize, usize, &mut [f32]) + Sync),
    /// An example's loss given its rows' scores, which it replaces with the slope of that loss.
    pub loss: &'a Loss<'a>,
    /// On the squared weights of standardised features.
    pub penalty: f32,
    /// This many last features are few and telling, and are penalised far less than the states.
    pub trusted: usize,
}

const ITERATIONS: usize = 25;
const HISTORY: usize = 10;
/// Sums are split into this many parts on every machine, so that they round the same way.
const PARTS: usize = 8;
const FOLDS: usize = 3;

pub fn softmax(scores: &mut [f32]) {
    let largest = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - largest).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

pub fn softmax_loss(scores: &mut [f32], target: usize) -> f32 {
    softmax(scores);
    let loss = -scores[target].max(f32::MIN_POSITIVE).ln();
    scores[target] -= 1.0;
    loss
}

/// The loss of log odds that are a fixed `offset` plus a learned `score`.
pub fn binary_loss(score: &mut f32, offset: f32, truth: bool) -> f32 {
    let mut both = [0.0, offset + *score];
    let loss = softmax_loss(&mut both, usize::from(truth));
    *score = both[1];
    loss
}

/// A penalty that suits a few hundred sentences would flatten what a few dozen have to say.
pub fn penalty(rows: &[usize], per_row: f32) -> f32 {
    (rows.iter().sum::<usize>() as f32 * per_row).clamp(20.0, 230.0)
}

impl Linear {
    pub fn outputs(&self) -> usize {
        self.0.len()
    }

    pub fn fits(&self, width: usize, outputs: usize) -> bool {
        self.0.len() == outputs && self.0.iter().all(|weights| weights.len() == width + 1)
    }

    pub fn scores(&self, features: &[f32]) -> Vec<f32> {
        let score = |weights: &Vec<f32>| {
            weights.split_last().map_or(0.0, |(bias, weights)| bias + dot(weights, features))
        };
        self.0.iter().map(score).collect()
    }
}

impl Examples<'_> {
    pub fn fit(&self) -> Linear {
        self.fit_on(&(0..self.rows.len()).collect::<Vec<_>>())
    }

    /// Each example's scores under a fit that did not see it.
    pub fn held_out(&self) -> Vec<Vec<Vec<f32>>> {
        let all = 0..self.rows.len();
        let without = |fold| self.fit_on(&all.clone().filter(|at| at % FOLDS != fold).collect::<Vec<_>>());
        let (fits, mut buffer): (Vec<_>, _) = ((0..FOLDS).map(without).collect(), Vec::new());
        all.map(|at| self.write(at, &mut buffer).map(|row| fits[at % FOLDS].scores(row)).collect()).collect()
    }

    fn write<'b>(&self, example: usize, buffer: &'b mut Vec<f32>) -> std::slice::Chunks<'b, f32> {
        let length = self.rows[example] * self.width;
        buffer.resize(buffer.len().max(length), 0.0);
        buffer[..length]
            .chunks_mut(self.width)
            .enumerate()
            .for_each(|(row, out)| (self.features)(example, row, out));
        buffer[..length].chunks(self.width)
    }

    /// The sum over some examples of what `add` adds to a vector of `length` zeros.
    fn sum(
        &self,
        examples: &[usize],
        length: usize,
        add: impl Fn(usize, std::slice::Chunks<f32>, &mut [f32]) + Sync,
    ) -> Vec<f32> {
        let part = |examples: &[usize]| {
            let (mut sum, mut buffer) = (vec![0.0; length], Vec::new());
            examples.iter().for_each(|&example| add(example, self.write(example, &mut buffer), &mut sum));
            sum
        };
        let parts: Vec<_> = examples.par_chunks(examples.len().div_ceil(PARTS).max(1)).map(part).collect();
        let mut sum = vec![0.0; length];
        parts.iter().for_each(|part| add_scaled(&mut sum, 1.0, part));
        sum
    }

    fn fit_on(&self, examples: &[usize]) -> Linear {
        let (width, count) =
            (self.width, examples.iter().map(|&at| self.rows[at]).sum::<usize>().max(1) as f32);
        let mean =
            self.sum(examples, width, |_, rows, sum| rows.for_each(|x| add_scaled(sum, count.recip(), x)));
        let variance = self.sum(examples, width, |_, rows, sum| {
            for x in rows {
                sum.iter_mut()
                    .zip(x.iter().zip(&mean))
                    .for_each(|(sum, (x, mean))| *sum += (x - mean).powi(2));
            }
        });
        let reach = |feature| if feature + self.trusted >= width { 8.0 } else { 1.0 };
        let scales: Vec<_> =
            variance.iter().enumerate().map(|(at, v)| reach(at) / ((v / count).sqrt() + 0.05)).collect();

        // The search runs on standardised features; the data stays as it is, and the weights are converted.
        let unscale = |point: &[f32]| {
            let output = |standard: &[f32]| {
                let mut weights: Vec<_> =
                    standard.iter().zip(&scales).map(|(weight, scale)| weight * scale).collect();
                weights.push(BIAS_REACH * standard[width] - dot(&weights, &mean));
                weights
            };
            Linear(point.chunks(width + 1).map(output).collect())
        };
        let objective = |point: &[f32]| {
            let linear = unscale(point);
            let mut slope = self.sum(examples, point.len() + 1, |example, rows, sum| {
                let mut scores: Vec<_> = rows.clone().map(|x| linear.scores(x)).collect();
                sum[point.len()] += (self.loss)(example, &mut scores);
                for (output, sum) in sum.chunks_exact_mut(width + 1).enumerate() {
                    for (x, errors) in
                        rows.clone().zip(&scores).filter(|(_, errors)| errors[output].abs() > 1e-4)
                    {
                        add_scaled(sum, errors[output], x);
                        sum[width] += errors[output];
                    }
                }
            });
            let mut loss = slope.pop().unwrap_or_default();
            for (slope, point) in slope.chunks_mut(width + 1).zip(point.chunks(width + 1)) {
                for at in 0..width {
                    slope[at] = (slope[at] - slope[width] * mean[at]) * scales[at];
                }
                slope[width] *= BIAS_REACH;
                add_scaled(slope, 2.0 * self.penalty, point);
                loss += self.penalty * dot(point, point);
            }
            (loss, slope)
        };
        unscale(&minimise(vec![0.0; self.outputs * (width + 1)], objective))
    }
}

/// A bias has to travel much further than any one of thousands of weights.
const BIAS_REACH: f32 = 20.0;

fn minimise(mut point: Vec<f32>, objective: impl Fn(&[f32]) -> (f32, Vec<f32>)) -> Vec<f32> {
    let (mut loss, mut slope) = objective(&point);
    let mut history: VecDeque<(Vec<f32>, Vec<f32>)> = VecDeque::new();
    for _ in 0..ITERATIONS {
        let mut direction = slope.clone();
        let mut undo = Vec::new();
        for (step, turn) in history.iter().rev() {
            undo.push(dot(step, &direction) / dot(step, turn));
            add_scaled(&mut direction, -undo[undo.len() - 1], turn);
        }
        let first = || loss / dot(&slope, &slope).max(f32::MIN_POSITIVE);
        let scale = history.back().map_or_else(first, |(step, turn)| dot(step, turn) / dot(turn, turn));
        direction.iter_mut().for_each(|x| *x *= scale);
        for ((step, turn), along) in history.iter().zip(undo.into_iter().rev()) {
            let correction = along - dot(turn, &direction) / dot(step, turn);
            add_scaled(&mut direction, correction, step);
        }

        let attempt = |length: f32| {
            let step: Vec<_> = direction.iter().map(|x| -length * x).collect();
            let mut next = point.clone();
            add_scaled(&mut next, 1.0, &step);
            let (next_loss, next_slope) = objective(&next);
            (next_loss < loss + 1e-4 * dot(&slope, &step)).then_some((step, next, next_loss, next_slope))
        };
        let Some((step, next, next_loss, next_slope)) = (0..8).find_map(|cuts| attempt(0.3_f32.powi(cuts)))
        else {
            break;
        };
        let mut turn = next_slope.clone();
        add_scaled(&mut turn, -1.0, &slope);
        if dot(&step, &turn) > 0.0 {
            history.push_back((step, turn));
            history.drain(..history.len().saturating_sub(HISTORY));
        }
        let settled = loss - next_loss < 1e-4 * loss;
        (point, loss, slope) = (next, next_loss, next_slope);
        if settled {
            break;
        }
    }
    point
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unpenalised_fit_gives_the_observed_frequencies() {
        // At x = 0 one in four is of class 1, and at x = 5 three in four.
        let targets = [1, 0, 0, 0, 1, 1, 1, 0];
        let examples = Examples {
            width: 1,
            outputs: 2,
            rows: &[1; 8],
            features: &|at, _, x| x[0] = (at / 4 * 5) as f32,
            loss: &|at, scores| softmax_loss(&mut scores[0], targets[at]),
            penalty: 0.0,
            trusted: 0,
        };
        for (x, expected) in [(0.0, 0.25), (5.0, 0.75)] {
            let mut scores = examples.fit().scores(&[x]);
            softmax(&mut scores);
            assert!((scores[1] - expected).abs() < 0.01);
        }
    }
}
