mod families;
mod files;
mod text;
mod tree;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::*;

const SMALL_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PROSE: &str = "The Danube rises in the Black Forest and flows through ten countries, more than any other \
                     river, before it reaches the Black Sea. Vienna, Bratislava, Budapest and Belgrade lie on it.";

fn load(id: &ModelId, precision: Precision) -> Result<Model> {
    Model::load(id, Hardware { device: Device::Cpu, precision }, Arc::new(|_, _| {}))
}

fn tiny(precision: Precision) -> Model {
    Model::random(&RandomModel::tiny(), Hardware { device: Device::Cpu, precision }).unwrap()
}

/// The tiny model with some fields of its configuration changed.
fn tiny_with(fields: Value) -> RandomModel {
    let mut model = RandomModel::tiny();
    model.config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    model
}

fn write_json(folder: &Path, name: &str, json: &Value) -> Result<()> {
    Ok(std::fs::write(folder.join(name), json.to_string())?)
}

fn refusal(id: &ModelId) -> String {
    format!("{:#}", load(id, Precision::Fast).err().expect("the model loaded"))
}

/// Tokens that any model has.
fn bytes() -> Vec<Token> {
    PROSE.bytes().take(40).map(Token::from).collect()
}

fn scores(id: &ModelId, precision: Precision) -> Result<Vec<f32>> {
    load(id, precision)?.log_probabilities(&bytes())
}

fn differences<'a>(a: &'a [f32], b: &'a [f32]) -> impl Iterator<Item = f32> + 'a {
    assert!(a.len() == b.len() && !a.is_empty());
    a.iter().zip(b).map(|(a, b)| (a - b).abs())
}

#[track_caller]
fn assert_within(tolerance: f32, a: &[f32], b: &[f32]) {
    assert!(differences(a, b).all(|difference| difference <= tolerance), "{a:?}\n{b:?}");
}

#[track_caller]
fn assert_mean_within(tolerance: f32, a: &[f32], b: &[f32]) {
    let mean = differences(a, b).sum::<f32>() / a.len() as f32;
    assert!(mean <= tolerance, "the mean difference is {mean}");
}
