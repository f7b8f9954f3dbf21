//! Which kinds of value a schema admits. In doubt, all.

use platform_config::ValueShape;
use serde_json::Value;

use crate::{InvalidSchema, graph::Graph};

const NULL: u8 = 1;
const BOOLEAN: u8 = 1 << 1;
const NUMBER: u8 = 1 << 2;
const OBJECT: u8 = 1 << 3;
const LISTED_TEXT: u8 = 1 << 4;
const FREE_TEXT: u8 = 1 << 5;
const ANY: u8 = (1 << 6) - 1;
/// How many subschemas are looked at before the rest is taken to admit anything.
const FUEL: usize = 100;

/// The shape of a value that any of `declarations` may describe. A list has that of its elements.
pub(crate) fn of(graph: &Graph<'_>, declarations: &[&Value]) -> ValueShape {
    let each = declarations.iter().map(|schema| kinds(graph, schema, &mut { FUEL }));
    match each.fold(0, |all, kinds| all | kinds) & !NULL {
        kinds if kinds == 0 || kinds & FREE_TEXT != 0 => ValueShape::Text,
        BOOLEAN => ValueShape::Boolean,
        kinds if kinds & OBJECT != 0 && kinds & NUMBER != 0 => ValueShape::Text,
        kinds if kinds & OBJECT != 0 => ValueShape::Object,
        kinds if kinds & NUMBER != 0 => ValueShape::Number,
        _ => ValueShape::Choice,
    }
}

pub(crate) fn admits_objects(graph: &Graph<'_>) -> bool {
    kinds(graph, graph.root, &mut { FUEL }) & OBJECT != 0
}

fn kinds(graph: &Graph<'_>, schema: &Value, fuel: &mut usize) -> u8 {
    let Some(left) = fuel.checked_sub(1) else { return ANY };
    *fuel = left;
    let mut of_type = |name: &Value| match name.as_str() {
        Some("null") => NULL,
        Some("boolean") => BOOLEAN,
        Some("integer" | "number") => NUMBER,
        Some("object") => OBJECT,
        Some("string") => LISTED_TEXT | FREE_TEXT,
        Some("array") if schema.get("prefixItems").is_none() => {
            kinds(graph, &schema["items"], fuel)
        }
        _ => ANY,
    };
    let mut admitted = match &schema["type"] {
        Value::Array(names) => names.iter().fold(0, |all, name| all | of_type(name)),
        name => of_type(name),
    };
    let listed = schema["enum"]
        .as_array()
        .map(Vec::as_slice)
        .or(schema.get("const").map(std::slice::from_ref));
    if let Some(values) = listed {
        admitted &= values.iter().fold(0, |all, value| {
            all | match value {
                Value::Null => NULL,
                Value::Bool(_) => BOOLEAN,
                Value::Object(_) => OBJECT,
                Value::Number(_) => NUMBER,
                _ => LISTED_TEXT,
            }
        });
    }
    for part in schema["allOf"].as_array().into_iter().flatten() {
        admitted &= kinds(graph, part, fuel);
    }
    let alternatives = ["anyOf", "oneOf"]
        .map(|keyword| Vec::from_iter(schema[keyword].as_array().into_iter().flatten()));
    for choices in alternatives.into_iter().chain([graph.targets(schema).collect()]) {
        admitted &= choices
            .iter()
            .map(|choice| kinds(graph, choice, fuel))
            .reduce(|a, b| a | b)
            .unwrap_or(ANY);
    }
    admitted
}

impl<'a> Graph<'a> {
    /// Succeeds if every reference resolves and the root describes an object.
    pub(crate) fn into_object_schema(mut self) -> Result<(), InvalidSchema> {
        self.flaw.take().map_or(Ok(()), Err)?;
        if self.root.is_object()
            && self.root.get("type").is_none_or(|kind| kind == "object")
            && admits_objects(&self)
        {
            return Ok(());
        }
        let help =
            "write `type: object` with `properties`; in code, use a struct or give the schema";
        Err(InvalidSchema::new("/type", "it does not describe an object", help))
    }
}
