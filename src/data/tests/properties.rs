use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::formats::{ENTITIES_ONLY, WITH_RELATIONS};
use super::*;
use crate::data::write::{Target, Writer, Written};

const WORDS: &[&str] =
    &["Ada", "ran", "Mr.", "home.", "🎉", "東京。", "\"", "é", "#", "O", "a,b", "\u{202e}", "x\x1b"];
const SPACES: &[&str] = &[" ", " ", " ", " ", "", "\n", "\r\n", "\n\n", "\t"];
const DAMAGE: &[&str] = &[
    "",
    "\"",
    "[",
    "]",
    "{",
    ",",
    "\n",
    "\t",
    " ",
    "-",
    "9",
    "99999999999999999999",
    "null",
    "🎉",
    ";",
    "O",
];

/// Mentions are runs of whole words, and may overlap.
fn any_record(words: usize) -> impl Strategy<Value = Record> {
    let parts = (
        vec((select(WORDS), select(SPACES)), 1..words),
        vec(any::<(Index, u8, bool)>(), 0..8),
        vec(any::<(Index, Index)>(), 0..4),
    );
    parts.prop_map(|(words, marks, links)| {
        let (mut text, mut spans) = (String::new(), Vec::new());
        for (word, space) in words {
            let start = text.chars().count();
            spans.push((start, start + word.chars().count()));
            text.extend([word, space]);
        }
        let mark = |(first, length, which): (Index, u8, bool)| {
            let first = first.index(spans.len());
            let last = (first + usize::from(length % 3)).min(spans.len() - 1);
            (spans[first].0, spans[last].1, if which { "PER" } else { "two words" })
        };
        let entities = Vec::from_iter(marks.into_iter().map(mark).collect::<indexmap::IndexSet<_>>());
        let count = entities.len();
        let links = links
            .iter()
            .filter(|_| count > 0)
            .map(|(head, tail)| (head.index(count), tail.index(count), "to"));
        record(&text, &entities, &Vec::from_iter(links.collect::<indexmap::IndexSet<_>>()))
    })
}

fn written(records: &[Record], target: Target, relations: bool) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, target, relations, Written::default());
    records
        .iter()
        .for_each(|record| writer.write(Document { record: record.clone(), ..Document::default() }).unwrap());
    writer.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

fn names() -> impl Iterator<Item = &'static str> {
    WITH_RELATIONS.iter().chain(&ENTITIES_ONLY).map(|(name, _)| *name).chain(["triples.json"])
}

fn visible(text: &str) -> String {
    text.split_whitespace().collect()
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn damaged_files_give_an_error_or_sound_records(edits in vec((any::<Index>(), 0..3usize, select(DAMAGE)), 1..4)) {
        for name in names() {
            let (name, copy) = if name == "brat" { ("brat/1.ann", "brat.ann") } else { (name, "data") };
            let folder = tempfile::tempdir().unwrap();
            std::fs::copy(fixture("formats/brat/1.txt"), folder.path().join("brat.txt")).unwrap();
            let mut bytes = std::fs::read(fixture(&format!("formats/{name}"))).unwrap();
            for (at, length, damage) in &edits {
                let at = at.index(bytes.len());
                bytes.splice(at..(at + length).min(bytes.len()), damage.bytes());
            }
            std::fs::write(folder.path().join(copy), bytes).unwrap();
            for record in load(&folder.path().join(copy)).into_iter().flat_map(|dataset| dataset.records) {
                let (length, count) = (record.text.chars().count(), record.entities.len());
                prop_assert!(record.entities.iter().all(|entity| !entity.span.is_empty() && entity.span.end <= length));
                prop_assert!(record.relations.iter().all(|relation| relation.head.max(relation.tail) < count));
            }
        }
    }

    #[test]
    fn what_is_written_reads_back(records in vec(any_record(20), 1..4)) {
        for target in [Target::Jsonl, Target::Doccano, Target::LabelStudio] {
            let text = written(&records, target, true);
            prop_assert!(text.lines().all(|line| printable(line) == line));
            let read = parse("written", &text).unwrap();
            // doccano does not say what its offsets count, and half a word can mislead.
            if !read.notes.iter().any(|note| note.contains("better than the usual")) {
                prop_assert_eq!(&read.records, &records);
            }
        }
    }

    #[test]
    fn columns_keep_every_word_and_a_lone_mention(mut source in any_record(20)) {
        source.entities.truncate(1);
        source.relations.clear();
        let records = [record("It rained .", &[], &[]), source];
        let read = parse("written", &written(&records, Target::Conll, false)).unwrap().records;
        let shown = |text: String| printable(&visible(&text)).into_owned();
        let words = |records: &[Record]| shown(records.iter().map(|record| &*record.text).collect());
        prop_assert_eq!(words(&read), words(&records));
        prop_assert_eq!(shown(mentions(&read).concat()), shown(mentions(&records).concat()));
    }

    #[test]
    fn passages_are_short_trimmed_and_cover_the_text(text in "([a-zA-Z東]{1,400}|[ .。\"\n,]{1,4}){0,30}") {
        let pieces: Vec<&str> = passages(&text).into_iter().map(|span| span.of(&text)).collect();
        prop_assert!(pieces.iter().all(|piece| piece.trim() == *piece && (1..=1000).contains(&piece.chars().count())));
        prop_assert_eq!(visible(&pieces.concat()), visible(&text));
    }

    #[test]
    fn passages_keep_every_annotation(record in any_record(600)) {
        let (parts, whole) = (record.passages(), [record]);
        let sorted = |records| std::collections::BTreeSet::from_iter(mentions(records));
        prop_assert_eq!(sorted(&parts[..]), sorted(&whole));
        for kind in [Kind::Entity, Kind::Relation] {
            prop_assert_eq!(Score::of(&parts, &[], kind).total, Score::of(&whole, &[], kind).total);
        }
    }

    #[test]
    fn mistakes_account_for_the_score(gold in any_record(4), predicted in any_record(4)) {
        let (gold, predicted) = ([gold], [predicted]);
        for kind in [Kind::Entity, Kind::Relation] {
            let (counts, found) = (Score::of(&gold, &predicted, kind).total, mistakes(&gold, &predicted, kind));
            let without = |class| found.iter().filter(|mistake| mistake.class != class).count() as u32;
            prop_assert_eq!(without(MistakeClass::Spurious), counts.gold - counts.hits);
            prop_assert_eq!(without(MistakeClass::Missed), counts.predicted - counts.hits);
        }
    }
}
