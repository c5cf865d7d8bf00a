//! Turns one tag for each token into mentions. One reading serves IOB1, IOB2, BIOES, BILOU and bare labels.

use anyhow::Result;

use super::draft::Draft;

/// The label where tags are only `B`, `I` and `O`.
const UNNAMED: &str = "ENTITY";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Begin,
    Inside,
    End,
    Single,
}

fn prefixed(tag: &str) -> Option<(Role, &str)> {
    let (mark, label) = match tag.as_bytes() {
        [mark] => (*mark, UNNAMED),
        [mark, b'-' | b'_', _, ..] => (*mark, &tag[2..]),
        [_, .., b'-' | b'_', mark @ (b'B' | b'I')] => (*mark, &tag[..tag.len() - 2]),
        _ => return None,
    };
    let role = match mark {
        b'B' | b'b' => Role::Begin,
        b'I' | b'i' | b'M' => Role::Inside,
        b'E' | b'L' => Role::End,
        b'S' | b'U' => Role::Single,
        _ => return None,
    };
    Some((role, label))
}

pub fn has_prefix(tag: &str) -> bool {
    prefixed(tag).is_some()
}

fn is_other(tag: &str) -> bool {
    tag.eq_ignore_ascii_case("other")
}

/// Whether a cell is evidence that its column holds tags.
pub fn looks_like_tag(cell: &str) -> bool {
    matches!(cell, "O" | "o") || is_other(cell) || has_prefix(cell)
}

/// Leaves out the tags that are also words, such as "I" and "other".
pub fn is_surely_tag(cell: &str) -> bool {
    matches!(cell, "O" | "OTHER") || (cell.len() > 1 && has_prefix(cell))
}

/// Remembers a file's habits, to notice a tag that departs from them.
#[derive(Default)]
pub struct Tags {
    uses_o: bool,
    uses_prefixes: bool,
}

impl Tags {
    /// Marks the mentions in a draft that was made from as many tokens.
    pub fn mark(&mut self, tags: &[String], draft: &mut Draft) -> Result<()> {
        self.uses_o |= tags.iter().any(|tag| tag == "O");
        self.uses_prefixes |= tags.iter().any(|tag| has_prefix(tag));
        let mut mentions: Vec<(i64, i64, &str)> = Vec::new();
        let mut is_open = false;
        for (at, tag) in (0..).zip(tags) {
            let Some((role, label)) = self.read(tag.trim(), draft) else {
                is_open = false;
                continue;
            };
            match mentions.last_mut() {
                Some((_, last, open))
                    if is_open && *open == label && matches!(role, Role::Inside | Role::End) =>
                {
                    *last = at;
                }
                _ => mentions.push((at, at, label)),
            }
            is_open = matches!(role, Role::Begin | Role::Inside);
        }
        mentions
            .into_iter()
            .try_for_each(|(first, last, label)| draft.token_entity(first, last, label).map(drop))
    }

    fn read<'t>(&self, tag: &'t str, draft: &mut Draft) -> Option<(Role, &'t str)> {
        if matches!(tag, "O" | "o") {
            return None;
        }
        if matches!(tag, "" | "0" | "_" | "-") || (is_other(tag) && !self.uses_o) {
            draft.notes.add("a tag was taken to mean no mention, like O", format_args!("\"{tag}\""));
            return None;
        }
        prefixed(tag).or_else(|| {
            let doubt = if self.uses_prefixes {
                "a tag has no B- or I- prefix, though others do, and was read as a label"
            } else {
                "tags have no B- or I- prefix, so neighbours with one label make one mention"
            };
            draft.notes.add(doubt, tag);
            Some((Role::Inside, tag))
        })
    }
}
