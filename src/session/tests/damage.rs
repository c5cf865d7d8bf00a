//! Journals, packs, rules files and caches that have been damaged, or made by somebody else.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::changes::assert_orderly;
use super::gesture::{Gesture, gestures};
use super::{Live, RUN, cases, files, pretend, unpack};
use crate::engine::{Device, Hardware};
use crate::export::{self, Format};
use crate::session::*;

const SCRAPS: [&str; 16] = [
    "",
    "0",
    "1",
    "7",
    "-1",
    "4294967295",
    "18446744073709551615",
    "1e38",
    "1e-46",
    "null",
    "[]",
    "{}",
    "\"",
    "\n",
    "\0\0\0\0",
    "&a [*a]",
];

#[derive(Clone, Debug)]
enum Mutation {
    Byte(Index, u8),
    Insert(Index, &'static str),
    /// Most changed bytes only break the syntax; a changed number reaches what lies behind it.
    Number(Index, &'static str),
    Cut(Index, Index),
    DropLine(Index),
    CopyLine(Index, Index),
}

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let (at, scrap) = (any::<Index>, || select(&SCRAPS[..]));
    let mutation = prop_oneof![
        1 => (at(), any::<u8>()).prop_map(|(at, byte)| Mutation::Byte(at, byte)),
        1 => (at(), scrap()).prop_map(|(at, scrap)| Mutation::Insert(at, scrap)),
        8 => (at(), scrap()).prop_map(|(at, scrap)| Mutation::Number(at, scrap)),
        1 => (at(), at()).prop_map(|(from, to)| Mutation::Cut(from, to)),
        2 => at().prop_map(Mutation::DropLine),
        2 => (at(), at()).prop_map(|(from, to)| Mutation::CopyLine(from, to)),
    ];
    prop::collection::vec(mutation, 1..3)
}

fn mutated(original: &[u8], mutations: &[Mutation]) -> Vec<u8> {
    let mutate = |bytes: Vec<u8>, mutation: &Mutation| {
        let place = |at: &Index| at.index(bytes.len() + 1);
        let splice = |from: usize, to: usize, new: &[u8]| {
            [&bytes[..from], new, &bytes[to.min(bytes.len())..]].concat()
        };
        let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').chain([&[][..]]).collect();
        match mutation {
            Mutation::Byte(at, byte) => splice(place(at), place(at) + 1, &[*byte]),
            Mutation::Insert(at, scrap) => splice(place(at), place(at), scrap.as_bytes()),
            Mutation::Number(at, scrap) => {
                let starts = (1..bytes.len())
                    .filter(|&at| bytes[at].is_ascii_digit() && b":[, ".contains(&bytes[at - 1]));
                let start = *at.get(&starts.chain([0]).collect::<Vec<_>>());
                let digits = bytes[start..].iter().take_while(|byte| b"0123456789.".contains(byte)).count();
                splice(start, start + digits, scrap.as_bytes())
            }
            Mutation::Cut(from, to) => splice(place(from).min(place(to)), place(from).max(place(to)), &[]),
            Mutation::DropLine(at) => {
                lines.remove(at.index(lines.len()));
                lines.concat()
            }
            Mutation::CopyLine(from, to) => {
                lines.insert(to.index(lines.len()), *from.get(&lines));
                lines.concat()
            }
        }
    };
    mutations.iter().fold(original.to_vec(), mutate)
}

static JOURNAL: LazyLock<Vec<u8>> = LazyLock::new(|| Recording::to_bytes(&RUN.entries).unwrap());

/// The run's journal with no sums, as someone who meant to alter it would leave it.
static UNSEALED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let lines = RUN.entries.iter().map(|entry| serde_json::to_string(entry).unwrap() + "\n");
    [Recording::to_bytes(&[]).unwrap(), lines.collect::<String>().into_bytes()].concat()
});

/// Whatever opens can be shown, exported and curated.
fn exercise(Recording { entries, mut state, .. }: Recording, gestures: &[Gesture]) {
    Format::all().iter().for_each(|&format| drop(export::render(format, &entries, &state, None)));
    if state.outcome().is_some() && !state.history.is_empty() && !state.rules.rules.is_empty() {
        for gesture in gestures {
            let change = gesture.change(&state);
            let _ = (state.preview(&change), pretend(&mut state, &change));
        }
    }
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn damage_to_a_journal_is_named_by_its_line_and_what_precedes_it_is_kept(mutations in mutations()) {
        let bytes = mutated(&JOURNAL, &mutations);
        let same = bytes.iter().zip(JOURNAL.iter()).take_while(|(a, b)| a == b);
        let sound_lines = same.filter(|(byte, _)| **byte == b'\n').count();
        match Recording::parse("j", &bytes) {
            Err(error) => prop_assert!(sound_lines < 2, "{error:#}"),
            Ok(Recording { entries, damage, .. }) => {
                prop_assert!(entries.len() + 1 >= sound_lines && RUN.entries.starts_with(&entries));
                let has_more = bytes.iter().filter(|&&byte| byte == b'\n').count() > entries.len() + 1;
                let named = damage.as_ref().and_then(|damage| damage.split(':').next());
                prop_assert_eq!(named.map(str::to_owned), has_more.then(|| format!("j, line {}", entries.len() + 2)));
            }
        }
    }

    #[test]
    fn an_altered_journal_is_refused_or_harmless(mutations in mutations(), gestures in gestures(3)) {
        if let Ok(recording) = Recording::parse("j", &mutated(&UNSEALED, &mutations)) {
            exercise(recording, &gestures);
        }
    }

    #[test]
    fn a_mutated_rules_file_names_its_line_or_is_sound(mutations in mutations()) {
        let bytes = mutated(rules_file::write(&RUN.state.rules).unwrap().as_bytes(), &mutations);
        let (mut state, yaml) = (RUN.state.clone(), String::from_utf8_lossy(&bytes).into_owned());
        match pretend(&mut state, &Change::Import { name: "r".to_owned(), yaml }) {
            Ok(()) => assert_orderly(&state.rules),
            Err(error) => prop_assert!(error.is::<NoChange>() || error.to_string().starts_with("r, line "), "{error:#}"),
        }
    }
}

