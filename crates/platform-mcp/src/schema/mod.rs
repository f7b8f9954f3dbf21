//! JSON Schema as the server reads it, for producers that build or check schemas of their own.

mod algebra;
mod backtracking;
mod close;
pub(crate) mod coerce;
pub(crate) mod derive;
pub(crate) mod evasions;
pub(crate) mod examples;
pub(crate) mod explain;
pub(crate) mod form;
mod graph;
pub(crate) mod ignored;
mod javascript;
mod keywords;
pub(crate) mod listed;
pub(crate) mod loose;
pub(crate) mod meter;
mod metered;
pub(crate) mod parts;
mod patterns;
pub(crate) mod portability;
pub(crate) mod required;
mod secrets;
mod shape;
pub(crate) mod strict;
mod types;
mod validator;
mod walk;

use jsonschema::{Draft, error::ValidationErrorKind};
use platform_hosting::SecretMarkers;
use serde_json::Value;

pub(crate) use algebra::ValueSet;
pub use algebra::admits_nothing;
pub use evasions::{Evasion, Evasions};
use graph::Graph;
pub use keywords::{Subschema, holds_subschemas, subschemas, subschemas_mut};
pub use loose::climbs;
pub use secrets::SecretParameter;
pub use types::{SchemaTypes, Step, Types};
pub(crate) use validator::Validator;

/// Levels of JSON. Parsers commonly stop at 128, and a message wraps a schema in a few more.
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 50_000;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Why a schema would fail startup with `invalid_tool_schema`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct InvalidSchema {
    pub(crate) pointer: String,
    message: String,
    pub(crate) help: &'static str,
}

impl InvalidSchema {
    fn new(pointer: &str, message: impl Into<String>, help: &'static str) -> Self {
        Self { pointer: pointer.to_owned(), message: message.into(), help }
    }
}

/// The secret-shaped parameters of an input schema, or else why it is no valid one.
pub fn secret_parameters(
    schema: &Value,
    markers: &SecretMarkers,
) -> Result<Vec<SecretParameter>, InvalidSchema> {
    let mut secrets = Vec::new();
    Checked::input(schema.clone(), markers, &mut secrets).map(|_| secrets)
}

/// Whether `value` meets `schema`, as a call's arguments would be judged. `None` if the schema is
/// not valid.
///
/// It compiles the schema and has no limit of time, so it is for startup, and not for a call.
pub fn admits(schema: &Value, value: &Value) -> Option<bool> {
    let validator = Validator::new(schema, dialect(schema).ok()?).ok()?;
    Some(validator.is_valid(value))
}

/// Whether it is read as 2020-12, as rules are.
pub(crate) fn is_in_latest_dialect(schema: &Value) -> bool {
    dialect(schema).is_ok_and(|draft| draft == Draft::Draft202012)
}

/// Whether every reference leads into the root's definitions, so that a parameter's schema can be
/// moved or changed by itself.
pub(crate) fn has_only_plain_references(schema: &Value) -> bool {
    let is_plain = |reference: &str| {
        reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/")
    };
    let mut pending = vec![schema];
    while let Some(part) = pending.pop() {
        let moves_the_root = !std::ptr::eq(part, schema)
            && ["$id", "$schema", "$defs", "definitions"].iter().any(|key| part.get(key).is_some());
        let is_dynamic = part.get("$dynamicRef").or(part.get("$recursiveRef")).is_some();
        if moves_the_root || is_dynamic || !part["$ref"].as_str().is_none_or(is_plain) {
            return false;
        }
        pending.extend(subschemas(part).into_iter().map(Subschema::into_schema));
    }
    true
}

/// A schema as it is advertised, and the validator that enforces exactly that.
pub(crate) struct Checked {
    pub(crate) schema: Value,
    pub(crate) validator: Validator,
}

impl Checked {
    /// Secrets are looked for even in a schema that then proves invalid, so both faults show at once.
    pub(crate) fn input(
        mut schema: Value,
        markers: &SecretMarkers,
        secrets: &mut Vec<SecretParameter>,
    ) -> Result<Self, InvalidSchema> {
        within_limits(&schema)?;
        let draft = dialect(&schema);
        let graph = Graph::new(&schema, *draft.as_ref().unwrap_or(&Draft::Draft202012));
        *secrets = secrets::find(&graph, markers);
        let draft = draft?;
        let declared = close::Declared::by(&graph, draft);
        graph.into_object_schema()?;
        declared.close(&mut schema, draft);
        Self::compile(schema, draft)
    }

    pub(crate) fn output(mut schema: Value) -> Result<Self, InvalidSchema> {
        within_limits(&schema)?;
        let draft = dialect(&schema)?;
        Graph::new(&schema, draft).into_object_schema()?;
        schema["type"] = "object".into();
        Self::compile(schema, draft)
    }

    fn compile(schema: Value, draft: Draft) -> Result<Self, InvalidSchema> {
        match Validator::new(&schema, draft) {
            Ok(validator) => Ok(Self { schema, validator }),
            Err(error) => {
                let pointer = error.instance_path().as_str();
                let message = match error.kind() {
                    ValidationErrorKind::Referencing(_) => return Err(graph::dangling(pointer)),
                    ValidationErrorKind::AnyOf { .. } => {
                        format!("`{pointer}` has a value that the keyword does not take")
                    }
                    _ => error.masked_with(format!("`{pointer}`")).to_string(),
                };
                let help = match pointer.ends_with("/exclusiveMinimum")
                    || pointer.ends_with("/exclusiveMaximum")
                {
                    true => {
                        "give it the bound itself, such as 0: `true` is the form of draft-04 and OpenAPI 3.0"
                    }
                    false => "mend it, or name the dialect it is written in with `$schema`",
                };
                Err(InvalidSchema::new(pointer, message, help))
            }
        }
    }
}

fn dialect(schema: &Value) -> Result<Draft, InvalidSchema> {
    let Some(named) = schema.get("$schema") else { return Ok(Draft::Draft202012) };
    match named.as_str().map(Draft::from_schema_uri) {
        Some(draft @ (Draft::Draft7 | Draft::Draft201909 | Draft::Draft202012)) => Ok(draft),
        _ => Err(InvalidSchema::new(
            "/$schema",
            "`$schema` names a dialect that is not supported",
            "use 2020-12, which is the default, 2019-09 or draft-07",
        )),
    }
}

fn within_limits(schema: &Value) -> Result<(), InvalidSchema> {
    let (mut values, mut bytes, mut pending) = (0, 0, vec![(schema, 1)]);
    while let Some((value, depth)) = pending.pop() {
        values += 1;
        match value {
            Value::String(text) => bytes += text.len(),
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Object(members) => {
                bytes += members.keys().map(String::len).sum::<usize>();
                pending.extend(members.values().map(|member| (member, depth + 1)));
            }
            _ => {}
        }
        let limits = [
            (depth, MAX_DEPTH, "levels of nesting"),
            (values, MAX_VALUES, "JSON values"),
            (bytes, MAX_TEXT_BYTES, "bytes of text"),
        ];
        if let Some((_, limit, unit)) = limits.into_iter().find(|(used, limit, _)| used > limit) {
            let message = format!("it is past the limit of {limit} {unit}");
            return Err(InvalidSchema::new(
                "",
                message,
                "offer fewer parameters, or split the tool",
            ));
        }
    }
    Ok(())
}
