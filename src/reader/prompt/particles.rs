//! What the paper's filter asks the model: first phrases (Eq. 6), their probabilities (Eq. 9), how
//! well each one extracts (Eq. 12), and mutations (Eq. 15).
//!
//! These are plain few-shot texts, which small models follow and servers can score. What differs
//! between two particles comes last, so the token tree reads everything before it once.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::form::{Field, Form, Item, Syntax};
use super::question::{Prompt, Question, Reply};
use super::{Prompter, Tick};
use crate::data::{Kind, Record, Span};
use crate::filter::{Label, Origin, RuleSet, wording};

const TAGGING: [&str; 2] = [
    r#"List the mentions that each sentence has of a label. The rule in brackets says what kind of thing the label covers. Copy each mention exactly, in order of appearance, and write [] if there is none.

Sentence: Last spring Volvo closed two plants and moved 900 jobs to Texas and Ohio.
PLACE (state): ["Texas", "Ohio"]
DRUG (antibiotic): []
MAKER (car maker): ["Volvo"]

Sentence: Ines Carvalho read from Hamlet in Danish, though she was on penicillin.
ARTIST (actress): ["Ines Carvalho"]
DRUG (antibiotic): ["penicillin"]
PLACE (river): []
"#,
    r#"List the pairs in each sentence that have a relation. The rule in brackets says what kind of link the relation covers. Copy each mention exactly, the head before the tail, and write [] if there is no pair.

Sentence: Last spring Volvo bought Polestar and moved 900 jobs to Texas.
OWNS (buyer of): [["Volvo", "Polestar"]]
TREATS (cures): []

Sentence: Ines Carvalho, who starred in Hamlet and Medea, took penicillin for her tonsillitis.
TREATS (medicine for): [["penicillin", "tonsillitis"]]
OWNS (parent company of): []
CAST (acted in): [["Ines Carvalho", "Hamlet"], ["Ines Carvalho", "Medea"]]
"#,
];

const WORDING: [&str; 2] = [
    r#"Say what kinds of thing a quoted mention is, in general words and never by name. Given one kind, name narrower kinds, broader kinds, or other kinds that suit the sentence.

Sentence: Last spring Volvo closed two plants and moved 900 jobs to Texas.
"Volvo" - kinds: car maker, company, manufacturer, employer
"Texas" - kinds: state, region, place, territory
"Volvo" - narrower than "company": car company, industrial company, listed company
"Texas" - broader than "southern state": state, region, area
"Volvo" - besides "brand": employer, factory owner, exporter

Sentence: Ines Carvalho read from Hamlet, though she was on penicillin.
"penicillin" - kinds: antibiotic, drug, medicine, treatment
"Hamlet" - kinds: play, tragedy, literary work, title
"Ines Carvalho" - narrower than "artist": actress, stage performer, reader
"Hamlet" - broader than "revenge tragedy": tragedy, play, work of art
"penicillin" - besides "chemical": prescription, remedy, medication
"#,
    r#"Say how one quoted mention is related to another, in general words and never by name. Given one relation, name narrower ones, broader ones, or others that suit the sentence.

Sentence: Last spring Volvo bought Polestar and moved 900 jobs to Texas.
"Volvo" to "Polestar" - relations: buyer of, owner of, acquired, parent company of
"Volvo" to "Texas" - narrower than "active in": hires in, has a plant in, moved to
"Volvo" to "Polestar" - broader than "bought shares of": invested in, owner of, controls
"Volvo" to "Texas" - besides "present in": employer in, expands to, operates in

Sentence: Ines Carvalho, who starred in Hamlet, took penicillin for her tonsillitis.
"penicillin" to "tonsillitis" - relations: treats, cures, medicine for, prescribed for
"Ines Carvalho" to "Hamlet" - narrower than "worked on": acted in, starred in, played the lead in
"penicillin" to "tonsillitis" - broader than "cures": treats, affects, used against
"Ines Carvalho" to "Hamlet" - besides "known for": performer in, cast in, appeared in
"#,
];

/// The answer whose probability observes a particle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Likelihood {
    /// The right answer
    #[default]
    Gold,
    /// The model's own answer, right or wrong
    Own,
}

/// A mention or a pair in its sentence.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub record: &'a Record,
    pub kind: Kind,
    /// The head and the tail; a mention is both.
    pub ends: [Span; 2],
}

