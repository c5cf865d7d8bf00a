//! Where reading has got to, and what was doubtful on the way.

use std::fmt::Display;

use indexmap::IndexMap;

use crate::data::{excerpt, printable};

#[derive(Clone, Copy, Default)]
pub enum Position {
    #[default]
    File,
    Line(usize),
    /// A line and a record's number, for files that put many records on one line.
    Item(usize, usize),
    Row(usize),
}

struct Group {
    place: String,
    example: String,
    count: usize,
}

#[derive(Default)]
pub struct Notes {
    file: String,
    pub position: Position,
    groups: IndexMap<&'static str, Group>,
}

impl Notes {
    pub fn enter(&mut self, file: impl Display) {
        self.file = printable(&file.to_string()).into_owned();
        self.position = Position::File;
    }

    pub fn place(&self) -> String {
        let file = &self.file;
        match self.position {
            Position::File => file.clone(),
            Position::Line(line) => format!("{file}, line {line}"),
            Position::Item(line, item) => format!("{file}, line {line}, record {item}"),
            Position::Row(row) => format!("{file}, row {row}"),
        }
    }

    /// Counts a doubt. Only the first of each kind keeps its place and example.
    pub fn add(&mut self, doubt: &'static str, example: impl Display) {
        if let Some(group) = self.groups.get_mut(doubt) {
            group.count += 1;
        } else {
            self.groups.insert(
                doubt,
                Group { place: self.place(), example: excerpt(&example.to_string()), count: 1 },
            );
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(doubt, Group { place, example, count }): (&&str, &Group)| {
            let example = if example.is_empty() { String::new() } else { format!(": {example}") };
            let others = if *count > 1 { format!(" (the first of {count})") } else { String::new() };
            format!("{place}: {doubt}{example}{others}")
        };
        self.groups.iter().map(line).collect()
    }
}
