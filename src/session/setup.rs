//! From what a person asks for to the checked data and settings of a run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::event::Settings;
use super::rules_file;
use super::state::State;
use super::variant::Variant;
use crate::data::{self, Dataset, Kind, Record};
use crate::engine::{DEFAULT_MODEL, ModelId, Precision};
use crate::filter::{NONE, RuleSet};

const DEMO: &str = include_str!("../../assets/demo.jsonl");

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Demo,
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub train: Data,
    pub dev: Option<PathBuf>,
    pub test: Option<PathBuf>,
    /// Relations, if none is given and the data has them.
    pub task: Option<Kind>,
    pub model: String,
    pub precision: Precision,
    pub max_train: usize,
    pub max_dev: usize,
    pub seed: u64,
    pub mutation: bool,
    pub rules: Option<PathBuf>,
    pub symmetric: Vec<String>,
    pub variant: Variant,
}

impl Request {
    pub const MAX_TRAIN: usize = 500;
    pub const MAX_DEV: usize = 200;

    pub fn new(train: Data) -> Self {
        Self {
            train,
            dev: None,
            test: None,
            task: None,
            model: DEFAULT_MODEL.to_owned(),
            precision: Precision::default(),
            max_train: Self::MAX_TRAIN,
            max_dev: Self::MAX_DEV,
            seed: 1,
            mutation: true,
            rules: None,
            symmetric: Vec::new(),
            variant: Variant::default(),
        }
    }
}

/// A run that is ready to start. Nothing has been written yet.
#[derive(Clone, Debug)]
pub struct Setup {
    pub settings: Settings,
    pub train: Vec<Record>,
    pub dev: Vec<Record>,
    /// The labels, and any rules to start from.
    pub rules: RuleSet,
    pub source: Option<PathBuf>,
    /// What the person should know: how much is read, and anything doubtful in the files.
    pub notes: Vec<String>,
}

fn sentences(dataset: Dataset, symmetric: &[String], notes: &mut Vec<String>) -> Vec<Record> {
    notes.extend(dataset.notes);
    let mut sentences: Vec<_> = dataset.records.into_iter().flat_map(|record| record.passages()).collect();
    sentences.iter_mut().for_each(|sentence| sentence.orient(symmetric));
    sentences
}

fn without(mut records: Vec<Record>, known: &[&[Record]]) -> Vec<Record> {
    let known: HashSet<_> = known.iter().copied().flatten().map(|record| &record.text).collect();
    records.retain(|record| !known.contains(&record.text));
    records
}

fn check_labels(name: &str, records: &[Record]) -> Result<()> {
    let mut marks =
        records.iter().flat_map(|record| record.marks(Kind::Entity).chain(record.marks(Kind::Relation)));
    ensure!(
        marks.all(|mark| mark.1 != NONE),
        "{name} uses the label {NONE}, which bcl keeps for rejected candidates"
    );
    Ok(())
}

