//! Each screen at 80×24 and at 200×60. After a change, look at the new ones with `cargo insta review`.

use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{LARGE, SMALL, Stage, curated, text};
use crate::data::Kind;
use crate::session::{Event, Options};
use crate::tui::board::{Desk, Live, Screen, Source};
use crate::tui::paint::Page;
use crate::tui::start::Start;
use crate::tui::trial::Trial;
use crate::tui::{Background, Config};

fn check(name: &str, stage: &mut Stage) {
    for size in [SMALL, LARGE] {
        stage.size = size;
        insta::assert_snapshot!(format!("{name}-{}x{}", size.0, size.1), stage.settled());
    }
}

/// For a part that the whole dashboard would not draw the same everywhere.
fn check_part(name: &str, mut draw: impl FnMut(&mut Page, Rect)) {
    let Config { theme, keys, .. } = &Config::parse(Path::new(""), "").unwrap();
    for (width, height) in [SMALL, LARGE] {
        let area = Rect::new(0, 0, width, height);
        let mut buffer = Buffer::empty(area);
        draw(
            &mut Page { buffer: &mut buffer, theme, keys, targets: Vec::new(), beat: 0, is_moving: false },
            area,
        );
        // The estimate of a run's cost follows the reader, and is not the screen's business.
        let lines = text(&buffer);
        let lines = lines.lines().map(|line| {
            if line.contains("model tokens") { line.replace(char::is_numeric, "#") } else { line.into() }
        });
        insta::assert_snapshot!(format!("{name}-{width}x{height}"), lines.collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn start() {
    let mut start = Start::offering("owner/model", vec!["sessions/news-1".into()]);
    start.refresh(&Background { spawn: |job| job(), ..Background::threads(|| ()) });
    check_part("start", |page, area| start.draw(page, area));
}

#[test]
fn rules() {
    let mut stage = Stage::live(&curated(Kind::Entity));
    check("rules", &mut stage);
    check("veto", stage.press("jv"));
    stage.size = SMALL;
    for (name, keys) in [("move", "m"), ("weight", "wk"), ("bulk", "b"), ("help", "?"), ("overview", "o")] {
        insta::assert_snapshot!(name, stage.press("\x1b").press(keys).settled());
    }
}

#[test]
fn relations() {
    let mut journal = curated(Kind::Relation);
    journal.push(Event::Resampled);
    let mut stage = Stage::replay(&journal);
    check("relations", &mut stage);
    check("relation-mistakes", stage.press("2"));
}

#[test]
fn mistakes() {
    let mut stage = Stage::replay(&curated(Kind::Entity));
    check("mistakes", stage.press("2lj"));
    insta::assert_snapshot!("correct", Stage::live(&curated(Kind::Relation)).press("2ct").settled());
}

#[test]
fn history() {
    check("history", Stage::live(&curated(Kind::Entity)).press("4jjjjjckkkk\t"));
}

/// Only a model can read a text, so the screen is given a dev sentence's prediction.
#[test]
fn trial() {
    let (journal, folder) = (curated(Kind::Relation), tempfile::tempdir().unwrap());
    let background = Background::threads(|| ());
    let options = Options { paused: true, ..Options::default() };
    let live = Live::new(journal.save(folder.path()), options, Vec::new(), &background);
    let desk = Desk::new(journal.state.clone(), Source::Live(Box::new(live)), &background, Vec::new());
    let predicted = journal.state.outcome().unwrap().predicted;
    let mut trial = Trial::showing(predicted.iter().find(|record| record.relations.len() > 1).unwrap());
    check_part("try", |page, area| trial.draw(page, area, &desk));
}
