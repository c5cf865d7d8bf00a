//! The flags that tune the filter.

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;

use crate::filter::paper::Prior;
use crate::reader::prompt::Likelihood;
use crate::session::{Method, Variant};

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1 << 20)
}

#[derive(clap::Args)]
#[group(id = "paper flags")]
#[command(next_help_heading = "The paper's method")]
pub struct Args {
    /// Rules for each label [default: 10]
    #[arg(long, value_name = "N", value_parser = positive().range(..=Variant::MOST_PARTICLES as u64))]
    particles: Option<usize>,
    /// How strongly an observation moves the weights [default: 2]
    #[arg(long, value_name = "X")]
    beta: Option<f64>,
    /// How perplexity becomes a first weight [default: literal]
    #[arg(long, value_enum)]
    prior: Option<Prior>,
    /// The answer whose probability observes a rule [default: gold]
    #[arg(long, value_enum)]
    likelihood: Option<Likelihood>,
}

impl Args {
    pub fn variant(&self, method: Method) -> Result<Variant> {
        let Self { particles, beta, prior, likelihood } = *self;
        ensure!(
            method == Method::Paper || (particles, beta, prior, likelihood) == (None, None, None, None),
            "--particles, --beta, --prior and --likelihood belong to the paper's method"
        );
        ensure!(beta.is_none_or(|beta| (0.0..=1000.0).contains(&beta)), "--beta lies between 0 and 1000");
        let usual = Variant::default();
        Ok(Variant {
            method,
            particles: particles.unwrap_or(usual.particles),
            beta: beta.unwrap_or(usual.beta),
            prior: prior.unwrap_or(usual.prior),
            likelihood: likelihood.unwrap_or(usual.likelihood),
            ..usual
        })
    }
}
