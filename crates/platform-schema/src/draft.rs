//! Which draft a schema is written in, and what follows from that.

use jsonschema::Draft;
use serde_json::Value;

use crate::{InvalidSchema, Subschema, subschemas};

/// Whether it is read as 2020-12, as rules are.
#[doc(hidden)]
pub fn is_in_latest_dialect(schema: &Value) -> bool {
    dialect(schema).is_ok_and(|draft| draft == Draft::Draft202012)
}

/// Whether every reference leads into the root's definitions, so that a parameter's schema can be
/// moved or changed by itself.
#[doc(hidden)]
pub fn has_only_plain_references(schema: &Value) -> bool {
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

pub(crate) fn dialect(schema: &Value) -> Result<Draft, InvalidSchema> {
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
