//! Tag columns: a word, a tab and an IOB2 tag on each line, and a blank line after each sentence.

use std::cmp::Reverse;

use unicode_segmentation::UnicodeSegmentation;

use crate::data::{Document, Record, printable};

/// Adds to `left_out` the annotations that tags cannot express.
pub fn sentences(document: &Document, left_out: &mut usize) -> String {
    *left_out += document.record.relations.len();
    let mut rows = String::new();
    if document.tokenised {
        sentence(&document.record, true, &mut rows, left_out);
    } else {
        document.record.passages().iter().for_each(|passage| sentence(passage, false, &mut rows, left_out));
    }
    rows
}

fn sentence(record: &Record, tokenised: bool, rows: &mut String, left_out: &mut usize) {
    let chars: Vec<char> = record.text.chars().collect();
    let mut owners = vec![None; chars.len()];
    let mut outermost_first: Vec<_> = record.entities.iter().collect();
    outermost_first.sort_by_key(|entity| (entity.span.start, Reverse(entity.span.end)));
    let mut reached = 0;
    for (index, entity) in outermost_first.iter().enumerate() {
        if entity.span.start < reached {
            *left_out += 1;
        } else {
            owners[entity.span.start..entity.span.end].fill(Some(index));
            reached = entity.span.end;
        }
    }

    let words: Vec<&str> =
        if tokenised { vec![&record.text] } else { record.text.split_word_bounds().collect() };
    let mut cells = chars.iter().copied().zip(owners);
    let (length, mut last_owner) = (rows.len(), None);
    for word in words {
        let word: Vec<_> = cells.by_ref().take(word.chars().count()).collect();
        // A mention may cover only part of a word.
        for token in word.split(|(c, _)| c.is_whitespace()).flat_map(|part| part.chunk_by(|a, b| a.1 == b.1))
        {
            let owner = token[0].1;
            let tag = match owner {
                Some(index) => format!(
                    "{}-{}",
                    if owner == last_owner { 'I' } else { 'B' },
                    outermost_first[index].label
                ),
                None => "O".to_owned(),
            };
            last_owner = owner;
            let token: String = token.iter().map(|(c, _)| c).collect();
            rows.extend([&printable(&token), "\t", &printable(&tag), "\n"]);
        }
    }
    if rows.len() > length {
        rows.push('\n');
    }
}

/// What the words of a text's rows spell when they are joined.
pub fn spelling(text: &str) -> String {
    printable(&text.split_whitespace().collect::<String>()).into_owned()
}
