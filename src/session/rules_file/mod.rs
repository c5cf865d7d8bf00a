//! Rules as YAML that a person can edit and bring back: the file's shape, and its writer.

mod read;

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_saphyr::{FlowMap, FlowSeq, Location, Spanned};

pub use read::load;
pub(super) use read::{complete, revise, seeds};

use crate::data::write::escape_pretty;
use crate::data::{Kind, printable};
use crate::filter::{Finding, Rule, RuleSet, significant};

const HEADER: &str = "\
# A rule needs only its text. Its weight is its share of its label's scale, its mean is how often
# the model says it, and `like` names the label of the training examples that it describes.
# Bring changes back with `bcl resume SESSION --rules FILE`. `vetoed: []` lifts a label's vetoes.
";

#[derive(Deserialize)]
struct Version {
    format: Option<Spanned<u32>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    format: u32,
    #[serde(default)]
    labels: IndexMap<Title, Section>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    relations: IndexMap<Title, Section>,
    finding: Option<Spanned<Findings>>,
}

/// A label's name, and its line.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Title(Spanned<String>);

impl PartialEq for Title {
    fn eq(&self, other: &Self) -> bool {
        self.0.value == other.0.value
    }
}

impl Eq for Title {}

impl std::hash::Hash for Title {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.value.hash(state);
    }
}

/// What a file leaves out stays as it is.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Findings {
    threshold: Option<f32>,
    relation_threshold: Option<f32>,
    always: Option<Vec<String>>,
    never: Option<Vec<String>>,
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
    rules: Vec<Spanned<Written>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vetoed: Option<FlowSeq<Vec<String>>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    text: String,
    weight: Option<f32>,
    mean: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    like: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fixed: bool,
}

/// A rule is written on one line, and may be read from its text alone.
struct Written(Line);

impl Serialize for Written {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FlowMap(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Written(Line::default()))
    }
}

impl<'de> Visitor<'de> for Written {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .write_str("a phrase, in quotes if YAML would read it as something else, or {text: a phrase}")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(Line { text: text.to_owned(), ..self.0 }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Line::deserialize(MapAccessDeserializer::new(map)).map(Self)
    }
}

fn placeless<T>(value: T) -> Spanned<T> {
    Spanned::new(value, Location::UNKNOWN, Location::UNKNOWN)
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
            mean: Some(rule.mean).filter(|&mean| mean > 0.0),
            like: rule.like.clone(),
            pinned: rule.pinned.then_some(true),
            fixed: rule.fixed,
        };
        let section = Section {
            arguments: listed(own.arguments.clone()),
            symmetric: own.symmetric,
            with: listed(own.with.clone()),
            scale: (!heaviest.is_empty()).then(|| significant(rules.scale(label), 6)),
            rules: heaviest.iter().map(|rule| placeless(Written(line(rule)))).collect(),
            vetoed: listed(rules.vetoed(label).map(str::to_owned).collect()),
        };
        (Title(placeless(own.name.clone())), section)
    };
    let Finding { threshold, relation_threshold, always, never } = Finding::clone(&rules.finding);
    let file = File {
        format: super::FORMAT,
        labels: rules.labels_of(Kind::Entity).map(section).collect(),
        relations: rules.labels_of(Kind::Relation).map(section).collect(),
        finding: Some(placeless(Findings {
            threshold: Some(threshold),
            relation_threshold: Some(relation_threshold),
            always: Some(always),
            never: Some(never),
        })),
    };
    let mut yaml = serde_saphyr::to_string(&file)?;
    // The YAML writer leaves bare some characters that a terminal would obey. JSON is YAML too.
    if yaml.split('\n').any(|line| printable(line) != line) {
        yaml = escape_pretty(&serde_json::to_string_pretty(&file)?);
    }
    Ok(HEADER.to_owned() + &yaml)
}
