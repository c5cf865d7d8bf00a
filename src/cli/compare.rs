//! `bcl compare`: methods, ablations and sweeps on one dataset.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::headless;
use super::meter::{Meter, download_meter};
use super::variant::positive;
use crate::compare::{Bench, Contender, Format, Plan, Source, Study};
use crate::data::{self, Kind};
use crate::engine::{Device, Hardware, ModelId, Precision};
use crate::session::{Data, Method, Request, Setup, Variant};
use crate::tui::Config;

#[derive(clap::Args)]
pub struct Args {
    /// Labelled sentences to learn from
    train: PathBuf,
    /// Labelled sentences to score every method on
    #[arg(long, value_name = "FILE")]
    test: PathBuf,
    #[command(flatten)]
    sample: super::sample::Args,
    /// The others are tested against the first [default: the baselines, paper and vote]
    #[arg(long, value_enum, value_name = "METHOD,…", value_delimiter = ',')]
    methods: Vec<Contender>,
    /// Further tables, for those methods that they apply to
    #[arg(long, value_enum, value_name = "STUDY,…", value_delimiter = ',')]
    study: Vec<Study>,
    /// Training sentences for the size study [default: a tenth, a quarter and a half]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = positive())]
    sizes: Vec<usize>,
    /// Sentences an iteration for the batch study
    #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1,2,8,14", value_parser = positive())]
    batches: Vec<usize>,
    /// Also try what was learned on this model. With --server, only this model is the server's
    #[arg(long, value_name = "MODEL")]
    transfer: Option<String>,
    /// [default: as for `bcl run`]
    #[arg(long, value_name = "ID|DIR|GGUF")]
    model: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// The most test records to score: those that `bcl eval --sample` draws
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = positive())]
    max_test: usize,
    /// Chooses the training and dev samples
    #[arg(long, value_name = "N", default_value_t = Variant::PAPER_SEED)]
    seed: u64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Where answers and sessions are kept, so that a comparison can go on [default: under ./comparisons]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    paper: super::variant::Args,
    #[command(flatten)]
    server: super::server::Args,
}

impl Args {
    fn plan(&self, bench: &Bench) -> Plan {
        let is_usual = |contender: &Contender| match contender {
            Contender::Guidener => bench.setup.settings.task == Kind::Entity,
            Contender::Vote => bench.source.server().is_none(),
            Contender::Paper => true,
            other => other.learner().is_none(),
        };
        let usual = Contender::value_variants().iter().copied().filter(is_usual);
        let shares = [10, 4, 2].map(|share| bench.setup.train.len().div_ceil(share));
        Plan {
            contenders: if self.methods.is_empty() { usual.collect() } else { self.methods.clone() },
            studies: self.study.clone(),
            sizes: if self.sizes.is_empty() { shares.into() } else { self.sizes.clone() },
            batches: self.batches.clone(),
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut setup = Setup::new(&Request {
        precision: args.precision,
        seed: args.seed,
        variant: args.paper.variant(Method::Paper)?,
        ..args.sample.request(Data::File(args.train.clone()))
    })?;
    // Each method is tested here, on the sample, and not by its own session on the whole file.
    let test = super::eval::gold(&args.test, Some(args.max_test), &setup.rules)?;
    let shared = data::shared(&setup.train, &test);
    setup.notes.extend(
        (shared > 0).then(|| format!("{shared} test sentences are also among the training sentences.")),
    );

    let usual = Config::load(None)?.model;
    let local = |name: Option<&str>| Source::Local(ModelId::new(name.unwrap_or(&usual)));
    let anywhere =
        |name| anyhow::Ok(args.server.connect(name, None)?.map_or_else(|| local(name), Source::Server));
    let (source, transfer) = match args.transfer.as_deref() {
        Some(other) => (local(args.model.as_deref()), Some(anywhere(Some(other))?)),
        None => (anywhere(args.model.as_deref())?, None),
    };
    setup.settings.model = source.model();
    setup.settings.variant.is_served = source.server().is_some();
    let bench = Bench {
        setup,
        test,
        source,
        transfer,
        hardware: Hardware { device: args.device, precision: args.precision },
        download: download_meter(),
        learn: |session, options| headless::follow(session, options, Vec::new()),
    };
    let (plan, meter) = (args.plan(&bench), Meter::new());
    bench.check(&plan)?;
    let folder = args.folder.clone().unwrap_or_else(|| bench.usual_folder());

    bench.setup.notes.iter().for_each(|note| meter.say(note));
    if let Some(server) = bench.transfer.as_ref().unwrap_or(&bench.source).server() {
        meter.say(
            &server.notice(&format!("about {} tokens, if learning settles at once", bench.estimate(&plan))),
        );
    }
    meter.say(&format!("Keeping the work in {}.", folder.display()));
    let train =
        if plan.studies.contains(&Study::Frequency) { data::load(&args.train)?.records } else { Vec::new() };
    let report = bench.compare(&plan, &folder, &train, &|line| meter.announce(line), &mut meter.ticker())?;
    drop(meter);
    Ok(writeln!(stdout(), "{}", report.render(args.format)?)?)
}
