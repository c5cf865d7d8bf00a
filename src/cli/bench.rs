//! `bcl bench`: how fast the engine runs a model here, and how far its scores are from the reference.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use serde::Serialize;

use super::meter::{Meter, download_meter};
use crate::data::{printable, read_text};
use crate::engine::bench::{PROMPT_TOKENS, Rates, SEQUENCES, STEPS};
use crate::engine::{Device, Hardware, Model, ModelId, Precision, RandomModel, Token};
use crate::tui::Config;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// [default: as for `bcl run`]
    #[arg(long, value_name = "ID|DIR|GGUF")]
    model: Option<String>,
    /// Time random weights in the shape of a model, with nothing to download
    #[arg(long, conflicts_with = "model", ignore_case = true, value_parser = PossibleValuesParser::new(RandomModel::shapes()))]
    shape: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// Report the best of this many measurements
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = super::variant::positive())]
    repeats: usize,
    /// Also score the first 1,024 tokens of this text, and compare with f32 on the CPU
    #[arg(long, value_name = "FILE")]
    check: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    model: String,
    engine: String,
    threads: usize,
    load_s: f64,
    prompt_tokens_per_s: f64,
    batched_generation_tokens_per_s: f64,
    /// The mean absolute difference of log probabilities, in nats.
    #[serde(skip_serializing_if = "Option::is_none")]
    log_probability_error: Option<f32>,
}

impl Args {
    fn load(&self, hardware: Hardware) -> Result<Model> {
        match &self.shape {
            Some(shape) => Model::random(&RandomModel::named(shape)?, hardware),
            None => {
                let name = self.model.clone().unwrap_or(Config::load(None)?.model);
                Model::load(&ModelId::new(&name), hardware, download_meter())
            }
        }
    }

    fn error(&self, mut model: Model, text: &str) -> Result<f32> {
        let tokens = model.encode(text)?;
        ensure!(tokens.len() > 1, "the text for --check is too short to score");
        let start = model.start();
        let paths: Vec<Vec<Token>> =
            tokens.chunks(PROMPT_TOKENS).take(4).map(|part| [&start, part].concat()).collect();
        let score = |model: &mut Model| -> Result<Vec<f32>> {
            Ok(paths.iter().map(|path| model.log_probabilities(path)).collect::<Result<Vec<_>>>()?.concat())
        };
        let scores = score(&mut model)?;
        drop(model);
        let reference = score(&mut self.load(Hardware { device: Device::Cpu, precision: Precision::F32 })?)?;
        Ok(scores.iter().zip(reference).map(|(a, b)| (a - b).abs()).sum::<f32>() / scores.len() as f32)
    }
}

fn measure(args: &Args) -> Result<Report> {
    let text = args.check.as_deref().map(read_text).transpose()?;
    let start = Instant::now();
    let mut model = args.load(Hardware { device: args.device, precision: args.precision })?;
    let load_s = start.elapsed().as_secs_f64();

    let (meter, mut best) = (Meter::new(), Rates::default());
    for done in 0..args.repeats {
        meter.ticker()("timing", done, args.repeats)?;
        let Rates { prompt, generation } = model.rates()?;
        best = Rates { prompt: prompt.max(best.prompt), generation: generation.max(best.generation) };
    }
    Ok(Report {
        model: model.id().name.clone(),
        engine: model.engine().to_owned(),
        threads: rayon::current_num_threads(),
        load_s,
        prompt_tokens_per_s: best.prompt,
        batched_generation_tokens_per_s: best.generation,
        log_probability_error: text.map(|text| args.error(model, &text)).transpose()?,
    })
}

pub fn run(args: &Args) -> Result<()> {
    let (report, mut out) = (measure(args)?, stdout());
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&report)?)?);
    }
    let (prompt, generation) = (report.prompt_tokens_per_s, report.batched_generation_tokens_per_s);
    writeln!(out, "{}, {}, {} threads", printable(&report.model), report.engine, report.threads)?;
    writeln!(out, "{:8.2} s         to load", report.load_s)?;
    writeln!(out, "{prompt:8.0} tokens/s  reading a prompt of {PROMPT_TOKENS} tokens")?;
    writeln!(out, "{generation:8.0} tokens/s  generating {SEQUENCES} sequences of {STEPS} tokens after it")?;
    if let Some(error) = report.log_probability_error {
        writeln!(out, "{error:8.4} nats      mean difference of a log probability from f32 on the CPU")?;
    }
    Ok(())
}
