//! A session, a pack and a rules file of each released format, which every later release must open.

use std::path::{Path, PathBuf};

use super::{RUN, files, unpack};
use crate::data::{Kind, Record};
use crate::export::{self, Format};
use crate::filter::NONE;
use crate::session::*;

fn kept(format: u32) -> PathBuf {
    PathBuf::from(format!("{}/tests/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR")))
}

#[test]
fn the_samples_of_every_format_open_without_a_model() {
    for folder in (1..=FORMAT).map(kept) {
        let Recording { entries, state, damage } = Recording::read(&folder.join("session")).unwrap();
        assert_eq!((damage, &state.phase), (None, &Phase::Finished));
        assert!((state.outcome().unwrap().standing.f1 - state.standing.unwrap().f1).abs() < 0.01);
        assert!(state.rules.twin(Kind::Entity, "sea port").unwrap().pinned);
        assert_eq!((state.examples.len(), state.rules.vetoes.len(), state.redo.len()), (1, 1, 1));
        training_sample(Some(&folder.join("session")), &state).unwrap();
        for &format in Format::all().iter().filter(|format| !format.is_folder()) {
            export::render(format, &entries, &state, None).unwrap();
        }

        let [pack, session] =
            ["pack", "session"].map(|name| Pack::open(&folder.join(name)).unwrap().files().unwrap());
        assert!(pack == session);

        let yaml = rules_file::load(&folder.join("rules.yaml")).unwrap();
        assert!(state.plan(&Change::Import { name: String::new(), yaml }).unwrap_err().is::<NoChange>());
    }
}

/// Only for a format that has not been released.
#[test]
#[ignore = "writes into tests/fixtures"]
fn remake_the_samples_of_this_format() {
    let (folder, mut live) = RUN.reopen(RUN.entries.len());
    let (rules, dev) = (&RUN.state.rules, &RUN.state.dev);
    let label = |name| rules.label(Kind::Entity, name).unwrap();
    let [set, hero, talent] = ["SET", "HERO", "TALENT"].map(|name| rules.heaviest(label(name)));
    let passage = dev.iter().position(|record| !record.relations.is_empty()).unwrap();
    let example = Record { text: format!("{} Twice.", dev[passage].text), ..dev[passage].clone() };
    for change in [
        Change::Add { label: label("SET"), text: "harbour".to_owned() },
        Change::Edit { rule: RUN.state.next_id, text: "sea port".to_owned() },
        Change::Weigh { rule: set[0].id, weight: 0.4 },
        Change::Veto { label: label("HERO"), text: hero[hero.len() - 1].text.to_string() },
        Change::Move { rule: talent[talent.len() - 1].id, label: label(NONE) },
        Change::Threshold { kind: Kind::Entity, score: 0.31 },
        Change::Mention { text: "scene".to_owned(), is: Some(false) },
        Change::Correct { passage, record: Record { relations: Vec::new(), ..dev[passage].clone() } },
        Change::Example(example),
        Change::Undo,
        Change::Redo,
        Change::Pin { rule: talent[0].id, pinned: true },
        Change::Undo,
    ] {
        live.change(change).unwrap();
    }
    let (state, target) = (live.quit(), kept(FORMAT));
    let _ = std::fs::remove_dir_all(&target);
    // Earlier gates serve only forks, which can fit them again.
    let gate = format!("gate-{:016x}.json", state.gating.as_ref().unwrap().gate);
    let is_kept = |(path, _): &&(PathBuf, _)| {
        ["events.jsonl", "train-1.json", "finder-1.json", &gate].iter().any(|name| path == Path::new(name))
    };
    unpack(files(folder.path()).iter().filter(is_kept), &target.join("session"));
    for (format, name) in [(Format::Pack, "pack"), (Format::Rules, "rules.yaml")] {
        export::write(format, &[], &state, Some(folder.path()), &target.join(name)).unwrap();
    }
}
