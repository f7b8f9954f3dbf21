//! Schemas from Rust types, in the forms that clients accept.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{keywords::visit_mut, portability::is_portable_format};

/// These describe a parameter whether or not it is null, so they stay outside the `anyOf`.
const ANNOTATIONS: [&str; 5] = ["title", "description", "default", "examples", "deprecated"];

/// The schema of what a `T` can be read from.
pub fn input<T: JsonSchema>() -> Value {
    derive::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// The schema of what a `T` is written as.
pub fn output<T: JsonSchema>() -> Value {
    derive::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn derive<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    visit_mut(&mut schema, "", &mut |part, pointer| {
        if *part == true && !pointer.ends_with("Properties") {
            *part = json!({});
        }
        if let Value::Object(keywords) = part {
            make_portable(keywords);
        }
    });
    if let Value::Object(root) = &mut schema {
        // The name of the Rust type means nothing to a model.
        root.retain(|keyword, value| keyword != "title" && value != "");
    }
    schema
}

fn make_portable(schema: &mut Map<String, Value>) {
    let format = schema.get("format").and_then(Value::as_str).map(str::to_owned);
    if let Some(format) =
        format.filter(|format| !is_portable_format(format) || format.starts_with("int"))
    {
        schema.shift_remove("format");
        // What the format said is kept as bounds, which are also enforced.
        let bounds = match format.as_str() {
            "uint32" => Some((0, u32::MAX.into())),
            "int32" => Some((i64::from(i32::MIN), i64::from(i32::MAX))),
            _ => None,
        };
        if let Some((minimum, maximum)) = bounds {
            schema.entry("minimum").or_insert(minimum.into());
            schema.entry("maximum").or_insert(maximum.into());
        }
    }
    let types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => Vec::from_iter(other.cloned()),
    };
    for (kind, keyword) in [("object", "properties"), ("array", "items")] {
        if types.contains(&kind.into()) {
            schema.entry(keyword).or_insert(json!({}));
        }
    }
    let [kind, null] = &types[..] else { return };
    if null != "null" {
        return;
    }
    schema.insert("type".into(), kind.clone());
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // A header has no null, and clients drop a tool whose header parameter has no plain type.
    if !schema.contains_key("x-mcp-header") {
        let (outer, inner): (Map<_, _>, Map<_, _>) = std::mem::take(schema)
            .into_iter()
            .partition(|(keyword, _)| ANNOTATIONS.contains(&keyword.as_str()));
        *schema = outer;
        schema.insert("anyOf".into(), json!([inner, { "type": "null" }]));
    }
}
