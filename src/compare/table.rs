//! A comparison's figures, as text, Markdown or JSON.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::bench::{Bench, Progress};
use super::frequency::Tiers;
use super::significance::p_value;
use super::trial::{Contender, Plan, Study, Trial};
use crate::data::{Counts, Kind, Record, Score, printable};
use crate::reader::prompt::Tick;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Json,
}

#[derive(Serialize)]
struct Tier {
    tier: String,
    f1: f64,
    interval: f64,
    gold: u32,
}

#[derive(Serialize)]
struct Row {
    method: String,
    precision: f64,
    recall: f64,
    f1: f64,
    interval: f64,
    /// Against the first row of its table.
    p: Option<f64>,
    rules: usize,
    /// Prompt and answer; none where nothing is prompted.
    tokens_per_sentence: Option<u64>,
    /// What the local model ran, which is less where prompts share their start.
    tokens_run_per_sentence: u64,
    learning_tokens: u64,
    learning_seconds: f64,
    test_seconds: f64,
    unparsed: usize,
    dropped: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    by_frequency: Vec<Tier>,
}

#[derive(Serialize)]
struct Table {
    title: String,
    rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Report {
    data: String,
    task: Kind,
    model: String,
    seed: u64,
    train: usize,
    dev: usize,
    test: usize,
    tables: Vec<Table>,
}

fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}

impl Bench {
    /// Says why a plan cannot be carried out.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let is_relations = self.setup.settings.task == Kind::Relation;
        ensure!(
            !(is_relations && plan.contenders.contains(&Contender::Guidener)),
            "guidener extracts only entities"
        );
        let is_local = |contender: &Contender| contender.learner() == Some(crate::session::Method::Vote);
        ensure!(
            self.source.server().is_none() || !plan.contenders.iter().any(is_local),
            "vote learns on the local engine: to try its rules on a server, add --transfer MODEL"
        );
        for &study in plan.studies.iter().filter(|&&study| study != Study::Frequency) {
            let applies =
                plan.contenders.iter().any(|&contender| !plan.twists(study, contender).1.is_empty());
            ensure!(
                applies,
                "the study {} applies to none of these methods",
                format!("{study:?}").to_lowercase()
            );
        }
        let most = self.setup.train.len();
        let fits = !plan.studies.contains(&Study::Size) || plan.sizes.iter().all(|&size| size <= most);
        ensure!(fits, "--sizes cannot exceed the {most} training sentences that are read");
        Ok(())
    }

    /// Runs whatever of a plan `folder` lacks. `train` is the whole training file, in which mentions
    /// are counted. `announce` is told of each trial.
    pub fn compare(
        &self,
        plan: &Plan,
        folder: &Path,
        train: &[Record],
        announce: &dyn Fn(&str),
        tick: Tick,
    ) -> Result<Report> {
        self.open(folder)?;
        let (settings, transfer) =
            (&self.setup.settings, self.transfer.as_ref().map(|source| source.model()));
        let tiers =
            plan.studies.contains(&Study::Frequency).then(|| Tiers::new(train, &self.test, settings.task));
        let planned = plan.tables(transfer.as_ref().map(|model| model.short()));
        let (total, mut tables) =
            (planned.iter().map(|table| table.1.len()).sum::<usize>(), Vec::<Table>::new());
        for (title, trials) in planned {
            let (mut rows, mut first) = (Vec::new(), None);
            for trial in trials {
                let number = 1 + rows.len() + tables.iter().map(|table| table.rows.len()).sum::<usize>();
                announce(&format!("[{number}/{total}] {title}: {}", trial.name()));
                let progress = self.run(folder, trial, tick).with_context(|| {
                    format!("{} stopped, and the same command goes on with it", trial.name())
                })?;
                rows.push(self.row(
                    trial,
                    &progress,
                    &mut first,
                    tiers.as_ref().filter(|_| tables.is_empty()),
                ));
            }
            tables.push(Table { title, rows });
        }
        Ok(Report {
            data: settings.name.clone(),
            task: settings.task,
            model: settings.model.short().to_owned(),
            seed: settings.seed,
            train: self.setup.train.len(),
            dev: self.setup.dev.len(),
            test: self.test.len(),
            tables,
        })
    }

    /// `first` holds the counts for each sentence of the table's first row, once there is one.
    fn row(
        &self,
        trial: Trial,
        progress: &Progress,
        first: &mut Option<Vec<Counts>>,
        tiers: Option<&Tiers>,
    ) -> Row {
        let Progress { rules, learning, answering, tally, predicted } = progress;
        let (task, sentences) = (self.setup.settings.task, self.test.len().max(1) as u64);
        let score = Score::of(&self.test, predicted, task);
        let each = self.test.chunks(1).zip(predicted.chunks(1));
        let counts: Vec<_> = each.map(|(gold, predicted)| Score::of(gold, predicted, task).total).collect();
        let p = first.as_ref().map(|first| rounded(p_value(&counts, first)));
        first.get_or_insert(counts);
        let tier = |(tier, score): (String, Score)| Tier {
            tier,
            f1: rounded(score.total.f1()),
            interval: rounded(score.interval(None)),
            gold: score.total.gold,
        };
        let scored =
            tiers.iter().flat_map(|tiers| tiers.names().into_iter().zip(tiers.scores(&self.test, predicted)));
        Row {
            method: trial.name(),
            precision: rounded(score.total.precision()),
            recall: rounded(score.total.recall()),
            f1: rounded(score.total.f1()),
            interval: rounded(score.interval(None)),
            p,
            rules: *rules,
            tokens_per_sentence: (tally.tokens > 0).then(|| tally.tokens / sentences),
            tokens_run_per_sentence: answering.tokens / sentences,
            learning_tokens: learning.tokens,
            learning_seconds: learning.ms as f64 / 1e3,
            test_seconds: answering.ms as f64 / 1e3,
            unparsed: tally.unparsed,
            dropped: tally.dropped,
            by_frequency: scored.map(tier).collect(),
        }
    }
}

