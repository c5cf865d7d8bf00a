//! The flags of commands that load the model of a session or pack.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::headless::Meter;
use crate::data::Record;
use crate::engine::{Device, Download, Hardware, Precision};
use crate::reader::prompt::{Prompter, Tally, WAITING};
use crate::session::{Pack, Reading, Task};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Reader {
    /// The rules vote, on the model that they were learned on
    Vote,
    /// The rules are listed in a prompt, on any model
    Prompt,
}

#[derive(Debug, clap::Args)]
#[group(id = "model flags")]
pub struct Args {
    /// Another place to take the same model from; for the prompt reader, any model
    #[arg(long, value_name = "ID|DIR|GGUF")]
    model: Option<String>,
    /// [default: as the rules were learned; with --server, prompt]
    #[arg(long, value_enum)]
    reader: Option<Reader>,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// [default: as the rules were learned]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    #[command(flatten)]
    server: super::server::Args,
}

impl Args {
    /// Readies a pack's reader. `texts` are all that it will be given, where that is known.
    pub fn load(&self, pack: Pack, texts: Option<&[&str]>) -> Result<Extraction> {
        let hardware =
            Hardware { device: self.device, precision: self.precision.unwrap_or(pack.precision()) };
        let (model, must_prompt) =
            (self.model.as_deref(), pack.variant().is_prompted() || self.server.is_given());
        ensure!(
            !(must_prompt && self.reader == Some(Reader::Vote)),
            "only rules learned by vote can vote, and only on the local engine"
        );
        let reading = if let Some(server) = self.server.connect(model, Some(&pack.model().name))? {
            let estimate = match texts {
                Some(texts) => format!("about {} tokens", pack.recipe().estimate(texts.iter().copied())),
                None => format!(
                    "about {} tokens for each sentence",
                    pack.recipe().estimate([&*"word ".repeat(25)])
                ),
            };
            super::log::say(&server.notice(&estimate));
            Reading::prompted(Prompter::new(server), pack.recipe())
        } else if must_prompt || self.reader == Some(Reader::Prompt) {
            pack.load_prompted(model, hardware, download_meter())?
        } else {
            Reading::Vote(Box::new(pack.load(model, hardware, download_meter())?))
        };
        Ok(Extraction { reading, tally: Tally::default() })
    }
}

/// A reader at work, and what it could not use so far.
pub struct Extraction {
    pub reading: Reading,
    pub tally: Tally,
}

impl Extraction {
    pub fn extract(&mut self, texts: &[&str]) -> Result<Vec<Record>> {
        let mut has_warned = false;
        let (records, tally) = self.reading.extract(texts, &mut |what, _, _| {
            if what == WAITING && !std::mem::replace(&mut has_warned, true) {
                super::log::say(WAITING);
            }
            Ok(())
        })?;
        self.tally += tally;
        Ok(records)
    }

    pub fn report(&self) {
        self.tally.note().inspect(|note| super::log::note(note));
    }
}

/// A progress bar for a model's download.
pub fn download_meter() -> Download {
    let meter = Meter::new();
    Arc::new(move |done, total| {
        meter.show(&Task { what: "downloading the model", done, total, is_bytes: true })
    })
}
