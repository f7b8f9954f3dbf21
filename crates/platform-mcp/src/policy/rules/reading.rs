//! The two ways to read a condition, each as a schema for the ordinary validator.
//!
//! Some values neither clearly meet a condition nor clearly fail it: null, or text where a bound is
//! set. Read *surely*, a condition leaves them out, as a grant must. Read *possibly*, it takes them
//! in, as a `never` rule must. Under `not` the readings change places, so both still fail closed.
//! The possible reading also compares texts loosely, and takes one item of a list for all of them.

use platform_schema::{
    Types,
    evasions::FOR_ONE_TYPE,
    listed::{LISTED, placeholder},
    parts::Sense,
    subschemas_mut,
};
use serde_json::{Map, Value, json};

use super::syntax::{PROSE, listed_values};

const NAMES: [(Types, &str); 5] = [
    (Types::STRING, "string"),
    (Types::NUMBER, "number"),
    (Types::BOOLEAN, "boolean"),
    (Types::ARRAY, "array"),
    (Types::OBJECT, "object"),
];

/// Whose condition it is. Only a `never` rule doubts empty values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Grant,
    Never,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Surely,
    Possibly,
}

impl Owner {
    pub(super) fn sense(self) -> Sense {
        match self {
            Self::Grant => Sense::Admits,
            Self::Never => Sense::Forbids,
        }
    }

    /// The schema that is enforced.
    pub(super) fn read(self, condition: &Value) -> Value {
        match self {
            Self::Grant => self.surely(condition),
            Self::Never => self.possibly(condition),
        }
    }

