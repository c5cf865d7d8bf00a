//! The settings of a run on the user's own data.

use std::path::{Path, PathBuf};

use ratatui::layout::Rect;

use crate::data::Kind;
use crate::session::{Data, Request};
use crate::tui::input::{Cursor, Input};
use crate::tui::keys::Action;
use crate::tui::paint::{Column, Page, Table, span};
use crate::tui::picker::Picker;

const SIZES: [usize; 10] = [30, 50, 100, 200, 300, 500, 1000, 2000, 5000, 10_000];
const TASKS: [(Option<Kind>, &str); 3] =
    [(None, "as in the data"), (Some(Kind::Entity), "entities"), (Some(Kind::Relation), "relations")];

#[derive(Clone, Copy, PartialEq)]
pub enum File {
    Train,
    Dev,
    Test,
}

#[derive(Clone, Copy)]
enum Row {
    Begin,
    File(File),
    Task,
    MaxTrain,
    MaxDev,
    Review,
}

const ROWS: [(Row, &str); 8] = [
    (Row::Begin, "Start the run"),
    (Row::File(File::Train), "Training file"),
    (Row::File(File::Dev), "Dev file"),
    (Row::File(File::Test), "Test file"),
    (Row::Task, "Task"),
    (Row::MaxTrain, "Training size"),
    (Row::MaxDev, "Dev size"),
    (Row::Review, "Review"),
];

#[derive(Clone, PartialEq)]
pub struct Plan {
    train: PathBuf,
    dev: Option<PathBuf>,
    test: Option<PathBuf>,
    task: usize,
    max_train: usize,
    max_dev: usize,
    pub review: bool,
}

impl File {
    /// Opens beside the training file, if there is one.
    pub fn picker(self, train: Option<&Path>) -> (Self, Picker) {
        let folder = train
            .and_then(Path::parent)
            .map_or(String::new(), |folder| folder.join("").display().to_string());
        (self, Picker::new(ROWS[1 + self as usize].1, &folder))
    }
}

fn resize(size: &mut usize, is_more: bool) {
    let mut sizes = SIZES.into_iter();
    let next = if is_more { sizes.find(|other| other > size) } else { sizes.rfind(|other| other < size) };
    *size = next.unwrap_or(*size);
}

impl Plan {
    pub fn new(train: &Path) -> Self {
        let (max_train, max_dev) = (Request::MAX_TRAIN, Request::MAX_DEV);
        Self { train: train.to_owned(), dev: None, test: None, task: 0, max_train, max_dev, review: false }
    }

    pub fn request(&self) -> Request {
        let Self { train, dev, test, task, max_train, max_dev, .. } = self.clone();
        Request { dev, test, task: TASKS[task].0, max_train, max_dev, ..Request::new(Data::File(train)) }
    }

    pub fn set(&mut self, file: File, path: Option<PathBuf>) {
        match (file, path) {
            (File::Train, Some(path)) => self.train = path,
            (File::Train, None) => {}
            (File::Dev, path) => self.dev = path,
            (File::Test, path) => self.test = path,
        }
    }

    /// Alters a row, or gives the picker for its file.
    pub fn take(&mut self, input: &Input, row: usize, is_chosen: bool) -> Option<(File, Picker)> {
        let is_more = match input {
            Input::Action(Action::Left) => false,
            Input::Action(Action::Right) => true,
            _ => is_chosen.then_some(true)?,
        };
        match ROWS[row].0 {
            Row::Begin => {}
            Row::File(file) if is_more => return Some(file.picker(Some(&self.train))),
            Row::File(file) => self.set(file, None),
            Row::Task => self.task = (self.task + if is_more { 1 } else { TASKS.len() - 1 }) % TASKS.len(),
            Row::MaxTrain => resize(&mut self.max_train, is_more),
            Row::MaxDev => resize(&mut self.max_dev, is_more),
            Row::Review => self.review ^= true,
        }
        None
    }

    pub fn draw(&self, page: &mut Page, area: Rect, cursor: &mut Cursor) {
        let (theme, columns) = (page.theme, [Column::left("", 13), Column::wide("", 8)]);
        let name = |path: Option<&PathBuf>, otherwise: &str| match path {
            Some(path) => path.file_name().unwrap_or(path.as_os_str()).display().to_string(),
            None => otherwise.to_owned(),
        };
        page.table(area, "New run", Table::choices(&columns, ROWS.len(), cursor), |row, _| {
            let value = match ROWS[row].0 {
                Row::Begin => return vec![span(ROWS[row].1, theme.title).into()],
                Row::File(File::Train) => name(Some(&self.train), ""),
                Row::File(File::Dev) => name(self.dev.as_ref(), "held out"),
                Row::File(File::Test) => name(self.test.as_ref(), "none"),
                Row::Task => TASKS[self.task].1.to_owned(),
                Row::MaxTrain => format!("up to {}", self.max_train),
                Row::MaxDev => format!("up to {}", self.max_dev),
                Row::Review => if self.review { "each iteration" } else { "when asked" }.to_owned(),
            };
            vec![span(ROWS[row].1, theme.faint).into(), value.into()]
        });
        page.footnote(area, page.invite(&[Action::Left, Action::Right], "change").to_vec());
    }
}
