//! Random things for a person to do.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{RUN, pretend};
use crate::data::{Kind, Record};
use crate::session::{Change, State, rules_file};

/// Twins of one another, likely rules, and text that means something to YAML.
const PHRASES: [&str; 16] = [
    "city",
    "Cities",
    "boat",
    "  river   boat ",
    "drink",
    "animal",
    "eats",
    "owner of",
    "",
    "null",
    "1999",
    "a: b, {c}",
    "# 'd' \"e\"",
    "東京",
    "\u{1b}[2J\u{202e}",
    "- *x &y",
];

/// A change, once there is a state to choose its rules and labels from.
#[derive(Clone, Debug)]
pub struct Gesture {
    action: u8,
    choices: [Index; 2],
    phrase: &'static str,
    amount: f32,
}

pub fn gestures(most: usize) -> impl Strategy<Value = Vec<Gesture>> {
    let parts = (0..17_u8, any::<[Index; 2]>(), select(&PHRASES[..]), 0.0..1.05_f32);
    let gesture =
        parts.prop_map(|(action, choices, phrase, amount)| Gesture { action, choices, phrase, amount });
    prop::collection::vec(gesture, 1..=most)
}

/// The finished run after all of `gestures` that it allows.
pub fn curated(gestures: &[Gesture]) -> State {
    let mut state = RUN.state.clone();
    for gesture in gestures {
        let change = gesture.change(&state);
        let _ = pretend(&mut state, &change);
    }
    state
}

impl Gesture {
    pub fn change(&self, state: &State) -> Change {
        let Self { action, choices: [first, second], phrase, amount } = *self;
        let (chosen, label) = (first.get(&state.rules.rules), second.index(state.rules.labels.len()));
        let (rule, text, passage) = (chosen.id, phrase.to_owned(), first.index(state.dev.len()));
        let mut record = state.dev[passage].clone();
        match action {
            0 => Change::Pin { rule, pinned: !chosen.pinned },
            1 => Change::Weigh { rule, weight: amount },
            2 | 3 => Change::Add { label, text },
            4 => Change::Edit { rule, text },
            5 => Change::Move { rule, label },
            6 => Change::Veto { label: chosen.label, text: chosen.text.to_uppercase() },
            7 if state.rules.vetoes.is_empty() || amount < 0.5 => Change::Veto { label, text },
            7 => {
                let veto = first.get(&state.rules.vetoes);
                Change::Unveto { label: veto.label, text: veto.text.clone() }
            }
            8 => Change::Threshold { kind: *second.get(&[Kind::Entity, Kind::Relation]), score: amount },
            9 => {
                let words: Vec<_> = record.text.split(' ').collect();
                let is = [Some(true), Some(false), None][(amount * 2.5) as usize];
                Change::Mention { text: second.get(&words).to_string(), is }
            }
            10 => {
                record.relations.clear();
                record
                    .entities
                    .iter_mut()
                    .take(1)
                    .for_each(|e| e.label = state.rules.labels[label].name.clone());
                Change::Correct { passage, record }
            }
            11 => Change::Example(Record { text: format!("{} Twice.", record.text), ..record }),
            12 => Change::Restore { point: first.index(state.history.len()) },
            13 => {
                let mut rules = state.rules.clone();
                rules.put(crate::filter::Rule { text: phrase.into(), ..(**chosen).clone() });
                Change::Import { name: "edited.yaml".to_owned(), yaml: rules_file::write(&rules).unwrap() }
            }
            14 | 15 => Change::Undo,
            _ => Change::Redo,
        }
    }
}
