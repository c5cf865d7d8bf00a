//! The Start screen: the demo, a data file, or a saved session.

mod plan;
mod preview;

use std::path::{Path, PathBuf};

use anyhow::Result;
use ratatui::layout::{Constraint, Margin, Rect};

use super::background::{Background, Deferred};
use super::input::{Cursor, Input};
use super::keys::{Action, LINE, Place, START};
use super::paint::{Column, Page, Table, cells, span, take_bottom, take_left, take_top, wrap};
use super::picker::Picker;
use super::{Opening, Run};
use crate::data::Kind;
use crate::session::{Data, Options, Recording, Request, Session, Setup};
use plan::{File, Plan};
use preview::Preview;

#[derive(Clone, PartialEq)]
enum Choice {
    Demo(Kind),
    Recording,
    File,
    Saved(PathBuf),
    /// Not in the menu: a run on the user's own data.
    Plan(Plan),
}

#[derive(Default)]
pub struct Start {
    model: String,
    choices: Vec<Choice>,
    cursor: Cursor,
    /// Takes the place of the menu once a file has been chosen.
    plan: Option<(Plan, Cursor)>,
    picker: Option<(File, Picker)>,
    preview: Deferred<Choice, Result<Preview>>,
    /// A run is to start as soon as its data has been read.
    is_eager: bool,
    error: Option<String>,
}

/// The sessions under `./sessions`, the latest first.
fn saved() -> Vec<PathBuf> {
    let dated = |entry: std::fs::DirEntry| {
        Some((entry.path().join("events.jsonl").metadata().ok()?.modified().ok()?, entry.path()))
    };
    let mut all: Vec<_> =
        Path::new("sessions").read_dir().into_iter().flatten().flatten().filter_map(dated).collect();
    all.sort();
    all.into_iter().rev().map(|(_, path)| path).collect()
}

fn run(session: Session, options: Options, notes: Vec<String>) -> Opening {
    Opening::Run(Box::new(Run { session, options, commands: Vec::new(), notes }))
}

impl Choice {
    fn name(&self) -> (String, &'static str) {
        match self {
            Self::Demo(Kind::Entity) => ("Run the demo".to_owned(), "entities"),
            Self::Demo(Kind::Relation) => ("Run the demo".to_owned(), "relations"),
            Self::Recording => ("Watch a recording".to_owned(), "at once"),
            Self::File | Self::Plan(_) => ("Open a data file".to_owned(), ""),
            Self::Saved(path) => (path.file_name().unwrap_or_default().display().to_string(), "saved"),
        }
    }

    fn preview(&self, model: String) -> Result<Preview> {
        let run = |request: Request| Ok(Preview::Run(Box::new(Setup::new(&Request { model, ..request })?)));
        match self {
            Self::Demo(kind) => run(Request { task: Some(*kind), ..Request::new(Data::Demo) }),
            Self::Plan(plan) => run(plan.request()),
            Self::Recording => Ok(Preview::Session(Box::new(super::demo()?.state), true)),
            Self::Saved(path) => Ok(Preview::Session(Box::new(Recording::read(path)?.state), false)),
            Self::File => Ok(Preview::Formats),
        }
    }
}

impl Start {
    pub fn new(model: &str) -> Self {
        Self::offering(model, saved())
    }

    pub fn offering(model: &str, saved: Vec<PathBuf>) -> Self {
        let fixed =
            [Choice::Demo(Kind::Entity), Choice::Demo(Kind::Relation), Choice::Recording, Choice::File];
        let choices = fixed.into_iter().chain(saved.into_iter().map(Choice::Saved)).collect();
        Self { model: model.to_owned(), choices, ..Self::default() }
    }

    /// After a run that has failed.
    pub fn after(self, why: String) -> Self {
        Self { error: Some(why), ..self }
    }

    pub fn place(&self) -> Place {
        if self.picker.is_some() { LINE } else { START }
    }

    fn choice(&self) -> Choice {
        self.plan
            .as_ref()
            .map_or_else(|| self.choices[self.cursor.at].clone(), |plan| Choice::Plan(plan.0.clone()))
    }

