//! The start screen, `bcl replay`, and the flag of everything that shows the dashboard.

use std::io::{IsTerminal, stdin, stdout};
use std::path::PathBuf;

use anyhow::Result;

use crate::session::Recording;
use crate::tui::{self, Config, Opening};

#[derive(clap::Args)]
pub struct Look {
    /// dark, light, colour-blind, none, or a YAML file [default: from the configuration file, or dark]
    #[arg(long, value_name = "NAME|FILE")]
    theme: Option<String>,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A session's folder, or an exported session [default: the recorded demo]
    session: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
}

impl Look {
    pub fn config(&self) -> Result<Config> {
        Config::load(self.theme.as_deref())
    }
}

pub fn has_terminal() -> bool {
    stdin().is_terminal() && stdout().is_terminal()
}

pub fn start(look: &Look) -> Result<()> {
    tui::show(look.config()?, Opening::Start)
}

pub fn replay(ReplayArgs { session, look }: ReplayArgs) -> Result<()> {
    let recording = session.as_deref().map_or_else(tui::demo, Recording::read)?;
    tui::show(look.config()?, Opening::Replay(Box::new(recording), session.filter(|path| path.is_dir())))
}