impl<'a> Mention<'a> {
    /// A label's gold mentions, in order.
    pub fn all(rules: &'a RuleSet, label: usize, records: &'a [Record]) -> impl Iterator<Item = Self> {
        let Label { name, kind, .. } = &rules.labels[label];
        records.iter().flat_map(move |record| {
            let own = record.marks(*kind).filter(move |mark| mark.1 == name);
            own.map(move |(ends, _)| Self { record, kind: *kind, ends })
        })
    }

    fn cue(&self, request: &str) -> String {
        let [head, tail] = self.ends.map(|end| wording::tidy(end.of(&self.record.text)));
        let subject = if self.kind == Kind::Entity { head } else { format!("{head}\" to \"{tail}") };
        let (examples, text) = (WORDING[self.kind as usize], wording::tidy(&self.record.text));
        format!("{examples}\nSentence: {text}\n\"{subject}\" - {request}:")
    }

    fn description_cue(&self) -> String {
        self.cue(if self.kind == Kind::Entity { "kinds" } else { "relations" })
    }
}

/// One particle on one sentence.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub label: &'a Label,
    pub phrase: &'a str,
    pub record: &'a Record,
}

impl Trial<'_> {
    fn context(&self) -> String {
        let Self { label, phrase, record } = self;
        format!("{}\nSentence: {}\n{} ({phrase}):", TAGGING[label.kind as usize], record.text, label.name)
    }

    fn form(&self) -> Form {
        let fields = match self.label.kind {
            Kind::Entity => vec![("text", Field::Mention)],
            Kind::Relation => vec![("head", Field::Argument), ("tail", Field::Argument)],
        };
        Form::single(Syntax::Row, "found", fields)
    }

    pub(super) fn gold(&self) -> Vec<Item> {
        let mut items = super::listing::filled(self.record, self.label.kind).pop().unwrap_or_default();
        items.retain_mut(|item| item.remove(1) == self.label.name);
        items
    }

    fn tagging(&self) -> Question {
        Question::Fill {
            prompt: Prompt::Plain(self.context()),
            form: self.form(),
            text: self.record.text.clone(),
        }
    }

    pub(super) fn scoring(&self, answer: Vec<Item>) -> Question {
        Question::Score { context: self.context(), continuation: self.form().write(&vec![answer]) }
    }

    /// About how many tokens a server would count for it.
    pub fn estimate(&self) -> u64 {
        self.scoring(self.gold()).estimate()
    }
}

/// The phrases of a line that can be rules.
fn phrases(reply: &Reply) -> Vec<String> {
    let line = reply.text.trim_start().lines().next().unwrap_or_default();
    let mut parts: Vec<_> = line.split(',').collect();
    if reply.is_cut_off && !reply.text.trim_start().contains('\n') {
        parts.pop();
    }
    let phrases = parts.into_iter().map(|part| wording::tidy(part.trim_matches([' ', '.', '"', '*'])));
    let is_fit = |text: &String| {
        wording::is_general(text) && text.split(' ').count() <= 5 && text.len() <= wording::LONGEST
    };
    phrases.filter(is_fit).collect()
}

impl Prompter {
    /// Eq. 6: for each mention, the kinds of thing that the model says it is.
    pub fn describe(&mut self, mentions: &[Mention], tick: Tick) -> Result<Vec<Vec<String>>> {
        let questions: Vec<_> =
            mentions.iter().map(|mention| Question::Line(mention.description_cue())).collect();
        Ok(self.ask("describing", &questions, tick)?.iter().map(phrases).collect())
    }

    /// The probability that a mention's description starts with each phrase.
    pub fn affinities(&mut self, mention: Mention, phrases: &[String], tick: Tick) -> Result<Vec<f32>> {
        let question = |phrase| Question::Score {
            context: mention.description_cue(),
            continuation: format!(" {phrase}"),
        };
        let questions: Vec<_> = phrases.iter().map(question).collect();
        Ok(self
            .ask("describing", &questions, tick)?
            .iter()
            .map(|reply| reply.log_probability.exp())
            .collect())
    }

    /// Eq. 15: for each parent, with a mention as its context, children of the kind asked for.
    pub fn mutate(&mut self, parents: &[(&str, Origin, Mention)], tick: Tick) -> Result<Vec<Vec<String>>> {
        let question = |(parent, origin, mention): &(&str, Origin, Mention)| {
            let how = match origin {
                Origin::Refined => "narrower than",
                Origin::Generalised => "broader than",
                _ => "besides",
            };
            Question::Line(mention.cue(&format!("{how} \"{parent}\"")))
        };
        let questions: Vec<_> = parents.iter().map(question).collect();
        Ok(self.ask("mutating", &questions, tick)?.iter().map(phrases).collect())
    }

