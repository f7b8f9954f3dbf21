//! `coerce_arguments`: what a model wrote as text or as null becomes what the schema asks for.
//!
//! Only a value that the schema would refuse is changed, so valid arguments are never touched.

use serde_json::Value;

use crate::{SchemaTypes, Step, Types, census::Census, meter::spend, number};

/// How deep coerced arguments may nest: what a message itself may.
const MAX_DEPTH: usize = 120;

/// Texts may become `max_values` JSON values in all, since they counted as one each in the message.
pub fn coerce(schema: &Value, arguments: &mut Value, max_values: usize) {
    let mut coercion =
        Coercion { types: SchemaTypes::new(schema), path: Vec::new(), room: max_values };
    coercion.value(arguments);
}

struct Coercion<'a> {
    types: SchemaTypes<'a>,
    /// From the arguments to the value in hand.
    path: Vec<Step>,
    room: usize,
}

impl Coercion<'_> {
    fn value(&mut self, value: &mut Value) {
        if let Value::String(text) = value
            && let Some(meant) = self.meant_by(text)
        {
            *value = meant;
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.path.push(Step::Item(index));
                    self.value(item);
                    self.path.pop();
                }
            }
            Value::Object(members) => {
                let mut absent = std::collections::HashSet::new();
                for (name, member) in members.iter_mut() {
                    self.path.push(Step::Member(name.clone()));
                    if member.is_null() && self.null_is_absence() {
                        absent.insert(name.clone());
                    }
                    self.value(member);
                    self.path.pop();
                }
                members.retain(|name, _| !absent.contains(name));
            }
            _ => {}
        }
    }

    /// A required parameter goes too, and is then reported as missing.
    fn null_is_absence(&self) -> bool {
        !self.types.at(&self.path).meets(Types::NULL) && self.types.declares(&self.path)
    }

    fn meant_by(&mut self, text: &str) -> Option<Value> {
        let admitted = self.types.at(&self.path);
        if admitted.meets(Types::STRING) {
            return None;
        }
        spend(text.len());
        let census = Census::of(text.as_bytes());
        if !census.is_well_formed || census.has_reserved_key {
            return None;
        }
        let room = self.room.checked_sub(census.values - 1)?;
        let meant = number::read_arguments(text).ok()?;
        let fits = !meant.is_null()
            && (admitted.meets(Types::of(&meant)) || meant == number::INEXACT)
            && self.path.len() + depth(&meant) <= MAX_DEPTH;
        fits.then(|| {
            self.room = room;
            meant
        })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(mut arguments: Value) -> Value {
        let schema = json!({
            "properties": {
                "n": { "type": "integer" },
                "on": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
                "note": { "type": "string" },
                "either": { "type": ["integer", "string"] },
                "level": { "enum": [1, 2] },
                "rows": { "type": "array", "items": { "$ref": "#/$defs/row" } },
                "map": { "type": "object", "additionalProperties": { "type": "number" } },
            },
            "$defs": { "row": { "type": "object", "properties": { "id": { "type": "integer" } } } },
        });
        coerce(&schema, &mut arguments, 10);
        arguments
    }

    #[test]
    fn text_becomes_what_the_schema_admits_in_its_place() {
        assert_eq!(
            coerced(json!({ "n": "42", "on": "true", "note": "7", "either": "7", "level": "2" })),
            json!({ "n": 42, "on": true, "note": "7", "either": "7", "level": 2 })
        );
        assert_eq!(coerced(json!({ "n": "9007199254740993" }))["n"], 9_007_199_254_740_993_u64);
        assert_eq!(
            coerced(json!({ "rows": r#"[{"id":"1"},"{\"id\":null}"]"#, "map": { "a": "0.5" } })),
            json!({ "rows": [{ "id": 1 }, {}], "map": { "a": 0.5 } })
        );
    }

    #[test]
    fn null_is_absence_only_for_a_named_parameter_that_admits_none() {
        assert_eq!(
            coerced(json!({ "n": null, "on": null, "unknown": null, "map": { "a": null } })),
            json!({ "on": null, "unknown": null, "map": { "a": null } })
        );
    }

    #[test]
    fn what_is_doubtful_or_too_large_is_left_for_the_validator_to_refuse() {
        let eleven_values = json!(vec![json!({}); 11]).to_string();
        let reserved = r#"{"$serde_json::private::RawValue":"{}"}"#;
        for arguments in [
            json!({ "n": "007", "on": "yes", "level": "true", "rows": "1" }),
            json!({ "n": "", "on": "null" }),
            json!({ "rows": eleven_values }),
            json!({ "map": reserved }),
        ] {
            assert_eq!(coerced(arguments.clone()), arguments);
        }
    }
}
