//! What a person can do to the rules, and the patch that each action comes to.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::patch::Patch;
use super::rules_file;
use super::soundness::linked;
use super::state::{Moment, Phase, State};
use crate::data::{Kind, Record};
use crate::filter::{Finding, NONE, Origin, Rule, RuleId, RuleSet, Veto, wording};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Unpinning also lets a weight that was set learn again.
    Pin {
        rule: RuleId,
        pinned: bool,
    },
    /// Sets a rule's share of its label, from 0 to 1, and pins it.
    Weigh {
        rule: RuleId,
        weight: f32,
    },
    Add {
        label: usize,
        text: String,
    },
    Edit {
        rule: RuleId,
        text: String,
    },
    Move {
        rule: RuleId,
        label: usize,
    },
    /// Bars a phrase from a label, whether it is a rule, a proposed rule or neither.
    Veto {
        label: usize,
        text: String,
    },
    Unveto {
        label: usize,
        text: String,
    },
    Threshold {
        kind: Kind,
        score: f32,
    },
    /// Lists a string as always or never a mention, or as neither.
    Mention {
        text: String,
        is: Option<bool>,
    },
    /// Replaces the gold annotations of a dev sentence.
    Correct {
        passage: usize,
        record: Record,
    },
    /// Adds a sentence to training.
    Example(Record),
    /// Goes back to the rules of a point of the history, keeping every human change.
    Restore {
        point: usize,
    },
    /// Replaces all rules with those of a rules file.
    Import {
        name: String,
        yaml: String,
    },
    Undo,
    Redo,
}

/// The most rules of one label, and the most vetoes.
pub(super) const MOST_PER_LABEL: usize = 500;
/// The most code points in an example, which is read as one passage, or in a listed mention.
const LONGEST_TEXT: usize = 1000;

/// What was typed, as a rule or a veto.
pub(super) fn phrase(text: &str) -> Result<String> {
    let (text, longest) = (wording::tidy(text), wording::LONGEST);
    ensure!(text.chars().count() <= longest, "a rule has at most {longest} characters");
    ensure!(!wording::key(&text).is_empty(), "a rule cannot be empty");
    Ok(text)
}

/// Says why a phrase cannot join a label, given the rule that says the same, if there is one.
pub(super) fn check_place(rules: &RuleSet, label: usize, text: &str, twin: Option<&Rule>) -> Result<()> {
    let name = &rules.labels[label].name;
    ensure!(!rules.is_vetoed(label, text), "\"{text}\" is vetoed for {name}");
    if let Some(twin) = twin {
        bail!("\"{}\" is already a rule of {}", twin.text, rules.labels[twin.label].name);
    }
    ensure!(rules.of(label).len() < MOST_PER_LABEL, "{name} can have at most {MOST_PER_LABEL} rules");
    Ok(())
}

/// A phrase as it would stand in `label`, or why it cannot.
pub(super) fn admit(rules: &RuleSet, label: usize, text: &str) -> Result<String> {
    let (own, text) = (rules.labels.get(label).context("there is no such label")?, phrase(text)?);
    check_place(rules, label, &text, rules.twin(own.kind, &text).map(|twin| &**twin))?;
    Ok(text)
}

/// A change that is refused only because things already are as it asks.
#[derive(Debug, thiserror::Error)]
#[error("that would change nothing")]
pub struct NoChange;

pub(super) fn check_not_emptied(before: &RuleSet, after: &RuleSet, label: usize) -> Result<()> {
    let own = &after.labels[label];
    let is_emptied = !own.is_none() && after.of(label).is_empty() && !before.of(label).is_empty();
    ensure!(!is_emptied, "{} would have no rule left: add another one first", own.name);
    Ok(())
}

