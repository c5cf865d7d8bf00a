//! Rules as YAML that a person can edit and bring back.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_saphyr::{FlowMap, FlowSeq, Spanned};

use super::change::{admit, check_finding};
use super::state::State;
use crate::data::Kind;
use crate::filter::{Finding, Label, NONE, Origin, Rule, RuleId, RuleSet, Veto, significant};

const HEADER: &str = "\
# A rule needs only its text. Its weight is its share of its label's scale, and its mean is how
# often the model says it. Bring changes back with `bcl resume SESSION --rules FILE`.
";

#[derive(Deserialize)]
struct Version {
    format: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    format: u32,
    labels: IndexMap<String, Spanned<Section>>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    relations: IndexMap<String, Spanned<Section>>,
    finding: Option<Spanned<Finding>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<FlowSeq<Vec<[String; 2]>>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    symmetric: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    with: Option<FlowSeq<Vec<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f32>,
    #[serde(default)]
    rules: Vec<Spanned<FlowMap<Line>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vetoed: Option<FlowSeq<Vec<String>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    text: String,
    weight: Option<f32>,
    mean: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fixed: bool,
}

fn placeless<T>(value: T) -> Spanned<T> {
    Spanned::new(value, serde_saphyr::Location::UNKNOWN, serde_saphyr::Location::UNKNOWN)
}

/// A file from which the same rules, to the last digit, are read back.
pub fn write(rules: &RuleSet) -> Result<String> {
    fn listed<T>(items: Vec<T>) -> Option<FlowSeq<Vec<T>>> {
        (!items.is_empty()).then_some(FlowSeq(items))
    }
    let section = |label: usize| {
        let own = &rules.labels[label];
        let heaviest = rules.heaviest(label);
        let line = |rule: &&Arc<Rule>| Line {
            text: rule.text.to_string(),
            weight: Some(significant(rules.weight(rule), 5)),
            mean: Some(rule.mean),
            pinned: rule.pinned.then_some(true),
            fixed: rule.fixed,
        };
        let section = Section {
            arguments: listed(own.arguments.clone()),
            symmetric: own.symmetric,
            with: listed(own.with.clone()),
            scale: (!heaviest.is_empty()).then(|| significant(rules.scale(label), 6)),
            rules: heaviest.iter().map(|rule| placeless(FlowMap(line(rule)))).collect(),
            vetoed: listed(rules.vetoed(label).map(str::to_owned).collect()),
        };
        (own.name.clone(), placeless(section))
    };
    let file = File {
        format: super::FORMAT,
        labels: rules.labels_of(Kind::Entity).map(section).collect(),
        relations: rules.labels_of(Kind::Relation).map(section).collect(),
        finding: Some(placeless(Finding::clone(&rules.finding))),
    };
    Ok(HEADER.to_owned() + &serde_saphyr::to_string(&file)?)
}

