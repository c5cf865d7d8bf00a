//! How quickly the dashboard answers: `cargo bench --bench dashboard [-- keys|replay|typing] [small|large]`.
//!
//! `keys` and `replay` use made-up journals, `keys` with a real run busy beside it. `typing` is a real run.

#[path = "../src/tui/tests/journal.rs"]
mod journal;

use std::io::{Sink, sink};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

// The journals are also made inside the library, where it has another name.
use ::bcl::internal as bcl;
use bcl::data::{self, Kind, Record};
use bcl::session::{Change, Data, Handle, Options, Recording, Request, Session, Setup, Update};
use bcl::tui::{App, Background, Config, Opening, Run};
use crossterm::event::{Event, KeyCode};
use journal::Journal;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};

/// The gap between keys: a key held down.
const REPEAT: Duration = Duration::from_millis(15);

#[derive(Clone, Copy)]
struct Size {
    labels: usize,
    sentences: usize,
}

/// The demo sentences over and over, each label split up until there are enough.
fn sentences(size: Size) -> Vec<Record> {
    let demo = data::parse("demo", include_str!("../assets/demo.jsonl")).unwrap().records;
    let vary = |(at, mut record): (usize, Record)| {
        record.text += &format!(" ({at})");
        record.entities.iter_mut().for_each(|entity| entity.label += &(at % (size.labels / 5)).to_string());
        Record { relations: Vec::new(), ..record }
    };
    demo.into_iter().cycle().take(size.sentences).enumerate().map(vary).collect()
}

fn made_up(size: Size, events: usize) -> Journal {
    let phrases = |label: &str| (0..10).map(|number| format!("kind {number} of {label}")).collect();
    let mut journal = Journal::new(sentences(size), Kind::Entity, phrases);
    journal.is_scored = false;
    while journal.entries.len() < events {
        let rule = journal.state.rules.rules[0].clone();
        journal.change(&Change::Pin { rule: rule.id, pinned: !rule.pinned }).iterate(4);
    }
    journal
}

/// The dashboard at 200×60, drawn as far as the bytes for a terminal.
struct Desk {
    app: App,
    terminal: Terminal<CrosstermBackend<Sink>>,
    news: Receiver<()>,
}

impl Desk {
    fn new(opening: Opening) -> Self {
        let (wake, news) = mpsc::channel();
        let app = App::new(
            Config::parse(Path::new(""), "").unwrap(),
            Background::threads(move || _ = wake.send(())),
            opening,
        );
        let options = TerminalOptions { viewport: Viewport::Fixed(Rect::new(0, 0, 200, 60)) };
        Self { app, terminal: Terminal::with_options(CrosstermBackend::new(sink()), options).unwrap(), news }
    }

    fn live(session: Session, paused: bool) -> Self {
        let options = Options { paused, ..Options::default() };
        Self::new(Opening::Run(Box::new(Run { session, options, commands: Vec::new(), notes: Vec::new() })))
    }

    fn frame(&mut self) -> String {
        assert!(self.app.refresh().is_none(), "the run has failed");
        let frame = self.terminal.draw(|frame| _ = self.app.draw(frame.buffer_mut())).unwrap();
        frame.buffer.content.iter().map(|cell| cell.symbol()).collect()
    }

    /// Key to frame, with the time that a sleeping thread takes to get a core.
    fn press(&mut self, key: char) -> Duration {
        let due = Instant::now() + REPEAT;
        std::thread::sleep(REPEAT);
        self.app.handle(Event::Key(if key == '\x1b' { KeyCode::Esc } else { KeyCode::Char(key) }.into()));
        self.frame();
        due.elapsed()
    }

    fn until(&mut self, is_done: impl Fn(&str) -> bool) -> Duration {
        let began = Instant::now();
        while !is_done(&self.frame()) {
            let _ = self.news.recv_timeout(Duration::from_millis(100));
            self.news.try_iter().for_each(drop);
        }
        began.elapsed()
    }
}

fn has_effect(screen: &str) -> bool {
    screen
        .split("what if")
        .nth(1)
        .is_some_and(|rest| rest.contains(" fixed, ") || rest.contains("no prediction changes"))
        && !screen.contains(" scoring  ")
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [median, tail] = [50, 99].map(|percent| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3);
    println!("  {what:<28} median {median:6.1} ms, 99th percentile {tail:6.1} ms, of {}", times.len());
}

