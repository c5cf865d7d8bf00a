//! What holds on every screen.

use crossterm::event::{Event, MouseButton, MouseEventKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Journal, LARGE, SMALL, Stage, curated};
use crate::data::{Entity, Kind, Record, Relation, Span, printable};
use crate::tui::paint::width;

const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

fn tricky_texts() -> Vec<String> {
    let lines = include_str!("../../../tests/fixtures/tricky/texts.jsonl").lines();
    let texts = lines.map(|line| serde_json::from_str::<Record>(line).unwrap().text);
    texts.chain(["\u{202e}desrever si sihT".to_owned()]).collect()
}

/// The tricky texts as sentences with nested, related mentions, as rules, and as a label.
fn tricky() -> Journal {
    let (texts, outer) = (tricky_texts(), "\x1b[31m東京");
    let record = |text: &String| {
        let end = text.chars().count();
        let entity =
            |start, end, label: &str| Entity { span: Span { start, end }, label: label.into(), reason: None };
        let mut record = Record { text: text.clone(), ..Record::default() };
        if end > 12 {
            record.entities = vec![entity(0, 9, outer), entity(2, 5, "INNER"), entity(end - 3, end, "INNER")];
            record.relations = vec![Relation { head: 0, tail: 2, label: "LINK".into(), reason: None }];
        }
        record
    };
    let phrases = |label: &str| texts.iter().map(|text| format!("{text}{}", label.len())).collect();
    let mut journal = Journal::new(texts.iter().map(record).collect(), Kind::Relation, phrases);
    journal.iterate(3).review();
    journal
}

#[track_caller]
fn assert_is_text(stage: &mut Stage) {
    let screen = stage.text();
    for line in screen.lines() {
        assert!(printable(line) == line && width(line) <= stage.size.0.into(), "{screen}");
    }
}

#[test]
fn tricky_texts_stay_text() {
    let mut stage = Stage::live(&tricky());
    insta::assert_snapshot!("tricky", stage.press("]]").settled());
    for size in [SMALL, LARGE] {
        stage.size = size;
        for keys in ["1g", "e", "v", "b", "o", "2", "c", "o", "F", "4", "\tj"] {
            stage.press(keys);
            for _ in 0..14 {
                assert_is_text(stage.press("j"));
            }
            stage.press("\x1b\x1b");
        }
        for text in tricky_texts() {
            for keys in ["1a", "1/", "3i"] {
                assert_is_text(stage.press(keys).send(Event::Paste(text.clone())));
                stage.press("\x1b");
            }
        }
    }
}

#[test]
fn a_replay_shows_what_the_live_run_showed_whichever_way_it_got_there() {
    let mut journal = curated(Kind::Entity);
    journal.push(crate::session::Event::Resampled);
    let rules = |screen: String| screen.lines().skip(1).take(10).collect::<Vec<_>>().join("\n");
    let live = rules(Stage::live(&journal).settled());
    // Far enough for a seek to start from a stored state.
    let mut stage = Stage::replay(journal.iterate(60));
    assert_eq!(rules(stage.press(&"<".repeat(60)).text()), live);
    assert_eq!(rules(stage.press("0>>>>>>>>").text()), live);
    assert_eq!(rules(stage.press("..,,").text()), live);
}

#[test]
fn the_mouse_selects_scrolls_switches_screens_and_scrubs() {
    let journal = curated(Kind::Entity);
    let (mut clicked, mut pressed) = (Stage::replay(&journal), Stage::replay(&journal));
    clicked.point(CLICK, (5, 4)).point(MouseEventKind::ScrollDown, (50, 5));
    assert_eq!(clicked.text(), pressed.press("]j").text());
    assert_eq!(clicked.point(CLICK, (14, 1)).text(), pressed.press("2").text());
    assert_eq!(clicked.point(CLICK, (9, 22)).text(), pressed.press("0").text());
}

#[test]
fn a_change_that_cannot_be_made_is_explained_and_changes_nothing() {
    let mut journal = curated(Kind::Entity);
    journal.push(crate::session::Event::Resampled);
    let mut stage = Stage::live(&journal);
    for (keys, why) in [
        ("a\r", "a rule cannot be empty"),
        ("aSoup-Kitchens\r", "already a rule of CRAFT"),
        ("aSoups\r", "is vetoed"),
    ] {
        assert!(stage.press(keys).text().contains(why), "{}", stage.text());
        stage.press("\x1b");
    }
    for _ in 0..2 {
        assert!(stage.press("/hero\rgvv").settled().contains("✓ vetoed"));
        stage.press("\x1b");
    }
    assert!(stage.press("/hero\rgv").settled().contains("HERO would have no rule left"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 24, ..Config::default() })]

    /// Without the keys that write to the current folder.
    #[test]
    fn no_keys_clicks_or_sizes_break_it(
        is_live: bool,
        steps in prop::collection::vec(("[1-4jklhgGo\t\r\x1b/?,.<>$0+pevamwuUFbctdr\\[\\]{}]{6}", 0..130u16, 0..50u16, 0..8), 30),
    ) {
        let mut stage = if is_live { Stage::live(&tricky()) } else { Stage::replay(&curated(Kind::Relation)) };
        for (keys, x, y, what) in steps {
            match what {
                0 => stage.size = (x, y),
                1 => stage.size = (60 + x / 40, 18 + y / 20),
                2 => _ = stage.point(MouseEventKind::ScrollDown, (x, y)),
                // The last row holds the hints, which act when clicked.
                _ => _ = stage.point(CLICK, (x % stage.size.0.max(1), y % stage.size.1.max(2).saturating_sub(1))),
            }
            assert_is_text(stage.press(&keys));
        }
    }
}
