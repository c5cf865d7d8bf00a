//! Arguments and wiring.

mod apply;
mod bench;
mod compare;
mod dashboard;
mod data;
mod eval;
mod examples;
mod export;
mod headless;
mod log;
mod meter;
mod model;
mod run;
mod sample;
mod server;
mod variant;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Learn, watch and steer readable rules that make a small language model extract entities and relations
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    look: dashboard::Look,
}

#[derive(Subcommand)]
enum Command {
    /// Learn rules from labelled sentences
    Run(run::RunArgs),
    /// Go on with a session: curate it, give it more data, or fork it
    Resume(run::ResumeArgs),
    /// Watch a session again, or the recorded demo; needs no model
    Replay(dashboard::ReplayArgs),
    /// Write a session's rules, a pack, a report or the session itself
    Export(export::Args),
    /// Extract from new text
    Apply(apply::Args),
    /// Score a session or a pack against labelled sentences
    Eval(eval::Args),
    /// Set methods, baselines and ablations side by side on one dataset
    Compare(compare::Args),
    /// Summarise or convert a data file
    Data(data::Args),
    /// Time the engine on this machine
    Bench(bench::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn dispatch(Cli { command, look }: Cli) -> Result<()> {
    match command {
        None if dashboard::has_terminal() => dashboard::start(&look),
        None => Ok(examples::attach(Cli::command()).print_help()?),
        Some(Command::Run(args)) => run::run(args),
        Some(Command::Resume(args)) => run::resume(args),
        Some(Command::Replay(args)) => dashboard::replay(args),
        Some(Command::Apply(args)) => apply::run(&args),
        Some(Command::Compare(args)) => compare::run(&args),
        Some(Command::Export(args)) => export::run(args),
        Some(Command::Eval(args)) => eval::run(&args),
        Some(Command::Data(args)) => data::run(&args),
        Some(Command::Bench(args)) => bench::run(&args),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bcl", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

pub fn main() -> ExitCode {
    let parsed = Cli::from_arg_matches(&examples::attach(Cli::command()).get_matches());
    let cli = parsed.unwrap_or_else(|error| error.exit());
    log::start();
    match dispatch(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            log::say(&format!("bcl: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Whether a command line would be accepted. Nothing is run.
pub fn check_arguments(words: impl IntoIterator<Item = String>) -> Result<(), String> {
    Cli::try_parse_from(words).map(drop).map_err(|error| error.to_string())
}
