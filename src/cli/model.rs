//! The flags of commands that load the model of a session or pack.

use std::sync::Arc;

use anyhow::Result;

use super::headless::Meter;
use crate::engine::{Device, Download, Hardware, Precision};
use crate::session::{Extractor, Pack, Task};

#[derive(Debug, clap::Args)]
#[group(id = "model flags")]
pub struct Args {
    /// Another place to take the same model from
    #[arg(long, value_name = "ID|DIR|GGUF")]
    model: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// [default: as the rules were learned]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
}

impl Args {
    pub fn load(&self, pack: Pack) -> Result<Extractor> {
        let hardware =
            Hardware { device: self.device, precision: self.precision.unwrap_or(pack.precision()) };
        pack.load(self.model.as_deref(), hardware, download_meter())
    }
}

/// A progress bar for a model's download.
pub fn download_meter() -> Download {
    let meter = Meter::new();
    Arc::new(move |done, total| {
        meter.show(&Task { what: "downloading the model", done, total, is_bytes: true })
    })
}