impl Setup {
    pub fn new(request: &Request) -> Result<Self> {
        let Request { symmetric, seed, .. } = request;
        let (name, source, dataset) = match &request.train {
            Data::Demo => ("demo".to_owned(), None, data::parse("demo", DEMO)?),
            Data::File(path) => {
                let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
                (name, Some(std::path::absolute(path)?), data::load(path)?)
            }
        };
        let mut notes = Vec::new();
        let all = sentences(dataset, symmetric, &mut notes);
        let (total, has_relations) = (all.len(), all.iter().any(|record| !record.relations.is_empty()));
        let task = request.task.unwrap_or(if has_relations { Kind::Relation } else { Kind::Entity });
        ensure!(
            all.iter().any(|record| !record.entities.is_empty()),
            "{name} has no labelled mentions to learn from"
        );
        ensure!(has_relations || task == Kind::Entity, "{name} has no relations to learn from");
        ensure!(
            request.max_train > 0 && request.max_dev > 0,
            "a run needs at least one training and one dev sentence"
        );

        let (mut train, mut dev) = match &request.dev {
            Some(path) => {
                let all_dev = sentences(data::load(path)?, symmetric, &mut notes);
                let (count, (train, _)) = (all_dev.len(), data::sample(all, request.max_train, *seed));
                let (dev, _) = data::sample(all_dev, request.max_dev, *seed);
                notes.push(format!(
                    "Reading {} of {total} training sentences, and {} of {count} dev sentences.",
                    train.len(),
                    dev.len()
                ));
                (train, dev)
            }
            None => {
                let held_out = request.max_dev.min(total.div_ceil(4));
                let (train, rest) = data::sample(all, request.max_train.min(total - held_out), *seed);
                let mut dev = without(rest, &[&train]);
                dev.truncate(request.max_dev);
                notes.push(format!(
                    "Reading {} of {total} sentences for training, and holding out {} as dev.",
                    train.len(),
                    dev.len()
                ));
                (train, dev)
            }
        };
        ensure!(
            !train.is_empty() && !dev.is_empty(),
            "{name} has too few different sentences to hold some out: add more, or pass --dev"
        );
        check_labels(&name, &train)?;
        check_labels("dev", &dev)?;

        let mut note_shared = |part: &str, records: &[Record]| match data::shared(&train, records) {
            0 => {}
            count => notes.push(format!(
                "{count} {part} sentences are also among the training sentences, which flatters the score."
            )),
        };
        note_shared("dev", &dev);
        if let Some(path) = &request.test {
            let test = data::load(path)?;
            note_shared("test", &test.records);
            notes.extend(test.notes);
        }

        let mut rules = RuleSet::default();
        rules.learn_labels(&train, task);
        ensure!(
            rules.labels_of(task).count() > 0,
            "the training sample has nothing labelled: raise --max-train"
        );
        for name in symmetric {
            let label = rules
                .label(Kind::Relation, name)
                .with_context(|| format!("--symmetric: there is no relation {name}"))?;
            Arc::make_mut(&mut rules.labels)[label].symmetric = true;
        }
        if let Some(path) = &request.rules {
            rules = rules_file::seeds(&rules, &path.display().to_string(), &rules_file::load(path)?)?;
            let symmetric = rules.symmetric();
            train.iter_mut().chain(&mut dev).for_each(|record| record.orient(&symmetric));
        }
        let settings = Settings {
            name,
            task,
            model: ModelId::new(&request.model),
            precision: request.precision,
            seed: *seed,
            mutation: request.mutation,
            test: request.test.as_deref().map(std::path::absolute).transpose()?,
            variant: request.variant,
            example: None,
        };
        let mut setup = Self { settings, train, dev, rules, source, notes };
        setup.choose_example();
        Ok(setup)
    }

    /// Picks the `prompt` reader's example, for a method that uses it.
    pub fn choose_example(&mut self) {
        let example = crate::reader::prompt::example(&self.train, self.settings.task);
        self.settings.example = example.filter(|_| self.settings.variant.is_prompted()).cloned();
    }

    /// About how many tokens the run puts through the model.
    pub fn estimated_tokens(&self) -> u64 {
        let cost = |record: &Record, readings: usize| {
            let pairs = if self.settings.task == Kind::Relation {
                record.entities.len() + record.relations.len()
            } else {
                0
            };
            readings * record.text.len() / 4 + 16 * (record.entities.len() + pairs)
        };
        let sentences = self
            .train
            .iter()
            .map(|record| cost(record, 2))
            .chain(self.dev.iter().map(|record| cost(record, 1)));
        (sentences.sum::<usize>() + 1200 * self.rules.labels.len()) as u64
    }
}

/// Adds to a session's sample new sentences from `file`, until there are `total`.
pub(super) fn extend(
    sample: &mut Vec<Record>,
    state: &State,
    file: &Path,
    total: Option<usize>,
) -> Result<Vec<String>> {
    let (had, name, mut notes) = (sample.len(), file.display().to_string(), Vec::new());
    let total = total.unwrap_or(had + Request::MAX_TRAIN);
    ensure!(total > had, "the session already has {had} training sentences: --max-train counts those too");
    let fresh =
        without(sentences(data::load(file)?, &state.rules.symmetric(), &mut notes), &[sample, &state.dev]);
    ensure!(!fresh.is_empty(), "{name} has no sentence that the session lacks");
    let (more, _) = data::sample(fresh, total - had, state.settings.seed);
    check_labels(&name, &more)?;
    notes.push(format!("Reading {} more training sentences, {} in all.", more.len(), had + more.len()));
    sample.extend(more);
    Ok(notes)
}

/// The training sample of a demo session, drawn again.
pub(super) fn demo_sample(state: &State) -> Option<Vec<Record>> {
    let all = sentences(data::parse("demo", DEMO).ok()?, &state.rules.symmetric(), &mut Vec::new());
    state.supply.source.is_none().then(|| data::sample(all, state.supply.sentences, state.settings.seed).0)
}
