//! Closes the root of an input schema without refusing anything that it declares.
//!
//! `additionalProperties` sees only its own `properties`, and `unevaluatedProperties` is missing
//! from draft-07 and from many clients. So names declared behind combinators are repeated at the
//! root, with no constraint of their own.

use jsonschema::Draft;
use serde_json::{Value, json};

use crate::{
    graph::Graph,
    keywords::{IN_PLACE, visit_mut},
};

#[derive(Default)]
pub(crate) struct Declared {
    names: Vec<String>,
    patterns: Vec<String>,
    /// A part of the root admits members of any name, as a flattened map does.
    open: bool,
}

impl Declared {
    pub(crate) fn by(graph: &Graph<'_>, draft: Draft) -> Self {
        let mut declared = Self::default();
        for schema in graph.closure(&[graph.root], &[IN_PLACE]) {
            let entries = |keyword: &str| schema[keyword].as_object().into_iter().flatten();
            declared.names.extend(entries("properties").map(|(name, _)| name.clone()));
            declared
                .patterns
                .extend(entries("patternProperties").map(|(pattern, _)| pattern.clone()));
            let dependents =
                entries("dependentRequired").chain(entries("dependencies")).map(|(_, names)| names);
            let demanded =
                dependents.chain([&schema["required"]]).filter_map(Value::as_array).flatten();
            declared.names.extend(demanded.filter_map(Value::as_str).map(str::to_owned));
            let unevaluated =
                schema.get("unevaluatedProperties").filter(|_| draft != Draft::Draft7);
            let others = [schema.get("additionalProperties"), unevaluated];
            declared.open |= others.into_iter().flatten().any(|others| others != false);
        }
        declared
    }

    pub(crate) fn close(self, schema: &mut Value, draft: Draft) {
        let decided = schema.get("additionalProperties").is_some()
            || draft != Draft::Draft7 && schema.get("unevaluatedProperties").is_some();
        if !decided && !self.open {
            keep_recursion_open(schema, draft);
        }
        let Value::Object(root) = schema else { return };
        // In draft-07, whatever stands beside `$ref` is ignored.
        if draft == Draft::Draft7
            && let Some(reference) = root.shift_remove("$ref")
        {
            root.insert("allOf".into(), json!([{ "$ref": reference }]));
        }
        if !root.contains_key("type") {
            root.shift_insert(0, "type".into(), "object".into());
        }
        root.entry("properties").or_insert(json!({}));
        if decided || self.open {
            return;
        }
        for (keyword, keys) in [("properties", self.names), ("patternProperties", self.patterns)] {
            for key in keys {
                if let Value::Object(declared) = root.entry(keyword).or_insert(json!({})) {
                    declared.entry(key).or_insert(json!({}));
                }
            }
        }
        root.insert("additionalProperties".into(), false.into());
    }
}

/// Only the arguments themselves are closed, so `$ref: "#"` moves to a copy of the root as written.
fn keep_recursion_open(schema: &mut Value, draft: Draft) {
    const COPY: &str = "Arguments";
    let definitions = if draft == Draft::Draft7 { "definitions" } else { "$defs" };
    let (mut recursive, mut has_anchors) = (false, false);
    visit_mut(schema, "", &mut |part, pointer| {
        recursive |= part["$ref"] == "#";
        let anchors = ["$anchor", "$dynamicAnchor", "$recursiveAnchor"]
            .iter()
            .any(|key| part.get(key).is_some());
        has_anchors |= anchors || !pointer.is_empty() && part.get("$id").is_some();
    });
    let room = schema
        .get(definitions)
        .is_none_or(|defined| defined.is_object() && defined.get(COPY).is_none());
    // A copy would repeat the anchors.
    if !recursive || has_anchors || !room {
        return;
    }
    visit_mut(schema, "", &mut |part, _| {
        if part["$ref"] == "#" {
            part["$ref"] = format!("#/{definitions}/{COPY}").into();
        }
    });
    let mut copy = schema.as_object().cloned().unwrap_or_default();
    copy.retain(|keyword, _| {
        !["$schema", "$id", "$defs", "definitions"].contains(&keyword.as_str())
    });
    schema[definitions][COPY] = copy.into();
}
