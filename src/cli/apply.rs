//! `bcl apply`: streams documents through an extractor and writes one answer for each.

mod feed;
#[cfg(test)]
mod tests;

use std::io::{BufWriter, IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::log::{note, say};
use crate::data::stream::Inputs;
use crate::data::write::{Resume, Target, Writer, Written, begin, discard};
use crate::data::{self, Document, Kind, Record, Slicer, Span};
use crate::session::Pack;
use feed::{Feed, Item, Shard};

/// Code points that make a batch worth running. No call to the extractor gets more than twice as many.
const BATCH: usize = 4000;
/// Bounds a batch of texts that are nearly empty.
const BATCH_DOCUMENTS: usize = 256;
/// A pipe that is silent for this long may be waiting for its answer.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session or pack whose rules to apply
    #[arg(value_name = "SESSION|PACK")]
    source: PathBuf,
    /// Text files, folders, records or annotated data. With none, or `-`, standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    to: Target,
    /// Write to this new file instead of standard output
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Do only every Nth document, starting with the Ith (from 1 to N)
    #[arg(long, value_name = "I/N", default_value = "1/1", hide_default_value = true)]
    shard: Shard,
    /// Go on with a stopped job, after the records that --output already holds
    #[arg(long = "continue", requires = "output")]
    resume: bool,
    #[command(flatten)]
    model: super::model::Args,
}

/// Answers whole texts with one record each.
type Extract<'a> = dyn FnMut(&[&str]) -> Result<Vec<Record>> + 'a;

/// Counts of documents.
struct Answered {
    earlier: usize,
    now: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let pack = Pack::open(&args.source)?;
    // A mistyped name should not have to wait for a download.
    let inputs = inputs(args)?;
    let (relations, rules) = (pack.task() == Kind::Relation, args.model.fingerprint(&pack)?);
    let mut extraction = args.model.load(pack, None)?;
    let result = answer_all(args, inputs, relations, &rules, &mut |texts| extraction.extract(texts));
    extraction.report();
    if let (Some(path), Answered { earlier, now }) = (&args.output, result?) {
        let earlier = if earlier > 0 { format!(", after {earlier} from before") } else { String::new() };
        say(&format!("wrote the answers to {now} documents to {}{earlier}", path.display()));
    }
    Ok(())
}

fn inputs(args: &Args) -> Result<Inputs> {
    let inputs = Inputs::find(&args.inputs, args.output.as_deref())?;
    if let Some(taken) = args.output.as_ref().filter(|path| path.exists() && !args.resume) {
        bail!("{} already exists: add --continue to go on with it, or choose another name", taken.display());
    }
    inputs.notes.iter().for_each(|line| note(line));
    Ok(inputs)
}

/// `rules` identifies what `extract` answers with.
fn answer_all(
    args: &Args,
    inputs: Inputs,
    relations: bool,
    rules: &str,
    extract: &mut Extract,
) -> Result<Answered> {
    let is_typed = inputs.is_typed();
    if is_typed {
        say("Type a text and press Enter. Ctrl-D ends.");
    }
    let size = inputs.size();
    let mut feed = Feed::start(inputs, args.shard);
    let (out, written) = open_output(args, rules, &mut feed)?;
    let writer = Writer::new(BufWriter::new(out), args.to, relations, written);
    let bar = if is_typed { ProgressBar::hidden() } else { progress_bar(size)? };
    let shares_screen = args.output.is_none() && stdout().is_terminal();
    let mut job = Job { extract, writer, bar: bar.clone(), shares_screen, documents: written.documents };
    if written.documents > 0 {
        bar.set_position(feed.passed);
        bar.reset_eta();
    }
    let result = job.drain(&mut feed, size.is_none().then_some(PATIENCE));
    bar.finish_and_clear();
    feed.notes.iter().for_each(|line| note(line));
    let documents = job.documents;
    let result = result.and_then(|()| Ok(job.writer.finish()?.inspect(|line| note(line))));
    // An empty file would only stand in the way of the next attempt.
    if let Some(path) = args.output.as_ref().filter(|_| result.is_err() && documents == 0 && !args.resume) {
        discard(path);
    }
    result.map(|_| Answered { earlier: written.documents, now: documents - written.documents })
}

