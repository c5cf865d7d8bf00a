//! `bcl eval`: strict precision, recall and F1 against labelled sentences.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::meter::Meter;
use crate::data::{self, Counts, Kind, Record, Score, printable};
use crate::filter::RuleSet;
use crate::session::Pack;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "SESSION|PACK")]
    source: PathBuf,
    /// Labelled sentences, in any format that `bcl data` reads
    gold: PathBuf,
    /// Score only this many records, drawn at random with a fixed seed
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Label with a linear classifier on the same states instead, to see what the rules cost or gain
    #[arg(long)]
    without_rules: bool,
    /// The first argument is a file of predictions, from any tool, for the texts of GOLD in their order
    #[arg(long, conflicts_with_all = ["sample", "without_rules"])]
    predictions: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: super::model::Args,
}

/// The records to score on: all of them, or a sample that depends on nothing else.
pub fn gold(path: &Path, sample: Option<usize>, rules: &RuleSet) -> Result<Vec<Record>> {
    let data::Dataset { mut records, notes, .. } = data::load(path)?;
    notes.iter().for_each(|note| super::log::note(note));
    let is_labelled = |record: &Record| !(record.entities.is_empty() && record.unplaced.is_empty());
    ensure!(records.iter().any(is_labelled), "{} has no labelled mentions to score against", path.display());
    if let Some(size) = sample {
        records.shuffle(&mut rand::rngs::ChaCha8Rng::seed_from_u64(1));
        records.truncate(size);
    }
    let symmetric = rules.symmetric();
    records.iter_mut().for_each(|record| record.orient(&symmetric));
    Ok(records)
}

pub fn run(args: &Args) -> Result<()> {
    if args.predictions {
        return score_file(args);
    }
    let pack = Pack::open(&args.source)?;
    let pack = if args.without_rules { pack.without_rules() } else { pack };
    let (task, all) = (pack.task(), gold(&args.gold, args.sample, &pack.rules)?);
    let texts: Vec<_> = all.iter().map(|record| record.text.as_str()).collect();

    let (mut extraction, meter, mut predicted) =
        (args.model.load(pack, Some(&texts))?, Meter::new(), Vec::new());
    let result = texts.chunks(64).try_for_each(|some| {
        meter.ticker()("extracting", predicted.len(), texts.len())?;
        extraction.extract(some).map(|records| predicted.extend(records))
    });
    drop(meter);
    extraction.report();
    if predicted.is_empty() && result.is_err() {
        return result;
    }

    // Answers that a server was paid for are scored, even if it then fails.
    let mut costs = json!({"model_tokens": extraction.reading.tokens_run()});
    if extraction.tally.tokens > 0 {
        costs["prompts"] = json!(extraction.tally);
    }
    print(args, task, &all[..predicted.len()], &predicted, costs)?;
    result.with_context(|| format!("these figures cover only {} of {} records", predicted.len(), all.len()))
}

fn score_file(args: &Args) -> Result<()> {
    let gold = gold(&args.gold, None, &RuleSet::default())?;
    let data::Dataset { records: predicted, notes, .. } = data::load(&args.source)?;
    notes.iter().for_each(|note| super::log::note(note));
    let (ours, theirs) = (args.source.display(), args.gold.display());
    ensure!(
        predicted.len() == gold.len(),
        "{ours} has {} records, and {theirs} has {}",
        predicted.len(),
        gold.len()
    );
    if let Some(at) = gold.iter().zip(&predicted).position(|(a, b)| a.text != b.text) {
        bail!("record {} of {ours} has another text than that of {theirs}", at + 1);
    }
    let has_relations = gold.iter().any(|record| record.labels(Kind::Relation).next().is_some());
    print(args, if has_relations { Kind::Relation } else { Kind::Entity }, &gold, &predicted, json!({}))
}

fn print(args: &Args, task: Kind, gold: &[Record], predicted: &[Record], mut costs: Value) -> Result<()> {
    let mut scores = vec![
        ("spans", Score::of_spans(gold, predicted)),
        ("entities", Score::of(gold, predicted, Kind::Entity)),
    ];
    if task == Kind::Relation {
        scores.push(("relations", Score::of(gold, predicted, Kind::Relation)));
    }
    costs["records"] = json!(gold.len());
    let text = if args.json { format!("{:#}", as_json(&scores, costs)) } else { table(&scores) };
    Ok(writeln!(stdout(), "{text}")?)
}

/// Each score's total, then its labels. Spans have none.
fn rows<'a>((name, score): &'a (&str, Score)) -> impl Iterator<Item = (Option<&'a str>, Counts, f32)> {
    let labels = score
        .labels
        .iter()
        .filter(move |_| *name != "spans")
        .map(|(label, counts)| (Some(label.as_str()), *counts));
    std::iter::once((None, score.total))
        .chain(labels)
        .map(|(label, counts)| (label, counts, score.interval(label)))
}

fn table(scores: &[(&str, Score)]) -> String {
    let mut lines = vec!["precision  recall    F1 ±  95%    gold".to_owned()];
    for score in scores {
        lines.extend(rows(score).map(|(label, counts, interval)| {
            let name = label.map_or(score.0.to_owned(), |label| format!("  {}", printable(label)));
            let (precision, recall, f1) = (counts.precision(), counts.recall(), counts.f1());
            format!("{precision:9.1} {recall:7.1} {f1:5.1} ± {interval:4.1} {:7}  {name}", counts.gold)
        }));
    }
    lines.join("\n")
}

fn as_json(scores: &[(&str, Score)], mut all: Value) -> Value {
    let rounded = |value: f32| (f64::from(value) * 100.0).round() / 100.0;
    for score in scores {
        for (label, counts, interval) in rows(score) {
            let figures = json!({
                "precision": rounded(counts.precision()),
                "recall": rounded(counts.recall()),
                "f1": rounded(counts.f1()),
                "interval": rounded(interval),
                "gold": counts.gold,
                "predicted": counts.predicted,
            });
            match label {
                Some(label) => all[score.0]["labels"][label] = figures,
                None => all[score.0] = figures,
            }
        }
    }
    all
}