    pub fn hint(&self, action: Action) -> Option<&'static str> {
        Some(match (action, self.choice()) {
            (Action::Open, Choice::Saved(_)) => "resume",
            (Action::Open, Choice::Recording) => "watch",
            (Action::Open, _) if self.plan.as_ref().is_some_and(|plan| plan.1.at > 0) => "change",
            (Action::Open, Choice::Demo(_) | Choice::Plan(_)) => "start",
            (Action::Watch, Choice::Saved(_)) => return None,
            (Action::Watch, _) => "",
            (Action::Back, _) if self.plan.is_none() && self.picker.is_none() => "",
            (Action::Down, _) => "next",
            _ => return None,
        })
    }

    /// Gives a run once one is to begin.
    pub fn refresh(&mut self, background: &Background) -> Option<Opening> {
        let choice = self.choice();
        self.preview.want(background, choice.clone(), || {
            let model = self.model.clone();
            move || choice.preview(model)
        });
        let preview = self.preview.current()?;
        let (true, Ok(Preview::Run(setup))) = (std::mem::take(&mut self.is_eager), preview) else {
            return None;
        };
        let review = self.plan.as_ref().is_some_and(|plan| plan.0.review);
        let (options, notes) = (Options { is_new: true, review, ..Options::default() }, setup.notes.clone());
        let session = Session::create(&Session::fresh_path(&setup.settings.name), setup);
        self.unless_failed(session.map(|session| run(session, options, notes)))
    }

    fn unless_failed(&mut self, opening: Result<Opening>) -> Option<Opening> {
        opening.inspect_err(|error| self.error = Some(format!("{error:#}"))).ok()
    }

    pub fn take(&mut self, input: &Input) -> Option<Opening> {
        (self.error, self.is_eager) = (None, false);
        let is_back = *input == Input::Action(Action::Back);
        if let Some((file, picker)) = &mut self.picker {
            let path = picker.take(input);
            if let Some(path) = path.clone() {
                let (plan, cursor) = self.plan.get_or_insert_with(|| (Plan::new(&path), Cursor::default()));
                plan.set(*file, Some(path));
                cursor.at = 0;
            }
            self.picker.take_if(|_| is_back || path.is_some());
            return None;
        }
        self.plan.take_if(|_| is_back);
        let cursor = self.plan.as_mut().map_or(&mut self.cursor, |plan| &mut plan.1);
        let is_chosen = *input == Input::Action(Action::Open) || cursor.is_clicked(input);
        cursor.take(input);
        if let Some((plan, cursor)) = &mut self.plan {
            self.is_eager = is_chosen && cursor.at == 0;
            self.picker = plan.take(input, cursor.at, is_chosen);
            return None;
        }
        let opening = match self.choice() {
            Choice::Saved(path) if *input == Input::Action(Action::Watch) => {
                Recording::read(&path).map(|recording| Opening::Replay(Box::new(recording), Some(path)))
            }
            _ if !is_chosen => return None,
            Choice::Saved(path) => {
                Session::open(&path).map(|session| run(session, Options::default(), Vec::new()))
            }
            Choice::Recording => super::demo().map(|recording| Opening::Replay(Box::new(recording), None)),
            choice => {
                self.picker = (choice == Choice::File).then(|| File::Train.picker(None));
                self.is_eager = self.picker.is_none();
                return None;
            }
        };
        self.unless_failed(opening)
    }

    pub fn draw(&mut self, page: &mut Page, whole: Rect) {
        let (theme, mut area) = (page.theme, whole.centered(Constraint::Max(140), Constraint::Max(40)));
        let motto = "  Learn readable rules for a small language model, and steer them";
        page.line(
            take_top(&mut area, 2).inner(Margin::new(1, 0)),
            vec![span("bcl", theme.key), motto.into()],
        );
        if let Some(error) = &self.error {
            let lines: Vec<_> =
                error.lines().flat_map(|line| wrap(line.to_owned().into(), area.width - 4)).collect();
            let frame = take_bottom(&mut area, cells(lines.len()).min(6) + 2);
            let mut inner = page.panel(frame, span("✗ That did not work", theme.bad));
            page.lines(&mut inner, lines);
        }
        let menu = take_left(&mut area, (whole.width * 2 / 5).clamp(33, 44));
        if let Some((plan, cursor)) = &mut self.plan {
            plan.draw(page, menu, cursor);
        } else {
            let columns = [Column::wide("", 14), Column::right("", 9)];
            page.table(
                menu,
                "Start",
                Table::choices(&columns, self.choices.len(), &mut self.cursor),
                |row, _| {
                    let (name, remark) = self.choices[row].name();
                    vec![name.into(), span(remark, theme.faint).into()]
                },
            );
        }
        preview::draw(page, area, self.preview.current());
        if let Some((_, picker)) = &mut self.picker {
            picker.draw(page, whole);
        }
    }
}
