//! The baselines that need prompts of their own: ChatIE, CodeIE and GuideNER.

use anyhow::Result;
use indexmap::IndexMap;

use super::form::{Field, Form, Syntax, escaped};
use super::particles::{Mention, Trial};
use super::question::{Prompt, Question};
use super::{Prompter, Style, Tally, Tick, listing};
use crate::data::{Kind, Record};
use crate::engine::Message;
use crate::filter::{Origin, Rule, RuleSet, wording};

/// CodeIE shows this many sentences for each label.
const SHOTS: usize = 2;
/// GuideNER keeps this many descriptions for each label.
const GUIDELINES: usize = 20;

fn opening(rules: &RuleSet, kind: Kind, text: &str) -> Vec<Message> {
    vec![
        Message::system(format!("Answer questions about a text.\n\n{}", listing::types(rules, kind))),
        Message::user(format!(
            "Text: {text}\n\nWhich of the types occur in the text? Answer with JSON alone: {{\"types\": [\"...\"]}}"
        )),
    ]
}

fn types_form(rules: &RuleSet, kind: Kind) -> Form {
    Form::single(Syntax::Object, "types", vec![("type", Field::Choice(listing::names(rules, kind)))])
}

/// ChatIE's first turn.
pub fn which_types(rules: &RuleSet, kind: Kind, text: &str) -> Question {
    let prompt = Prompt::Chat(opening(rules, kind, text));
    Question::Fill { prompt, form: types_form(rules, kind), text: text.to_owned() }
}

/// ChatIE's second turn, about one of the types that the first one named.
fn which_ones(rules: &RuleSet, kind: Kind, record: &Record, types: &[String], name: &str) -> Question {
    let (form, request) = if kind == Kind::Entity {
        let request = format!(
            "List every mention of the type {name}, exactly as it is written, in order of appearance. Answer \
             with JSON alone: {{\"mentions\": [\"...\"]}}"
        );
        (Form::single(Syntax::Object, "mentions", vec![("text", Field::Mention)]), request)
    } else {
        let mentions: indexmap::IndexSet<_> =
            record.entities.iter().map(|e| e.span.of(&record.text)).collect();
        let mentions: Vec<_> = mentions.into_iter().map(str::to_owned).collect();
        let request = format!(
            "The entities are {}. List every pair of them that has the relation {name}. Answer with JSON \
             alone: {{\"pairs\": [{{\"head\": \"...\", \"tail\": \"...\"}}]}}",
            serde_json::Value::from(mentions.clone())
        );
        let fields = ["head", "tail"].map(|key| (key, Field::Choice(mentions.clone())));
        (Form::single(Syntax::Object, "pairs", fields.into()), request)
    };
    let said = types_form(rules, kind).write(&vec![types.iter().map(|name| vec![name.clone()]).collect()]);
    let mut messages = opening(rules, kind, &record.text);
    messages.extend([Message::assistant(said), Message::user(request)]);
    Question::Fill { prompt: Prompt::Chat(messages), form, text: record.text.clone() }
}

/// CodeIE: each example is a Python function, and the model finishes one more.
pub fn code(rules: &RuleSet, task: Kind, examples: &[Record], text: &str) -> Question {
    let form = listing::form(rules, task, Syntax::Code);
    let lists = form.lists.iter().map(|list| list.name).collect::<Vec<_>>();
    let (described, named) = (lists.join(" and "), lists.join(", "));
    let head = |text: &str| {
        format!(
            "def extract():\n    \"\"\"Extract the {described} from the text.\"\"\"\n    text = \"{}\"\n    {named} = {}",
            escaped(text),
            vec!["[]"; lists.len()].join(", ")
        )
    };
    let function = |example: &Record| {
        format!("{}{} {named}\n\n", head(&example.text), form.write(&listing::filled(example, task)))
    };
    let prompt = Prompt::Plain(examples.iter().map(function).collect::<String>() + &head(text));
    Question::Fill { prompt, form, text: text.to_owned() }
}

