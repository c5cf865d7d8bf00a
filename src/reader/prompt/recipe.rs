//! Extraction by prompting, in any of the styles.

use std::ops::AddAssign;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::form::{Filled, Syntax};
use super::question::{Prompt, Question, Reply};
use super::{Bm25, Prompter, Tick, baselines, listing};
use crate::data::{self, Kind, Record, Slicer};
use crate::filter::RuleSet;

/// The examples that retrieval puts before each sentence.
const NEIGHBOURS: usize = 8;

pub enum Style {
    /// The rules, and at most one example. Without rules, this is the `one-shot` baseline.
    Listed(Option<Record>),
    /// The rules, and the training sentences nearest to each text as examples.
    Retrieval(Bm25),
    ChatIe,
    CodeIe(Vec<Record>),
}

/// How to ask.
pub struct Recipe {
    pub task: Kind,
    pub rules: RuleSet,
    pub style: Style,
}

/// What an extraction cost, and what it could not use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Prompts and answers, as a server would bill them.
    pub tokens: u64,
    /// Answers that were cut off or had another shape. Each counts as empty.
    pub unparsed: usize,
    /// Items whose string is not in the text, or whose label is unknown.
    pub dropped: usize,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.unparsed += other.unparsed;
        self.dropped += other.dropped;
    }
}

impl Tally {
    /// What a person should be told, if anything.
    pub fn note(&self) -> Option<String> {
        let Self { unparsed, dropped, .. } = self;
        (unparsed + dropped > 0).then(|| {
            format!(
                "{unparsed} answers were cut off or unreadable, and count as empty; {dropped} items named \
                 nothing in their text, and were dropped"
            )
        })
    }

    /// The lists of an answer, which are empty where it cannot be read.
    pub(super) fn read(&mut self, question: &Question, reply: &Reply) -> Filled {
        let Question::Fill { form, .. } = question else { return Vec::new() };
        let filled = form.parse(&reply.text).filter(|_| !reply.is_cut_off);
        self.tokens += u64::from(reply.tokens);
        self.unparsed += usize::from(filled.is_none());
        filled.unwrap_or_else(|| vec![Vec::new(); form.lists.len()])
    }
}

impl Recipe {
    /// The question about a text, or the first of them.
    fn question(&self, text: &str) -> Question {
        let Self { task, rules, style } = self;
        let chat = |examples: Vec<&Record>| Question::Fill {
            prompt: Prompt::Chat(listing::messages(rules, *task, &examples, text)),
            form: listing::form(rules, *task, Syntax::Object),
            text: text.to_owned(),
        };
        match style {
            Style::Listed(example) => chat(example.iter().collect()),
            // The nearest comes last, right before the text.
            Style::Retrieval(index) => chat(index.nearest(text, NEIGHBOURS).into_iter().rev().collect()),
            Style::ChatIe => baselines::which_types(rules, Kind::Entity, text),
            Style::CodeIe(examples) => baselines::code(rules, *task, examples, text),
        }
    }

    /// About how many tokens a server would count for these texts.
    pub fn estimate<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> u64 {
        let turns = if matches!(self.style, Style::ChatIe) { 3 * (1 + self.task as u64) } else { 1 };
        texts.into_iter().map(|text| turns * (self.question(text).estimate() + text.len() as u64 / 3)).sum()
    }
}

impl Prompter {
    /// One record for each document, with offsets into it.
    pub fn extract(
        &mut self,
        recipe: &Recipe,
        documents: &[&str],
        tick: Tick,
    ) -> Result<(Vec<Record>, Tally)> {
        let blank = |text: &str| Record { text: text.to_owned(), ..Record::default() };
        let (mut homes, mut parts, mut tally) = (Vec::new(), Vec::new(), Tally::default());
        for (document, text) in documents.iter().enumerate() {
            let slicer = Slicer::new(text);
            for span in data::passages(text) {
                homes.push((document, span.start));
                parts.push(blank(slicer.slice(span)));
            }
        }
        if matches!(recipe.style, Style::ChatIe) {
            for kind in [Kind::Entity, Kind::Relation].into_iter().filter(|&kind| kind <= recipe.task) {
                tally += self.converse(&recipe.rules, kind, &mut parts, tick)?;
            }
        } else {
            let questions: Vec<_> = parts.iter().map(|part| recipe.question(&part.text)).collect();
            let replies = self.ask("extracting", &questions, tick)?;
            for (part, (question, reply)) in parts.iter_mut().zip(questions.iter().zip(&replies)) {
                for (kind, items) in
                    [Kind::Entity, Kind::Relation].into_iter().zip(tally.read(question, reply))
                {
                    tally.dropped += listing::place(part, &recipe.rules, kind, &items);
                }
            }
        }
        let mut records: Vec<_> = documents.iter().map(|text| blank(text)).collect();
        homes
            .into_iter()
            .zip(parts)
            .for_each(|((document, start), part)| records[document].absorb(part, start));
        Ok((records, tally))
    }
}
