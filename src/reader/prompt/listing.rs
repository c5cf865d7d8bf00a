//! The prompt that lists the rules (Eq. 1), and its answer as a record.

use super::form::{Field, Filled, Form, Item, List, Syntax};
use super::places::Places;
use crate::data::{Entity, Kind, Record, Relation};
use crate::engine::Message;
use crate::filter::{NONE, RuleSet};

/// The labels that an answer may use.
pub(super) fn names(rules: &RuleSet, kind: Kind) -> Vec<String> {
    let labels = rules.labels_of(kind).map(|label| &rules.labels[label]);
    labels.filter(|label| !label.is_none()).map(|label| label.name.clone()).collect()
}

pub(super) fn form(rules: &RuleSet, task: Kind, syntax: Syntax) -> Form {
    let label = |kind| Field::Choice(names(rules, kind));
    let mut form =
        Form::single(syntax, "entities", vec![("text", Field::Mention), ("type", label(Kind::Entity))]);
    if task == Kind::Relation {
        let fields = vec![("head", Field::Argument), ("type", label(task)), ("tail", Field::Argument)];
        form.lists.push(List { name: "relations", fields });
    }
    form
}

/// The labels of one kind, each with its rules. They stand in alphabetical order and without their
/// weights, so an update of the weights alone changes no answer.
pub(super) fn types(rules: &RuleSet, kind: Kind) -> String {
    let mut lines = vec![if kind == Kind::Entity { "Entity types:" } else { "Relation types:" }.to_owned()];
    let phrases = |label| rules.of(label).iter().map(|rule| &*rule.text).collect::<Vec<_>>().join(", ");
    for label in rules.labels_of(kind).filter(|&label| !rules.labels[label].is_none()) {
        let (name, phrases) = (&rules.labels[label].name, phrases(label));
        lines.push(if phrases.is_empty() { format!("- {name}") } else { format!("- {name}: {phrases}") });
    }
    let rejected = rules.label(kind, NONE).map(phrases).filter(|phrases| !phrases.is_empty());
    lines.extend(rejected.map(|phrases| format!("Leave out: {phrases}")));
    lines.join("\n")
}

/// The system message: the task, and the labels with their rules.
fn instruction(rules: &RuleSet, task: Kind) -> String {
    let (what, types) = match task {
        Kind::Entity => ("the named entities", types(rules, task)),
        Kind::Relation => (
            "the named entities, and the relations between them,",
            format!("{}\n\n{}", types(rules, Kind::Entity), types(rules, task)),
        ),
    };
    format!("Extract {what} from the text.\n\n{types}\n\nCopy each mention exactly as it is written.")
}

/// The whole conversation: the instruction, each example as a turn, and then the text.
pub fn messages(rules: &RuleSet, task: Kind, examples: &[&Record], text: &str) -> Vec<Message> {
    let (form, mut instruction) = (form(rules, task, Syntax::Object), instruction(rules, task));
    // An example shows the form. With a blank one beside it, a small model labels much worse.
    if examples.is_empty() {
        let blank = form.lists.iter().map(|list| vec![vec!["...".to_owned(); list.fields.len()]]).collect();
        instruction += &format!(" Answer with JSON alone, in this form:\n{}", form.write(&blank));
    }
    let turn = |text: &str| Message::user(format!("Text: {text}"));
    let mut messages = vec![Message::system(instruction)];
    for example in examples {
        messages.extend([turn(&example.text), Message::assistant(form.write(&filled(example, task)))]);
    }
    messages.push(turn(text));
    messages
}

/// A short sentence from the start of a sample that shows as many labels as any.
pub fn example(sample: &[Record], task: Kind) -> Option<&Record> {
    const CONTENDERS: usize = 50;
    let merit = |record: &&Record| {
        let kinds = [task, Kind::Entity];
        let labels = kinds.map(|kind| record.labels(kind).collect::<std::collections::HashSet<_>>().len());
        (labels[0] > 0, record.text.len() <= 250, labels, std::cmp::Reverse(record.text.len()))
    };
    sample.iter().take(CONTENDERS).max_by_key(merit)
}

/// The right answer for a labelled sentence.
pub(super) fn filled(record: &Record, task: Kind) -> Filled {
    let items = |kind| {
        let mut marks: Vec<_> = record.marks(kind).collect();
        marks.sort();
        let item = |([head, tail], label): ([crate::data::Span; 2], &str)| -> Item {
            let values = [head.of(&record.text), label, tail.of(&record.text)];
            values[..2 + kind as usize].iter().map(|&value| value.to_owned()).collect()
        };
        marks.into_iter().map(item).collect()
    };
    [Kind::Entity, Kind::Relation].into_iter().filter(|&kind| kind <= task).map(items).collect()
}

/// Adds the items of an answer to the record of its text. Returns how many were dropped, because
/// their string is not in the text or their label is unknown.
pub(super) fn place(record: &mut Record, rules: &RuleSet, kind: Kind, items: &[Item]) -> usize {
    let Record { text, entities, relations, .. } = record;
    let (names, mut places, mut dropped) = (names(rules, kind), Places::new(text), 0);
    let is_wanted = |item: &&Item| !rules.finding.never.contains(&item[0]);
    for item in items.iter().filter(is_wanted) {
        let Some(label) = names.iter().find(|name| **name == item[1]).cloned() else {
            dropped += 1;
            continue;
        };
        let placed = if kind == Kind::Entity {
            places.take(&item[0]).map(|span| entities.push(Entity { span, label, reason: None }))
        } else {
            let named = |string: &str| -> Vec<_> {
                (0..entities.len()).filter(|&at| entities[at].span.of(text) == string.trim()).collect()
            };
            let tails = named(&item[2]);
            let pairs =
                named(&item[0]).into_iter().flat_map(|head| tails.iter().map(move |&tail| (head, tail)));
            // Of a name that occurs twice, the occurrence nearer the other argument is meant.
            let width = |&(head, tail): &(usize, usize)| entities[head].span.cover(entities[tail].span).len();
            let nearest = pairs.filter(|(head, tail)| head != tail).min_by_key(width);
            nearest.map(|(head, tail)| relations.push(Relation { head, tail, label, reason: None }))
        };
        dropped += usize::from(placed.is_none());
    }
    if kind == Kind::Entity {
        entities.sort_by_key(|entity| entity.span);
    }
    record.orient(&rules.symmetric());
    dropped
}
