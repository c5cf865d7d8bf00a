//! The library's one entry point.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::data::Record;
use crate::engine::{Device, Download, Hardware};
use crate::session::{Pack, Reading};

/// Learned rules with their model loaded. It predicts exactly as `bcl apply` does.
pub struct Extractor(Reading);

impl Extractor {
    /// Loads the folder of a pack, or of a session as it stands now.
    ///
    /// The model comes from the Hugging Face cache, and is downloaded if it is not there. Set
    /// `HF_HUB_DISABLE_TELEMETRY=1` to keep the hub's client from reporting on that download.
    ///
    /// # Errors
    ///
    /// If the folder is damaged or of a newer format, if the model cannot be had or is not the one
    /// that the rules were learned on, or if they were learned on a server.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let (pack, unwatched): (_, Download) = (Pack::open(folder.as_ref())?, Arc::new(|_, _| {}));
        let hardware = Hardware { device: Device::default(), precision: pack.precision() };
        Ok(Self(if pack.variant().is_prompted() {
            pack.load_prompted(None, hardware, unwatched)?
        } else {
            Reading::Vote(Box::new(pack.load(None, hardware, unwatched)?))
        }))
    }

    /// The entities and relations in a text of any length.
    pub fn extract(&mut self, text: &str) -> Result<Record> {
        Ok(self.extract_all(&[text])?.remove(0))
    }

    /// One record for each text, in order. Many short texts go faster this way than one by one.
    pub fn extract_all(&mut self, texts: &[&str]) -> Result<Vec<Record>> {
        Ok(self.0.extract(texts, &mut |_, _, _| Ok(()))?.0)
    }
}
