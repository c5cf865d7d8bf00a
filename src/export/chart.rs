//! The geometry of the page's charts, in percent of a chart's width and from its top.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::filter::{RuleSet, Standing};
use crate::session::{Moment, Point, State};

/// A chart of weights has at most this many columns, however long the history.
const COLUMNS: usize = 80;

#[derive(Serialize)]
struct Dot<'a> {
    x: f32,
    y: f32,
    f1: f32,
    iteration: u32,
    /// What was changed; nothing at the end of an iteration.
    change: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Plot<'a> {
    line: String,
    interval: String,
    dots: Vec<Dot<'a>>,
    /// The place and value of each tick.
    levels: Vec<(f32, u32)>,
    iterations: Vec<(f32, u32)>,
    names_alone: Option<f32>,
}

fn across(at: usize, count: usize) -> f32 {
    100.0 * at as f32 / (count.max(2) - 1) as f32
}

fn polyline(points: impl Iterator<Item = (f32, f32)>) -> String {
    points.map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ")
}

/// The area between a lower and an upper edge.
fn polygon(edges: &[(f32, [f32; 2])]) -> String {
    polyline(edges.iter().map(|&(x, y)| (x, y[0])).chain(edges.iter().rev().map(|&(x, y)| (x, y[1]))))
}

/// Dev F1 at each iteration and change. Nothing until there are two.
pub fn f1(state: &State, names_alone: Option<f32>) -> Option<Plot<'_>> {
    let points: Vec<(&Point, Standing)> =
        state.history.iter().filter_map(|point| Some((&**point, point.dev?))).collect();
    if points.len() < 2 {
        return None;
    }
    let reach = |dev: Standing| [dev.f1 - dev.interval, dev.f1 + dev.interval].map(|f1| f1.clamp(0.0, 100.0));
    let values = || points.iter().flat_map(|&(_, dev)| reach(dev)).chain(names_alone);
    let (least, most) = (values().fold(100.0, f32::min) as u32, values().fold(0.0, f32::max).ceil() as u32);
    let step = if most - least > 30 { 10 } else { 5 };
    let (low, high) = (least.min(99) / step * step, most.max(least.min(99) + 1).next_multiple_of(step));
    let down = |f1: f32| 100.0 * (high as f32 - f1) / (high - low) as f32;

    let edges =
        points.iter().enumerate().map(|(at, &(_, dev))| (across(at, points.len()), reach(dev).map(down)));
    let edges: Vec<_> = edges.collect();
    let dots: Vec<_> = points
        .iter()
        .zip(&edges)
        .map(|(&(point, dev), &(x, _))| {
            let change = match &point.moment {
                Moment::Change { summary, .. } => Some(summary.as_str()),
                Moment::Iteration => None,
            };
            Dot { x, y: down(dev.f1), f1: dev.f1, iteration: point.iteration, change }
        })
        .collect();
    let ends = dots.iter().filter(|dot| dot.change.is_none());
    Some(Plot {
        line: polyline(dots.iter().map(|dot| (dot.x, dot.y))),
        interval: polygon(&edges),
        levels: (low..=high).step_by(step as usize).map(|f1| (down(f1 as f32), f1)).collect(),
        iterations: ends.step_by(dots.len().div_ceil(20)).map(|dot| (dot.x, dot.iteration)).collect(),
        names_alone: names_alone.map(down),
        dots,
    })
}

/// One rule's weight through the history.
#[derive(Serialize)]
pub struct Band<'a> {
    text: &'a str,
    /// Its place among the label's present rules; nothing if it has gone.
    rank: Option<usize>,
    area: String,
}

/// A label's weights, stacked: its present rules from the top, and below them those that have gone.
pub fn weights(state: &State, label: usize) -> Vec<Band<'_>> {
    let past = state.history.iter().map(|point| &point.rules);
    let mut columns: Vec<&RuleSet> = past.step_by(state.history.len().div_ceil(COLUMNS).max(1)).collect();
    if columns.len() < 2 || columns.last() != Some(&&state.rules) {
        columns.push(&state.rules);
    }
    let present = state.rules.heaviest(label);
    let rank = |id| present.iter().position(|rule| rule.id == id);
    let rules = columns.iter().flat_map(|rules| rules.of(label));
    let rules: BTreeMap<_, _> =
        rules.map(|rule| ((rank(rule.id).unwrap_or(usize::MAX), rule.id), &*rule.text)).collect();

    let mut filled = vec![0.0; columns.len()];
    let mut bands = Vec::new();
    for ((_, id), text) in rules {
        let mut edges = Vec::new();
        for (at, (rules, top)) in columns.iter().zip(&mut filled).enumerate() {
            let weight =
                rules.of(label).iter().find(|rule| rule.id == id).map_or(0.0, |rule| rules.weight(rule));
            edges.push((across(at, columns.len()), [*top, *top + 100.0 * weight]));
            *top += 100.0 * weight;
        }
        bands.push(Band { text, rank: rank(id), area: polygon(&edges) });
    }
    bands
}
