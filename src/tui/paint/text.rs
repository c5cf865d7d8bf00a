//! Fits styled text into cells.

use std::borrow::Cow;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::data::printable;

pub type Text = Line<'static>;

pub fn span(text: impl ToString, style: Style) -> Span<'static> {
    Span::styled(text.to_string(), style)
}

/// The cells that a text takes once it is printable.
pub fn width(text: &str) -> usize {
    printable(text).graphemes(true).map(|grapheme| usize::from(grapheme.cell_width())).sum()
}

/// Printable, and no wider than `room`, with an ellipsis where it was cut.
pub fn clip(mut line: Text, room: usize) -> Text {
    for span in &mut line.spans {
        if let Cow::Owned(safe) = printable(&span.content) {
            span.content = safe.into();
        }
    }
    if line.width() <= room {
        return line;
    }
    let mut left = room.saturating_sub(1);
    for (index, span) in line.spans.iter_mut().enumerate() {
        let overflows = |(_, grapheme): &(usize, &str)| {
            left.checked_sub(grapheme.cell_width().into()).map(|rest| left = rest).is_none()
        };
        if let Some((end, _)) = span.content.grapheme_indices(true).find(overflows) {
            span.content = format!("{}…", &span.content[..end]).into();
            line.spans.truncate(index + 1);
            break;
        }
    }
    line
}

/// Breaks at spaces, and inside a word that is wider than a line.
pub fn wrap(line: Text, room: u16) -> Vec<Text> {
    let room = usize::from(room.max(2));
    let pieces = line.spans.iter().flat_map(|part| {
        part.content.split_inclusive(' ').map(|piece| (piece, line.style.patch(part.style)))
    });
    let (mut lines, mut current, mut used) = (Vec::new(), Text::default(), 0);
    // A word may change its style on the way, as a mention does at its brackets.
    for word in pieces.collect::<Vec<_>>().split_inclusive(|piece| piece.0.ends_with(' ')) {
        let mut needed: usize = word.iter().map(|piece| width(piece.0.trim_end_matches(' '))).sum();
        for &(piece, style) in word {
            for grapheme in piece.graphemes(true) {
                let (whole, cells) = (std::mem::take(&mut needed), width(grapheme));
                if grapheme != " " && used + if whole > room { cells } else { whole.max(cells) } > room {
                    lines.push(std::mem::take(&mut current));
                    used = 0;
                }
                used += cells;
                match current.spans.last_mut() {
                    _ if used > room => {}
                    Some(last) if last.style == style => last.content.to_mut().push_str(grapheme),
                    _ => current.push_span(span(grapheme, style)),
                }
            }
        }
    }
    lines.push(current);
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn text_keeps_to_its_room_and_wrapping_loses_no_letter(text in "[a 東🎉\u{1b}\n]{0,40}", room in 2..20u16) {
            let clipped = clip(span(&text, Style::new()).into(), room.into()).to_string();
            prop_assert!(width(&clipped) <= room.into() && !clipped.contains(char::is_control));
            let lines: Vec<_> = wrap(span(&text, Style::new()).into(), room).iter().map(|line| line.iter().map(|part| &*part.content).collect::<String>()).collect();
            prop_assert!(lines.iter().all(|line| width(line) <= room.into()));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
