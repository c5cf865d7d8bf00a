//! The one key table, which drives dispatch, the hints and the help.

use anyhow::{Result, bail, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

/// A set of the constants below: where the user is, or where a key works.
pub type Place = u16;

pub const START: Place = 1;
pub const RULES: Place = 1 << 1;
pub const MISTAKES: Place = 1 << 2;
pub const TRY: Place = 1 << 3;
pub const HISTORY: Place = 1 << 4;
pub const DIALOG: Place = 1 << 5;
pub const ANNOTATOR: Place = 1 << 6;
/// A text to read, such as the help.
pub const NOTE: Place = 1 << 7;
/// A line of text, and many lines. Here a character is typed, whatever it is bound to.
pub const LINE: Place = 1 << 8;
pub const EDITOR: Place = 1 << 9;
/// In a binding, these two narrow the others.
pub const LIVE: Place = 1 << 14;
pub const REPLAY: Place = 1 << 15;

pub const TYPING: Place = LINE | EDITOR;
const SCREENS: Place = RULES | MISTAKES | TRY | HISTORY;
const LISTS: Place = START | SCREENS | DIALOG | ANNOTATOR | NOTE;
const MODES: Place = LIVE | REPLAY;

pub struct Binding {
    pub action: Action,
    pub section: &'static str,
    keys: &'static str,
    places: Place,
    /// Empty if the help alone shows it.
    pub hint: &'static str,
    pub help: &'static str,
}

macro_rules! bindings {
    ($($section:literal { $($action:ident $keys:literal, $places:expr, $hint:literal, $help:literal;)* })*) => {
        /// A configuration file names these in kebab case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Action { $($($action,)*)* }

        const TABLE: &[Binding] = &[$($(Binding {
            action: Action::$action, section: $section, keys: $keys, places: $places, hint: $hint, help: $help,
        },)*)*];
    };
}

// Hints appear in this order, for as long as there is room.
bindings! {
    "Choose" {
        Open "enter", START, "open", "Start, open or resume what is selected";
        Watch "r", START, "replay", "Replay the selected session";
        Confirm "enter", DIALOG | ANNOTATOR | LINE, "confirm", "Go ahead";
        Save "ctrl-s", EDITOR, "commit", "Commit the edited rules";
        Complete "tab", LINE, "complete", "Take the selected suggestion";
    }
    "Run" {
        Pause "space", SCREENS | LIVE, "pause", "Pause or resume the run";
        Step "n", SCREENS | LIVE, "step", "Run to the next review, and stop there";
        Review "r", SCREENS | LIVE, "", "Stop for review in every iteration, or not";
        Test "t", SCREENS | LIVE, "", "Score the rules on the run's test file";
        MoreData "D", SCREENS | LIVE, "", "Go on with more training sentences";
    }
    "Replay" {
        Play "space", SCREENS | REPLAY, "play", "Play or pause";
        Backward ",", SCREENS | REPLAY, "back", "One event back";
        Forward ". n", SCREENS | REPLAY, "on", "One event on";
        Earlier "<", SCREENS | REPLAY, "", "To the previous iteration or human change";
        Later ">", SCREENS | REPLAY, "", "To the next iteration or human change";
        Rewind "0", SCREENS | REPLAY, "", "To the beginning";
        Wind "$", SCREENS | REPLAY, "", "To the end";
        Faster "+ =", SCREENS | REPLAY, "faster", "Play faster";
        Slower "-", SCREENS | REPLAY, "slower", "Play slower";
        Fork "f", SCREENS | REPLAY, "fork", "Go on from here in a new session";
    }
    "This screen" {
        Adopt "a enter", MISTAKES | LIVE, "make rule", "Turn the model's phrase into a rule";
        Correct "c", MISTAKES | LIVE, "correct gold", "Correct this sentence's gold annotations";
        OtherKind "o", MISTAKES, "", "Mistakes of entities, or of relations";
        Type "enter i", TRY | LIVE, "type", "Type a text; pasting works at any time";
        Example "a", TRY | LIVE, "add as example", "Add this text to the training sentences";
        Restore "enter", HISTORY | LIVE, "restore", "Go back to these rules, keeping human changes";
        Base "c", HISTORY, "compare", "Compare other points with this one, or stop";
        Branch "f", HISTORY | LIVE, "fork", "Go on from this point in a new session";
    }
    "Steer" {
        Pin "p", RULES | MISTAKES | TRY | LIVE, "pin", "Pin a rule, so that resampling keeps it; or unpin";
        Edit "e", RULES | MISTAKES | TRY | LIVE, "edit", "Reword a rule";
        Veto "v", RULES | MISTAKES | TRY | LIVE, "veto", "Bar a phrase from its label; or allow it again";
        Add "a", RULES | LIVE, "add", "Add a rule to the label";
        Move "m", RULES | MISTAKES | TRY | LIVE, "move", "Move a rule to another label, or to (none)";
        Undo "u", SCREENS | LIVE, "undo", "Undo the last change";
        Redo "U ctrl-r", SCREENS | LIVE, "", "Redo it";
        Weigh "w", RULES | MISTAKES | TRY | LIVE, "weight", "Set a rule's weight";
        Finding "F", SCREENS | LIVE, "finding", "Change which mentions are found";
        Bulk "b", SCREENS | LIVE, "bulk edit", "Edit all rules as text";
        Export "x", SCREENS, "export", "Export";
    }
    "Annotate" {
        Accept "t", ANNOTATOR, "take prediction", "Take what the rules predict here";
        Mention "a", ANNOTATOR, "add", "Add a mention";
        Link "r", ANNOTATOR, "relate", "Add a relation";
        Delete "d delete", ANNOTATOR, "delete", "Delete the annotation";
        StartLeft "[", ANNOTATOR, "", "Start a word earlier; the previous head";
        StartRight "]", ANNOTATOR, "", "Start a word later; the next head";
        EndLeft "{", ANNOTATOR, "", "End a word earlier; the previous tail";
        EndRight "}", ANNOTATOR, "", "End a word later; the next tail";
    }
    "Move about" {
        Overview "o", RULES, "overview", "All labels at once, or one";
        Filter "/", RULES | MISTAKES | HISTORY, "filter", "Show only what contains a text";
        NextPane "tab", SCREENS, "pane", "The next pane";
        PreviousPane "backtab", SCREENS, "", "The previous pane";
        Up "up k", LISTS | LINE, "", "Up";
        Down "down j", LISTS | LINE, "", "Down";
        Left "left h", LISTS, "", "Left, or less";
        Right "right l", LISTS, "", "Right, or more";
        PageUp "pageup", LISTS | LINE, "", "A page up";
        PageDown "pagedown", LISTS | LINE, "", "A page down";
        Top "home g", LISTS, "", "To the first row";
        Bottom "end G", LISTS, "", "To the last row";
        PreviousLabel "[", RULES, "", "The previous label";
        NextLabel "]", RULES, "", "The next label";
        Rules "1", SCREENS, "", "Rules";
        Mistakes "2", SCREENS, "", "Mistakes";
        Try "3", SCREENS, "", "Try";
        History "4", SCREENS, "", "History";
        Home "S", SCREENS, "", "Close the session, and go to the start screen";
        Back "esc", LISTS | TYPING, "back", "Close, or clear the filter";
        Help "? f1", LISTS | TYPING, "help", "This help";
        Quit "q ctrl-c", LISTS | TYPING, "quit", "Quit; the session is always saved";
    }
}

const NAMED: [(KeyCode, &str); 15] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "backtab"),
    (KeyCode::Backspace, "backspace"),
    (KeyCode::Delete, "delete"),
    (KeyCode::Up, "up"),
    (KeyCode::Down, "down"),
    (KeyCode::Left, "left"),
    (KeyCode::Right, "right"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
    (KeyCode::PageUp, "pageup"),
    (KeyCode::PageDown, "pagedown"),
];

