//! A pack is all that extraction needs: the rules, the finder, and which model they belong to.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::event::Settings;
use super::folder::{Session, read_json, training_sample};
use super::journal::Recording;
use super::reading::Reading;
use super::rules_file;
use super::soundness::linked;
use super::state::{Phase, State};
use super::variant::Variant;
use crate::data::{Kind, Record};
use crate::engine::{Download, Hardware, Model, ModelId, Precision};
use crate::filter::RuleSet;
use crate::reader::prompt::{self, Prompter, Recipe, Style};
use crate::reader::{Finder, Gate, Memo, Reader};

const MANIFEST: &str = "pack.json";
const RULES: &str = "rules.yaml";
const FINDER: &str = "finder.json";

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    format: u32,
    task: Kind,
    model: ModelId,
    fingerprint: u64,
    precision: Precision,
    #[serde(default, skip_serializing_if = "Variant::is_default")]
    variant: Variant,
    /// The one sentence that the paper's method cannot do without.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    example: Option<Record>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Fitted {
    finder: Finder,
    gate: Gate,
}

#[derive(Clone)]
pub struct Pack {
    manifest: Manifest,
    /// None for the paper's method.
    fitted: Option<Fitted>,
    /// For the `prompt` reader. With rules learned by vote, only their session has one.
    example: Option<Record>,
    pub rules: RuleSet,
}

