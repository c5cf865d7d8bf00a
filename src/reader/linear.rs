//! Softmax regression, fitted by L-BFGS. The finder's parts are all of this form.

use std::collections::VecDeque;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::{add_scaled, dot};

/// A weight vector for each class, with its bias last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear(Vec<Vec<f32>>);

/// Training examples whose features are written on demand, since many rows share their parts.
pub struct Examples<'a> {
    pub width: usize,
    pub classes: usize,
    pub targets: &'a [usize],
    pub features: &'a (dyn Fn(usize, &mut [f32]) + Sync),
    /// On the squared weights of standardised features.
    pub penalty: f32,
    /// This many last features are few and telling, and are penalised far less than the states.
    pub trusted: usize,
}

const ITERATIONS: usize = 40;
const HISTORY: usize = 10;
/// Sums are split into this many parts on every machine, so that they round the same way.
const PARTS: usize = 8;
const FOLDS: usize = 3;

fn log_softmax(logits: &mut [f32]) {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let log_total = largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f32>().ln();
    logits.iter_mut().for_each(|logit| *logit -= log_total);
}

impl Linear {
    pub fn classes(&self) -> usize {
        self.0.len()
    }

    pub fn fits(&self, width: usize) -> bool {
        self.0.iter().all(|weights| weights.len() == width + 1)
    }

    pub fn log_probabilities(&self, features: &[f32]) -> Vec<f32> {
        let logit = |weights: &Vec<f32>| {
            weights.split_last().map_or(0.0, |(bias, weights)| bias + dot(weights, features))
        };
        let mut logits: Vec<_> = self.0.iter().map(logit).collect();
        log_softmax(&mut logits);
        logits
    }
}

impl Examples<'_> {
    pub fn fit(&self) -> Linear {
        self.fit_on(&(0..self.targets.len()).collect::<Vec<_>>())
    }

    /// Each example's log probabilities under a fit that did not see its group.
    pub fn held_out(&self, group: impl Fn(usize) -> usize) -> Vec<Vec<f32>> {
        let rows = 0..self.targets.len();
        let without =
            |fold| self.fit_on(&rows.clone().filter(|&row| group(row) % FOLDS != fold).collect::<Vec<_>>());
        let fits: Vec<_> = (0..FOLDS).map(without).collect();
        let mut features = vec![0.0; self.width];
        let predict = |row| {
            (self.features)(row, &mut features);
            fits[group(row) % FOLDS].log_probabilities(&features)
        };
        rows.map(predict).collect()
    }

    /// The sum over `rows` of what `add` adds to a vector of `length` zeros.
    fn sum(&self, rows: &[usize], length: usize, add: impl Fn(usize, &[f32], &mut [f32]) + Sync) -> Vec<f32> {
        let part = |rows: &[usize]| {
            let (mut sum, mut features) = (vec![0.0; length], vec![0.0; self.width]);
            for &row in rows {
                (self.features)(row, &mut features);
                add(row, &features, &mut sum);
            }
            sum
        };
        let parts: Vec<_> = rows.par_chunks(rows.len().div_ceil(PARTS).max(1)).map(part).collect();
        let mut sum = vec![0.0; length];
        parts.iter().for_each(|part| add_scaled(&mut sum, 1.0, part));
        sum
    }

    fn fit_on(&self, rows: &[usize]) -> Linear {
        let (width, count) = (self.width, rows.len().max(1) as f32);
        let mean = self.sum(rows, width, |_, x, sum| add_scaled(sum, count.recip(), x));
        let variance = self.sum(rows, width, |_, x, sum| {
            sum.iter_mut()
                .zip(x.iter().zip(&mean))
                .for_each(|(sum, (x, mean))| *sum += (x - mean).powi(2) / count);
        });
        let reach = |feature| if feature + self.trusted >= width { 8.0 } else { 1.0 };
        let scales: Vec<_> =
            variance.iter().enumerate().map(|(at, v)| reach(at) / (v.sqrt() + 0.05)).collect();

        // The search runs on standardised features; the data stays as it is, and the weights are converted.
        let unscale = |point: &[f32]| {
            let class = |standard: &[f32]| {
                let mut weights: Vec<_> =
                    standard.iter().zip(&scales).map(|(weight, scale)| weight * scale).collect();
                weights.push(BIAS_REACH * standard[width] - dot(&weights, &mean));
                weights
            };
            Linear(point.chunks(width + 1).map(class).collect())
        };
        let objective = |point: &[f32]| {
            let linear = unscale(point);
            let mut slope = self.sum(rows, point.len() + 1, |row, x, sum| {
                for (class, log_probability) in linear.log_probabilities(x).into_iter().enumerate() {
                    let is_target = f32::from(class == self.targets[row]);
                    let error = log_probability.exp() - is_target;
                    sum[point.len()] -= is_target * log_probability;
                    if error.abs() > 1e-4 {
                        add_scaled(&mut sum[class * (width + 1)..][..width], error, x);
                        sum[class * (width + 1) + width] += error;
                    }
                }
            });
            let mut loss = slope.pop().unwrap_or_default();
            for (slope, point) in slope.chunks_mut(width + 1).zip(point.chunks(width + 1)) {
                for at in 0..width {
                    slope[at] =
                        (slope[at] - slope[width] * mean[at]) * scales[at] + 2.0 * self.penalty * point[at];
                }
                slope[width] *= BIAS_REACH;
                loss += self.penalty * dot(&point[..width], &point[..width]);
            }
            (loss, slope)
        };
        unscale(&minimise(vec![0.0; self.classes * (width + 1)], objective))
    }
}

/// A bias has to travel much further than any one of thousands of weights.
const BIAS_REACH: f32 = 10.0;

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
        let features = |row: usize, x: &mut [f32]| x[0] = (row / 4 * 5) as f32;
        let linear = Examples {
            width: 1,
            classes: 2,
            targets: &targets,
            features: &features,
            penalty: 0.0,
            trusted: 0,
        }
        .fit();
        for (x, expected) in [(0.0, 0.25), (5.0, 0.75)] {
            assert!((linear.log_probabilities(&[x])[1].exp() - expected).abs() < 0.01);
        }
    }
}
