//! Makes other people's text safe to show on a terminal.

use std::borrow::Cow;

/// Replaces control and direction characters with visible ones, one for one, so that offsets still hold.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.chars().any(acts_on_display) { text.chars().map(visible).collect() } else { text.into() }
}

pub(super) fn acts_on_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn visible(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\n' | '\u{2028}' | '\u{2029}' => '↵',
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if acts_on_display(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// The start of a text, short and safe enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}
