//! A run with no dashboard: progress on standard error, and the result on standard output.

use std::io::{Write, stdout};
use std::path::Path;
use std::sync::mpsc;

use anyhow::{Result, bail};

use super::meter::Meter;
use crate::data::printable;
use crate::session::{Command, Event, Handle, Mode, Options, Session, State, Update};

pub fn run(session: Session, options: Options, commands: Vec<Command>) -> Result<()> {
    let path = session.path().to_owned();
    report(&follow(session, options, commands)?, &path)
}

/// Takes a session to its end, or to its next pause.
pub fn follow(session: Session, options: Options, commands: Vec<Command>) -> Result<State> {
    let (path, mut state, meter) = (session.path().to_owned(), session.state().clone(), Meter::new());
    let (sender, updates) = mpsc::channel();
    let options = Options { mend: true, ..options };
    let worker = Handle::spawn(session, options, commands, move |update| drop(sender.send(update)));
    for update in updates {
        match update {
            Update::Entry(entry) => {
                state.apply(&entry)?;
                narrate(&state, &entry.event).inspect(|line| meter.say(line));
            }
            Update::Status(status) => match status.task {
                Some(task) => meter.show(&task),
                None if status.mode == Mode::Paused => worker.send(Command::Quit),
                None => {}
            },
            Update::Failed(why) | Update::Ended(Some(why)) if state.settings.variant.is_served => {
                bail!("{why}; the work so far is kept in {}", path.display())
            }
            Update::Refused(why) | Update::Failed(why) | Update::Ended(Some(why)) => bail!(why),
            Update::Ended(None) => break,
            Update::Answer(..) => {}
        }
    }
    Ok(state)
}

fn narrate(state: &State, event: &Event) -> Option<String> {
    let dev =
        state.standing.map_or(String::new(), |dev| format!("dev F1 {:.1} ± {:.1}", dev.f1, dev.interval));
    let (rules, read, total) = (state.rules.rules.len(), state.read, state.supply.sentences);
    Some(match event {
        Event::Loaded { model, engine, .. } => format!("{} on {engine}", model.name),
        Event::Initialised { .. } => {
            format!("{rules} first rules from {read} sentences, {} tokens", state.tokens)
        }
        Event::Resampled => {
            format!("iteration {}: read {read}/{total}, {rules} rules, {dev}", state.iteration)
        }
        Event::Changed { summary, .. } => format!("{summary}: {dev}"),
        _ => return None,
    })
}

fn report(state: &State, path: &Path) -> Result<()> {
    let mut lines = Vec::new();
    for (label, own) in state.rules.labels.iter().enumerate() {
        let rules = state.rules.heaviest(label);
        let rules: Vec<_> =
            rules.iter().map(|rule| format!("{} {:.2}", rule.text, state.rules.weight(rule))).collect();
        lines.extend((!rules.is_empty()).then(|| format!("{}: {}", own.name, rules.join(", "))));
    }
    if let (Some(dev), Some(names)) = (state.standing, state.baseline()) {
        lines.push(format!(
            "dev F1 (tuned) {:.1} ± {:.1}; label names alone {:.1}",
            dev.f1, dev.interval, names.standing.f1
        ));
    }
    lines.extend(
        state.tested.iter().map(|test| format!("test F1 {:.1} ± {:.1}", test.counts.f1(), test.interval)),
    );
    lines.push(format!("{} model tokens in {:.0} s", state.tokens, state.ms as f64 / 1e3));
    lines.push(format!("session {}", path.display()));
    Ok(lines.iter().try_for_each(|line| writeln!(stdout(), "{}", printable(line)))?)
}
