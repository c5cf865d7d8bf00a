//! The flags of commands that load the model of a session or pack.

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::meter::download_meter;
use crate::data::Record;
use crate::engine::{Device, Hardware, Precision};
use crate::reader::prompt::{Prompter, Tally, WAITING};
use crate::session::{Pack, Reading};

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
    fn is_prompted(&self, pack: &Pack) -> bool {
        pack.variant().is_prompted() || self.server.is_given() || self.reader == Some(Reader::Prompt)
    }

    /// Changes with the rules, the finder, the reader and the model, and not with the machine.
    pub fn fingerprint(&self, pack: &Pack) -> Result<String> {
        let prompted_model = self.is_prompted(pack).then_some([&self.model]);
        Ok(format!("{:016x}", xxh3_64(&serde_json::to_vec(&(pack.files()?, prompted_model))?)))
    }

    /// Readies a pack's reader. `texts` are all that it will be given, where that is known.
    pub fn load(&self, pack: Pack, texts: Option<&[&str]>) -> Result<Extraction> {
        let hardware =
            Hardware { device: self.device, precision: self.precision.unwrap_or(pack.precision()) };
        let (model, is_prompted) = (self.model.as_deref(), self.is_prompted(&pack));
        ensure!(
            !(is_prompted && self.reader == Some(Reader::Vote)),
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
        } else if is_prompted {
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
