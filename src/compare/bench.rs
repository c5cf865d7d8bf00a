//! Runs trials in a folder. Each one saves its answers as it goes, and learns in a session of its
//! own, so the same command goes on after an interruption.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::trial::{Contender, Plan, Trial, Twist};
use crate::data::{self, Kind, Record};
use crate::engine::{Download, Hardware, Model, ModelId};
use crate::filter::{Rule, RuleSet};
use crate::reader::prompt::{Bm25, Prompter, Recipe, Replies, Server, Style, Tally, Tick, example};
use crate::session::{Options, Pack, Phase, Reading, Session, Setup, State, file_stem, read_json, save};

/// Sentences answered between two saves.
const SENTENCES: usize = 96;
const PLAN: &str = "comparison.json";

/// Where a model runs.
#[derive(Clone)]
pub enum Source {
    Local(ModelId),
    Server(Server),
}

impl Source {
    pub fn model(&self) -> ModelId {
        match self {
            Self::Local(id) => id.clone(),
            Self::Server(server) => server.model(),
        }
    }

    pub fn server(&self) -> Option<&Server> {
        if let Self::Server(server) = self { Some(server) } else { None }
    }
}

/// Takes a session to its end.
pub type Learn = fn(Session, Options) -> Result<State>;

pub struct Bench {
    pub setup: Setup,
    pub test: Vec<Record>,
    pub source: Source,
    pub transfer: Option<Source>,
    pub hardware: Hardware,
    pub download: Download,
    pub learn: Learn,
}

/// Model tokens and milliseconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    pub tokens: u64,
    pub ms: u64,
}

/// What a trial has come to so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub rules: usize,
    pub learning: Cost,
    pub answering: Cost,
    pub tally: Tally,
    pub predicted: Vec<Record>,
}

/// Rules that are dealt out again among the labels of their kind, each label getting as many as it had.
pub(super) fn shuffled(rules: &RuleSet, seed: u64) -> RuleSet {
    let (mut dealt, mut random) = (rules.clone(), ChaCha8Rng::seed_from_u64(seed));
    for kind in [Kind::Entity, Kind::Relation] {
        let own: Vec<_> = rules.of_kind(kind).filter(|rule| !rules.labels[rule.label].is_none()).collect();
        let mut labels: Vec<_> = own.iter().map(|rule| rule.label).collect();
        labels.shuffle(&mut random);
        own.into_iter().zip(labels).for_each(|(rule, label)| dealt.put(Rule { label, ..Rule::clone(rule) }));
    }
    dealt
}

impl Bench {
    /// Everything that a saved answer depends on.
    fn identity(&self) -> Value {
        let Setup { settings, train, dev, .. } = &self.setup;
        let samples = [train, dev, &self.test].map(|records| data::fingerprint(records));
        json!({"bcl": env!("CARGO_PKG_VERSION"), "settings": settings, "samples": samples})
    }

    /// The same for the same data and settings, whichever methods are compared.
    pub fn usual_folder(&self) -> PathBuf {
        let digest = xxh3_64(self.identity().to_string().as_bytes()) as u32;
        Path::new("comparisons").join(format!("{}-{digest:08x}", file_stem(&self.setup.settings.name)))
    }

    pub(super) fn open(&self, folder: &Path) -> Result<()> {
        let (plan, shown) = (folder.join(PLAN), folder.display());
        if plan.exists() {
            let is_same = read_json::<Value>(&plan)? == self.identity();
            ensure!(
                is_same,
                "{shown} holds a comparison with other data or settings: choose another --folder"
            );
            return Ok(());
        }
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {shown}"))?;
        ensure!(
            folder.read_dir()?.next().is_none(),
            "the folder {shown} is not empty: choose another --folder"
        );
        save(&plan, &serde_json::to_vec_pretty(&self.identity())?)?;
        // It holds its owner's sentences.
        save(&folder.join(".gitignore"), b"*\n")
    }

    fn source_of(&self, trial: Trial) -> &Source {
        self.transfer.as_ref().filter(|_| trial.twist == Twist::Transferred).unwrap_or(&self.source)
    }

    fn path(&self, folder: &Path, trial: Trial, extension: &str) -> PathBuf {
        let mut stem = file_stem(&trial.name().replace(", ", "-"));
        if trial.twist == Twist::Transferred {
            stem += &format!("-on-{:08x}", xxh3_64(self.source_of(trial).model().name.as_bytes()) as u32);
        }
        folder.join(stem).with_extension(extension)
    }

    /// About how many tokens a server would count for the trials that go to one.
    pub fn estimate(&self, plan: &Plan) -> u64 {
        let mut trials: Vec<_> =
            plan.tables(self.transfer.as_ref().map(|_| "")).into_iter().flat_map(|table| table.1).collect();
        trials.sort_by_key(|trial| (trial.name(), trial.twist == Twist::Transferred));
        trials.dedup();
        let cost = |&trial: &Trial| {
            let setup = trial.setup(&self.setup);
            let (paper, texts) = (setup.paper_estimate(), self.test.iter().map(|record| &*record.text));
            let answering = recipe(trial, &setup, setup.rules.clone()).estimate(texts);
            let listing = paper.per_sentence * self.test.len() as u64;
            match trial.contender {
                _ if trial.teacher() == Some(trial) => paper.least() + listing,
                Contender::Guidener => {
                    2 * paper.per_sentence * setup.train.iter().map(|r| r.entities.len() as u64).sum::<u64>()
                        + listing
                }
                contender if contender.learner().is_some() => answering.max(listing),
                _ => answering,
            }
        };
        trials.iter().filter(|&&trial| self.source_of(trial).server().is_some()).map(cost).sum()
    }

