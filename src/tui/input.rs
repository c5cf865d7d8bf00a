//! What a part of the dashboard is told when the user does something.

use crossterm::event::KeyEvent;

use super::keys::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Labels,
    Rules,
    Cases,
    Matrix,
    Mistakes,
    Votes,
    Phrases,
    Text,
    Found,
    Points,
    Differences,
    Flips,
    Choices,
}

impl Pane {
    /// Where an action takes the focus among `panes`.
    pub fn after(self, action: Action, panes: &[Pane]) -> Pane {
        let at = panes.iter().position(|&pane| pane == self).unwrap_or(0);
        let step = if matches!(action, Action::NextPane | Action::Right) { 1 } else { panes.len() - 1 };
        panes[(at + step) % panes.len()]
    }
}

/// Something on the screen that the mouse can point at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Action(Action),
    Pane(Pane),
    Row(Pane, usize),
    /// A row and a column of the confusion matrix; in the overview, a row and its label.
    Cell(Pane, usize, usize),
    /// How far along a replay's timeline or a dial, from 0 to 1.
    Along(f32),
}

impl Target {
    pub fn pane(self) -> Option<Pane> {
        match self {
            Self::Pane(pane) | Self::Row(pane, _) | Self::Cell(pane, ..) => Some(pane),
            Self::Action(_) | Self::Along(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Action(Action),
    /// A key that means nothing here, with what it would mean on the live screen beneath.
    Stray(Action),
    /// For a text field.
    Key(KeyEvent),
    Paste(String),
    Click(Target),
}

/// The selected row of a list, and the part of the list that is in view.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    len: usize,
    page: usize,
}

impl Cursor {
    /// Follows a movement or a click on a row, and says whether the selection changed.
    pub fn take(&mut self, input: &Input) -> bool {
        let was = self.at;
        let to = match input {
            Input::Action(Action::Up) => was.saturating_sub(1),
            Input::Action(Action::Down) => was + 1,
            Input::Action(Action::PageUp) => was.saturating_sub(self.page),
            Input::Action(Action::PageDown) => was + self.page,
            Input::Action(Action::Top) => 0,
            Input::Action(Action::Bottom) => self.len,
            Input::Click(Target::Row(_, row)) => *row,
            _ => return false,
        };
        self.at = to.min(self.len.saturating_sub(1));
        self.at != was
    }

    /// Whether the input is a click on the row that is already selected.
    pub fn is_clicked(&self, input: &Input) -> bool {
        *input == Input::Click(Target::Row(Pane::Choices, self.at))
    }

    /// The rows to show of a list of `len`, in a window of `height`.
    pub fn window(&mut self, len: usize, height: usize) -> std::ops::Range<usize> {
        (self.len, self.page) = (len, height.max(1));
        self.at = self.at.min(len.saturating_sub(1));
        self.top = self.top.clamp((self.at + 1).saturating_sub(self.page), self.at);
        self.top = self.top.min(len.saturating_sub(self.page));
        self.top..len.min(self.top + height)
    }
}
