//! The dialog that each steering action opens.

use anyhow::{Result, bail, ensure};

use super::Dialog;
use super::forms::{Bulk, Choice, Dial, Phrase};
use crate::data::Kind;
use crate::filter::Finding;
use crate::session::{Change, Phase, State, rules_file};
use crate::tui::board::{Item, Overlay, Pick};
use crate::tui::field::Field;
use crate::tui::input::Cursor;
use crate::tui::keys::Action;
use crate::tui::paint::figures;
use crate::tui::paint::sentence::arguments;

pub fn add(state: &State, label: usize, text: &str) -> Result<Dialog> {
    ensure!(state.phase != Phase::Starting, "there are no rules yet");
    let own = &state.rules.labels[label];
    let note = match own.kind {
        _ if own.is_none() => "Name what should be rejected. The rule is scored and pinned.".to_owned(),
        Kind::Entity => "Name a kind of thing in a word or two. The rule is scored and pinned.".to_owned(),
        Kind::Relation => format!("Say what the head is or does to the tail: {}.", arguments(own)),
    };
    let form = Phrase::new(text, Some(label), move |text| Change::Add { label, text });
    Ok(Dialog::new(format!("Add a rule to {}", own.name), note, form))
}

pub fn steer(action: Action, pick: &Pick, state: &State) -> Result<Dialog> {
    let (rules, text) = (&state.rules, pick.text().to_owned());
    let label = match pick {
        Pick::Rule(rule) | Pick::Proposed(rule) => rule.label,
        Pick::Vetoed(label, _) => *label,
    };
    let title = |verb: &str| format!("{verb} \"{}\" for {}", pick.text(), rules.labels[label].name);
    let plain = |verb, change| Dialog::plain(action, change, title(verb), state);
    let rule = match (pick, action) {
        (Pick::Vetoed(..), Action::Veto) => return plain("Allow", Change::Unveto { label, text }),
        (Pick::Vetoed(..), _) => bail!("\"{text}\" is vetoed: allow it first"),
        (_, Action::Veto) => return plain("Veto", Change::Veto { label, text }),
        (Pick::Proposed(_), Action::Pin) => return plain("Pin", Change::Add { label, text }),
        (Pick::Proposed(_), Action::Edit) => return add(state, label, &text),
        (Pick::Proposed(_), _) => bail!("\"{text}\" is only proposed: pin it first"),
        (Pick::Rule(rule), _) => rule,
    };
    let id = rule.id;
    Ok(match action {
        Action::Edit => {
            let form = Phrase::new(&text, Some(label), move |text| Change::Edit { rule: id, text });
            Dialog::new(title("Edit"), "The new wording is scored and pinned.", form)
        }
        Action::Move => {
            let labels: Vec<_> = rules.labels_of(rules.kind(rule)).filter(|&other| other != label).collect();
            ensure!(!labels.is_empty(), "there is no other label");
            let change = Box::new(move |label| Change::Move { rule: id, label });
            let title = format!("Move \"{text}\" from {}", rules.labels[label].name);
            Dialog::new(
                title,
                "It is pinned where it goes.",
                Choice { labels, change, cursor: Cursor::default() },
            )
        }
        Action::Weigh => {
            let form =
                Dial::new(rules.weight(rule), 0.01..=0.99, move |weight| Change::Weigh { rule: id, weight });
            Dialog::new(
                title("Weigh"),
                "Its share of the label. It stops learning until it is unpinned.",
                form,
            )
        }
        _ => {
            plain(if rule.pinned { "Unpin" } else { "Pin" }, Change::Pin { rule: id, pinned: !rule.pinned })?
        }
    })
}

pub fn bulk(state: &State, pick: Option<Pick>) -> Result<Dialog> {
    ensure!(state.phase != Phase::Starting, "there are no rules yet");
    let yaml = rules_file::write(&state.rules)?;
    let lines: Vec<_> = yaml.lines().skip_while(|line| line.starts_with('#')).collect();
    let wanted = pick.map_or(String::new(), |pick| format!("text: {},", pick.text()));
    let note = "A new rule needs only its text: - {text: football club}";
    Ok(Dialog::new("All rules", note, Bulk(Field::code(&lines.join("\n"), &wanted))))
}

fn item(description: String, dialog: Dialog) -> Item {
    Item { name: dialog.title.clone(), description, caution: "", next: dialog.into() }
}

/// Rules do not find mentions; these settings do. `mention` is the one that the user has selected.
pub fn finding(state: &State, mention: Option<String>) -> Overlay {
    let (finding, mention, mut items) = (&state.rules.finding, mention.unwrap_or_default(), Vec::new());
    let thresholds = [
        (Kind::Entity, "mention", finding.threshold),
        (Kind::Relation, "relation", finding.relation_threshold),
    ];
    let has_finder = !state.settings.variant.is_prompted();
    for (kind, noun, now) in
        thresholds.into_iter().filter(|entry| has_finder && entry.0 <= state.settings.task)
    {
        let dial = Dial::new(now, Finding::THRESHOLDS, move |score| Change::Threshold { kind, score });
        let dialog =
            Dialog::new(format!("Least score of a {noun}"), "Lower finds more, less precisely.", dial);
        items.push(item(format!("{}; trades precision for recall", figures::share(now)), dialog));
    }
    for (is, word) in [(true, "Always"), (false, "Never")].into_iter().filter(|entry| has_finder || !entry.0)
    {
        let phrase = Phrase::new(&mention, None, move |text| Change::Mention { text, is: Some(is) });
        let description =
            if mention.is_empty() { "type a string".to_owned() } else { format!("\"{mention}\"") };
        let note = "This exact string, wherever it stands as whole words.";
        items.push(item(description, Dialog::new(format!("{word} a mention"), note, phrase)));
    }
    for (list, word) in [(&finding.always, "always"), (&finding.never, "never")] {
        for text in list {
            let change = Change::Mention { text: text.clone(), is: None };
            let dialog = Dialog::new(format!("Unlist \"{text}\""), "The finder decides again.", change);
            items.push(item(format!("now {word} a mention"), dialog));
        }
    }
    Overlay::menu("Finding", items)
}
