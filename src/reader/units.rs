//! Splits text into the units that a mention can start and end on, and spaces them one way.
//!
//! "Smith , who" and "Smith, who" give the same units with the same spacing, so what is learned on
//! tokenised text holds for ordinary text, and the reverse.

use unicode_segmentation::UnicodeSegmentation;

use crate::data::Span;

/// A word, a clitic such as `'s`, one punctuation mark, or one character of a script without spaces.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub span: Span,
    /// As the model sees it, after a space if it has one.
    pub shown: String,
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul, where a name is not set off by spaces.
fn stands_alone(c: char) -> bool {
    matches!(c as u32, 0x0E00..=0x109F | 0x1780..=0x17FF | 0x2E80..=0xD7FF | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF)
}

fn is_wordlike(grapheme: &str) -> bool {
    grapheme.starts_with(|c: char| c.is_alphanumeric() && !stands_alone(c))
}

fn is_clitic(word: &str) -> bool {
    ["s", "t", "re", "ve", "ll", "d", "m"].iter().any(|clitic| word.eq_ignore_ascii_case(clitic))
}

pub fn units(text: &str) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let (mut at, mut in_word) = (0, false);
    for grapheme in text.graphemes(true) {
        let span = Span { start: at, end: at + grapheme.chars().count() };
        at = span.end;
        let shown = match grapheme {
            "’" | "‘" => "'",
            "“" | "”" => "\"",
            other => other,
        };
        match units.last_mut() {
            Some(word) if in_word && is_wordlike(grapheme) => {
                word.span.end = span.end;
                word.shown.push_str(shown);
            }
            _ if grapheme.starts_with(char::is_whitespace) => {}
            _ => units.push(Unit { span, shown: shown.to_owned() }),
        }
        in_word = is_wordlike(grapheme);
    }
    units.dedup_by(|next, apostrophe| {
        let joins =
            apostrophe.shown == "'" && apostrophe.span.end == next.span.start && is_clitic(&next.shown);
        if joins {
            apostrophe.span.end = next.span.end;
            apostrophe.shown.push_str(&next.shown);
        }
        joins
    });
    let spaced: Vec<_> = (0..units.len()).map(|index| is_spaced(&units, index)).collect();
    for (unit, _) in units.iter_mut().zip(spaced).filter(|&(_, spaced)| spaced) {
        unit.shown.insert(0, ' ');
    }
    units
}

fn is_spaced(units: &[Unit], index: usize) -> bool {
    let Some(before) = index.checked_sub(1).map(|before| &units[before]) else { return true };
    let (unit, next) = (&units[index], units.get(index + 1));
    let shown = unit.shown.as_str();
    let closes = matches!(shown, "," | "." | ";" | ":" | "!" | "?" | "%" | ")" | "]")
        || (shown.starts_with('\'') && shown.len() > 1)
        || (shown == "n" && next.is_some_and(|next| next.shown == "'t"));
    if closes || matches!(before.shown.as_str(), "(" | "[" | "$") {
        return false;
    }
    // Character-per-row files put spaces into Chinese that its readers never see.
    if before.shown.starts_with(stands_alone)
        && shown.starts_with(stands_alone)
        && !shown.starts_with(|c| ('가'..='힣').contains(&c))
    {
        return false;
    }
    // Tokenised text does not say which side a quotation mark leans to.
    before.span.end < unit.span.start || shown == "\"" || before.shown == "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(text: &str) -> Vec<String> {
        units(text).into_iter().map(|unit| unit.shown).collect()
    }

    #[test]
    fn tokenised_and_ordinary_text_look_the_same() {
        let tokenised = shown("Smith , who said \" no \" ( twice ) , is Oslo 's mayor .");
        assert_eq!(tokenised, shown("Smith, who said “no” (twice), is Oslo’s\nmayor."));
        assert_eq!(tokenised.concat(), " Smith, who said \" no \" (twice), is Oslo's mayor.");
    }

    #[test]
    fn a_script_without_spaces_splits_by_character() {
        assert_eq!(shown("東京へ go"), [" 東", "京", "へ", " go"]);
        assert_eq!(shown("東 京 へ go"), shown("東京へ go"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn units_cover_all_but_the_spaces_in_order(text in "[a-cé'sn.,( \n東🎉]{0,40}") {
            let covered: String = units(&text).iter().map(|unit| unit.span.of(&text)).collect();
            prop_assert_eq!(covered, text.split_whitespace().collect::<String>());
        }
    }
}