    fn prompter(&self, source: &Source, replies: &Path) -> Result<Prompter> {
        let mut prompter = match source {
            Source::Local(id) => Prompter::new(Model::load(id, self.hardware, self.download.clone())?),
            Source::Server(server) => Prompter::new(server.clone()),
        };
        prompter.replies = Some(Replies::kept_in(replies));
        Ok(prompter)
    }

    /// The folder and the last state of a learner's session, which is run to its end if need be.
    fn session(&self, folder: &Path, teacher: Trial) -> Result<(PathBuf, State)> {
        let path = self.path(folder, teacher, "");
        let session = if path.exists() {
            Session::open(&path)?
        } else {
            Session::create(&path, &teacher.setup(&self.setup))?
        };
        if session.state().phase == Phase::Finished {
            return Ok((path, session.state().clone()));
        }
        let options = Options {
            device: self.hardware.device,
            server: self.source.server().cloned(),
            ..Options::default()
        };
        Ok((path, (self.learn)(session, options)?))
    }

    /// Learns what the trial needs, and readies its reader.
    fn reading(&self, folder: &Path, trial: Trial, progress: &mut Progress, tick: Tick) -> Result<Reading> {
        let setup = trial.setup(&self.setup);
        let mut rules = setup.rules.clone();
        if let Some(teacher) = trial.teacher() {
            let (path, state) = self.session(folder, teacher)?;
            progress.learning = Cost { tokens: state.tokens, ms: state.ms };
            rules = if trial.twist == Twist::Shuffled {
                shuffled(&state.rules, state.settings.seed)
            } else {
                state.rules.clone()
            };
            if trial.contender == Contender::Vote {
                progress.rules = rules.rules.len();
                let mut pack = Pack::of_session(&path, &state)?;
                pack.rules = rules;
                return Ok(Reading::Vote(Box::new(pack.load(None, self.hardware, self.download.clone())?)));
            }
        } else if trial.contender == Contender::Guidener {
            let teacher = Trial {
                twist: if trial.twist == Twist::Transferred { Twist::None } else { trial.twist },
                ..trial
            };
            let file = self.path(folder, teacher, "guidelines");
            if !file.exists() {
                let (mut prompter, start) =
                    (self.prompter(&self.source, &self.path(folder, teacher, "replies"))?, Instant::now());
                let guidelines = prompter.guidelines(&rules, &setup.train, tick)?;
                let cost =
                    Cost { tokens: prompter.model.tokens_run(), ms: start.elapsed().as_millis() as u64 };
                save(&file, &serde_json::to_vec(&(guidelines, cost))?)?;
            }
            (rules, progress.learning) = read_json(&file)?;
        }
        progress.rules = rules.rules.len();
        let prompter = self.prompter(self.source_of(trial), &self.path(folder, trial, "replies"))?;
        Ok(Reading::prompted(prompter, recipe(trial, &setup, rules)))
    }

    /// Answers the test sentences that the folder has no answers to.
    pub(super) fn run(&self, folder: &Path, trial: Trial, tick: Tick) -> Result<Progress> {
        let file = self.path(folder, trial, "json");
        let mut progress: Progress = if file.exists() { read_json(&file)? } else { Progress::default() };
        if progress.predicted.len() >= self.test.len() {
            return Ok(progress);
        }
        let mut reading = self.reading(folder, trial, &mut progress, tick)?;
        for some in self.test[progress.predicted.len()..].chunks(SENTENCES) {
            let (start, tokens, before) = (Instant::now(), reading.tokens_run(), progress.predicted.len());
            let texts: Vec<_> = some.iter().map(|record| record.text.as_str()).collect();
            let mut share = |what, done: usize, total: usize| {
                tick(what, before + done * some.len() / total.max(1), self.test.len())
            };
            let (predicted, tally) = reading.extract(&texts, &mut share)?;
            progress.predicted.extend(predicted);
            progress.tally += tally;
            progress.answering.tokens += reading.tokens_run() - tokens;
            progress.answering.ms += start.elapsed().as_millis() as u64;
            save(&file, &serde_json::to_vec(&progress)?)?;
        }
        Ok(progress)
    }
}

fn recipe(trial: Trial, setup: &Setup, rules: RuleSet) -> Recipe {
    let task = setup.settings.task;
    let style = match trial.contender {
        Contender::Chatie => Style::ChatIe,
        Contender::Codeie => Style::code_ie(&rules, task, &setup.train),
        Contender::Retrieval | Contender::PaperRetrieval | Contender::VoteRetrieval => {
            Style::Retrieval(Bm25::new(setup.train.clone()))
        }
        _ => Style::Listed(example(&setup.train, task).cloned()),
    };
    Recipe { task, rules, style }
}
