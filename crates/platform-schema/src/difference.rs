//! How two JSON values differ, as lines for a person.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::visible::visible;

/// The keys that either object has.
pub fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .map(String::as_str)
        .collect()
}

/// Adds a line for each value under `path` that is gone or new.
pub fn compare(
    path: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    differences: &mut Vec<String>,
) {
    match (old, new) {
        _ if old == new => {}
        (Some(old @ Value::Object(_)), Some(new @ Value::Object(_))) => {
            for key in keys(old, new) {
                compare(
                    format!("{path}.{key}").trim_start_matches('.'),
                    old.get(key),
                    new.get(key),
                    differences,
                );
            }
        }
        _ => {
            differences.extend(old.map(|old| visible(&format!("- {path}: {old}"))));
            differences.extend(new.map(|new| visible(&format!("+ {path}: {new}"))));
        }
    }
}
