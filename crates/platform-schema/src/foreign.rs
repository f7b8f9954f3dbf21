//! What a schema that somebody else wrote needs, to take what its author's own server takes.

use jsonschema::Draft;
use serde_json::{Map, Value};

use crate::{draft::dialect, meter::spend, subschemas, subschemas_mut};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
/// Go and Java write null for these where they leave them unset.
const MUST_NOT_BE_NULL: [&str; 9] = [
    "required",
    "properties",
    "items",
    "enum",
    "type",
    "description",
    "title",
    "$defs",
    "additionalProperties",
];
/// So many defaults are filled into the arguments of one call.
const MAX_FILLED: usize = 1000;
const MAX_DEPTH: usize = 32;

/// `schema` in a dialect that is supported, and without the slips that generators make. A valid one
/// in such a dialect stays as it is.
#[doc(hidden)]
pub fn mended(schema: &Value) -> Value {
    let mut schema = schema.clone();
    let mut has_plain_ids = false;
    let is_unmarked_and_old = schema.get("$schema").is_none() && has_old_tuple(&schema);
    if dialect(&schema).is_err() || is_unmarked_and_old {
        has_plain_ids =
            schema["$schema"].as_str().map(Draft::from_schema_uri) == Some(Draft::Draft4);
        schema["$schema"] = DRAFT_7.into();
    }
    mend(&mut schema, has_plain_ids);
    schema
}

/// Before 2020-12, a list under `items` described each item in turn.
fn has_old_tuple(schema: &Value) -> bool {
    schema["items"].is_array()
        || subschemas(schema).into_iter().any(|inner| has_old_tuple(inner.into_schema()))
}

fn mend(schema: &mut Value, has_plain_ids: bool) {
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| !value.is_null() || !MUST_NOT_BE_NULL.contains(&&**keyword));
    // Before draft-04 a property said so itself. The server has the last word on that.
    if keywords.get("required").is_some_and(Value::is_boolean) {
        keywords.shift_remove("required");
    }
    if has_plain_ids && keywords.get("id").is_some_and(Value::is_string) {
        keywords.shift_remove("id");
    }
    make_bounds_exclusive(keywords);
    for inner in subschemas_mut(schema) {
        mend(inner.into_schema(), has_plain_ids);
    }
}

/// In draft-04 these are flags on the inclusive bound.
fn make_bounds_exclusive(keywords: &mut Map<String, Value>) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
    {
        let Some(&Value::Bool(is_exclusive)) = keywords.get(exclusive) else { continue };
        keywords.shift_remove(exclusive);
        if is_exclusive && let Some(bound) = keywords.shift_remove(inclusive) {
            keywords.insert(exclusive.to_owned(), bound);
        }
    }
}

/// Whether it requires a property that has a default, at any depth.
#[doc(hidden)]
pub fn requires_a_default(schema: &Value) -> bool {
    let mut pending = vec![schema];
    while let Some(part) = pending.pop() {
        if required_defaults(schema, part).next().is_some() {
            return true;
        }
        pending.extend(subschemas(part).into_iter().map(|inner| inner.into_schema()));
    }
    false
}

/// Gives each required property that `value` lacks its default. Generators list such a property as
/// required because it is always there once the default is in.
#[doc(hidden)]
pub fn fill_required_defaults(schema: &Value, value: &mut Value) {
    fill(schema, schema, value, 0, &mut { MAX_FILLED });
}

fn fill(root: &Value, schema: &Value, value: &mut Value, depth: usize, room: &mut usize) {
    spend(64);
    if depth > MAX_DEPTH || !schema.is_object() {
        return;
    }
    let parts = schema["allOf"].as_array().into_iter().flatten();
    for part in parts.chain(target(root, schema)) {
        fill(root, part, value, depth + 1, room);
    }
    match value {
        Value::Array(items) => {
            for item in items {
                fill(root, &schema["items"], item, depth + 1, room);
            }
        }
        Value::Object(members) => {
            for (name, member) in members.iter_mut() {
                fill(root, &schema["properties"][name], member, depth + 1, room);
            }
            for (name, default) in required_defaults(root, schema) {
                if *room > 0 && !members.contains_key(name) {
                    *room -= 1;
                    members.insert(name.to_owned(), default.clone());
                }
            }
        }
        _ => {}
    }
}

fn required_defaults<'s>(
    root: &'s Value,
    schema: &'s Value,
) -> impl Iterator<Item = (&'s str, &'s Value)> {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required.filter_map(move |name| {
        let property = &schema["properties"][name];
        Some((name, property.get("default").or_else(|| target(root, property)?.get("default"))?))
    })
}

fn target<'s>(root: &'s Value, schema: &Value) -> Option<&'s Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::admits;

    #[test]
    fn an_old_dialect_keeps_its_meaning() {
        let n = json!({ "id": "n", "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false });
        for draft in ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/schema"] {
            let schema =
                mended(&json!({ "$schema": draft, "properties": { "id": n }, "required": null }));
            let takes = [0, 1, 9, 10].map(|n| admits(&schema, &json!({ "id": n })).unwrap());
            assert_eq!(takes, [false, true, true, false]);
        }
    }

    #[test]
    fn a_tuple_gives_an_unmarked_schemas_dialect_away() {
        let schema = mended(&json!({ "items": [{ "type": "number" }] }));
        assert_eq!(
            [json!([1, "a"]), json!(["a"])].map(|list| admits(&schema, &list)),
            [Some(true), Some(false)]
        );
    }

    #[test]
    fn only_what_is_required_and_absent_gets_its_default() {
        let item = json!({ "properties": { "a": { "default": 1 }, "b": { "default": 2 } }, "required": ["a"] });
        let schema = json!({ "properties": { "list": { "items": { "$ref": "#/$defs/item" } } }, "$defs": { "item": item } });
        let mut value = json!({ "list": [{}, { "a": null }] });
        fill_required_defaults(&schema, &mut value);
        assert!(requires_a_default(&schema));
        assert_eq!(value, json!({ "list": [{ "a": 1 }, { "a": null }] }));
    }
}
