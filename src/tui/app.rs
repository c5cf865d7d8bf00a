//! The whole dashboard, apart from the terminal: events in, frames out.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::board::{Board, Departure};
use super::input::{Cursor, Input, Target};
use super::keys::{self, Action, NOTE, Place, TYPING};
use super::paint::{Page, take_bottom};
use super::start::Start;
use super::{Background, Config, help};
use crate::session::{Command, Options, Recording, Session};

/// The pace of whatever moves by itself.
pub const BEAT: Duration = Duration::from_millis(100);
const SMALLEST: (u16, u16) = (60, 18);

/// A session, and how its worker is to begin.
pub struct Run {
    pub session: Session,
    pub options: Options,
    pub commands: Vec<Command>,
    /// What the user should know about the data.
    pub notes: Vec<String>,
}

pub enum Opening {
    Start,
    Run(Box<Run>),
    /// With the folder that it was read from, if any.
    Replay(Box<Recording>, Option<PathBuf>),
}

enum View {
    Start(Box<Start>),
    Board(Box<Board>),
}

pub struct App {
    config: Config,
    background: Background,
    view: View,
    help: Option<Cursor>,
    targets: Vec<(Rect, Target)>,
    began: Instant,
    /// A run that fails goes back to the start screen, if that is where the user came from.
    has_seen_start: bool,
    sessions: Vec<PathBuf>,
    is_interrupted: bool,
    is_over: bool,
}

impl View {
    fn new(opening: Opening, config: &Config, background: &Background) -> Self {
        match opening {
            Opening::Start => Self::Start(Box::new(Start::new(&config.model))),
            Opening::Run(run) => Self::Board(Box::new(Board::live(*run, background))),
            Opening::Replay(recording, folder) => {
                Self::Board(Box::new(Board::replay(*recording, folder, background)))
            }
        }
    }
}

impl App {
    pub fn new(config: Config, background: Background, opening: Opening) -> Self {
        let mut app = Self {
            view: View::new(opening, &config, &background),
            config,
            background,
            help: None,
            targets: Vec::new(),
            began: Instant::now(),
            has_seen_start: false,
            sessions: Vec::new(),
            is_interrupted: false,
            is_over: false,
        };
        app.remember();
        app
    }

    fn open(&mut self, opening: Opening) {
        self.view = View::new(opening, &self.config, &self.background);
        self.remember();
    }

    fn remember(&mut self) {
        match &self.view {
            View::Start(_) => self.has_seen_start = true,
            View::Board(board) => {
                let path = board.live_path().filter(|&path| self.sessions.iter().all(|known| known != path));
                self.sessions.extend(path.map(Path::to_owned));
            }
        }
    }

    /// The sessions that have been open and can go on.
    pub fn sessions(&self) -> impl Iterator<Item = &PathBuf> {
        self.sessions.iter().filter(|path| path.is_dir())
    }

    /// Where the user is, beneath any help.
    fn place_beneath(&self) -> Place {
        match &self.view {
            View::Start(start) => start.place(),
            View::Board(board) => board.place(),
        }
    }

    fn place(&self) -> Place {
        if self.help.is_some() { NOTE } else { self.place_beneath() }
    }

