//! Reads a rules file for a pack, a new run or a running session. Every refusal names its line.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::{File, Section, Title, Version, Written};
use crate::data::{self, Kind};
use crate::filter::{Finding, Label, NONE, Origin, Rule, RuleId, RuleSet, Veto, wording};
use crate::session::change::{MOST_PER_LABEL, admit, check_finding, check_not_emptied, check_place, phrase};
use crate::session::folder::check_size;
use crate::session::{State, check_format};

const LARGEST_MIB: u64 = 8;
const MOST_LABELS: usize = 2002;
const MOST_RULES: usize = 20_000;

/// The text of a rules file.
pub fn load(path: &Path) -> Result<String> {
    check_size(path, LARGEST_MIB)?;
    data::read_text(path)
}

/// What a file says of a rule, besides the rule.
#[derive(Clone, Copy)]
struct Stated {
    pinned: Option<bool>,
    weight: bool,
}

fn at(name: &str, place: &Location) -> String {
    format!("{name}, line {}", place.line().max(1))
}

/// Each label that a file lists, with its place there.
type Listed = HashMap<usize, Location>;

/// Reads a file's rules into the labels of `base`, or, if it has none, into the file's own.
/// `adopt` gives each rule its identity.
fn read(
    base: &RuleSet,
    name: &str,
    yaml: &str,
    mut adopt: impl FnMut(Rule, Stated) -> Rule,
) -> Result<(RuleSet, Listed)> {
    let yaml_error = |error: serde_saphyr::Error| {
        let place = error.location().unwrap_or(Location::UNKNOWN);
        // Quoted with escapes, which show a tab or a no-break space for what it is.
        let line = yaml.lines().nth((place.line() as usize).saturating_sub(1)).unwrap_or_default();
        let start: String = line.chars().take(80).collect();
        let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
        anyhow!("{}: {cause}, in {start:?}", at(name, &place))
    };
    let version: Version = serde_saphyr::from_str(yaml).map_err(yaml_error)?;
    if let Some(Spanned { value, referenced, .. }) = version.format {
        check_format("rules file", value).with_context(|| at(name, &referenced))?;
    }
    let file: File = serde_saphyr::from_str(yaml).map_err(yaml_error)?;

    let mut rules =
        RuleSet { labels: base.labels.clone(), finding: base.finding.clone(), ..RuleSet::default() };
    if let Some(Spanned { value: stated, referenced, .. }) = file.finding {
        let old = Finding::clone(&base.finding);
        let mut finding = Finding {
            threshold: stated.threshold.unwrap_or(old.threshold),
            relation_threshold: stated.relation_threshold.unwrap_or(old.relation_threshold),
            always: stated.always.unwrap_or(old.always),
            never: stated.never.unwrap_or(old.never),
        };
        for list in [&mut finding.always, &mut finding.never] {
            list.sort();
            list.dedup();
        }
        check_finding(&finding).with_context(|| at(name, &referenced))?;
        rules.finding = Arc::new(finding);
    }
    ensure!(file.labels.len() + file.relations.len() > 0, "{name}, line 1: there is no `labels:` section");
    let of_kind = |kind, sections: IndexMap<_, _>| sections.into_iter().map(move |section| (kind, section));
    let sections: Vec<(Kind, (Title, Section))> =
        of_kind(Kind::Entity, file.labels).chain(of_kind(Kind::Relation, file.relations)).collect();
    if let Some((_, (Title(title), _))) = sections.get(MOST_LABELS) {
        bail!("{}: a file has at most {MOST_LABELS} labels", at(name, &title.referenced));
    }
    if base.labels.is_empty() {
        rules.labels =
            Arc::new(sections.iter().map(|(kind, (title, _))| Label::new(&title.0.value, *kind)).collect());
    }

    // Looking each twin up in the rule set would take minutes for the largest file.
    let (mut listed, mut twins) = (Listed::new(), HashMap::new());
    for (kind, (Title(Spanned { value: title, referenced, .. }), section)) in sections {
        let label = describe(&mut rules, kind, &title, &section).with_context(|| at(name, &referenced))?;
        listed.insert(label, referenced);
        // A file that is older than a veto, or was written by hand, must not lift it in passing.
        let standing = base.vetoes.iter().filter(|veto| veto.label == label && section.vetoed.is_none());
        Arc::make_mut(&mut rules.vetoes).extend(standing.cloned());
        let count = section.rules.len() as f32;
        let scale = section.scale.unwrap_or(count);
        for Spanned { value: Written(line), referenced, .. } in section.rules {
            let mut take = || {
                ensure!(twins.len() < MOST_RULES, "a file has at most {MOST_RULES} rules");
                let text = phrase(&line.text)?;
                let key = (kind, wording::key(&text));
                check_place(&rules, label, &text, twins.get(&key))?;
                let mut numbers = [line.weight, line.mean].into_iter().flatten();
                ensure!(numbers.all(is_positive), "a weight or a mean must be above 0");
                let is_label = |like: &Arc<str>| rules.label(kind, like).is_some();
                ensure!(line.like.iter().all(is_label), "`like` must name a label");
                let mean = line.mean.unwrap_or(0.0);
                let mut rule = Rule {
                    mean,
                    like: line.like.clone(),
                    fixed: line.fixed,
                    ..Rule::new(0, label, &text, Origin::Imported)
                };
                rule.set_strength(line.weight.unwrap_or(count.recip()) * scale);
                twins.insert(key, rule.clone());
                rules.put(adopt(rule, Stated { pinned: line.pinned, weight: line.weight.is_some() }));
                Ok(())
            };
            take().with_context(|| at(name, &referenced))?;
        }
    }
    Arc::make_mut(&mut rules.vetoes).sort();
    Ok((rules, listed))
}

