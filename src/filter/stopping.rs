//! When a run ends, and which iteration it ends with.

use serde::{Deserialize, Serialize};

/// How a rule set does on dev.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub f1: f32,
    /// Half the width of the 95% interval of `f1`.
    pub interval: f32,
    /// The mean negative log of the gold label's share of the vote.
    pub loss: f32,
}

/// Whether dev likelihood has levelled off, given the iterations since the last batch was read.
pub fn has_settled(since_read: &[Standing]) -> bool {
    const PATIENCE: usize = 5;
    match since_read {
        [.., before, now] => now.loss > 0.99 * before.loss || since_read.len() > PATIENCE,
        _ => false,
    }
}

/// The iteration with the best dev F1, among those from `first` on that are no less likely than the
/// last. F1 alone, on a few hundred sentences, would often pick an early and lucky one.
pub fn best_iteration(iterations: &[Standing], first: usize) -> Option<usize> {
    let last = iterations.last()?;
    let contenders =
        iterations.iter().enumerate().skip(first).filter(|(_, standing)| standing.loss <= last.loss);
    contenders.max_by(|a, b| a.1.f1.total_cmp(&b.1.f1)).map(|(index, _)| index)
}