impl Style {
    /// CodeIE, with the first sentences of a sample that show each label.
    pub fn code_ie(rules: &RuleSet, task: Kind, sample: &[Record]) -> Self {
        let holders = |name: String| {
            (0..sample.len())
                .filter(move |&at| sample[at].labels(task).any(|label| label == name))
                .take(SHOTS)
        };
        let chosen: std::collections::BTreeSet<_> =
            listing::names(rules, task).into_iter().flat_map(holders).collect();
        Self::CodeIe(chosen.into_iter().map(|at| sample[at].clone()).collect())
    }
}

impl Prompter {
    /// ChatIE for one kind. Relations are asked among the entities that `records` already have.
    pub(super) fn converse(
        &mut self,
        rules: &RuleSet,
        kind: Kind,
        records: &mut [Record],
        tick: Tick,
    ) -> Result<Tally> {
        let (names, mut tally) = (listing::names(rules, kind), Tally::default());
        let open: Vec<_> =
            (0..records.len()).filter(|&at| records[at].entities.len() >= 2 * kind as usize).collect();
        let first: Vec<_> = open.iter().map(|&at| which_types(rules, kind, &records[at].text)).collect();
        let (mut topics, mut second) = (Vec::new(), Vec::new());
        for ((&at, question), reply) in
            open.iter().zip(&first).zip(self.ask("asking for types", &first, tick)?)
        {
            let said = tally.read(question, &reply).concat().concat();
            let types: Vec<_> = names.iter().filter(|name| said.contains(name)).cloned().collect();
            tally.dropped += said.iter().filter(|name| !names.contains(name)).count();
            for name in &types {
                second.push(which_ones(rules, kind, &records[at], &types, name));
                topics.push((at, name.clone()));
            }
        }
        let replies = self.ask("extracting", &second, tick)?;
        for ((at, name), (question, reply)) in topics.into_iter().zip(second.iter().zip(&replies)) {
            let mut items = tally.read(question, reply).concat();
            items.iter_mut().for_each(|item| item.insert(1, name.clone()));
            tally.dropped += listing::place(&mut records[at], rules, kind, &items);
        }
        Ok(tally)
    }

    /// GuideNER's guidelines. The model describes each gold mention, and the description gets a
    /// vote if tagging that sentence with it recovers the mention.
    pub fn guidelines(&mut self, labels: &RuleSet, sample: &[Record], tick: Tick) -> Result<RuleSet> {
        let mentions: Vec<_> = labels
            .labels_of(Kind::Entity)
            .flat_map(|label| Mention::all(labels, label, sample).map(move |mention| (label, mention)))
            .collect();
        let described =
            self.describe(&mentions.iter().map(|(_, mention)| *mention).collect::<Vec<_>>(), tick)?;
        let tried: Vec<_> = mentions
            .iter()
            .zip(&described)
            .filter_map(|(&(label, mention), phrases)| Some((label, mention, phrases.first()?)))
            .collect();
        let trials: Vec<_> = tried
            .iter()
            .map(|&(label, mention, phrase)| Trial {
                label: &labels.labels[label],
                phrase,
                record: mention.record,
            })
            .collect();
        let mut votes: IndexMap<_, (&str, usize)> = IndexMap::new();
        for (&(label, mention, phrase), found) in tried.iter().zip(self.tag(&trials, tick)?) {
            if found.into_iter().flatten().any(|item| item[0] == mention.ends[0].of(&mention.record.text)) {
                votes.entry((label, wording::key(phrase))).or_insert((phrase, 0)).1 += 1;
            }
        }
        votes.sort_by(|_, a, _, b| b.1.cmp(&a.1));
        let mut rules = labels.clone();
        for (id, ((label, _), (phrase, count))) in (1..).zip(votes) {
            if rules.of(label).len() < GUIDELINES {
                rules.put(Rule { strength: count as f32, ..Rule::new(id, label, phrase, Origin::Described) });
            }
        }
        Ok(rules)
    }
}