    pub(super) fn surely(self, condition: &Value) -> Value {
        if *condition == false {
            return condition.clone();
        }
        let mut schema = self.keywords(condition, Reading::Surely);
        let types = stated_types(condition) & implied_types(condition);
        if types == Types::ARRAY {
            let named = condition["prefixItems"].as_array().map_or(0, Vec::len) as u64;
            let stated = condition["minItems"].as_f64().unwrap_or(0.0) as u64;
            schema["minItems"] = stated.max(named).max(1).into();
        }
        let named = condition["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, inner)| **inner != false);
        let mut required = condition["required"].as_array().cloned().unwrap_or_default();
        for name in named.map(|(name, _)| json!(name)) {
            if !required.contains(&name) {
                required.push(name);
            }
        }
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        let rules_out_null =
            ["enum", LISTED, "not", "allOf", "anyOf"].iter().any(|key| schema.get(key).is_some());
        if types != Types::ANY || !rules_out_null {
            return with_type(schema, types, is_integer(condition));
        }
        schema
    }

    fn possibly(self, condition: &Value) -> Value {
        if *condition == false {
            return condition.clone();
        }
        let expected = self.expected_types(condition);
        let whole_only = self == Self::Never && is_integer(condition);
        let mut choices = vec![json!({ "not": with_type(json!({}), expected, whole_only) })];
        if self == Self::Never {
            choices.push(json!({ "enum": ["", [], {}] }));
        } else if expected == Types::ARRAY {
            choices.push(json!({ "enum": [[]] }));
        }
        choices.push(self.on_its_own_types(condition));
        json!({ "anyOf": choices })
    }

    /// The possible reading, for a value whose type is not in doubt.
    fn on_its_own_types(self, condition: &Value) -> Value {
        if condition.is_boolean() {
            return condition.clone();
        }
        let types = stated_types(condition) & implied_types(condition);
        with_type(
            self.keywords(condition, Reading::Possibly),
            types,
            self == Self::Grant && is_integer(condition),
        )
    }

    /// The types that a condition speaks of. A value of any other is in doubt.
    pub(super) fn expected_types(self, condition: &Value) -> Types {
        let mut types = implied_types(condition);
        if self == Self::Never {
            types = types & stated_types(condition);
        }
        if let Some(values) = listed_values(condition) {
            types = types & values.iter().map(Types::of).fold(Types::NONE, |all, one| all | one);
        }
        for part in condition["allOf"].as_array().into_iter().flatten() {
            types = types & self.expected_types(part);
        }
        for choices in ["anyOf", "oneOf"].into_iter().filter_map(|key| condition[key].as_array()) {
            types = types
                & choices.iter().fold(Types::NONE, |all, choice| all | self.expected_types(choice));
        }
        if let Some(test) = condition.get("if") {
            let branch = |key: &str| {
                if condition[key] == false {
                    Types::NONE
                } else {
                    self.expected_types(&condition[key])
                }
            };
            types = types & (self.expected_types(test) & branch("then") | branch("else"));
        }
        types
    }

    /// Every keyword but `type`, with its subschemas in the same reading.
    fn keywords(self, condition: &Value, reading: Reading) -> Value {
        let mut kept = condition.as_object().cloned().unwrap_or_default();
        let rewritten = ["type", "const", "enum", "oneOf", "if", "then", "else"];
        kept.retain(|keyword, _| {
            !PROSE.contains(&keyword.as_str()) && !rewritten.contains(&keyword.as_str())
        });
        if reading == Reading::Possibly && condition["items"].is_object() {
            let items = kept.shift_remove("items");
            conjoin(&mut kept, json!({ "contains": items }));
        }
        for part in desugared(condition) {
            conjoin(&mut kept, part);
        }
        let mut schema = Value::Object(kept);
        for inner in subschemas_mut(&mut schema) {
            let (is_negated, is_in_place) = (inner.keyword() == "not", inner.is_in_place());
            let inner = inner.into_schema();
            *inner = match (reading, is_negated) {
                (Reading::Surely, false) | (Reading::Possibly, true) => self.surely(inner),
                (Reading::Possibly, false) if is_in_place => self.on_its_own_types(inner),
                (Reading::Possibly, false) | (Reading::Surely, true) => self.possibly(inner),
            };
        }
        if let Some(choices) = condition.get("oneOf").filter(|_| reading == Reading::Surely) {
            schema["oneOf"] = choices.clone();
        }
        if let Some(values) = listed_values(condition) {
            let loosely = reading == Reading::Possibly;
            let (keyword, list) = list(values, loosely);
            schema[keyword] = list;
        }
        schema
    }
}

/// `oneOf` and `if` use a subschema both ways, so they are said with keywords that do not.
fn desugared(condition: &Value) -> Vec<Value> {
    let mut parts =
        Vec::from_iter(condition.get("oneOf").map(|choices| json!({ "anyOf": choices })));
    if let Some(test) = condition.get("if") {
        let branch = |key: &str| condition.get(key).cloned().unwrap_or(json!({}));
        parts.push(json!({ "anyOf": [{ "allOf": [test, branch("then")] }, { "allOf": [{ "not": test }, branch("else")] }] }));
    }
    parts
}

/// Adds `part` to the `allOf` of a schema.
pub(super) fn conjoin(schema: &mut Map<String, Value>, part: Value) {
    if let Value::Array(parts) = schema.entry("allOf").or_insert(json!([])) {
        parts.push(part);
    }
}

fn list(values: &[Value], loosely: bool) -> (&'static str, Value) {
    let mut values = Vec::from_iter(values.iter().filter(|value| !value.is_null()).cloned());
    let has_texts = values.iter().any(|value| !value.is_number() && !value.is_boolean());
    if loosely && values.iter().any(Value::is_string) {
        // Text that is empty once it is trimmed.
        values.push("".into());
    }
    if loosely && has_texts || values.iter().any(|value| placeholder(value).is_some()) {
        (LISTED, json!({ "values": values, "loosely": loosely }))
    } else {
        ("enum", values.into())
    }
}

fn stated_types(condition: &Value) -> Types {
    Types::named(&condition["type"])
}

fn is_integer(condition: &Value) -> bool {
    let names = |name: &str| {
        condition["type"] == name
            || condition["type"].as_array().is_some_and(|all| all.contains(&name.into()))
    };
    names("integer") && !names("number")
}

fn implied_types(condition: &Value) -> Types {
    let used = FOR_ONE_TYPE.iter().filter(|(_, keywords)| {
        keywords.split(' ').any(|keyword| condition.get(keyword).is_some())
    });
    used.fold(Types::ANY, |all, (implied, _)| all & *implied)
}

/// `schema`, for values of these types and never for null.
fn with_type(mut schema: Value, types: Types, whole_only: bool) -> Value {
    let named = NAMES.iter().filter(|(one, _)| types.meets(*one));
    let names = Vec::from_iter(
        named.map(|(_, name)| if whole_only && *name == "number" { "integer" } else { name }),
    );
    schema["type"] = match names[..] {
        [] => return false.into(),
        [only] => only.into(),
        _ => names.into(),
    };
    schema
}
