//! From a schema as it is written to one that may be advertised and enforced.

use jsonschema::{Draft, error::ValidationErrorKind};
use platform_config::SecretMarkers;
use serde_json::Value;

use crate::{
    InvalidSchema, SecretParameter, Validator, close,
    draft::dialect,
    graph::{self, Graph},
    secrets,
};

/// Levels of JSON. Parsers commonly stop at 128, and a message wraps a schema in a few more.
const MAX_DEPTH: usize = 100;

const MAX_VALUES: usize = 50_000;

const MAX_TEXT_BYTES: usize = 1 << 20;

/// The secret-shaped parameters of an input schema, or else why it is no valid one.
pub fn secret_parameters(
    schema: &Value,
    markers: &SecretMarkers,
) -> Result<Vec<SecretParameter>, InvalidSchema> {
    let mut secrets = Vec::new();
    Checked::input(schema.clone(), markers, &mut secrets).map(|_| secrets)
}

/// The same with no validator compiled, which patterns can make slow. The schema may be invalid otherwise.
#[doc(hidden)]
pub fn unchecked_secret_parameters(
    schema: &Value,
    markers: &SecretMarkers,
) -> Result<Vec<SecretParameter>, InvalidSchema> {
    within_limits(schema)?;
    let graph = Graph::new(schema, dialect(schema)?);
    let secrets = secrets::find(&graph, markers);
    graph.into_object_schema()?;
    Ok(secrets)
}

/// Whether `value` meets `schema`, as a call's arguments would be judged. `None` if the schema is
/// not valid.
///
/// It compiles the schema and has no limit of time, so it is for startup, and not for a call.
pub fn admits(schema: &Value, value: &Value) -> Option<bool> {
    let validator = Validator::new(schema, dialect(schema).ok()?).ok()?;
    Some(validator.is_valid(value))
}

/// A schema as it is advertised, and the validator that enforces exactly that.
pub struct Checked {
    /// What a client is shown.
    pub schema: Value,
    /// What a value is held to.
    pub validator: Validator,
}

impl Checked {
    /// Secrets are looked for even in a schema that then proves invalid, so both faults show at once.
    pub fn input(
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

    /// An output schema, which must describe an object.
    pub fn output(mut schema: Value) -> Result<Self, InvalidSchema> {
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
