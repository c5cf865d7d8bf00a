//! Chooses a file: type a path, or walk through the folders.

use std::path::{Path, PathBuf, is_separator};

use ratatui::layout::Rect;

use super::field::Field;
use super::input::{Cursor, Input};
use super::keys::Action;
use super::paint::{Column, Page, Table, span, take_top};

struct Entry {
    /// With a slash at the end if it is to be entered.
    name: String,
    bytes: Option<u64>,
}

/// Stands for a folder of brat files, which is data itself.
const HERE: &str = ".";

pub struct Picker {
    title: &'static str,
    field: Field,
    /// The folder as typed, and what is in it.
    listed: (String, Vec<Entry>),
    /// The entries that match what is typed after the folder.
    matches: Vec<usize>,
    cursor: Cursor,
}

fn expanded(typed: &str) -> PathBuf {
    match (typed.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    }
}

fn list(folder: &str) -> Vec<Entry> {
    let entry = |entry: std::fs::DirEntry| {
        let (name, facts) = (entry.file_name().into_string().ok()?, entry.path().metadata().ok()?);
        let bytes = facts.is_file().then_some(facts.len());
        Some(Entry { name: if facts.is_dir() { name + "/" } else { name }, bytes })
    };
    let Ok(found) = Path::new(".").join(expanded(folder)).read_dir() else { return Vec::new() };
    let mut entries: Vec<_> = found.flatten().filter_map(entry).collect();
    entries.sort_by_cached_key(|entry| (entry.bytes.is_some(), entry.name.to_lowercase()));
    if entries.iter().any(|entry| entry.name.ends_with(".ann")) {
        entries.insert(0, Entry { name: HERE.to_owned(), bytes: None });
    }
    entries.push(Entry { name: "../".to_owned(), bytes: None });
    entries
}

impl Picker {
    /// Opens on a file, or in the current folder.
    pub fn new(title: &'static str, typed: &str) -> Self {
        let (field, listed) = (Field::line(typed), (String::new(), list("")));
        let mut picker = Self { title, field, listed, matches: Vec::new(), cursor: Cursor::default() };
        picker.search();
        picker
    }

    fn search(&mut self) {
        let typed = self.field.text();
        let (folder, part) = typed.split_at(typed.rfind(is_separator).map_or(0, |at| at + 1));
        if self.listed.0 != folder {
            self.listed = (folder.to_owned(), list(folder));
        }
        let (entries, lower) = (&self.listed.1, part.to_lowercase());
        let is_match = |&at: &usize| {
            let name = entries[at].name.as_str();
            let is_hidden = name.starts_with('.') && !part.starts_with('.') && ![HERE, "../"].contains(&name);
            !is_hidden && name.to_lowercase().contains(&lower)
        };
        self.matches = (0..entries.len()).filter(is_match).collect();
        let rank =
            |name: &str| (!part.is_empty() && name.trim_end_matches('/') != part, !name.starts_with(part));
        self.matches.sort_by_key(|&at| rank(&entries[at].name));
        self.cursor = Cursor::default();
    }

    /// Gives the path once the user has chosen one.
    pub fn take(&mut self, input: &Input) -> Option<PathBuf> {
        let is_chosen = *input == Input::Action(Action::Confirm) || self.cursor.is_clicked(input);
        if is_chosen || *input == Input::Action(Action::Complete) {
            let entry = self.matches.get(self.cursor.at).map(|&at| &self.listed.1[at]);
            let typed = entry.map_or(self.field.text(), |entry| format!("{}{}", self.listed.0, entry.name));
            if is_chosen && !typed.is_empty() && (entry.is_none() || !typed.ends_with('/')) {
                return Some(expanded(&typed).components().collect());
            }
            self.field = Field::line(&typed);
            self.search();
        } else if self.field.take(input) {
            self.search();
        } else {
            self.cursor.take(input);
        }
        None
    }

    pub fn draw(&mut self, page: &mut Page, area: Rect) {
        let (theme, mut inner) = (page.theme, page.popup(area, (90, 24), self.title));
        self.field.draw(page, take_top(&mut inner, 1), "Type a path, or choose below", true);
        take_top(&mut inner, 1);
        let (columns, len) = ([Column::wide("", 10), Column::right("", 16)], self.matches.len());
        let rest = page.rows(inner, Table::choices(&columns, len, &mut self.cursor), |row, _| {
            let Entry { name, bytes } = &self.listed.1[self.matches[row]];
            let size = bytes.map(|bytes| indicatif::DecimalBytes(bytes).to_string());
            let remark = size.unwrap_or(if name == HERE { "this brat folder" } else { "" }.to_owned());
            let style = if bytes.is_some() { theme.text } else { theme.focus };
            vec![span(name, style).into(), span(remark, theme.faint).into()]
        });
        if len == 0 {
            page.line(rest, page.faint("Nothing here has that name."));
        }
    }
}
