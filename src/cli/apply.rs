//! `bcl apply`: streams documents through an extractor and writes one answer for each.

use std::io::{BufWriter, IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::data::stream::Inputs;
use crate::data::write::{Resume, Target, Writer, Written, lock};
use crate::data::{self, Document, Record, Slicer, Span};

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
    pub source: PathBuf,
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
}

#[derive(Clone, Copy, Debug)]
struct Shard {
    number: usize,
    of: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parse = || {
            let (number, of) = text.split_once('/')?;
            Some(Shard { number: number.parse().ok()?, of: of.parse().ok()? })
        };
        parse()
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected I/N with I from 1 to N, such as 2/8")
    }
}

type Extract<'a> = dyn FnMut(&[&str]) -> Result<Vec<Record>> + 'a;
/// A document and the bytes of input up to its end.
type Item = (Document, u64);

/// `extract` answers whole texts with one record each. It is first called after every argument is checked.
pub fn run(
    args: &Args,
    relations: bool,
    extract: &mut dyn FnMut(&[&str]) -> Result<Vec<Record>>,
) -> Result<()> {
    let inputs = Inputs::find(&args.inputs, args.output.as_deref())?;
    inputs.notes.iter().for_each(|note| super::log::note(note));
    let is_typed = inputs.is_typed();
    if is_typed {
        eprintln!("Type a text and press Enter. Ctrl-D ends.");
    }
    let size = inputs.size();
    let mut feed = Feed::start(inputs, args.shard);
    let (out, written) = open_output(args, &mut feed)?;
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
    let documents = job.documents;
    let result = result.and_then(|()| Ok(job.writer.finish()?.inspect(|note| super::log::note(note))));
    match (&args.output, &result) {
        (Some(path), Ok(_)) => eprintln!("{} holds the answers to {documents} documents", path.display()),
        // An empty file would only stand in the way of the next attempt.
        (Some(path), Err(_)) if documents == 0 && !args.resume => drop(std::fs::remove_file(path)),
        _ => {}
    }
    result.map(drop)
}

fn open_output(args: &Args, feed: &mut Feed) -> Result<(Box<dyn Write>, Written)> {
    let Some(path) = &args.output else { return Ok((Box::new(stdout()), Written::default())) };
    if !args.resume {
        ensure!(
            !path.exists(),
            "{} already exists: add --continue to go on with it, or choose another name",
            path.display()
        );
        let file = data::create(path)?;
        lock(&file, path)?;
        return Ok((Box::new(file), Written::default()));
    }
    let mut resume = Resume::open(path, args.to)?;
    while let Some((document, end)) = feed.next(None)? {
        if !resume.holds(&document.record.text)? {
            feed.held = Some((document, end));
            break;
        }
        feed.passed = end;
    }
    let (file, written) = resume.finish()?;
    if written.documents > 0 {
        eprintln!("continuing after {} documents", written.documents);
    }
    Ok((Box::new(file), written))
}

fn progress_bar(size: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{spinner} {wide_bar} {percent:>3}% {msg}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} in {elapsed}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_message("0 documents"))
}

/// One shard's documents. They are read on another thread, as a read from a pipe cannot time out.
struct Feed {
    items: Receiver<Result<Item>>,
    reader: Option<JoinHandle<()>>,
    /// Taken from the thread, and still to be done.
    held: Option<Item>,
    /// The bytes of input that an earlier run dealt with.
    passed: u64,
}

impl Feed {
    fn start(inputs: Inputs, shard: Shard) -> Feed {
        let (sender, items) = sync_channel(2);
        let reader = std::thread::spawn(move || {
            let mut turns = (1..=shard.of).cycle();
            let offer = |document, end| {
                turns.next() != Some(shard.number) || sender.send(Ok((document, end))).is_ok()
            };
            // If nobody listens, the job has already ended with an error of its own.
            if let Err(error) = inputs.read(offer) {
                sender.send(Err(error)).ok();
            }
        });
        Feed { items, reader: Some(reader), held: None, passed: 0 }
    }

    /// None at the end of the input, or after `patience`.
    fn next(&mut self, patience: Option<Duration>) -> Result<Option<Item>> {
        if let Some(item) = self.held.take() {
            return Ok(Some(item));
        }
        match self.items.recv_timeout(patience.unwrap_or(Duration::MAX)) {
            Ok(item) => item.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let ended_well = self.reader.take().is_none_or(|reader| reader.join().is_ok());
                ensure!(ended_well, "reading the input stopped before its end");
                Ok(None)
            }
        }
    }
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
        let mut parts: Vec<Span> = Vec::new();
        for passage in data::passages(text) {
            match parts.last_mut() {
                Some(part) if part.cover(passage).len() <= BATCH + BATCH / 2 => part.end = passage.end,
                _ => parts.push(passage),
            }
        }
        let slicer = Slicer::new(text);
        let step = end.saturating_sub(self.bar.position()) / parts.len().max(1) as u64;
        let mut whole = Record::default();
        for part in parts {
            self.answer(&[slicer.slice(part)])?
                .into_iter()
                .for_each(|answer| whole.absorb(answer, part.start));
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

#[cfg(test)]
mod tests;