impl Table {
    /// Its own cells, and those of its table by frequency if it has one; each with a title and a header.
    fn grids(&self) -> Vec<(&str, Vec<Vec<String>>)> {
        const HEADER: [&str; 12] = [
            "method",
            "precision",
            "recall",
            "F1",
            "p",
            "rules",
            "tokens",
            "run",
            "learn s",
            "test s",
            "unparsed",
            "dropped",
        ];
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".to_owned());
        let cells = |row: &Row| {
            vec![
                row.method.clone(),
                format!("{:.1}", row.precision),
                format!("{:.1}", row.recall),
                format!("{:.1} ± {:.1}", row.f1, row.interval),
                or_dash(row.p.map(|p| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") })),
                row.rules.to_string(),
                or_dash(row.tokens_per_sentence.map(|tokens| tokens.to_string())),
                row.tokens_run_per_sentence.to_string(),
                format!("{:.0}", row.learning_seconds),
                format!("{:.0}", row.test_seconds),
                row.unparsed.to_string(),
                row.dropped.to_string(),
            ]
        };
        let own = [HEADER.map(str::to_owned).to_vec()].into_iter().chain(self.rows.iter().map(cells));
        let mut grids = vec![(self.title.as_str(), own.collect())];
        if let Some(first) = self.rows.first().filter(|row| !row.by_frequency.is_empty()) {
            let line = |name: &str, row: &Row, cell: fn(&Tier) -> String| {
                [name.to_owned()].into_iter().chain(row.by_frequency.iter().map(cell)).collect::<Vec<_>>()
            };
            let header = line("method", first, |tier| format!("{} ({} gold)", tier.tier, tier.gold));
            let lines = self
                .rows
                .iter()
                .map(|row| line(&row.method, row, |tier| format!("{:.1} ± {:.1}", tier.f1, tier.interval)));
            grids.push((
                "F1 by a mention's frequency in training",
                [header].into_iter().chain(lines).collect(),
            ));
        }
        grids
    }
}

fn aligned(grid: &[Vec<String>], format: Format) -> Vec<String> {
    let width =
        |column: usize| grid.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0).max(3);
    let widths: Vec<_> = (0..grid[0].len()).map(width).collect();
    let line = |cells: &Vec<String>| {
        let pad = |(at, (cell, &width))| {
            if at == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        };
        let cells: Vec<_> = cells.iter().zip(&widths).enumerate().map(pad).collect();
        if format == Format::Markdown { format!("| {} |", cells.join(" | ")) } else { cells.join("  ") }
    };
    let mut lines: Vec<_> = grid.iter().map(line).collect();
    if format == Format::Markdown {
        let rule = |(at, &width): (usize, &usize)| "-".repeat(width - 1) + if at == 0 { "-" } else { ":" };
        lines.insert(1, line(&widths.iter().enumerate().map(rule).collect()));
    }
    lines
}

impl Report {
    pub fn render(&self, format: Format) -> Result<String> {
        if format == Format::Json {
            return Ok(serde_json::to_string_pretty(self)?);
        }
        let Self { data, model, seed, train, dev, test, .. } = self;
        let mut lines = vec![format!(
            "{data} on {model}: {train} training, {dev} dev and {test} test sentences, seed {seed}"
        )];
        for (title, grid) in self.tables.iter().flat_map(Table::grids) {
            lines.push(String::new());
            match format {
                Format::Markdown => lines.extend([format!("### {title}"), String::new()]),
                _ => lines.push(title.to_owned()),
            }
            lines.extend(aligned(&grid, format));
        }
        lines.extend(
            [
                "",
                "F1 is strict, with its 95% interval. p is from a paired test against the table's first row.",
                "tokens: prompt and answer for each sentence. run: those that the model had to read.",
            ]
            .map(str::to_owned),
        );
        Ok(lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}
