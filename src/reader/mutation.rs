//! The model's rewordings of a rule, by few-shot completion, which works even at 135M.

use std::sync::Arc;

use anyhow::Result;

use super::Reader;
use super::cue::Cue;
use crate::data::Kind;
use crate::filter::{Origin, wording};

/// The worked examples and the words after the parent, for each kind of mutation.
fn prompt(kind: Kind, origin: Origin) -> (&'static str, &'static str) {
    match (kind, origin) {
        (Kind::Entity, Origin::Refined) => (
            "Name a narrower kind of each thing.\n\nboat, such as: fishing boat\nillness, such as: infection\n\
             shop, such as: grocery shop\nartist, such as: painter\n",
            ", such as:",
        ),
        (Kind::Entity, _) => (
            "Name the broader kind of each thing.\n\nfishing boat, a kind of: boat\nmeasles, a kind of: illness\n\
             bakery, a kind of: shop\npainter, a kind of: artist\n",
            ", a kind of:",
        ),
        (Kind::Relation, Origin::Refined) => (
            "Name a narrower form of each relation.\n\nworks for, such as: manages\nmade, such as: painted\n\
             affects, such as: weakens\n",
            ", such as:",
        ),
        (Kind::Relation, _) => (
            "Name the broader form of each relation.\n\nmanages, a kind of: works for\npainted, a kind of: made\n\
             weakens, a kind of: affects\n",
            ", a kind of:",
        ),
    }
}

impl Reader {
    /// For each parent, narrower phrases if `origin` is `Refined`, and otherwise broader ones.
    pub fn mutate(&mut self, kind: Kind, origin: Origin, parents: &[Arc<str>]) -> Result<Vec<Vec<Arc<str>>>> {
        let (examples, question) = prompt(kind, origin);
        let examples = [self.model.start(), self.model.encode(examples)?].concat();
        self.model.hold(&examples);
        let cue = |parent| {
            Ok(Cue::new([examples.clone(), self.model.encode(&format!("{parent}{question}"))?].concat()))
        };
        let cues: Vec<_> = parents.iter().map(cue).collect::<Result<_>>()?;
        let answers = self.describe(&cues.iter().collect::<Vec<_>>())?;
        let children = parents.iter().zip(answers).map(|(parent, answers)| {
            answers
                .into_iter()
                .map(|(text, _)| text)
                .filter(|text| wording::key(text) != wording::key(parent))
                .collect()
        });
        Ok(children.collect())
    }
}
