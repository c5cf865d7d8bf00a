//! The flags that name a server. They are the only way for a URL or a key to enter the program.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;

use crate::reader::prompt::{Endpoint, Limits, Server};

const KEY: &str = "BCL_API_KEY";

#[derive(Debug, clap::Args)]
#[group(id = "server flags")]
#[command(next_help_heading = "Server")]
pub struct Args {
    /// Send the text to this OpenAI-compatible server, with any key in BCL_API_KEY
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Take the key from this environment variable instead
    #[arg(long, value_name = "NAME", requires = "server")]
    key_env: Option<String>,
    /// Allow the key to go to another machine without TLS
    #[arg(long, requires = "server")]
    key_over_http: bool,
    /// Requests in flight at once
    #[arg(long, value_name = "N", default_value_t = 8, requires = "server", value_parser = value_parser!(u16).range(1..=1024))]
    concurrency: u16,
    /// The most requests a minute
    #[arg(long, value_name = "N", requires = "server", value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Stop before this command spends more tokens than this
    #[arg(long, value_name = "TOKENS", requires = "server")]
    budget: Option<u64>,
    /// How long to wait for one answer
    #[arg(long, value_name = "SECONDS", default_value_t = 120, requires = "server", value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    /// How long to try a failed request again
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "server")]
    patience: u32,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    /// Nothing without `--server`. The model is the one `named`, or else the `usual` one if the
    /// server has it, or else its only one.
    pub fn connect(&self, named: Option<&str>, usual: Option<&str>) -> Result<Option<Server>> {
        let Some(url) = &self.server else { return Ok(None) };
        let key = match &self.key_env {
            // The name is not quoted, in case it is the key itself.
            Some(name) => {
                Some(std::env::var(name).ok().context("the variable that --key-env names is not set")?)
            }
            None => std::env::var(KEY).ok(),
        };
        let limits = Limits {
            concurrency: self.concurrency.into(),
            spacing: self.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(60) / rate),
            budget: self.budget,
            timeout: Duration::from_secs(self.timeout.into()),
            patience: Duration::from_secs(self.patience.into()),
        };
        Server::connect(Endpoint::new(url, key, self.key_over_http)?, limits, named, usual).map(Some)
    }
}
