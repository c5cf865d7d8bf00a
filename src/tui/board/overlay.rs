//! Whatever lies over a screen and takes the keys.

use std::path::PathBuf;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::desk::Desk;
use crate::export::Format;
use crate::session::State;
use crate::tui::dialog::Dialog;
use crate::tui::field::Field;
use crate::tui::input::{Cursor, Input};
use crate::tui::keys::{Action, DIALOG, LINE, NOTE, Place};
use crate::tui::paint::{Column, Page, Table, cells, span, take_top, width, wrap};
use crate::tui::picker::Picker;

pub enum Overlay {
    Dialog(Box<Dialog>),
    Menu(Menu),
    Export(Format, Field),
    MoreData(Box<Picker>),
    /// Typed in the status line.
    Filter(Field),
    /// A title, and what went wrong.
    Alert(&'static str, String),
}

pub struct Item {
    pub name: String,
    pub description: String,
    pub caution: &'static str,
    pub next: Overlay,
}

pub struct Menu {
    title: &'static str,
    items: Vec<Item>,
    cursor: Cursor,
}

/// What an input to an overlay comes to.
pub enum Step {
    Stay(Overlay),
    Close,
    Commit(Box<Dialog>),
    Export(Format, PathBuf),
    MoreData(PathBuf),
}

impl From<Dialog> for Overlay {
    fn from(dialog: Dialog) -> Self {
        Self::Dialog(Box::new(dialog))
    }
}

impl Overlay {
    pub fn menu(title: &'static str, items: Vec<Item>) -> Self {
        Self::Menu(Menu { title, items, cursor: Cursor::default() })
    }

    pub fn exports(state: &State) -> Self {
        let item = |&format: &Format| Item {
            name: format.name().to_owned(),
            description: format.description().to_owned(),
            caution: if format.quotes(state) { "your sentences" } else { "" },
            next: Self::Export(format, Field::line(&format.default_path(state).display().to_string())),
        };
        Self::menu("Export", Format::all().iter().map(item).collect())
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Dialog(dialog) => dialog.place(),
            Self::Menu(_) => DIALOG,
            Self::Export(..) | Self::MoreData(_) | Self::Filter(_) => LINE,
            Self::Alert(..) => NOTE,
        }
    }

    pub fn take(mut self, input: &Input, desk: &mut Desk) -> Step {
        let [is_confirmed, is_back] =
            [Action::Confirm, Action::Back].map(|action| *input == Input::Action(action));
        match self {
            Self::Dialog(mut dialog) => {
                if dialog.is_abandoned(input) {
                    return Step::Close;
                }
                return if dialog.take(input) {
                    Step::Commit(dialog)
                } else {
                    Step::Stay(Self::Dialog(dialog))
                };
            }
            Self::Filter(ref mut field) => {
                field.take(input);
                desk.filter = if is_back { String::new() } else { field.text().to_lowercase() };
                if is_back || is_confirmed {
                    return Step::Close;
                }
            }
            _ if is_back => return Step::Close,
            Self::Menu(mut menu) if is_confirmed || menu.cursor.is_clicked(input) => {
                return Step::Stay(menu.items.swap_remove(menu.cursor.at).next);
            }
            Self::Menu(ref mut menu) => _ = menu.cursor.take(input),
            Self::Export(format, field) if is_confirmed && !field.is_empty() => {
                return Step::Export(format, field.text().into());
            }
            Self::Export(_, ref mut field) => _ = field.take(input),
            Self::MoreData(ref mut picker) => {
                if let Some(path) = picker.take(input) {
                    return Step::MoreData(path);
                }
            }
            Self::Alert(..) => {}
        }
        Step::Stay(self)
    }

    pub fn draw(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let theme = page.theme;
        match self {
            Self::Dialog(dialog) => dialog.draw(page, area, desk),
            Self::Menu(Menu { title, items, cursor }) => {
                let widest =
                    |part: fn(&Item) -> &str| cells(items.iter().map(|i| width(part(i))).max().unwrap_or(0));
                let [name, description, caution] = [
                    widest(|item| &item.name).min(40),
                    widest(|item| &item.description),
                    widest(|item| item.caution),
                ];
                let inner =
                    page.popup(area, (name + description + caution + 11, cells(items.len()) + 2), *title);
                let columns = [Column::left("", name + 1), Column::wide("", 10), Column::right("", caution)];
                page.rows(inner, Table::choices(&columns, items.len(), cursor), |row, _| {
                    let Item { name, description, caution, .. } = &items[row];
                    let cells = [
                        span(name, theme.title),
                        span(description, theme.faint),
                        span(caution, theme.caution),
                    ];
                    cells.map(Line::from).to_vec()
                });
            }
            Self::Export(format, field) => {
                let mut inner = page.popup(area, (76, 8), format!("Export {}", format.name()));
                let kind = if format.is_folder() { "folder" } else { "file" };
                page.paragraph(
                    &mut inner,
                    page.faint(format!("{}. Name a new {kind}:", format.description())),
                );
                take_top(&mut inner, 1);
                field.draw(page, take_top(&mut inner, 1), "", true);
                take_top(&mut inner, 1);
                let privacy = match format.quotes(&desk.state) {
                    true => span("It holds your sentences: share it only where they may go.", theme.caution),
                    false => page.faint("It holds none of your sentences."),
                };
                page.paragraph(&mut inner, privacy);
            }
            Self::MoreData(picker) => picker.draw(page, area),
            Self::Filter(_) => {}
            Self::Alert(title, why) => {
                let room = area.width.min(76);
                let lines: Vec<_> =
                    why.lines().flat_map(|line| wrap(line.to_owned().into(), room - 4)).collect();
                let mut inner = page.popup(area, (room, cells(lines.len()) + 2), span(title, theme.bad));
                page.lines(&mut inner, lines);
            }
        }
    }
}