/// A key as the table and the configuration file write it.
pub fn name(key: &KeyEvent) -> String {
    let plain = match (NAMED.iter().find(|named| named.0 == key.code), key.code) {
        (Some(named), _) => named.1.to_owned(),
        (_, KeyCode::Char(c)) => c.to_string(),
        (_, KeyCode::F(number)) => format!("f{number}"),
        _ => String::new(),
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    format!("{}{}{plain}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"))
}

fn is_character(key: &str) -> bool {
    key == "space" || key.chars().count() == 1
}

fn meet(a: Place, b: Place) -> bool {
    a & b & !MODES != 0 && (a | b) & MODES != MODES
}

/// The keys of each binding, in the order of the table.
#[derive(Clone, Debug)]
pub struct Keys(Vec<Vec<String>>);

fn split(keys: &str) -> Vec<String> {
    keys.split_whitespace().map(str::to_owned).collect()
}

impl Default for Keys {
    fn default() -> Self {
        Self(TABLE.iter().map(|binding| split(binding.keys)).collect())
    }
}

impl Keys {
    /// Gives an action these keys, separated by spaces, in place of its own.
    pub fn bind(&mut self, action: Action, keys: &str) -> Result<()> {
        let keys = split(keys);
        ensure!(!keys.is_empty(), "an action needs a key");
        for key in &keys {
            let plain = key.strip_prefix("ctrl-").unwrap_or(key);
            let plain = plain.strip_prefix("alt-").unwrap_or(plain);
            let is_function = plain.strip_prefix('f').is_some_and(|number| number.parse::<u8>().is_ok());
            let is_named = NAMED.iter().any(|named| named.1 == plain);
            ensure!(is_character(plain) || is_function || is_named, "there is no key {key}");
        }
        self.0[action as usize] = keys;
        Ok(())
    }

