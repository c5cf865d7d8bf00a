//! Constrained decoding: a place in a form that is being filled in, and the ways on from it.
//!
//! Each way on runs from the start of one value to the start of the next, so that it is tokenised
//! as the model would write it, and the model chooses the value and what follows in one go.

use super::form::{Field, Filled, Form, Item, escaped};
use super::places::Places;

/// A list, and a field of it.
type Slot = (usize, usize);

pub struct Way {
    pub text: String,
    value: Option<String>,
    next: Option<Slot>,
}

pub struct Cursor<'a> {
    pub form: &'a Form,
    places: Places<'a>,
    /// The whole items so far.
    pub filled: Filled,
    item: Item,
    slot: Option<Slot>,
    is_done: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(form: &'a Form, text: &'a str) -> Self {
        let filled = vec![Vec::new(); form.lists.len()];
        Self { form, places: Places::new(text), filled, item: Vec::new(), slot: None, is_done: false }
    }

    fn values(&self, (list, field): Slot) -> Vec<&str> {
        let mut values = match &self.form.lists[list].fields[field].1 {
            Field::Choice(choices) => choices.iter().map(String::as_str).collect(),
            Field::Argument if list > 0 => self.filled[0].iter().map(|item| item[0].as_str()).collect(),
            Field::Argument | Field::Mention => self.places.free(),
        };
        values.sort_unstable();
        values.dedup();
        values
    }

    /// None once the answer is complete.
    pub fn ways(&self) -> Vec<Way> {
        if self.is_done {
            return Vec::new();
        }
        let (form, from) = (self.form, self.slot.map(|slot| slot.0));
        let onward: Vec<_> = match self.slot {
            Some((list, field)) if field + 1 < form.lists[list].fields.len() => {
                vec![(form.lead(list, field + 1), Some((list, field + 1)))]
            }
            _ => {
                let lists = from.unwrap_or(0)..form.lists.len();
                let is_open =
                    |&list: &usize| (list > 0 && from.is_some()) || !self.values((list, 0)).is_empty();
                let next = lists.filter(is_open).map(Some).chain([None]);
                next.map(|to| (form.gap(from, to), to.map(|list| (list, 0)))).collect()
            }
        };
        let values = self.slot.map_or(vec![None], |slot| self.values(slot).into_iter().map(Some).collect());
        let ways = values.into_iter().flat_map(|value| {
            onward.iter().map(move |(gap, next)| Way {
                text: escaped(value.unwrap_or_default()) + gap,
                value: value.map(str::to_owned),
                next: *next,
            })
        });
        ways.collect()
    }

    pub fn go(&mut self, way: Way) {
        if let (Some((list, field)), Some(value)) = (self.slot, way.value) {
            let fields = &self.form.lists[list].fields;
            if fields[field].1 == Field::Mention {
                self.places.take(&value);
            }
            self.item.push(value);
            if self.item.len() == fields.len() {
                let item = std::mem::take(&mut self.item);
                // Greedy decoding that has begun to repeat itself would never end.
                if fields[0].1 != Field::Mention && self.filled[list].contains(&item) {
                    self.is_done = true;
                    return;
                }
                self.filled[list].push(item);
            }
        }
        (self.slot, self.is_done) = (way.next, way.next.is_none());
    }
}
