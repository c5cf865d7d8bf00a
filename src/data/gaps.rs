//! Rates each position of a text as a place to cut it.
//!
//! Unicode's sentence rules are not enough here: they cut at every line break and after "Mr.", and offer
//! no second choice inside a sentence that is too long.

/// What lies just before a code point, from the worst place to cut to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    Word,
    Clause,
    /// Perhaps the end of a sentence, such as a full stop before a small letter.
    Doubtful,
    Sentence,
    Paragraph,
}

/// Abbreviations that are often followed by a capital or a number.
const ABBREVIATIONS: &str = "adm al approx apr art assn aug ave blvd brig bros ca calif capt cf ch cmdr co col \
    corp dec dept dr dra eq eqs feb fig figs fla fr ft gen gov hon inc jan jr jul jun lt ltd maj mar messrs mlle \
    mme mr mrs ms mt no nos nov nr oct pp pres prof ref rep rev sec sen sep sept sgt sr sra st ste supt univ vol vs";
/// No abbreviation is longer, and the bound keeps the search for a word's start linear.
const LONGEST_ABBREVIATION: usize = 12;

/// One gap for each code point.
pub fn gaps(text: &[char]) -> Vec<Gap> {
    let mut gaps = vec![Gap::None; text.len()];
    let mut lines = Vec::new();
    let mut last: Option<usize> = None;
    for (at, _) in text.iter().enumerate().filter(|(_, c)| !c.is_whitespace()) {
        let breaks = last.map_or(2, |last| line_breaks(&text[last + 1..at]));
        if breaks > 1 {
            mark_lines(text, &lines, &mut gaps);
            lines.clear();
            gaps[at] = Gap::Paragraph;
        } else if let Some(last) = last {
            gaps[at] = gap(text, last, at);
        }
        match lines.last_mut() {
            Some((_, end)) if breaks == 0 => *end = at + 1,
            _ => lines.push((at, at + 1)),
        }
        last = Some(at);
    }
    mark_lines(text, &lines, &mut gaps);
    gaps
}

fn line_breaks(space: &[char]) -> usize {
    let count = |at: usize| match space[at] {
        '\r' => usize::from(space.get(at + 1) != Some(&'\n')),
        '\n' | '\u{85}' | '\u{2028}' => 1,
        '\x0c' | '\u{2029}' => 2,
        _ => 0,
    };
    (0..space.len()).map(count).sum()
}

fn closes(c: char) -> bool {
    matches!(c, '"' | '\'' | ')' | ']' | '”' | '’' | '»' | '」' | '』' | '）')
}

/// Between the visible characters at `last` and `next`.
fn gap(text: &[char], last: usize, next: usize) -> Gap {
    let spaced = next > last + 1;
    let stop = (last.saturating_sub(3)..=last).rev().find(|&at| !closes(text[at])).unwrap_or(last);
    // In tokenised text, a closing quote stands alone after the full stop, and a decimal point may too.
    let stands_alone = text[next..].iter().take(4).find(|&&c| !closes(c)).is_none_or(|c| c.is_whitespace());
    let dangling = closes(text[next]) && (!spaced || stands_alone);
    let is_decimal = matches!(text[..=last], [.., '0'..='9', ' ', '.']) && text[next].is_ascii_digit();
    let continues = dangling || matches!(text[next], ',' | ';' | ':' | '.' | '!' | '?' | '。' | '！' | '？');
    match text[stop] {
        _ if continues && !spaced => Gap::None,
        _ if continues => Gap::Word,
        '。' | '！' | '？' | '｡' | '।' | '؟' | '۔' | '።' | '။' | '។' => Gap::Sentence,
        '，' | '、' | '；' | '：' => Gap::Clause,
        _ if !spaced => Gap::None,
        '.' if is_decimal || is_abbreviation(&text[..stop]) => Gap::Word,
        '.' | '!' | '?' | '…' if text[next].is_lowercase() => Gap::Doubtful,
        '.' | '!' | '?' | '…' => Gap::Sentence,
        ',' | ';' | ':' | '—' => Gap::Clause,
        _ => Gap::Word,
    }
}

/// Whether a full stop after this text belongs to its last word.
fn is_abbreviation(before: &[char]) -> bool {
    let in_word = |c: &&char| c.is_alphanumeric() || **c == '.';
    let length = before.iter().rev().take(LONGEST_ABBREVIATION).take_while(in_word).count();
    let (rest, word) = before.split_at(before.len() - length);
    let word = word.iter().collect::<String>().to_lowercase();
    let is_initial = |part: &str| part.chars().count() == 1 && part.chars().all(char::is_lowercase);
    let is_item_number =
        matches!(rest.last(), None | Some('\n')) && length <= 2 && word.parse::<u8>().is_ok();
    // The "s" of "Vale's." is no initial.
    let is_suffix = matches!(rest.last(), Some('\'' | '’'));
    is_item_number
        || (!is_suffix && word.rsplit('.').next().is_some_and(is_initial))
        || ABBREVIATIONS.split(' ').any(|known| known == word)
}

/// Tells the line breaks that a writer meant, as in headings and lists, from those of hard wrapping.
fn mark_lines(text: &[char], lines: &[(usize, usize)], gaps: &mut [Gap]) {
    let width = lines.iter().map(|(start, end)| end - start).max().unwrap_or(0);
    // Wrapped prose soon starts a line with a small letter, or with a letter of a script that has no case.
    let runs_on = |&(start, _): &(usize, usize)| text[start].is_alphabetic() && !text[start].is_uppercase();
    let is_list = lines.len() > 3 && !lines.iter().any(runs_on);
    for (&(start, end), &(next, next_end)) in lines.iter().zip(lines.iter().skip(1)) {
        let next_word = text[next..next_end].iter().take(20).take_while(|c| !c.is_whitespace()).count();
        let had_room = 4 * (end - start + next_word) < 3 * width;
        let is_item = next_word == 1 && matches!(text[next], '-' | '*' | '•' | '#');
        if is_item || is_list || (had_room && !text[next].is_lowercase()) {
            gaps[next] = Gap::Sentence;
        } else if had_room {
            gaps[next] = gaps[next].max(Gap::Doubtful);
        }
    }
}