    /// Takes in an event, and says whether the screen may have changed.
    pub fn handle(&mut self, event: Event) -> bool {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Paste(text) => self.take(Input::Paste(text)),
            Event::Mouse(mouse) => return self.point(mouse).is_some(),
            Event::Resize(..) => {}
            _ => return false,
        }
        true
    }

    fn press(&mut self, key: KeyEvent) {
        let (name, place, keys) = (keys::name(&key), self.place(), &self.config.keys);
        let input = match (keys.action(&name, place), &self.view) {
            (Some(action), _) => Some(Input::Action(action)),
            _ if place & TYPING != 0 => Some(Input::Key(key)),
            (_, View::Board(board)) => {
                keys.action(&name, board.screen_place() | keys::LIVE).map(Input::Stray)
            }
            (_, View::Start(_)) => None,
        };
        // Someone who is going through the screens by their keys does not mean to type those.
        let passing = match &self.view {
            View::Board(board) if board.is_passing_through() => keys.action(&name, board.screen_place()),
            _ => None,
        };
        let passing = passing.filter(|&action| Board::screen_of(action).is_some());
        passing.map(Input::Action).or(input).into_iter().for_each(|input| self.take(input));
    }

    fn point(&mut self, mouse: MouseEvent) -> Option<()> {
        let position = Position::new(mouse.column, mouse.row);
        let target = self.targets.iter().rev().find(|(area, _)| area.contains(position)).map(|found| found.1);
        match (mouse.kind, target) {
            (MouseEventKind::Down(MouseButton::Left), Some(Target::Action(action))) => {
                self.take(Input::Action(action));
            }
            (MouseEventKind::Down(MouseButton::Left), Some(target))
            | (MouseEventKind::Drag(MouseButton::Left), Some(target @ Target::Along(_))) => {
                self.take(Input::Click(target));
            }
            (kind @ (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown), _) => {
                if let Some(pane) = target.and_then(Target::pane) {
                    self.take(Input::Click(Target::Pane(pane)));
                }
                self.take(Input::Action(if kind == MouseEventKind::ScrollUp {
                    Action::Up
                } else {
                    Action::Down
                }));
            }
            _ => return None,
        }
        Some(())
    }

    fn take(&mut self, input: Input) {
        match (&input, &mut self.help, &mut self.view) {
            (Input::Action(Action::Help | Action::Back | Action::Quit), Some(_), _) => self.help = None,
            (_, Some(cursor), _) => _ = cursor.take(&input),
            (Input::Action(Action::Help), ..) => self.help = Some(Cursor::default()),
            (Input::Action(Action::Quit), _, View::Start(_)) => self.is_over = true,
            (_, _, View::Start(start)) => {
                start.take(&input).into_iter().for_each(|opening| self.open(opening))
            }
            (_, _, View::Board(board)) => board.take(&input, &self.config.keys),
        }
    }

    /// A signal has asked the process to end.
    pub fn interrupt(&mut self) {
        (self.help, self.is_interrupted) = (None, true);
        self.take(Input::Action(Action::Quit));
    }

    /// Takes in what other threads have sent. Gives the ending, once there is one.
    pub fn refresh(&mut self) -> Option<Result<()>> {
        let departure = match &mut self.view {
            View::Start(start) => start.refresh(&self.background).map(Departure::Open),
            View::Board(board) => board.refresh(),
        };
        match departure {
            Some(Departure::Open(opening)) => {
                self.open(opening);
                return self.refresh();
            }
            Some(Departure::Failed(why)) if self.has_seen_start && !self.is_interrupted => {
                self.view = View::Start(Box::new(Start::new(&self.config.model).after(why)));
                return self.refresh();
            }
            Some(Departure::Failed(why)) => return Some(Err(anyhow!(why))),
            Some(Departure::Quit) => self.is_over = true,
            None => {}
        }
        self.is_over.then(|| if self.is_interrupted { Err(anyhow!("stopped by a signal")) } else { Ok(()) })
    }

    /// Draws a frame, and says whether another must follow after a beat.
    pub fn draw(&mut self, buffer: &mut Buffer) -> bool {
        let (mut area, place, beneath) = (buffer.area, self.place(), self.place_beneath());
        let Config { theme, keys, .. } = &self.config;
        let beat = self.began.elapsed().div_duration_f32(BEAT) as usize;
        buffer.set_style(area, theme.text);
        let mut page = Page { buffer, theme, keys, targets: Vec::new(), beat, is_moving: false };
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            let (Rect { width, height, .. }, (columns, rows)) = (area, SMALLEST);
            page.paragraph(
                &mut area,
                format!("The terminal is {width}×{height}, and bcl needs {columns}×{rows}."),
            );
        } else {
            let footer = take_bottom(&mut area, 1);
            match &mut self.view {
                View::Start(start) => start.draw(&mut page, area),
                View::Board(board) => board.draw(&mut page, area),
            }
            if let Some(cursor) = &mut self.help {
                help::draw(&mut page, area, beneath, cursor);
            }
            help::hints(&mut page, footer, place, |action| match &self.view {
                View::Start(start) => start.hint(action),
                View::Board(board) => board.hint(action),
            });
        }
        self.targets = page.targets;
        page.is_moving || matches!(&self.view, View::Board(board) if board.is_leaving())
    }
}
