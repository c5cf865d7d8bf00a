//! The screens, drawn from made-up journals.

mod journal;
mod manners;
mod screens;

use std::path::Path;
use std::sync::{Arc, mpsc};

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use tempfile::TempDir;

use super::{App, Background, Config, Opening, Run};
use crate as bcl;
use crate::data::{self, Kind};
use crate::session::{Change, Options, Recording};
use journal::Journal;

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (200, 60);

/// Some iterations on the demo sentences with a pin and a veto, up to a review.
fn curated(task: Kind) -> Journal {
    let mut dev = data::parse("demo", include_str!("../../../assets/demo.jsonl")).unwrap().records;
    dev.truncate(60);
    let phrases = |label: &str| match label {
        "CRAFT" => "food,drink,dessert,soup,soup kitchen",
        "HERO" => "weapon,instrument,furniture",
        "PICTURE" => "vehicle,boat,aircraft",
        "SET" => "city,river,building",
        "TALENT" => "person,actor,animal",
        "ACTION" => "drives,rides in",
        "BUSINESS" => "holds,plays",
        "CALL" => "travels to,is at",
        _ => "eats,orders",
    };
    let mut journal = Journal::new(dev, task, |label| phrases(label).split(',').map(str::to_owned).collect());
    journal.change(&Change::Pin { rule: 5, pinned: true }).iterate(2);
    journal.change(&Change::Veto { label: 0, text: "soup".into() }).iterate(2).review();
    journal
}

/// The dashboard with no terminal, and with all background work done at once.
struct Stage {
    app: App,
    size: (u16, u16),
    news: mpsc::Receiver<()>,
    _folder: TempDir,
}

impl Stage {
    fn new(opening: impl FnOnce(&Path) -> Opening) -> Self {
        let (folder, (wake, news)) = (TempDir::new().unwrap(), mpsc::channel());
        let background = Background { spawn: |job| job(), wake: Arc::new(move || _ = wake.send(())) };
        let app = App::new(Config::parse(Path::new(""), "").unwrap(), background, opening(folder.path()));
        let mut stage = Self { app, size: SMALL, news, _folder: folder };
        stage.text();
        stage
    }

    /// Paused, with a worker whose model is absent.
    fn live(journal: &Journal) -> Self {
        let options = Options { paused: true, ..Options::default() };
        let run = |folder: &Path| Run {
            session: journal.save(folder),
            options,
            commands: Vec::new(),
            notes: Vec::new(),
        };
        let mut stage = Self::new(|folder| Opening::Run(Box::new(run(folder))));
        stage.settled();
        stage
    }

    fn replay(journal: &Journal) -> Self {
        let recording = Recording::parse("fixture", &Recording::to_bytes(&journal.entries).unwrap()).unwrap();
        let mut stage = Self::new(|_| Opening::Replay(Box::new(recording), None));
        stage.press("$");
        stage
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.app.handle(event);
        self.frame();
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.send(Event::Key(code.into()));
        }
        self
    }

    fn point(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) -> &mut Self {
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    /// With whether anything moves.
    fn frame(&mut self) -> (Buffer, bool) {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.0, self.size.1));
        self.app.refresh();
        let is_moving = self.app.draw(&mut buffer);
        (buffer, is_moving)
    }

    fn text(&mut self) -> String {
        text(&self.frame().0)
    }

    /// The screen once nothing moves any more, without the digits of the header's clock: it counts
    /// the worker's real time.
    fn settled(&mut self) -> String {
        let screen = loop {
            match self.frame() {
                (buffer, false) => break text(&buffer),
                // As in the real loop: news, or else the next beat.
                _ => _ = self.news.recv_timeout(super::app::BEAT),
            }
        };
        let (header, rest) = screen.split_once('\n').unwrap();
        let (header, clock) = header.rsplit_once(' ').unwrap();
        format!("{header} {}\n{rest}", clock.replace(char::is_numeric, "#"))
    }
}

fn text(buffer: &Buffer) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let (mut line, mut at) = (String::new(), 0);
        while let Some(cell) = cells.get(at) {
            line += cell.symbol();
            at += usize::from(cell.symbol().cell_width().max(1));
        }
        line.trim_end().to_owned() + "\n"
    };
    buffer.content.chunks(buffer.area.width.max(1).into()).map(row).collect()
}
