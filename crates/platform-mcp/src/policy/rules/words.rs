//! Conditions in words, for a model and for a reviewer.

use platform_hosting::Principal;
use platform_schema::subschemas_mut;
use serde_json::{Map, Value};

use super::{
    condition::for_caller,
    syntax::{as_schema, listed_values},
};

use crate::is_invisible;

const MAX_LISTED: usize = 40;
const BOUNDS: [(&str, &str); 4] = [
    ("minimum", "at least"),
    ("exclusiveMinimum", "above"),
    ("maximum", "at most"),
    ("exclusiveMaximum", "below"),
];

/// The `where` of a rule, such as `` `repo` = `site` and `amount` at most 500 ``.
pub fn conditions_in_words(conditions: &Map<String, Value>) -> String {
    if conditions.is_empty() {
        return "any arguments".to_owned();
    }
    Vec::from_iter(
        conditions.iter().map(|(parameter, written)| one(parameter, written, None, usize::MAX)),
    )
    .join(" and ")
}

/// One condition, with this caller's values in it.
pub(super) fn for_model(parameter: &str, written: &Value, caller: &Principal) -> String {
    one(parameter, written, Some(caller), MAX_LISTED)
}

fn one(parameter: &str, written: &Value, caller: Option<&Principal>, max_listed: usize) -> String {
    let mut schema = as_schema(written);
    if let Some(caller) = caller {
        fill(&mut schema, caller);
    }
    let keywords = schema.as_object().map_or(0, Map::len);
    let bounds = Vec::from_iter(
        BOUNDS
            .iter()
            .filter_map(|(keyword, words)| Some(format!("{words} {}", schema.get(keyword)?))),
    );
    let words = match listed_values(&schema) {
        Some([only]) if keywords == 1 => format!("= {}", quoted(only)),
        Some(values) if keywords == 1 => {
            let more = values.len().saturating_sub(max_listed);
            let named = Vec::from_iter(values.iter().take(max_listed).map(quoted)).join(", ");
            if more == 0 {
                format!("one of {named}")
            } else {
                format!("one of {named} and {more} more")
            }
        }
        _ if keywords == 0 => "given".to_owned(),
        _ if keywords == bounds.len() => bounds.join(" and "),
        _ => match schema["pattern"].as_str().filter(|pattern| {
            keywords == 1 && !pattern.contains(|one| one == '`' || is_invisible(one))
        }) {
            Some(pattern) => format!("matching the pattern `{pattern}`"),
            None => format!("matching {schema}"),
        },
    };
    format!("`{}` {words}", parameter.escape_debug())
}

/// Text that could pass for another type of value, or hide something, keeps its quotes.
fn quoted(value: &Value) -> String {
    match value.as_str() {
        Some(text)
            if text.parse::<Value>().is_ok() || text.trim() != text || text.contains('`') =>
        {
            format!("`{text:?}`")
        }
        Some(text) => format!("`{}`", text.escape_debug()),
        None => format!("`{value}`"),
    }
}

fn fill(schema: &mut Value, caller: &Principal) {
    if let Some(value) = schema.get_mut("const") {
        *value = for_caller(value, caller);
    }
    for value in schema.get_mut("enum").and_then(Value::as_array_mut).into_iter().flatten() {
        *value = for_caller(value, caller);
    }
    for inner in subschemas_mut(schema) {
        fill(inner.into_schema(), caller);
    }
}