fn open_output(args: &Args, rules: &str, feed: &mut Feed) -> Result<(Box<dyn Write>, Written)> {
    let Some(path) = &args.output else { return Ok((Box::new(stdout()), Written::default())) };
    if !args.resume {
        return Ok((Box::new(begin(path, rules)?), Written::default()));
    }
    let mut resume = Resume::open(path, args.to)?;
    while let Some((document, end)) = feed.next(None)? {
        if !resume.holds(&document.record.text)? {
            feed.held = Some((document, end));
            break;
        }
        feed.passed = end;
    }
    let (file, written) = resume.finish(rules)?;
    Ok((Box::new(file), written))
}

fn progress_bar(size: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{spinner} {wide_bar} {percent:>3}% {msg}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} in {elapsed}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_message("0 documents"))
}

struct Job<'a, 'e> {
    extract: &'a mut Extract<'e>,
    writer: Writer<BufWriter<Box<dyn Write>>>,
    bar: ProgressBar,
    shares_screen: bool,
    documents: usize,
}

impl Job<'_, '_> {
    fn drain(&mut self, feed: &mut Feed, patience: Option<Duration>) -> Result<()> {
        while let Some(first) = feed.next(None)? {
            let length = |(document, _): &Item| document.record.text.chars().count();
            let mut total = length(&first);
            let mut batch = vec![first];
            // What came before a faulty record is answered before the fault is reported.
            let mut fault = Ok(());
            while total < BATCH && batch.len() < BATCH_DOCUMENTS {
                let Ok(Some(item)) = feed.next(patience).map_err(|error| fault = Err(error)) else { break };
                if total + length(&item) > 2 * BATCH {
                    feed.held = Some(item);
                    break;
                }
                total += length(&item);
                batch.push(item);
            }
            let answers = match &batch[..] {
                [(document, end)] if total > 2 * BATCH => {
                    vec![self.answer_long(&document.record.text, *end)?]
                }
                _ => self
                    .answer(&batch.iter().map(|(document, _)| &*document.record.text).collect::<Vec<_>>())?,
            };
            self.write(batch, answers)?;
            fault?;
        }
        Ok(())
    }

    fn answer(&mut self, texts: &[&str]) -> Result<Vec<Record>> {
        let answers = (self.extract)(texts)?;
        ensure!(answers.len() == texts.len(), "{} texts got {} answers", texts.len(), answers.len());
        // Not before now, or it would draw over the bars of a model that is still loading.
        self.bar.enable_steady_tick(Duration::from_millis(200));
        Ok(answers)
    }

    /// A few passages at a time, which bounds the model's memory and keeps the bar moving.
    fn answer_long(&mut self, text: &str, end: u64) -> Result<Record> {
        let mut batches: Vec<Vec<Span>> = Vec::new();
        for passage in data::passages(text) {
            match batches.last_mut() {
                Some(batch) if batch[0].cover(passage).len() <= BATCH + BATCH / 2 => batch.push(passage),
                _ => batches.push(vec![passage]),
            }
        }
        let slicer = Slicer::new(text);
        let step = end.saturating_sub(self.bar.position()) / batches.len().max(1) as u64;
        let mut whole = Record::default();
        for batch in batches {
            let texts: Vec<_> = batch.iter().map(|&passage| slicer.slice(passage)).collect();
            for (answer, passage) in self.answer(&texts)?.into_iter().zip(batch) {
                whole.absorb(answer, passage.start);
            }
            self.bar.inc(step);
        }
        Ok(whole)
    }

    fn write(&mut self, batch: Vec<Item>, answers: Vec<Record>) -> Result<()> {
        self.documents += batch.len();
        self.bar.set_message(format!("{} documents", self.documents));
        self.bar.set_position(batch.last().map_or(0, |(_, end)| *end));
        let write = || {
            for ((document, _), answer) in batch.into_iter().zip(answers) {
                self.writer.write(Document {
                    record: Record { text: document.record.text, ..answer },
                    ..document
                })?;
            }
            self.writer.flush()
        };
        if self.shares_screen { self.bar.suspend(write) } else { write() }.context("cannot write the output")
    }
}
