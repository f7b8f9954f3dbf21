//! The subschemas of a condition, each with the place in a value that it is about.

use serde_json::Value;

use crate::{
    meter::{STEP, spend},
    subschemas,
};

/// What meeting a subschema does for a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sense {
    /// It lets the call through.
    Admits,
    /// It stops the call.
    Forbids,
    /// Under `if`.
    Either,
}

/// One step into a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Inside {
    /// The member of this name.
    Member(String),
    /// Any item or member.
    Each,
}

/// One subschema, with the part of a value that it is about.
pub struct Part<'s> {
    /// The subschema itself.
    pub schema: &'s Value,
    /// From the whole schema.
    pub pointer: String,
    /// The steps from the whole value to that part.
    pub path: Vec<Inside>,
    /// What meeting it does.
    pub sense: Sense,
    /// Whether it stands under a choice, a negation or an `if`.
    pub is_conditional: bool,
}

/// `schema` itself, and all within it.
pub fn parts(schema: &Value, sense: Sense) -> Vec<Part<'_>> {
    let mut all = Vec::new();
    let mut pending = vec![Part {
        schema,
        pointer: String::new(),
        path: Vec::new(),
        sense,
        is_conditional: false,
    }];
    while let Some(outer) = pending.pop() {
        for inner in subschemas(outer.schema) {
            let sense = match (inner.keyword(), outer.sense) {
                ("if", _) => Sense::Either,
                ("not", Sense::Admits) => Sense::Forbids,
                ("not", Sense::Forbids) => Sense::Admits,
                (_, same) => same,
            };
            let mut path = outer.path.clone();
            match (inner.keyword(), inner.key()) {
                ("propertyNames" | "$defs" | "definitions", _) => continue,
                ("properties", Some(name)) => path.push(Inside::Member(name.to_owned())),
                _ if inner.is_in_place() => {}
                _ => path.push(Inside::Each),
            }
            pending.push(Part {
                pointer: format!("{}{}", outer.pointer, inner.pointer()),
                path,
                sense,
                is_conditional: outer.is_conditional
                    || !["allOf", "properties", "items"].contains(&inner.keyword()),
                schema: inner.into_schema(),
            });
        }
        all.push(outer);
    }
    all
}

/// Whether any value at `path` within `value` is such.
pub(crate) fn any_at(value: &Value, path: &[Inside], is_such: &impl Fn(&Value) -> bool) -> bool {
    spend(STEP);
    let Some((step, rest)) = path.split_first() else { return is_such(value) };
    let inner = |inner| any_at(inner, rest, is_such);
    match (step, value) {
        (Inside::Member(name), _) => value.get(name).is_some_and(inner),
        (Inside::Each, Value::Array(items)) => items.iter().any(inner),
        (Inside::Each, Value::Object(members)) => members.values().any(inner),
        (Inside::Each, _) => false,
    }
}

pub(crate) fn change_at(value: &mut Value, path: &[Inside], change: &impl Fn(&mut Value)) {
    let Some((step, rest)) = path.split_first() else { return change(value) };
    let inner: Vec<&mut Value> = match (step, value) {
        (Inside::Member(name), value) => value.get_mut(name).into_iter().collect(),
        (Inside::Each, Value::Array(items)) => items.iter_mut().collect(),
        (Inside::Each, Value::Object(members)) => members.values_mut().collect(),
        (Inside::Each, _) => Vec::new(),
    };
    for inner in inner {
        change_at(inner, rest, change);
    }
}