    /// Fails if one of an action's keys means something else in the same place.
    pub fn check(&self, action: Action) -> Result<()> {
        let places = TABLE[action as usize].places;
        for other in TABLE.iter().filter(|other| other.action != action && meet(other.places, places)) {
            let theirs = &self.0[other.action as usize];
            if let Some(key) = self.0[action as usize].iter().find(|key| theirs.contains(key)) {
                bail!("the key {key} already means \"{}\"", other.help);
            }
        }
        Ok(())
    }

    /// The keys of an action that reach it in a place.
    pub fn of(&self, action: Action, place: Place) -> impl Iterator<Item = &str> {
        let keys = self.0[action as usize].iter().map(String::as_str);
        keys.filter(move |key| place & TYPING == 0 || !is_character(key))
    }

    /// An action's first key, for a text that mentions it.
    pub fn first(&self, action: Action) -> &str {
        self.of(action, 0).next().unwrap_or_default()
    }

    pub fn available(&self, place: Place) -> impl Iterator<Item = &'static Binding> {
        let is_bound = move |binding: &&Binding| self.of(binding.action, place).next().is_some();
        TABLE.iter().filter(move |binding| meet(binding.places, place)).filter(is_bound)
    }

    pub fn action(&self, key: &str, place: Place) -> Option<Action> {
        let mut actions = self.available(place).map(|binding| binding.action);
        actions.find(|&action| self.of(action, place).any(|bound| bound == key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_means_two_things_in_one_place() {
        let mut keys = Keys::default();
        for binding in TABLE {
            keys.bind(binding.action, binding.keys).unwrap();
            keys.check(binding.action).unwrap();
        }
    }

    #[test]
    fn characters_are_typed_where_there_is_a_text() {
        let keys = Keys::default();
        assert_eq!(keys.action("q", RULES | LIVE), Some(Action::Quit));
        assert_eq!(keys.action("q", LINE), None);
        assert_eq!(keys.action("ctrl-c", LINE), Some(Action::Quit));
    }
}