impl State {
    /// A change in words and as a patch. New phrases in the patch have no mean yet.
    pub fn plan(&self, change: &Change) -> Result<(String, Patch)> {
        ensure!(self.phase != Phase::Starting, "there are no rules yet");
        self.settings.variant.allow(change)?;
        let mut patch = Patch::default();
        let summary = match change {
            Change::Undo => {
                let step = self.undo.last().context("there is nothing to undo")?;
                return Ok((step.summary.clone(), step.patch.inverse()));
            }
            Change::Redo => {
                let step = self.redo.last().context("there is nothing to redo")?;
                return Ok((step.summary.clone(), Patch::clone(&step.patch)));
            }
            Change::Correct { passage, record } => {
                let old = self.dev.get(*passage).filter(|old| old.text == record.text);
                let old = old.context("that is not a dev sentence")?;
                patch.before.gold = Some((*passage, old.clone()));
                patch.after.gold = Some((*passage, self.annotated(record, old)?));
                format!("corrected dev sentence {}", passage + 1)
            }
            Change::Example(record) => {
                let mut known = self.examples.iter().chain(self.dev.iter());
                ensure!(
                    known.all(|other| other.text != record.text),
                    "that sentence is already an example, or in dev"
                );
                ensure!(!record.entities.is_empty(), "an example needs at least one mention");
                ensure!(
                    record.text.chars().count() <= LONGEST_TEXT,
                    "an example has at most {LONGEST_TEXT} characters: add its sentences one at a time"
                );
                patch.after.example = Some(self.annotated(record, &Record::default())?);
                "added an example".to_owned()
            }
            _ => {
                let mut rules = self.rules.clone();
                let summary = self.steer(change, &mut rules)?;
                (0..rules.labels.len())
                    .try_for_each(|label| check_not_emptied(&self.rules, &rules, label))?;
                patch = Patch::between(&self.rules, &rules);
                patch.restores = matches!(change, Change::Restore { .. });
                summary
            }
        };
        ensure!(!patch.is_empty(), NoChange);
        Ok((summary, patch))
    }

    /// A prediction that a person has accepted, as gold. It may keep labels of `old` that training lacks.
    fn annotated(&self, record: &Record, old: &Record) -> Result<Record> {
        let is_placed = linked(record) && record.entities.iter().all(|entity| !entity.span.is_empty());
        ensure!(is_placed, "a mention must lie in its sentence, and a relation must join two mentions");
        for kind in [Kind::Entity, Kind::Relation] {
            for name in record.labels(kind) {
                let is_known =
                    self.rules.label(kind, name).is_some() || old.labels(kind).any(|old| old == name);
                ensure!(is_known && name != NONE, "{name} is not a label of this data");
            }
        }
        let mut record = record.clone();
        record.entities.iter_mut().for_each(|entity| entity.reason = None);
        record.relations.iter_mut().for_each(|relation| relation.reason = None);
        record.orient(&self.rules.symmetric());
        Ok(record)
    }

    fn steer(&self, change: &Change, rules: &mut RuleSet) -> Result<String> {
        let rule = |id: &RuleId| {
            self.rules.get(*id).map(|rule| Rule::clone(rule)).context("that rule has just been replaced")
        };
        let label = |label: &usize| self.rules.labels.get(*label).context("there is no such label");
        let typed =
            |label, text: &str, origin| Rule { pinned: true, ..Rule::new(self.next_id, label, text, origin) };
        Ok(match change {
            Change::Pin { rule: id, pinned } => {
                let rule = rule(id)?;
                rules.put(Rule { pinned: *pinned, fixed: rule.fixed && *pinned, ..rule.clone() });
                format!("{} \"{}\"", if *pinned { "pinned" } else { "unpinned" }, rule.text)
            }
            Change::Weigh { rule: id, weight } => {
                let mut rule = Rule { pinned: true, fixed: true, ..rule(id)? };
                ensure!(0.0 < *weight && *weight < 1.0, "a weight lies between 0 and 1");
                ensure!(rules.of(rule.label).len() > 1, "a label's only rule has all of its weight");
                rule.set_strength((rules.scale(rule.label) - rule.strength) * weight / (1.0 - weight));
                rules.put(rule.clone());
                format!("set the weight of \"{}\" to {weight:.2}", rule.text)
            }
            Change::Add { label: to, text } => {
                let text = admit(rules, *to, text)?;
                rules.put(typed(*to, &text, Origin::Typed));
                format!("added \"{text}\" to {}", label(to)?.name)
            }
            Change::Edit { rule: id, text } => {
                let old = rule(id)?;
                rules.remove(old.id);
                let text = admit(rules, old.label, text)?;
                ensure!(text != *old.text, NoChange);
                rules.put(Rule { parent: Some(old.id), ..typed(old.label, &text, Origin::Edited) });
                format!("edited \"{}\" to \"{text}\"", old.text)
            }
            Change::Move { rule: id, label: to } => {
                let (rule, own) = (rule(id)?, label(to)?);
                ensure!(own.kind == rules.kind(&rule), "a rule cannot move between entities and relations");
                ensure!(*to != rule.label, "\"{}\" is already a rule of {}", rule.text, own.name);
                rules.remove(rule.id);
                admit(rules, *to, &rule.text)?;
                rules.put(Rule { label: *to, pinned: true, ..rule.clone() });
                format!("moved \"{}\" to {}", rule.text, own.name)
            }
            Change::Veto { label: from, text } => {
                let (own, veto) = (label(from)?, Veto { label: *from, text: phrase(text)? });
                ensure!(!rules.is_vetoed(*from, text), "\"{text}\" is already vetoed for {}", own.name);
                let has_room = rules.vetoed(*from).count() < MOST_PER_LABEL;
                ensure!(has_room, "{} can have at most {MOST_PER_LABEL} vetoes", own.name);
                rules.rules.retain(|rule| !veto.bars(rule.label, &rule.text));
                Arc::make_mut(&mut rules.vetoes).push(veto);
                format!("vetoed \"{text}\" for {}", own.name)
            }
            Change::Unveto { label: from, text } => {
                Arc::make_mut(&mut rules.vetoes).retain(|veto| !veto.bars(*from, text));
                format!("allowed \"{text}\" for {} again", label(from)?.name)
            }
            Change::Threshold { kind, score } => {
                let finding = Arc::make_mut(&mut rules.finding);
                let score = (score * 100.0).round() / 100.0;
                *(if *kind == Kind::Entity {
                    &mut finding.threshold
                } else {
                    &mut finding.relation_threshold
                }) = score;
                check_finding(finding)?;
                format!(
                    "set the least score of a {} to {score}",
                    if *kind == Kind::Entity { "mention" } else { "relation" }
                )
            }
            Change::Mention { text, is } => {
                let (text, Finding { always, never, .. }) = (text.trim(), Arc::make_mut(&mut rules.finding));
                check_mention(text)?;
                for (list, wanted) in [(always, Some(true)), (never, Some(false))] {
                    list.retain(|listed| listed != text);
                    list.extend((*is == wanted).then(|| text.to_owned()));
                    list.sort();
                }
                match is {
                    Some(is) => {
                        format!("marked \"{text}\" as {} a mention", if *is { "always" } else { "never" })
                    }
                    None => format!("left \"{text}\" to the finder"),
                }
            }
            Change::Restore { point } => self.restore(*point, rules)?,
            Change::Import { name, yaml } => {
                *rules = rules_file::revise(self, name, yaml)?;
                // The journal may be shared, and where the file lay is nobody else's business.
                format!("took the rules from {}", name.rsplit(std::path::is_separator).next().unwrap_or(name))
            }
            Change::Correct { .. } | Change::Example(_) | Change::Undo | Change::Redo => String::new(),
        })
    }

