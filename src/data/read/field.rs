//! Typed access to JSON, with errors that name the field and what was expected.

use anyhow::{Context, Error, Result, anyhow};
use serde_json::Value;

use crate::data::{Reason, excerpt};

/// A value and the name that it was found under.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Field { name: "", value }
    }

    /// The first of these members that is present and not null, in any letter case.
    pub fn get(self, names: &[&str]) -> Option<Field<'a>> {
        let members = self.value.as_object()?;
        let find = |wanted: &&str| {
            members.iter().find(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_null())
        };
        names.iter().find_map(find).map(|(name, value)| Field { name, value })
    }

    pub fn need(self, names: &[&str]) -> Result<Field<'a>> {
        self.get(names).ok_or_else(|| self.expected(&format!("an object with the field `{}`", names[0])))
    }

    /// A member of an object, or of a list that gives its members by position.
    pub fn part(self, index: usize, names: &'a [&'a str]) -> Result<Field<'a>> {
        let Some(parts) = self.value.as_array() else { return self.need(names) };
        let missing = || self.expected(&format!("a list with `{}` in place {}", names[0], index + 1));
        parts.get(index).map(|value| Field { name: names[0], value }).ok_or_else(missing)
    }

    pub fn first(self) -> Option<Field<'a>> {
        self.value.get(0).map(Field::root)
    }

    pub fn expected(self, what: &str) -> Error {
        let field =
            if self.name.is_empty() { String::new() } else { format!("field `{}`: ", excerpt(self.name)) };
        anyhow!("{field}expected {what}, found {}", excerpt(&self.value.to_string()))
    }

    pub fn string(self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    /// A word, label or id, which a spreadsheet may have turned into a number.
    pub fn word(self) -> Result<String> {
        if self.value.is_number() { Ok(self.value.to_string()) } else { self.string().map(str::to_owned) }
    }

    /// Data frames write whole numbers as `3.0` and `"3"` too.
    pub fn integer(self) -> Result<i64> {
        let number = self.value.as_f64().or_else(|| self.value.as_str()?.trim().parse().ok());
        let whole = number.filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
        whole.map(|number| number as i64).ok_or_else(|| self.expected("a whole number"))
    }

    /// Reads each element of a list.
    pub fn each<T>(self, mut read: impl FnMut(Field<'a>) -> Result<T>) -> Result<Vec<T>> {
        let elements = self.value.as_array().ok_or_else(|| self.expected("a list"))?;
        let name = |index| match self.name {
            "" => format!("element {index}"),
            name => format!("field `{}[{index}]`", excerpt(name)),
        };
        elements
            .iter()
            .enumerate()
            .map(|(index, value)| read(Field::root(value)).with_context(|| name(index)))
            .collect()
    }

    /// Reads each element of a member that may be left out.
    pub fn each_of<T>(self, names: &[&str], read: impl FnMut(Field<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(names).map_or(Ok(Vec::new()), |list| list.each(read))
    }

    /// The rule and score of one of our own predictions.
    pub fn reason(self) -> Option<Reason> {
        let (rule, score) = (self.value.get("rule")?.as_str()?, self.value.get("score")?.as_f64()?);
        Some(Reason { rule: rule.to_owned(), score: score as f32 })
    }
}
