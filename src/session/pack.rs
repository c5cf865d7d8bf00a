//! A pack is all that extraction needs: the rules, the finder, and which model they belong to.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::folder::{Session, read_json};
use super::journal::Recording;
use super::rules_file;
use super::state::State;
use crate::data::{Kind, Record};
use crate::engine::{Download, Hardware, Model, ModelId, Precision};
use crate::filter::RuleSet;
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
}

#[derive(Clone, Serialize, Deserialize)]
struct Fitted {
    finder: Finder,
    gate: Gate,
}

#[derive(Clone)]
pub struct Pack {
    manifest: Manifest,
    fitted: Fitted,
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
        let rules = folder.join(RULES);
        let rules = rules_file::complete(&rules.display().to_string(), &rules_file::load(&rules)?)?;
        let (manifest, fitted): (Manifest, Fitted) = (read_json(&path)?, read_json(&folder.join(FINDER))?);
        ensure!(super::is_plain(&manifest.model), "{}: that is not a model's revision", path.display());
        ensure!(
            fitted.finder.finds_pairs() == (manifest.task == Kind::Relation),
            "{shown}: {FINDER} does not belong with {MANIFEST}"
        );
        Ok(Self { manifest, fitted, rules })
    }

    /// The rules of `state`, with their finder from the session's folder.
    pub fn of_session(folder: &Path, state: &State) -> Result<Self> {
        let advice = || {
            format!(
                "the session has no finder to go with its rules: `bcl resume --headless {}` fits one",
                folder.display()
            )
        };
        let (fingerprint, task) = (state.fingerprint.with_context(advice)?, state.settings.task);
        let gate = Session::gate(folder, state.gating.as_ref().with_context(advice)?).with_context(advice)?;
        let finder = Session::finder(folder, state.found_by.0).with_context(advice)?;
        let (model, precision) = (state.model.clone(), state.settings.precision);
        Ok(Self {
            manifest: Manifest { format: super::FORMAT, task, model, fingerprint, precision },
            fitted: Fitted { finder, gate },
            rules: state.rules.clone(),
        })
    }

    /// The name and content of each of its files.
    pub fn files(&self) -> Result<[(&'static str, String); 3]> {
        Ok([
            (RULES, rules_file::write(&self.rules)?),
            (FINDER, serde_json::to_string(&self.fitted)?),
            (MANIFEST, serde_json::to_string_pretty(&self.manifest)? + "\n"),
        ])
    }

    /// The same finder, with a plain classifier in place of the rules.
    pub(crate) fn without_rules(self) -> Self {
        Self { rules: self.fitted.gate.wordless(&self.rules), ..self }
    }

    pub fn task(&self) -> Kind {
        self.manifest.task
    }

    pub fn precision(&self) -> Precision {
        self.manifest.precision
    }

    /// Loads the pack's model, or a copy of it from another place.
    pub fn load(self, model: Option<&str>, hardware: Hardware, download: Download) -> Result<Extractor> {
        let id = model.map_or(self.manifest.model.clone(), ModelId::new);
        let model = Model::load(&id, hardware, download)?;
        check_model(&model, &self.manifest.model, self.manifest.fingerprint)?;
        Ok(Extractor { reader: Reader::new(model, self.manifest.task, Memo::default())?, pack: self })
    }
}

pub(super) fn check_model(model: &Model, expected: &ModelId, fingerprint: u64) -> Result<()> {
    ensure!(
        model.fingerprint() == fingerprint,
        "{} does not have the weights of {} that these rules were learned on: to use the rules with it, \
         export them and start a run with --rules",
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
        let Fitted { finder, gate } = &self.pack.fitted;
        self.reader.extract(finder, gate, &self.pack.rules, texts)
    }

    pub fn tokens_run(&self) -> u64 {
        self.reader.model.tokens_run()
    }
}