/// Reads a file's rules into the labels of `base`, or, if it has none, into the file's own.
/// `adopt` gives each rule its identity, and is told whether the file says `pinned`.
fn read(
    base: &RuleSet,
    name: &str,
    yaml: &str,
    mut adopt: impl FnMut(Rule, Option<bool>) -> Rule,
) -> Result<RuleSet> {
    let yaml_error = |error: serde_saphyr::Error| {
        let line = error.location().map_or(1, |location| location.line());
        anyhow!("{name}, line {line}: {}", error.without_snippet())
    };
    let version: Version = serde_saphyr::from_str(yaml).map_err(yaml_error)?;
    super::check_format("rules file", version.format.unwrap_or_default()).context(name.to_owned())?;
    let file: File = serde_saphyr::from_str(yaml).map_err(yaml_error)?;
    let at = |place: &serde_saphyr::Location| format!("{name}, line {}", place.line());

    let mut rules =
        RuleSet { labels: base.labels.clone(), finding: base.finding.clone(), ..RuleSet::default() };
    if let Some(Spanned { value: mut finding, referenced, .. }) = file.finding {
        check_finding(&finding).with_context(|| at(&referenced))?;
        finding.always.sort();
        rules.finding = Arc::new(finding);
    }
    let sections = [(Kind::Entity, file.labels), (Kind::Relation, file.relations)];
    for (kind, sections) in sections {
        for (title, Spanned { value: section, referenced, .. }) in sections {
            if base.labels.is_empty() {
                Arc::make_mut(&mut rules.labels).push(Label::new(&title, kind));
            }
            let Some(label) = rules.label(kind, &title) else {
                let known: Vec<_> =
                    rules.labels_of(kind).map(|label| rules.labels[label].name.as_str()).collect();
                bail!(
                    "{}: the data has no label {title}; its labels are {}",
                    at(&referenced),
                    known.join(", ")
                );
            };
            let own = &mut Arc::make_mut(&mut rules.labels)[label];
            own.symmetric |= section.symmetric && title != NONE;
            own.arguments = section.arguments.map_or(own.arguments.clone(), |list| list.0);
            own.with = section.with.map_or(own.with.clone(), |list| list.0);
            let vetoes = section.vetoed.into_iter().flat_map(|list| list.0);
            Arc::make_mut(&mut rules.vetoes).extend(vetoes.map(|text| Veto { label, text }));

            let count = section.rules.len() as f32;
            let scale = section.scale.unwrap_or(count);
            for Spanned { value: FlowMap(line), referenced, .. } in section.rules {
                let text = admit(&rules, label, &line.text).with_context(|| at(&referenced))?;
                let numbers = [Some(scale), line.weight, line.mean];
                let positive = numbers.into_iter().flatten().all(|number| number.is_finite() && number > 0.0);
                ensure!(positive, "{}: a scale, weight or mean must be above 0", at(&referenced));
                let mut rule = Rule {
                    mean: line.mean.unwrap_or(0.0),
                    fixed: line.fixed,
                    ..Rule::new(0, label, &text, Origin::Imported)
                };
                rule.set_strength(line.weight.unwrap_or(count.recip()) * scale);
                rules.put(adopt(rule, line.pinned));
            }
        }
    }
    Arc::make_mut(&mut rules.vetoes).sort();
    Ok(rules)
}

fn numbered(first: RuleId) -> impl FnMut(Rule, Option<bool>) -> Rule {
    let mut ids = first..;
    move |rule, pinned| Rule { id: ids.next().unwrap_or(first), pinned: pinned.unwrap_or(rule.fixed), ..rule }
}

/// The rules of a pack, exactly as they stand.
pub(super) fn complete(name: &str, yaml: &str) -> Result<RuleSet> {
    let rules = read(&RuleSet::default(), name, yaml, numbered(1))?;
    if let Some(rule) = rules.rules.iter().find(|rule| rule.mean == 0.0) {
        bail!(
            "{name}: \"{}\" has not been measured: bring it back with `bcl resume --rules`, and export again",
            rule.text
        );
    }
    Ok(rules)
}

/// Rules for a new run to start from. It measures them again, on its own model and data.
pub(super) fn seeds(labels: &RuleSet, name: &str, yaml: &str) -> Result<RuleSet> {
    let mut number = numbered(1);
    read(labels, name, yaml, |rule, pinned| number(Rule { mean: 0.0, ..rule }, pinned))
}

/// A session's rules as a file would have them. Labels that the file leaves out keep theirs. A rule
/// that is new or has moved is pinned, unless the file says otherwise.
pub(super) fn revise(state: &State, name: &str, yaml: &str) -> Result<RuleSet> {
    let (now, mut number) = (&state.rules, numbered(state.next_id));
    let mut rules = read(now, name, yaml, |rule, pinned| {
        // A mean that this session never measured may belong to the text that was overwritten.
        let known = state.lifts.contains_key(&now.phrase(&rule));
        match now.twin(now.kind(&rule), &rule.text).filter(|old| old.text == rule.text) {
            Some(old) => Rule {
                mean: if known { rule.mean } else { old.mean },
                pinned: pinned.unwrap_or(rule.fixed || old.label != rule.label),
                label: rule.label,
                strength: rule.strength,
                fixed: rule.fixed,
                ..Rule::clone(old)
            },
            None => number(Rule { mean: if known { rule.mean } else { 0.0 }, ..rule }, pinned.or(Some(true))),
        }
    })?;
    let File { labels, relations, .. } = serde_saphyr::from_str(yaml)?;
    let is_listed =
        |own: &Label| if own.kind == Kind::Entity { &labels } else { &relations }.contains_key(&own.name);
    for label in (0..now.labels.len()).filter(|&label| !is_listed(&now.labels[label])) {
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
