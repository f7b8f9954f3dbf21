//! Closes the objects inside an input schema. Its root is closed in any case.

use serde_json::Value;

use crate::subschemas_mut;

/// Closes the values that `schema` holds, also under its branches and definitions.
#[doc(hidden)]
pub fn close_nested(schema: &mut Value) {
    for inner in subschemas_mut(schema) {
        let holds_a_value =
            ["properties", "patternProperties", "additionalProperties", "items", "prefixItems"]
                .contains(&inner.keyword());
        let inner = inner.into_schema();
        if holds_a_value {
            close(inner);
        }
        close_nested(inner);
    }
}

/// `schema` is all that describes one value.
fn close(schema: &mut Value) {
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    if has(&["additionalProperties", "unevaluatedProperties"]) {
        return;
    }
    let has_members = schema["properties"].as_object().is_some_and(|members| !members.is_empty());
    let has_branches = has(&["anyOf", "oneOf"]);
    // `additionalProperties` would not see the members that are declared elsewhere.
    let keyword = if has(&["$ref", "allOf"]) || has_members && has_branches {
        "unevaluatedProperties"
    } else if has_members {
        "additionalProperties"
    } else {
        for branch in subschemas_mut(schema) {
            if matches!(branch.keyword(), "anyOf" | "oneOf") {
                close(branch.into_schema());
            }
        }
        return;
    };
    schema[keyword] = false.into();
}
