//! A session in other formats. Knows nothing of the terminal or of the model.

mod chart;
mod records;
mod report;
mod spacy;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use crate::data;
use crate::session::{Entry, Pack, Phase, State, rules_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Rules,
    Pack,
    Prompt,
    Html,
    Csv,
    Guidelines,
    Spacy,
    Data,
    Session,
}

impl Format {
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    /// As `--format` takes it.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn description(self) -> &'static str {
        self.facts().2
    }

    /// The name, the end of the default file name, and the description.
    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Rules => ("rules", "rules.yaml", "The rules as YAML, to edit and bring back"),
            Self::Pack => ("pack", "pack", "A folder with all that `bcl apply` needs"),
            Self::Prompt => ("prompt", "prompt.json", "Chat messages to use with any other model"),
            Self::Html => ("html", "report.html", "One page with the scores, rules and evidence"),
            Self::Guidelines => ("guidelines", "guidelines.md", "Annotation guidelines in Markdown"),
            Self::Spacy => ("spacy", "spacy-llm.cfg", "A spacy-llm pipeline with the rules in it"),
            Self::Csv => ("csv", "rules.csv", "A row for each rule, for a spreadsheet"),
            Self::Data => ("data", "corrected.jsonl", "Dev with your corrections, and your examples"),
            Self::Session => ("session", "session.jsonl", "The whole session as one file to replay"),
        }
    }

    /// Whether it quotes the data, and so may be shared only where the data may.
    pub fn holds_sentences(self) -> bool {
        matches!(self, Self::Prompt | Self::Html | Self::Guidelines | Self::Data | Self::Session)
    }

    /// The same for one session: a pack of the paper's method holds its one example.
    pub fn quotes(self, state: &State) -> bool {
        self.holds_sentences() || (self == Self::Pack && state.settings.example.is_some())
    }

    pub fn is_folder(self) -> bool {
        self == Self::Pack
    }

    /// A name in the current folder that is not taken, such as `news-rules.yaml`.
    pub fn default_path(self, state: &State) -> PathBuf {
        let name = state.settings.name.split(['.', '/']).find(|part| !part.is_empty()).unwrap_or("bcl");
        let stem = crate::session::file_stem(name);
        let mut paths = (1..).map(|number| match number {
            1 => PathBuf::from(format!("{stem}-{}", self.facts().1)),
            _ => PathBuf::from(format!("{stem}-{number}-{}", self.facts().1)),
        });
        paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
    }
}

/// The content of an export that is one file. `state` is the fold of `entries`.
pub fn render(format: Format, entries: &[Entry], state: &State, folder: Option<&Path>) -> Result<String> {
    let needs_rules = !matches!(format, Format::Data | Format::Session);
    ensure!(!needs_rules || state.phase != Phase::Starting, "there are no rules to export yet");
    match format {
        Format::Rules => rules_file::write(&state.rules),
        Format::Pack => bail!("a pack is a folder: name it with --output"),
        Format::Prompt => records::prompt(state, folder),
        Format::Html => report::render(include_str!("page.html"), state, report::html),
        Format::Guidelines => report::render(include_str!("guidelines.md"), state, report::markdown),
        Format::Spacy => spacy::write(state),
        Format::Csv => table::write(state),
        Format::Data => records::corrected(state),
        Format::Session => records::journal(entries),
    }
}

/// Writes an export to a new file or folder, whole or not at all. `state` is the fold of `entries`,
/// and `folder` is the session's, where it has one.
pub fn write(
    format: Format,
    entries: &[Entry],
    state: &State,
    folder: Option<&Path>,
    output: &Path,
) -> Result<()> {
    if !format.is_folder() {
        return create(output, &render(format, entries, state, folder)?);
    }
    let folder = folder.filter(|folder| folder.is_dir());
    let folder = folder.context("a pack needs the finder, which only a session's folder holds")?;
    let files = Pack::of_session(folder, state)?.files()?;
    let shown = output.display();
    ensure!(output.symlink_metadata().is_err(), "{shown} already exists: remove it or choose another name");
    std::fs::create_dir(output).with_context(|| format!("cannot create {shown}"))?;
    let written = files.iter().try_for_each(|(name, text)| create(&output.join(name), text));
    written.inspect_err(|_| drop(std::fs::remove_dir_all(output)))
}

fn create(path: &Path, text: &str) -> Result<()> {
    let mut file = data::create(path)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    // Half an export would pass for a whole one, and stand in the way of the next try.
    written
        .inspect_err(|_| drop(std::fs::remove_file(path)))
        .with_context(|| format!("cannot write {}", path.display()))
}