fn keys(size: Size, folder: &Path) {
    let mut desk = Desk::live(made_up(size, 200).save(folder), true);
    let (setup, (sender, updates)) = (Setup::new(&Request::new(Data::Demo)).unwrap(), mpsc::channel());
    let session = Session::create(&folder.join("busy"), &setup).unwrap();
    let _busy = Handle::spawn(session, Options::default(), Vec::new(), move |update| _ = sender.send(update));
    updates.iter().find(|update| matches!(update, Update::Status(status) if status.tokens > 0)).unwrap();

    let keys = "1jjjjjjjjjj]]]ljjjhojjlljo[[[2jjjjjjjjlll\x1b4jjjjjjjjkkkk?jjj\x1b";
    report("key to frame", keys.chars().cycle().take(8 * keys.len()).map(|key| desk.press(key)).collect());
    desk.press('1');
    let mut what_ifs = Vec::new();
    for key in "pvmw".chars().cycle().take(100) {
        what_ifs.push(desk.press(key) + desk.until(has_effect));
        "\x1bj".chars().for_each(|key| _ = desk.press(key));
        // A label that has no rules has nothing to steer.
        if desk.frame().contains("A rule here rejects") {
            "[[[[[".chars().for_each(|key| _ = desk.press(key));
        }
    }
    report("pin, veto, move or weight", what_ifs);
    let is_idle = |update| matches!(update, Update::Status(status) if status.task.is_none());
    assert!(!updates.try_iter().any(is_idle), "the model was not busy throughout");
}

fn replay(size: Size, folder: &Path) {
    drop(made_up(size, 10_000).save(folder));
    let (began, bytes) = (Instant::now(), folder.join("events.jsonl").metadata().unwrap().len());
    let mut desk = Desk::new(Opening::Replay(Box::new(Recording::read(folder).unwrap()), None));
    desk.frame();
    println!(
        "  open 10,000 events ({} MB)    {:.0} ms",
        bytes / 1_000_000,
        began.elapsed().as_secs_f64() * 1e3
    );
    report("seek", "$<<<,,,0>>>".chars().cycle().take(200).map(|key| desk.press(key)).collect());
}

fn typing(size: Size, folder: &Path) {
    let (file, dev) = (folder.join("data.jsonl"), sentences(size));
    std::fs::write(
        &file,
        dev.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect::<String>(),
    )
    .unwrap();
    let request = Request {
        dev: Some(file.clone()),
        max_train: 100,
        max_dev: size.sentences,
        ..Request::new(Data::File(file))
    };
    let mut desk =
        Desk::live(Session::create(&folder.join("run"), &Setup::new(&request).unwrap()).unwrap(), false);
    desk.until(|screen| screen.contains("names alone"));
    let mentions: usize = dev.iter().map(|record| record.entities.len()).sum();
    for phrase in ["hot meal", "famous person", "cargo ship"] {
        desk.press('a');
        desk.app.handle(Event::Paste(phrase.to_owned()));
        let first = desk.until(has_effect);
        let exact = first + desk.until(|screen| has_effect(screen) && !screen.contains("refining"));
        println!("  \"{phrase}\" on {mentions} mentions: an estimate in {first:.1?}, exact in {exact:.1?}");
        desk.press('\x1b');
    }
}

fn main() {
    let words: Vec<_> = std::env::args().collect();
    let wanted = |name: &str, all: &[&str]| {
        words.iter().any(|w| w == name) || !words.iter().any(|w| all.contains(&&**w))
    };
    let sizes =
        [("small", Size { labels: 5, sentences: 200 }), ("large", Size { labels: 50, sentences: 2000 })];
    let parts = [("keys", keys as fn(Size, &Path)), ("replay", replay), ("typing", typing)];
    for (_, size) in sizes.into_iter().filter(|size| wanted(size.0, &sizes.map(|size| size.0))) {
        println!("{} labels, {} dev sentences", size.labels, size.sentences);
        for (_, part) in parts.into_iter().filter(|part| wanted(part.0, &parts.map(|part| part.0))) {
            part(size, tempfile::tempdir().unwrap().path());
        }
    }
}