fn is_positive(number: f32) -> bool {
    number.is_finite() && number > 0.0
}

/// Takes in all that a section says of its label but the rules, and gives the label's index.
fn describe(rules: &mut RuleSet, kind: Kind, title: &str, section: &Section) -> Result<usize> {
    let find = |kind, name: &str| {
        rules.label(kind, name).with_context(|| {
            let known: Vec<_> =
                rules.labels_of(kind).map(|label| rules.labels[label].name.as_str()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let what = if kind == Kind::Entity { "label" } else { "relation" };
            format!("the data has no {what} {}; it has {known}", data::excerpt(name))
        })
    };
    let label = find(kind, title)?;
    for name in section.arguments.iter().flat_map(|list| &list.0).flatten() {
        find(Kind::Entity, name)?;
    }
    for name in section.with.iter().flat_map(|list| &list.0) {
        find(kind, name)?;
    }
    let is_relation = kind == Kind::Relation && title != NONE;
    ensure!(is_relation || !section.symmetric, "only a relation can be symmetric");
    ensure!(is_relation || section.arguments.is_none(), "only a relation has arguments");
    ensure!(section.scale.is_none_or(is_positive), "a scale must be above 0");

    let own = &mut Arc::make_mut(&mut rules.labels)[label];
    own.symmetric |= section.symmetric;
    section.arguments.iter().for_each(|list| own.arguments.clone_from(&list.0));
    section.with.iter().for_each(|list| own.with.clone_from(&list.0));
    let mut vetoed = HashSet::new();
    for text in section.vetoed.iter().flat_map(|list| &list.0) {
        let text = phrase(text)?;
        if vetoed.insert(wording::key(&text)) {
            Arc::make_mut(&mut rules.vetoes).push(Veto { label, text });
        }
        ensure!(vetoed.len() <= MOST_PER_LABEL, "{title} can have at most {MOST_PER_LABEL} vetoes");
    }
    Ok(label)
}

fn numbered(first: RuleId) -> impl FnMut(Rule, Option<bool>) -> Rule {
    let mut ids = first..;
    move |rule, pinned| Rule { id: ids.next().unwrap_or(first), pinned: pinned.unwrap_or(rule.fixed), ..rule }
}

/// The rules of a pack, exactly as they stand.
pub fn complete(name: &str, yaml: &str, needs_means: bool) -> Result<RuleSet> {
    let mut number = numbered(1);
    let (rules, listed) = read(&RuleSet::default(), name, yaml, |rule, stated| number(rule, stated.pinned))?;
    ensure!(!rules.rules.is_empty(), "{name}, line 1: there are no rules");
    if let Some(rule) = rules.rules.iter().find(|rule| needs_means && rule.mean == 0.0) {
        bail!(
            "{}: \"{}\" has not been measured: bring it back with `bcl resume --rules`, and export again",
            at(name, &listed[&rule.label]),
            rule.text
        );
    }
    Ok(rules)
}

/// Rules for a new run to start from. It measures them again, on its own model and data. Those
/// written by hand, which have no mean, are pinned unless the file says otherwise.
pub fn seeds(labels: &RuleSet, name: &str, yaml: &str) -> Result<RuleSet> {
    let mut number = numbered(1);
    let adopt = |rule: Rule, stated: Stated| {
        let pinned = stated.pinned.or((rule.mean == 0.0).then_some(true));
        number(Rule { mean: 0.0, ..rule }, pinned)
    };
    Ok(read(labels, name, yaml, adopt)?.0)
}

/// A session's rules as a file would have them. Labels that the file leaves out keep theirs. A rule
/// that is new or has moved is pinned, unless the file says otherwise. Where it gives no weight, an
/// old rule keeps its own and a new one learns one.
pub fn revise(state: &State, name: &str, yaml: &str) -> Result<RuleSet> {
    let (now, mut number) = (&state.rules, numbered(state.next_id));
    let (mut rules, listed) = read(now, name, yaml, |rule, stated| {
        // A mean that this session never measured may belong to the text that was overwritten.
        // Only a line as it was exported can unpin its rule by leaving that out.
        let known = state.lifts.contains_key(&now.phrase(&rule));
        match now.of_kind(now.kind(&rule)).find(|old| old.text == rule.text) {
            Some(old) => Rule {
                mean: if known { rule.mean } else { old.mean },
                like: if known { rule.like } else { old.like.clone() },
                pinned: stated
                    .pinned
                    .unwrap_or(rule.fixed || old.label != rule.label || (old.pinned && !known)),
                label: rule.label,
                strength: if stated.weight { rule.strength } else { old.strength },
                fixed: rule.fixed || (old.fixed && !known && stated.pinned != Some(false)),
                ..Rule::clone(old)
            },
            None => {
                let origin = if stated.weight { Origin::Imported } else { Origin::Typed };
                let mean = if known { rule.mean } else { 0.0 };
                number(Rule { mean, origin, ..rule }, stated.pinned.or(Some(true)))
            }
        }
    })?;
    for label in 0..now.labels.len() {
        if let Some(place) = listed.get(&label) {
            check_not_emptied(now, &rules, label).with_context(|| at(name, place))?;
            // The gold relations were turned round when they were read.
            let is_same = rules.labels[label].symmetric == now.labels[label].symmetric;
            ensure!(is_same, "{}: only a new run can make a relation symmetric", at(name, place));
            continue;
        }
        Arc::make_mut(&mut rules.vetoes)
            .extend(now.vetoes.iter().filter(|veto| veto.label == label).cloned());
        for rule in now.of(label) {
            if admit(&rules, label, &rule.text).is_ok() {
                rules.put(Rule::clone(rule));
            }
        }
    }
    Ok(rules)
}
