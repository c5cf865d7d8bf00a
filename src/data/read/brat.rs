//! Reads brat's standoff files: each `.ann` annotates the `.txt` of the same name.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::draft::Draft;
use super::input::{refuse_bare_returns, whole};
use super::notes::{Notes, Position};
use super::offsets::{Mark, Unit, place};
use super::{Document, Format, Source};
use crate::data::{Kind, excerpt};

/// The `.ann` files that are still to be read.
pub struct Brat(pub std::vec::IntoIter<PathBuf>);

impl Source for Brat {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Document>> {
        let Some(path) = self.0.next() else { return Ok(None) };
        let text_path = path.with_extension("txt");
        notes.enter(path.display());
        ensure!(text_path.exists(), "the .txt file that it annotates is not beside it");
        let text = whole(&text_path, notes)?;
        let annotations = whole(&path, notes)?;
        refuse_bare_returns(&annotations)?;
        let mut draft = Draft::new(text, notes);
        annotate(&annotations, &mut draft)?;
        let fields = [("file".to_owned(), text_path.display().to_string().into())].into_iter().collect();
        Ok(Some(Document { record: draft.finish(), fields, tokenised: false }))
    }

    fn format(&self) -> Format {
        Format::Brat
    }
}

fn annotate(annotations: &str, draft: &mut Draft) -> Result<()> {
    let (mut marks, mut origins, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for (line, text) in (1..).zip(annotations.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        draft.notes.position = Position::Line(line);
        let expected = |what| anyhow!("expected {what}, separated by tabs, found: {}", excerpt(text));
        let mut cells = text.splitn(3, '\t');
        let (id, body) = (cells.next().unwrap_or_default(), cells.next().unwrap_or_default());
        let words: Vec<&str> = body.split_whitespace().collect();
        match (id.chars().next(), &words[..]) {
            (Some('T'), [label, _, _, ..]) => match extent(&words[1..], draft) {
                Some(Extent::Whole(start, end)) => {
                    marks.push(Mark {
                        start,
                        end,
                        labels: vec![(*label).to_owned()],
                        quote: cells.next(),
                        reason: None,
                    });
                    origins.push((id, line));
                }
                Some(Extent::Broken) => {
                    draft.lose(
                        Kind::Entity,
                        label,
                        "a mention is discontinuous, so it counts as missed",
                        body,
                    )?;
                }
                None => return Err(expected("an id, `LABEL START END` and the text")),
            },
            (Some('R'), &[label, head, tail]) => links.push((line, label, head, tail)),
            (Some('*'), [label, members @ ..]) => {
                links.extend(members.windows(2).map(|pair| (line, *label, pair[0], pair[1])));
            }
            (Some('E'), [_, ..]) => {
                draft.notes.add("an event is left out, and its trigger read as a mention", body)
            }
            // Attributes, normalisations and comments say nothing that a rule could learn.
            (Some('A' | 'M' | 'N' | '#'), _) => {}
            (Some('R'), _) => return Err(expected("an id and `LABEL Arg1:ID Arg2:ID`")),
            _ => return Err(expected("an id, `LABEL START END` and the text")),
        }
    }
    draft.notes.position = Position::File;
    let at_line = |index: usize, draft: &mut Draft| draft.notes.position = Position::Line(origins[index].1);
    let (entities, _) = place(&marks, Unit::CodePoint, draft, at_line)?;
    let by_id: HashMap<_, _> = origins.iter().map(|(id, _)| *id).zip(entities).collect();
    for (line, label, head, tail) in links {
        draft.notes.position = Position::Line(line);
        let entity = |argument: &str| *by_id.get(argument.rsplit(':').next()?)?;
        draft.relation((entity(head), entity(tail)), label, None)?;
    }
    Ok(())
}

enum Extent {
    Whole(i64, i64),
    Broken,
}

/// Reads `0 5` or `0 5;6 9`. brat breaks a mention at a line end, so pieces with only space between are one.
fn extent(words: &[&str], draft: &Draft) -> Option<Extent> {
    let offsets = words.iter().flat_map(|word| word.split(';')).map(|offset| offset.parse::<u32>().ok());
    let offsets: Vec<u32> = offsets.collect::<Option<_>>()?;
    let [start, inner @ .., end] = &offsets[..] else { return None };
    let is_space = |gap: &[u32]| {
        let between = draft.chars.get(gap[0] as usize..gap[1] as usize);
        between.is_some_and(|between| between.iter().all(|c| c.is_whitespace()))
    };
    inner.len().is_multiple_of(2).then(|| match inner.chunks(2).all(is_space) {
        true => Extent::Whole((*start).into(), (*end).into()),
        false => Extent::Broken,
    })
}