#[test]
fn a_mutated_pack_is_refused_by_name_or_extracts() {
    let (session, folder) = (RUN.copy(RUN.entries.len()), tempfile::tempdir().unwrap());
    let pack = Pack::open(session.path()).unwrap();
    let (files, hardware) =
        (pack.files().unwrap(), Hardware { device: Device::default(), precision: pack.precision() });
    let extractor = std::cell::RefCell::new(pack.load(None, hardware, Arc::new(|_, _| {})).unwrap());
    proptest!(cases(120), |(victim in 0..files.len(), mutations in mutations())| {
        for (at, (name, text)) in files.iter().enumerate() {
            let mutations = if at == victim { &mutations[..] } else { &[] };
            std::fs::write(folder.path().join(name), mutated(text.as_bytes(), mutations)).unwrap();
        }
        match Pack::open(folder.path()) {
            Err(error) => prop_assert!(format!("{error:#}").contains(files[victim].0), "{error:#}"),
            Ok(pack) => {
                let mut extractor = extractor.borrow_mut();
                extractor.pack = pack;
                if let Err(error) = extractor.extract(&["Ada ate soup."]) {
                    prop_assert!(error.to_string().contains("does not fit"), "{error:#}");
                }
            }
        }
    });
}

fn finish(folder: &Path) -> State {
    let mut live = Live::start(Session::open(folder).unwrap(), Options::default());
    live.settle();
    live.quit()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..cases(5) })]

    #[test]
    fn a_mutated_cache_costs_only_time(mutations in mutations()) {
        let folder = RUN.copy(RUN.until(3));
        let mut cache = files(&folder.path().join("cache"));
        prop_assert!(!cache.is_empty());
        cache.iter_mut().for_each(|(_, bytes)| *bytes = mutated(bytes, &mutations));
        unpack(&cache, &folder.path().join("cache"));
        prop_assert!(finish(folder.path()).history == RUN.state.history);
    }
}

#[test]
fn a_torn_last_line_is_dropped_and_written_over() {
    let (folder, last) = (RUN.copy(RUN.entries.len()), RUN.entries.len() - 1);
    let (path, whole) =
        (folder.path().join(journal::FILE), Recording::to_bytes(&RUN.entries[..last]).unwrap().len());
    for length in whole..JOURNAL.len() {
        let Recording { entries, damage, .. } = Recording::parse("j", &JOURNAL[..length]).unwrap();
        assert_eq!((entries.len(), damage), (last, None));
    }
    std::fs::write(&path, &JOURNAL[..JOURNAL.len() - 9]).unwrap();
    let state = finish(folder.path());
    assert_eq!((&state.phase, &state.rules), (&Phase::Finished, &RUN.state.rules));
    assert!(Recording::read(&path).unwrap().whole().unwrap() == state);
}

#[test]
fn a_journal_survives_having_its_line_ends_converted() {
    let converted = String::from_utf8(JOURNAL.clone()).unwrap().replace('\n', "\r\n");
    assert!(Recording::parse("j", converted.as_bytes()).unwrap().whole().unwrap() == RUN.state);
}

#[test]
fn a_revision_cannot_lead_out_of_the_model_cache() {
    let revision = RUN.state.model.revision.as_ref().unwrap();
    let journal = String::from_utf8(UNSEALED.clone()).unwrap().replace(revision, "../../elsewhere");
    assert!(Recording::parse("j", journal.as_bytes()).unwrap().damage.unwrap().contains("does not fit"));

    let (session, folder) = (RUN.copy(RUN.entries.len()), tempfile::tempdir().unwrap());
    for (name, text) in Pack::open(session.path()).unwrap().files().unwrap() {
        std::fs::write(folder.path().join(name), text.replace(revision, "../../elsewhere")).unwrap();
    }
    assert!(Pack::open(folder.path()).err().unwrap().to_string().contains("not a model's revision"));
}