    /// The exponent of Eq. 9: each phrase's mean log probability, after a neutral word. Where the
    /// model gives no scores they are all equal, which makes the prior flat.
    pub fn fluency(&mut self, phrases: &[&str], tick: Tick) -> Result<Vec<f64>> {
        if !self.model.can_score() {
            return Ok(vec![0.0; phrases.len()]);
        }
        let question = |&phrase: &&str| Question::Score {
            context: "Category:".to_owned(),
            continuation: format!(" {phrase}"),
        };
        let replies =
            self.ask("measuring perplexity", &phrases.iter().map(question).collect::<Vec<_>>(), tick)?;
        Ok(replies.chunks(1).map(mean_log_probability).collect())
    }

    /// What the model finds in each trial; nothing where its answer was cut off.
    pub(super) fn tag(&mut self, trials: &[Trial], tick: Tick) -> Result<Vec<Option<Vec<Item>>>> {
        let replies = self.ask("observing", &trials.iter().map(Trial::tagging).collect::<Vec<_>>(), tick)?;
        let found = |(trial, reply): (&Trial, Reply)| {
            (!reply.is_cut_off).then(|| trial.form().parse(&reply.text).unwrap_or_default().concat())
        };
        Ok(trials.iter().zip(replies).map(found).collect())
    }

    /// Eq. 10 and 12: a score for each particle, given as its trials on its label's sentences.
    ///
    /// Where the model gives no scores, it is the log of the F1 of the particle's answers, so that
    /// Eq. 11 shares confidence in proportion to F1. A cut-off answer says nothing about a rule, so
    /// its sentence is left out for all the particles of that label.
    pub fn observe(
        &mut self,
        particles: &[Vec<Trial>],
        likelihood: Likelihood,
        tick: Tick,
    ) -> Result<Vec<f64>> {
        let (trials, can_score) = (particles.concat(), self.model.can_score());
        let answers = match likelihood {
            Likelihood::Gold if can_score => trials.iter().map(|trial| Some(trial.gold())).collect(),
            _ => self.tag(&trials, tick)?,
        };
        let lost: Vec<_> = trials
            .iter()
            .zip(&answers)
            .filter(|(_, answer)| answer.is_none())
            .map(|(trial, _)| trial)
            .collect();
        let is_kept = |trial: &Trial| {
            !lost.iter().any(|other| (other.label, other.record) == (trial.label, trial.record))
        };
        let mut answers = answers.iter();
        let kept: Vec<Vec<(&Trial, &Vec<Item>)>> = particles
            .iter()
            .map(|trials| {
                let answered = trials.iter().zip(&mut answers).filter(|(trial, _)| is_kept(trial));
                answered.filter_map(|(trial, answer)| Some((trial, answer.as_ref()?))).collect()
            })
            .collect();
        if !can_score {
            return Ok(kept.iter().map(|answered| smoothed_f1(answered).ln()).collect());
        }
        let questions: Vec<_> =
            kept.iter().flatten().map(|&(trial, answer)| trial.scoring(answer.clone())).collect();
        let mut replies = self.ask("observing", &questions, tick)?.into_iter();
        let score = |answered: &Vec<_>| {
            mean_log_probability(&replies.by_ref().take(answered.len()).collect::<Vec<_>>())
        };
        Ok(kept.iter().map(score).collect())
    }
}

/// Over all the tokens that were scored.
fn mean_log_probability(replies: &[Reply]) -> f64 {
    let length: u32 = replies.iter().map(|reply| reply.length).sum();
    replies.iter().map(|reply| f64::from(reply.log_probability)).sum::<f64>() / f64::from(length.max(1))
}

/// One is added above and below, so that it is never 0, and is 1 where there was nothing to find.
fn smoothed_f1(answered: &[(&Trial, &Vec<Item>)]) -> f64 {
    let (mut hits, mut all) = (0, 0);
    for (trial, answer) in answered {
        let mut missing = trial.gold();
        all += missing.len() + answer.len();
        for item in *answer {
            hits +=
                missing.iter().position(|gold| gold == item).map(|at| missing.swap_remove(at)).iter().count();
        }
    }
    (2 * hits + 1) as f64 / (all + 1) as f64
}
