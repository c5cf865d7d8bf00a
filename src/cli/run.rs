//! `bcl run` and `bcl resume`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{dashboard, headless};
use crate::engine::{DEFAULT_MODEL, Device, ModelId, Precision};
use crate::session::{
    Change, Command, Data, Method, NoChange, Options, Recording, Request, Session, Setup, State, Variant,
    rules_file,
};
use crate::tui::{self, Config, Opening, Run};

#[derive(clap::Args)]
struct Manner {
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// Stop before each resampling, to show who would be replaced
    #[arg(long, conflicts_with = "headless")]
    review: bool,
    /// Run without the dashboard, as happens anyway without a terminal
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    look: dashboard::Look,
    #[command(flatten)]
    server: super::server::Args,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// Labelled sentences, in any format that `bcl data` reads
    #[arg(required_unless_present = "demo")]
    train: Option<PathBuf>,
    /// Learn from the built-in demo sentences instead
    #[arg(long, conflicts_with = "train")]
    demo: bool,
    #[command(flatten)]
    sample: super::sample::Args,
    /// Sentences to score once the run ends
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// [default: vote; with --server, paper]
    #[arg(long, value_enum)]
    method: Option<Method>,
    #[arg(long, value_name = "ID|DIR|GGUF", help = format!("[default: from the configuration file, or {DEFAULT_MODEL}; with --server, its only model]"))]
    model: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// Chooses the sample and its order [default: 1; for the paper's method, 42]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Sentences read in an iteration [default: a twelfth of them; for the paper's method, 4]
    #[arg(long, value_name = "N", value_parser = super::variant::positive())]
    batch: Option<usize>,
    /// Rules to start from
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Only weigh and thin out the first rules
    #[arg(long)]
    no_mutation: bool,
    /// A new folder for the session [default: under ./sessions]
    #[arg(long, value_name = "DIR")]
    session: Option<PathBuf>,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    paper: super::variant::Args,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[arg(value_name = "SESSION")]
    origin: PathBuf,
    /// Take the rules from an edited export, as one change that can be undone
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Go on with more training sentences from this file
    #[arg(long, value_name = "FILE")]
    train: Option<PathBuf>,
    /// The most training sentences in all [default with --train: 500 more]
    #[arg(long, value_name = "N")]
    max_train: Option<usize>,
    /// Fork from the end of this iteration, or with `last` from the last sound event
    #[arg(long, value_name = "ITERATION", requires = "session")]
    at: Option<String>,
    /// A new folder for the fork
    #[arg(long, value_name = "NEW", requires = "at")]
    session: Option<PathBuf>,
    /// Another place to take the same model from
    #[arg(long, value_name = "ID|DIR|GGUF")]
    model: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Manner {
    fn launch(
        &self,
        config: Config,
        session: Session,
        options: Options,
        commands: Vec<Command>,
        notes: &[String],
    ) -> Result<()> {
        notes.iter().for_each(|note| super::log::say(note));
        let options = Options { device: self.device, ..options };
        if self.headless || !dashboard::has_terminal() {
            return headless::run(session, options, commands);
        }
        let options = Options { review: self.review, ..options };
        tui::show(config, Opening::Run(Box::new(Run { session, options, commands, notes: notes.to_vec() })))
    }
}

pub fn run(args: RunArgs) -> Result<()> {
    let config = args.manner.look.config()?;
    let is_served = args.manner.server.is_given();
    let method = args.method.unwrap_or(if is_served { Method::Paper } else { Method::Vote });
    ensure!(
        method == Method::Paper || !is_served,
        "vote needs the local engine: --server goes with --method paper"
    );
    let mut setup = Setup::new(&Request {
        test: args.test,
        model: args.model.clone().unwrap_or(config.model.clone()),
        precision: args.precision,
        seed: args.seed.unwrap_or(if method == Method::Paper { Variant::PAPER_SEED } else { 1 }),
        mutation: !args.no_mutation,
        rules: args.rules,
        variant: Variant { is_served, batch: args.batch, ..args.paper.variant(method)? },
        ..args.sample.request(args.train.map_or(Data::Demo, Data::File))
    })?;
    let server = args.manner.server.connect(args.model.as_deref(), None)?;
    if let Some(server) = &server {
        setup.settings.model = server.model();
        setup.notes.push(server.notice(&setup.paper_estimate().to_string()));
    }
    let path = args.session.unwrap_or_else(|| Session::fresh_path(&setup.settings.name));
    // What a server was paid for is kept, however early the run fails.
    let options = Options { is_new: !is_served, server, ..Options::default() };
    args.manner.launch(config, Session::create(&path, &setup)?, options, Vec::new(), &setup.notes)
}

pub fn resume(args: ResumeArgs) -> Result<()> {
    let config = args.manner.look.config()?;
    let import = |path: &PathBuf| {
        anyhow::Ok(Change::Import { name: path.display().to_string(), yaml: rules_file::load(path)? })
    };
    let (mut import, mut notes) = (args.rules.as_ref().map(import).transpose()?, Vec::new());
    // A faulty rules file must stop everything, before a fork is made or more data is taken in.
    let mut check_import = |state: &State| match import.as_ref().map(|change| state.plan(change)) {
        Some(Err(error)) if error.is::<NoChange>() => {
            notes.push("The session already has the rules of that file.".to_owned());
            import = None;
            Ok(())
        }
        planned => planned.transpose().map(drop),
    };
    // Nor must a server that cannot be used.
    let connect = |state: &State| {
        let (server, is_served) = (&args.manner.server, state.settings.variant.is_served);
        ensure!(
            is_served || !server.is_given(),
            "this session runs on the local engine: --server needs a new run"
        );
        server.connect(args.model.as_deref().or(Some(&state.model.name)), None)
    };
    let server;
    let mut session = match (&args.at, &args.session) {
        (Some(at), Some(new)) => {
            let Recording { entries, state, .. } = Recording::read(&args.origin)?;
            let mut points = state.iterations().map(|(_, point)| point);
            let point = points.find(|point| point.iteration.to_string() == *at).map(|point| point.entries);
            let count = point.or((at == "last").then_some(entries.len()));
            let last = state.iterations().next_back().map_or(0, |(_, point)| point.iteration);
            let count = count.with_context(|| format!("there is no iteration {at}: the last is {last}"))?;
            check_import(&State::fold(&entries[..count])?)?;
            server = connect(&state)?;
            Session::fork(Some(&args.origin), &entries[..count], new)?
        }
        _ => {
            let session = Session::open(&args.origin)?;
            check_import(session.state())?;
            server = connect(session.state())?;
            session
        }
    };
    if args.train.is_some() || args.max_train.is_some() {
        notes.extend(session.supply(args.train.as_deref(), args.max_train)?);
    }
    notes.extend(server.iter().map(|server| server.notice(&session.state().paper_estimate().to_string())));
    let options = Options { model: args.model.as_deref().map(ModelId::new), server, ..Options::default() };
    args.manner.launch(config, session, options, import.into_iter().map(Command::Change).collect(), &notes)
}
