//! `bcl data`: says what an annotated file holds, or converts it.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use crate::data::write::{Target, Writer, Written};
use crate::data::{self, Dataset, Document, Kind, Record, Slicer, excerpt, printable};

const EXAMPLES: usize = 3;
/// With fewer mentions than this, a label's rules are little better than guesses.
const RARE: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Annotated data in any format, or a folder of brat files
    file: PathBuf,
    /// Convert to this format instead of summarising
    #[arg(long, value_name = "FORMAT", value_enum)]
    to: Option<Target>,
    /// Write the converted data to this new file instead of standard output
    #[arg(long, short, value_name = "PATH", requires = "to")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    match args.to {
        Some(target) => convert(args, target),
        None => summarise(&args.file, &data::load(&args.file)?, &mut stdout().lock()),
    }
}

fn convert(args: &Args, target: Target) -> Result<()> {
    let mut documents = Vec::new();
    let Dataset { records, notes, .. } =
        Dataset::with_fields(&args.file, |document| documents.push(document))?;
    notes.iter().for_each(|note| super::log::note(note));
    let out: Box<dyn Write> = match &args.output {
        Some(path) => Box::new(data::create(path)?),
        None => Box::new(stdout().lock()),
    };
    let relations = records.iter().any(|record| !record.relations.is_empty());
    let mut writer = Writer::new(BufWriter::new(out), target, relations, Written::default());
    for (record, document) in records.into_iter().zip(documents) {
        writer.write(Document { record, ..document })?;
    }
    writer.finish()?.inspect(|note| super::log::note(note));
    Ok(())
}

/// For each label, how often each example occurs.
type Tally<'a> = BTreeMap<&'a str, HashMap<String, usize>>;

fn summarise(path: &Path, Dataset { records, format, notes }: &Dataset, out: &mut impl Write) -> Result<()> {
    let (mut entities, mut relations) = (Tally::new(), Tally::new());
    for record in records {
        let slicer = Slicer::new(&record.text);
        let mention = |index: usize| excerpt(slicer.slice(record.entities[index].span));
        for (index, entity) in record.entities.iter().enumerate() {
            *entities.entry(&entity.label).or_default().entry(mention(index)).or_default() += 1;
        }
        for relation in &record.relations {
            let example = format!("{} → {}", mention(relation.head), mention(relation.tail));
            *relations.entry(&relation.label).or_default().entry(example).or_default() += 1;
        }
    }
    let sum = |count: fn(&Record) -> usize| records.iter().map(count).sum::<usize>();
    writeln!(out, "{}: {format}", printable(&path.display().to_string()))?;
    let figures = [
        ("records", records.len()),
        ("passages", sum(|record| record.passages().len())),
        ("records with no mention", sum(|record| record.entities.is_empty().into())),
        ("entities", sum(|record| record.entities.len())),
        ("entities that overlap an earlier one", sum(overlapping)),
        ("entities with no place in the text", sum(|record| unplaced(record, Kind::Entity))),
        ("relations", sum(|record| record.relations.len())),
        ("relations with no place in the text", sum(|record| unplaced(record, Kind::Relation))),
    ];
    for (what, count) in figures.into_iter().filter(|&(what, count)| count > 0 || what == "entities") {
        writeln!(out, "{count:>9}  {what}")?;
    }
    table("Entity labels", &entities, out)?;
    table("Relation labels", &relations, out)?;

    let notes: Vec<String> = notes.iter().cloned().chain(doubts(records, [&entities, &relations])).collect();
    if !notes.is_empty() {
        writeln!(out, "\nWorth a look")?;
    }
    Ok(notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))?)
}

fn unplaced(record: &Record, kind: Kind) -> usize {
    record.unplaced.iter().filter(|unplaced| unplaced.kind == kind).count()
}

fn overlapping(record: &Record) -> usize {
    let mut spans: Vec<_> = record.entities.iter().map(|entity| entity.span).collect();
    spans.sort();
    let (mut reached, mut count) = (0, 0);
    for span in spans {
        count += usize::from(span.start < reached);
        reached = span.end.max(reached);
    }
    count
}

fn total(examples: &HashMap<String, usize>) -> usize {
    examples.values().sum()
}

fn table(title: &str, tally: &Tally, out: &mut impl Write) -> Result<()> {
    let Some(width) = tally.keys().map(|label| printable(label).width()).max() else { return Ok(()) };
    writeln!(out, "\n{title}")?;
    let mut rows: Vec<_> = tally.iter().collect();
    rows.sort_by_cached_key(|(_, examples)| std::cmp::Reverse(total(examples)));
    for (label, examples) in rows {
        let mut commonest: Vec<_> = examples.iter().collect();
        commonest.sort_unstable_by_key(|&(example, count)| (std::cmp::Reverse(count), example));
        let shown: Vec<&str> = commonest.iter().take(EXAMPLES).map(|(example, _)| example.as_str()).collect();
        let label = printable(label);
        let padding = " ".repeat(width - label.width());
        writeln!(out, "{:>9}  {label}{padding}  {}", total(examples), shown.join(" · "))?;
    }
    Ok(())
}

/// What only shows in the file as a whole.
fn doubts(records: &[Record], tallies: [&Tally; 2]) -> Vec<String> {
    let mut doubts = Vec::new();
    let mut first = HashMap::new();
    let (mut repeats, mut conflicts) = (0, 0);
    for record in records {
        let earlier: &Record = first.entry(&record.text).or_insert(record);
        if !std::ptr::eq(earlier, record) {
            repeats += 1;
            conflicts += usize::from(earlier != record);
        }
    }
    if repeats > 0 {
        doubts.push(format!(
            "records that repeat an earlier text: {repeats}, of which {conflicts} with other annotations"
        ));
    }
    for tally in tallies {
        let rare: Vec<&str> =
            tally.iter().filter(|(_, examples)| total(examples) < RARE).map(|(label, _)| *label).collect();
        if !rare.is_empty() {
            doubts.push(format!("labels with fewer than {RARE} examples: {}", rare.join(", ")));
        }
    }
    doubts
}