impl Pack {
    /// Opens a pack, or a session as it stands now.
    pub fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        ensure!(!folder.is_file(), "{shown} is a file: extraction needs the folder of a session or a pack");
        ensure!(folder.is_dir(), "{shown} is not a session or a pack: there is no such folder");
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Self::of_session(folder, &Recording::read(folder)?.whole()?);
        }
        super::check_format("pack", read_json::<Version>(&path)?.format)
            .with_context(|| path.display().to_string())?;
        let (manifest, rules): (Manifest, _) = (read_json(&path)?, folder.join(RULES));
        let has_finder = !manifest.variant.is_prompted();
        let rules =
            rules_file::complete(&rules.display().to_string(), &rules_file::load(&rules)?, has_finder)?;
        let fitted: Option<Fitted> = has_finder.then(|| read_json(&folder.join(FINDER))).transpose()?;
        ensure!(manifest.example.iter().all(linked), "{}: its example is damaged", path.display());
        ensure!(super::is_plain(&manifest.model), "{}: that is not a model's revision", path.display());
        ensure!(
            fitted.iter().all(|fitted| fitted.finder.finds_pairs() == (manifest.task == Kind::Relation)),
            "{shown}: {FINDER} does not belong with {MANIFEST}"
        );
        Ok(Self { example: manifest.example.clone(), manifest, fitted, rules })
    }

    /// The rules of `state`, with their finder from the session's folder.
    pub fn of_session(folder: &Path, state: &State) -> Result<Self> {
        let advice = || {
            format!(
                "the session has no finder to go with its rules: `bcl resume --headless {}` fits one",
                folder.display()
            )
        };
        let Settings { task, precision, variant, example, .. } = Settings::clone(&state.settings);
        ensure!(!variant.is_prompted() || state.phase != Phase::Starting, "the session has no rules yet");
        let (model, fingerprint) = (state.model.clone(), state.fingerprint.with_context(advice)?);
        let fit = || {
            let gate =
                Session::gate(folder, state.gating.as_ref().with_context(advice)?).with_context(advice)?;
            anyhow::Ok(Fitted {
                finder: Session::finder(folder, state.found_by.0).with_context(advice)?,
                gate,
            })
        };
        Ok(Self {
            example: prompt_example(Some(folder), state),
            manifest: Manifest {
                format: super::FORMAT,
                task,
                model,
                fingerprint,
                precision,
                variant,
                example,
            },
            fitted: (!variant.is_prompted()).then(fit).transpose()?,
            rules: state.rules.clone(),
        })
    }

    /// The name and content of each of its files.
    pub fn files(&self) -> Result<Vec<(&'static str, String)>> {
        let mut files = vec![(RULES, rules_file::write(&self.rules)?)];
        if let Some(fitted) = &self.fitted {
            files.push((FINDER, serde_json::to_string(fitted)?));
        }
        files.push((MANIFEST, serde_json::to_string_pretty(&self.manifest)? + "\n"));
        Ok(files)
    }

    /// The same finder, with a plain classifier in place of the rules.
    pub(crate) fn without_rules(self) -> Self {
        let bare = RuleSet { rules: Vec::new(), ..self.rules.clone() };
        Self { rules: self.fitted.as_ref().map_or(bare, |fitted| fitted.gate.wordless(&self.rules)), ..self }
    }

    pub fn task(&self) -> Kind {
        self.manifest.task
    }

    pub fn precision(&self) -> Precision {
        self.manifest.precision
    }

    pub fn model(&self) -> &ModelId {
        &self.manifest.model
    }

    pub fn variant(&self) -> &Variant {
        &self.manifest.variant
    }

    /// How the `prompt` reader asks with these rules, on any model.
    pub fn recipe(&self) -> Recipe {
        Recipe { task: self.task(), rules: self.rules.clone(), style: Style::Listed(self.example.clone()) }
    }

    /// Readies the `prompt` reader on the pack's own model, or on any other local one.
    pub fn load_prompted(
        &self,
        other: Option<&str>,
        hardware: Hardware,
        download: Download,
    ) -> Result<Reading> {
        ensure!(
            other.is_some() || !self.variant().is_served,
            "these rules were learned on a server: name one with --server, or a local model with --model"
        );
        let model = Model::load(&other.map_or(self.model().clone(), ModelId::new), hardware, download)?;
        if other.is_none() {
            check_model(&model, self.model(), self.manifest.fingerprint)?;
        }
        Ok(Reading::prompted(Prompter::new(model), self.recipe()))
    }

    /// Readies the `vote` reader. Loads the pack's model, or a copy of it from another place.
    pub fn load(self, model: Option<&str>, hardware: Hardware, download: Download) -> Result<Extractor> {
        let id = model.map_or(self.manifest.model.clone(), ModelId::new);
        let model = Model::load(&id, hardware, download)?;
        check_model(&model, &self.manifest.model, self.manifest.fingerprint)?;
        Ok(Extractor { reader: Reader::new(model, self.manifest.task, Memo::default())?, pack: self })
    }
}

/// The sentence that the `prompt` reader shows with a session's rules, if its sample is at hand.
pub fn prompt_example(folder: Option<&Path>, state: &State) -> Option<Record> {
    let from_sample = || prompt::example(&training_sample(folder, state).ok()?, state.settings.task).cloned();
    state.settings.example.clone().or_else(from_sample)
}

pub(super) fn check_model(model: &Model, expected: &ModelId, fingerprint: u64) -> Result<()> {
    ensure!(
        model.fingerprint() == fingerprint,
        "{} does not have the weights of {} that these rules were learned on: to use the rules with it, \
         export them and start a run with --rules, or give `eval` and `apply` --reader prompt",
        model.id().name,
        expected.name
    );
    Ok(())
}

/// A pack with its model loaded.
pub struct Extractor {
    pub pack: Pack,
    reader: Reader,
}

impl Extractor {
    /// One record for each text, in order. Many texts at once are several times faster than one by one.
    pub fn extract(&mut self, texts: &[&str]) -> Result<Vec<Record>> {
        let Fitted { finder, gate } =
            self.pack.fitted.as_ref().context("the paper's method has no finder to vote with")?;
        self.reader.extract(finder, gate, &self.pack.rules, texts)
    }

    pub fn tokens_run(&self) -> u64 {
        self.reader.model.tokens_run()
    }
}
