//! A spacy-llm pipeline whose label definitions are the rules.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::data::{Kind, printable};
use crate::filter::{NONE, RuleSet};
use crate::session::State;

const HEADER: &str = r#"# Rules learned by bcl, as a spacy-llm pipeline: spacy_llm.util.assemble("this-file.cfg").
#
# Choose a model in each [components.*.model]. Until then it is spacy.NoOp.v1, which contacts
# nothing and finds nothing. For example, with OPENAI_API_KEY set:
#
#   @llm_models = "spacy.GPT-4.v3"
#   name = "gpt-4o"
"#;

/// A string that spaCy will not take for a reference to another setting.
fn inert(text: &str) -> String {
    printable(text).replace('$', "＄").replace("__SECTION__", "_SECTION_")
}

fn kinds(rules: &RuleSet, label: usize) -> String {
    rules.heaviest(label).iter().map(|rule| &*rule.text).collect::<Vec<_>>().join("; ")
}

/// spaCy reads a key's `:`, `=` and `@` as syntax, so such a label is named in full in its definition.
fn definitions(rules: &RuleSet, labels: &[usize]) -> Map<String, Value> {
    let mut definitions = Map::new();
    for &label in labels.iter().filter(|&&label| !rules.of(label).is_empty()) {
        let own = &rules.labels[label];
        let plain = |c: char| if c.is_alphanumeric() || "-/".contains(c) { c } else { '_' };
        let mut key: String = own.name.chars().map(plain).collect();
        while definitions.contains_key(&key) {
            key.push('_');
        }
        let name = if key == own.name { String::new() } else { format!("The label {}. ", own.name) };
        let ends: Vec<_> =
            own.arguments.iter().map(|[head, tail]| format!("from {head} to {tail}")).collect();
        let ends = if ends.is_empty() { String::new() } else { format!(" It goes {}.", ends.join(", or ")) };
        definitions.insert(key, inert(&format!("{name}Any of: {}.{ends}", kinds(rules, label))).into());
    }
    definitions
}

pub fn write(state: &State) -> Result<String> {
    let rules = &state.rules;
    let steps = [(Kind::Entity, "llm_ner", "spacy.NER.v3"), (Kind::Relation, "llm_rel", "spacy.REL.v1")];
    let steps = &steps[..=state.settings.task as usize];
    let pipeline: Value = steps.iter().map(|step| step.1).collect();
    let mut config = format!("{HEADER}\n[nlp]\nlang = \"en\"\npipeline = {pipeline}\n\n[components]\n");
    for &(kind, step, task) in steps {
        let labels: Vec<_> = rules.labels_of(kind).filter(|&label| !rules.labels[label].is_none()).collect();
        let names: Value = labels.iter().map(|&label| inert(&rules.labels[label].name)).collect();
        writeln!(config, "\n[components.{step}]\nfactory = \"llm\"")?;
        writeln!(config, "\n[components.{step}.model]\n@llm_models = \"spacy.NoOp.v1\"")?;
        writeln!(config, "\n[components.{step}.task]\n@llm_tasks = \"{task}\"\nlabels = {names}")?;
        // The relation task has no place to say what is not a relation.
        let rejected = rules.label(kind, NONE).map(|none| kinds(rules, none)).unwrap_or_default();
        if kind == Kind::Entity && !rejected.is_empty() {
            writeln!(
                config,
                "description = {}",
                json!(inert(&format!("These are not entities: {rejected}.")))
            )?;
        }
        writeln!(config, "\n[components.{step}.task.label_definitions]")?;
        for (key, definition) in definitions(rules, &labels) {
            writeln!(config, "{key} = {definition}")?;
        }
    }
    Ok(config)
}