    fn restore(&self, point: usize, rules: &mut RuleSet) -> Result<String> {
        let point = self.history.get(point).context("there is no such point")?;
        let steps = self.undo.iter().filter(|step| !step.patch.restores);
        let taken_out: HashSet<_> = steps.flat_map(|step| step.patch.removed()).map(|rule| rule.id).collect();
        rules.rules.retain(|rule| rule.pinned || rule.origin.is_human());
        for old in point.rules.rules.iter().filter(|old| !taken_out.contains(&old.id)) {
            let rule = match self.rules.get(old.id) {
                Some(now) if now.fixed || old.fixed || now.label != old.label => Rule::clone(now),
                Some(now) => Rule {
                    strength: old.strength,
                    mean: old.mean,
                    like: old.like.clone(),
                    ..Rule::clone(now)
                },
                // A person's rule that is gone now was undone.
                None if matches!(old.origin, Origin::Typed | Origin::Edited) && old.pinned => continue,
                None => Rule { pinned: false, fixed: false, ..Rule::clone(old) },
            };
            if rules.get(rule.id).is_some() || admit(rules, rule.label, &rule.text).is_ok() {
                rules.put(rule);
            }
        }
        let bare: Vec<_> = (0..rules.labels.len())
            .filter(|&l| rules.of(l).is_empty() && !rules.labels[l].is_none())
            .collect();
        for rule in bare.into_iter().flat_map(|label| self.rules.of(label)) {
            if admit(rules, rule.label, &rule.text).is_ok() {
                rules.put(Rule::clone(rule));
            }
        }
        Ok(match &point.moment {
            Moment::Iteration => format!("went back to iteration {}", point.iteration),
            Moment::Change { .. } => format!("went back to a change in iteration {}", point.iteration),
        })
    }
}

fn check_mention(text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "a mention cannot be empty");
    ensure!(text.chars().count() <= LONGEST_TEXT, "a mention has at most {LONGEST_TEXT} characters");
    Ok(())
}

pub(super) fn check_finding(finding: &Finding) -> Result<()> {
    finding.always.iter().chain(&finding.never).try_for_each(|text| check_mention(text))?;
    let is_always = |text: &&String| finding.always.binary_search(text).is_ok();
    if let Some(text) = finding.never.iter().find(is_always) {
        bail!("\"{text}\" cannot be both always and never a mention");
    }
    let (range, thresholds) = (Finding::THRESHOLDS, [finding.threshold, finding.relation_threshold]);
    ensure!(
        thresholds.iter().all(|t| range.contains(t)),
        "a threshold lies between {} and {}",
        range.start(),
        range.end()
    );
    Ok(())
}
