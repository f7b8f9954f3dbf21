//! Finds the values of a field in JSON that has the field's name as a value, and not as a key:
//! `{"name": "phone", "value": …}`, and rows under `"columns": ["id", "phone"]`.

use std::collections::{HashMap, HashSet};

use jsonc_parser::{
    ast::{Array, Object, Value as Json},
    common::Ranged,
};

use crate::field::Field;

/// Beside a label, these keys hold what it labels. So does any that ends in `value` or `values`.
const LABELLED: [&str; 8] = ["content", "from", "input", "new", "number", "old", "text", "to"];

/// Where each such value begins in the text.
pub(super) fn labelled(fields: &[Field], tree: &Json<'_>) -> HashSet<usize> {
    let mut found =
        Found { fields, starts: HashSet::new(), columns: HashMap::new(), rows: Vec::new() };
    if !fields.is_empty() {
        found.visit(tree);
    }
    for row in found.rows {
        let columns = found.columns.get(&row.elements.len()).into_iter().flatten();
        found.starts.extend(columns.map(|&column| row.elements[column].start()));
    }
    found.starts
}

struct Found<'a> {
    fields: &'a [Field],
    starts: HashSet<usize>,
    /// By the length of a list of headings, the positions of the fields in it.
    columns: HashMap<usize, HashSet<usize>>,
    /// The lists within lists.
    rows: Vec<&'a Array<'a>>,
}

impl<'a> Found<'a> {
    fn visit(&mut self, value: &'a Json<'a>) {
        match value {
            Json::Object(object) => self.visit_object(object),
            Json::Array(array) => self.visit_array(array),
            _ => {}
        }
    }

    fn visit_object(&mut self, object: &'a Object<'a>) {
        let has_label = self.has_label(object);
        for member in &object.properties {
            if has_label
                && is_labelled(member.name.as_str())
                && is_flat(&member.value)
                && !self.is_label(&member.value)
            {
                self.starts.insert(member.value.start());
            }
            self.visit(&member.value);
        }
    }

    fn visit_array(&mut self, array: &'a Array<'a>) {
        for (index, item) in array.elements.iter().enumerate() {
            let is_heading = match item {
                Json::Object(object) => self.has_label(object),
                Json::Array(row) => {
                    self.rows.push(row);
                    false
                }
                other => self.is_label(other),
            };
            if is_heading {
                self.columns.entry(array.elements.len()).or_default().insert(index);
            }
            self.visit(item);
        }
    }

    fn has_label(&self, object: &Object<'_>) -> bool {
        object.properties.iter().any(|member| self.is_label(&member.value))
    }

    /// A field's name, or a path that ends in it.
    fn is_label(&self, value: &Json<'_>) -> bool {
        match value {
            Json::StringLit(text) => {
                let name = text
                    .value
                    .strip_prefix('/')
                    .unwrap_or(&text.value)
                    .rsplit('.')
                    .next()
                    .unwrap_or_default();
                self.fields.iter().any(|field| name.eq_ignore_ascii_case(field.name()))
            }
            Json::Array(path) => path
                .elements
                .last()
                .is_some_and(|last| last.as_array().is_none() && self.is_label(last)),
            _ => false,
        }
    }
}

/// Anything else is more likely the payload of an envelope that says how it is sorted.
fn is_flat(value: &Json<'_>) -> bool {
    match value {
        Json::Object(_) => false,
        Json::Array(array) => array.elements.iter().all(is_flat),
        _ => true,
    }
}

fn is_labelled(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.trim_end_matches('s').ends_with("value") || LABELLED.contains(&&*key)
}
