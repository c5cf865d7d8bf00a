//! The JSON that stands for a document in each format.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use crate::data::printable::acts_on_display;
use crate::data::read::drop_annotations;
use crate::data::{Document, Entity, Reason, Record, Relation, Slicer};

pub fn line(value: &Value) -> String {
    escape_controls(&value.to_string()) + "\n"
}

/// JSON lets some characters stand bare that a terminal would obey, or that some readers take for line ends.
pub fn escape_controls(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for c in json.chars() {
        if acts_on_display(c) {
            write!(line, "\\u{:04x}", c as u32).expect("a string accepts any write");
        } else {
            line.push(c);
        }
    }
    line
}

/// The same for JSON that is laid out on several lines.
pub fn escape_pretty(json: &str) -> String {
    json.split('\n').map(|line| escape_controls(line) + "\n").collect()
}

fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e4).round() / 1e4
}

fn with_reason(mut value: Value, reason: &Option<Reason>) -> Value {
    if let Some(Reason { rule, score }) = reason {
        value["rule"] = json!(rule);
        value["score"] = json!(rounded(*score));
    }
    value
}

pub fn record(Document { record, mut fields, .. }: Document, has_relations: bool) -> Value {
    let slicer = Slicer::new(&record.text);
    let entity = |Entity { span, label, reason }: &Entity| {
        with_reason(
            json!({ "start": span.start, "end": span.end, "label": label, "text": slicer.slice(*span) }),
            reason,
        )
    };
    let relation = |Relation { head, tail, label, reason }: &Relation| {
        with_reason(json!({ "head": head, "tail": tail, "label": label }), reason)
    };
    // The input's own relations would point at entities that are no longer there.
    fields.retain(|name, _| !["entities", "relations", "unplaced"].contains(&name.as_str()));
    fields.insert("text".into(), json!(record.text));
    fields.insert("entities".into(), record.entities.iter().map(entity).collect());
    if has_relations || !record.relations.is_empty() {
        fields.insert("relations".into(), record.relations.iter().map(relation).collect());
    }
    if !record.unplaced.is_empty() {
        fields.insert("unplaced".into(), json!(record.unplaced));
    }
    fields.into()
}

/// The text and the fields that the other tool should keep with it.
fn data(record: &Record, mut fields: Map<String, Value>) -> Value {
    drop_annotations(&mut fields);
    fields.insert("text".into(), json!(record.text));
    fields.into()
}

/// doccano counts UTF-16 units, and has one layout for projects with relations and one for those without.
pub fn doccano(Document { record, fields, .. }: Document, has_relations: bool, first_id: usize) -> Value {
    let mut units = vec![0];
    units.extend(record.text.chars().scan(0, |sum, c| {
        *sum += c.len_utf16();
        Some(*sum)
    }));
    let mentions = record
        .entities
        .iter()
        .map(|entity| (units[entity.span.start], units[entity.span.end], &entity.label));
    let mut example = data(&record, fields);
    if has_relations {
        let (mut entities, mut relations) = (Vec::new(), Vec::new());
        for (id, (start, end, label)) in (first_id..).zip(mentions) {
            entities.push(json!({ "id": id, "label": label, "start_offset": start, "end_offset": end }));
        }
        for (id, Relation { head, tail, label, .. }) in record.relations.iter().enumerate() {
            let (from, to) = (first_id + head, first_id + tail);
            relations.push(json!({ "id": id, "from_id": from, "to_id": to, "type": label }));
        }
        example["entities"] = entities.into();
        example["relations"] = relations.into();
    } else {
        example["label"] = mentions.map(|mention| json!(mention)).collect();
    }
    example
}

/// The names `label` and `text` are those of Label Studio's own templates for entities and relations.
pub fn task(Document { record, mut fields, .. }: Document) -> Value {
    let slicer = Slicer::new(&record.text);
    let region = |(index, Entity { span, label, reason }): (usize, &Entity)| {
        let value =
            json!({ "start": span.start, "end": span.end, "text": slicer.slice(*span), "labels": [label] });
        let mut region = json!({
            "id": format!("e{index}"),
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": value,
        });
        if let Some(reason) = reason {
            region["score"] = json!(rounded(reason.score));
        }
        region
    };
    let link = |Relation { head, tail, label, .. }: &Relation| {
        let (from, to) = (format!("e{head}"), format!("e{tail}"));
        json!({ "type": "relation", "from_id": from, "to_id": to, "direction": "right", "labels": [label] })
    };
    let result: Value =
        record.entities.iter().enumerate().map(region).chain(record.relations.iter().map(link)).collect();
    let mut prediction = json!({ "model_version": "bcl", "result": result });
    // Reviewers sort tasks by this, and a task needs a look if any one mention does.
    let weakest =
        record.entities.iter().filter_map(|entity| Some(entity.reason.as_ref()?.score)).reduce(f32::min);
    if let Some(score) = weakest {
        prediction["score"] = json!(rounded(score));
    }
    // A task that came from Label Studio keeps its data, and not the old project's bookkeeping.
    if let Some(Value::Object(inner)) = fields.get_mut("data") {
        fields = std::mem::take(inner);
    }
    json!({ "data": data(&record, fields), "predictions": [prediction] })
}
