//! `bcl export`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::log::{note, say};
use crate::export::{self, Format};
use crate::session::Recording;

#[derive(clap::Args)]
pub struct Args {
    /// A session's folder, which may be in use, or a session exported as one file
    session: PathBuf,
    #[arg(long, short, default_value = "rules", value_parser = described_formats())]
    format: Format,
    /// A new file, or for a pack a new folder [default: standard output; for a pack, NAME-pack]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
}

fn described_formats() -> impl TypedValueParser<Value = Format> {
    let described = |format: &Format| {
        let warning = if format.holds_sentences() { " (holds your sentences)" } else { "" };
        PossibleValue::new(format.name()).help(format!("{}{warning}", format.description()))
    };
    PossibleValuesParser::new(Format::all().iter().map(described))
        .try_map(|name| Format::from_str(&name, false))
}

pub fn run(Args { session, format, output }: Args) -> Result<()> {
    let Recording { entries, state, damage } = Recording::read(&session)?;
    if let Some(damage) = damage {
        note(&format!("{damage}; exporting what precedes it"));
    }
    match output.or_else(|| format.is_folder().then(|| format.default_path(&state))) {
        Some(output) => {
            export::write(format, &entries, &state, Some(&session), &output)?;
            say(&format!("wrote {}", output.display()));
        }
        None => stdout().write_all(export::render(format, &entries, &state, Some(&session))?.as_bytes())?,
    }
    if format == Format::Spacy {
        note("choose a model in this file, as its first lines say: until then it finds nothing");
    }
    if format.quotes(&state) {
        note("this export holds sentences from your data: share it only where you may share them");
    }
    Ok(())
}
