//! The shape of an answer. One description gives the examples in a prompt, the constraint on the
//! local engine, the schema for a server, and the parser.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// The values of one item, in the order of its list's fields.
pub type Item = Vec<String>;
/// The items of each list of a form.
pub type Filled = Vec<Vec<Item>>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Field {
    /// A part of the text that no earlier item has taken.
    Mention,
    /// A mention from the form's first list or, in that list itself, any part of the text.
    Argument,
    Choice(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct List {
    pub name: &'static str,
    pub fields: Vec<(&'static str, Field)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Syntax {
    /// `{"entities": [{"text": "Kent", "type": "ORG"}]}`, which every server can enforce.
    Object,
    /// ` ["Kent"]` or ` [["Booth", "Lincoln"]]`, to end a line of plain text.
    Row,
    /// `entities.append({"text": "Kent", "type": "ORG"})`, in the body of a Python function.
    Code,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Form {
    pub syntax: Syntax,
    pub lists: Vec<List>,
}

/// A string as it stands between the quotation marks of JSON.
pub fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl Form {
    pub fn single(syntax: Syntax, name: &'static str, fields: Vec<(&'static str, Field)>) -> Self {
        Self { syntax, lists: vec![List { name, fields }] }
    }

    /// What stands before a field's value: since the last value, or since the item began.
    pub fn lead(&self, list: usize, field: usize) -> String {
        let List { name, fields } = &self.lists[list];
        let key = fields[field].0;
        match (self.syntax, field) {
            _ if fields.len() == 1 => "\"".to_owned(),
            (Syntax::Row, 0) => "[\"".to_owned(),
            (Syntax::Row, _) => "\", \"".to_owned(),
            (Syntax::Object, 0) => format!("{{\"{key}\": \""),
            (Syntax::Code, 0) => format!("\n    {name}.append({{\"{key}\": \""),
            _ => format!("\", \"{key}\": \""),
        }
    }

    /// What stands between an item of one list and the next item, which may be of a later list.
    /// Nothing stands for the start of the answer, or for its end.
    pub fn gap(&self, from: Option<usize>, to: Option<usize>) -> String {
        let opening = |list: usize| match self.syntax {
            Syntax::Object => {
                format!("{}\"{}\": [", if list == 0 { "{" } else { ", " }, self.lists[list].name)
            }
            Syntax::Row => " [".to_owned(),
            Syntax::Code => String::new(),
        };
        let (comma, closing, end) = match self.syntax {
            Syntax::Object => (", ", "]", "}"),
            Syntax::Row => (", ", "]", ""),
            Syntax::Code => ("", "", "\n    return"),
        };
        let mut gap = String::from(match (from, self.syntax) {
            (None, _) => "",
            (Some(list), _) if self.lists[list].fields.len() == 1 => "\"",
            (_, Syntax::Object) => "\"}",
            (_, Syntax::Row) => "\"]",
            (_, Syntax::Code) => "\"})",
        });
        match from {
            Some(_) if from == to => gap += comma,
            Some(_) => gap += closing,
            None => {}
        }
        for skipped in from.map_or(0, |list| list + 1)..to.unwrap_or(self.lists.len()) {
            gap += &(opening(skipped) + closing);
        }
        match to {
            Some(list) if from == to => gap + &self.lead(list, 0),
            Some(list) => gap + &opening(list) + &self.lead(list, 0),
            None => gap + end,
        }
    }

    pub fn write(&self, filled: &Filled) -> String {
        let (mut text, mut last) = (String::new(), None);
        for (list, items) in filled.iter().enumerate() {
            for item in items {
                for (field, value) in item.iter().enumerate() {
                    text += &if field == 0 { self.gap(last, Some(list)) } else { self.lead(list, field) };
                    text += &escaped(value);
                }
                last = Some(list);
            }
        }
        text + &self.gap(last, None)
    }

    /// Reads an answer, whatever prose or code fence surrounds it. Nothing if it has another shape.
    pub fn parse(&self, answer: &str) -> Option<Filled> {
        if self.syntax == Syntax::Code {
            let body = answer.split("\n    return").next()?;
            let appended = |list: &List| {
                let call = format!("{}.append(", list.name);
                body.split(&call).skip(1).map(|rest| list.item(&leading_json(rest)?)).collect()
            };
            let is_empty = body.trim().is_empty();
            let filled: Filled = self.lists.iter().map(appended).collect::<Option<_>>()?;
            return (is_empty || filled.iter().any(|items| !items.is_empty())).then_some(filled);
        }
        let value = leading_json(&answer[answer.find(['{', '['])?..])?;
        let items = |(at, list): (usize, &List)| match (&value, &value[list.name]) {
            (Value::Array(items), _) if at == 0 => items.iter().map(|item| list.item(item)).collect(),
            (_, Value::Array(items)) => items.iter().map(|item| list.item(item)).collect(),
            _ => (at > 0).then(Vec::new),
        };
        self.lists.iter().enumerate().map(items).collect()
    }

    /// A JSON schema in the strict subset that hosted APIs accept, with at most `most` items a list.
    pub fn schema(&self, most: usize) -> Value {
        let object = |properties: Map<String, Value>| {
            let required: Vec<_> = properties.keys().cloned().collect();
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
        };
        let string = |field: &Field| match field {
            Field::Choice(choices) => json!({"type": "string", "enum": choices}),
            _ => json!({"type": "string"}),
        };
        let array = |list: &List| {
            let items = match &list.fields[..] {
                [(_, only)] => string(only),
                fields => {
                    object(fields.iter().map(|(key, field)| ((*key).to_owned(), string(field))).collect())
                }
            };
            (list.name.to_owned(), json!({"type": "array", "items": items, "maxItems": most}))
        };
        object(self.lists.iter().map(array).collect())
    }
}

impl List {
    fn item(&self, value: &Value) -> Option<Item> {
        let field = |(at, (key, _)): (usize, &(&str, Field))| {
            let alone = value.as_str().filter(|_| self.fields.len() == 1);
            alone.or(value[key].as_str()).or(value[at].as_str()).map(str::to_owned)
        };
        self.fields.iter().enumerate().map(field).collect()
    }
}

fn leading_json(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}
