//! Names under `required` that no `properties` has, which is how a misspelt one looks.

use jsonschema::Draft;
use serde_json::Value;

use crate::{
    draft::dialect,
    graph::Graph,
    keywords::{IN_PLACE, OTHER_MEMBERS, children, subschemas},
};

/// A property that `required` names, and `properties` lacks.
pub struct Undeclared {
    /// Its name.
    pub name: String,
    /// To its entry in `required`.
    pub pointer: String,
    /// The properties that are declared beside it.
    pub declared: Vec<String>,
    /// Whether it is demanded of the arguments themselves, and not of an object inside them.
    pub is_parameter: bool,
}

/// Give it the schema as it was written: closing the root declares what it requires.
pub fn undeclared(schema: &Value) -> Vec<Undeclared> {
    let graph = Graph::new(schema, dialect(schema).unwrap_or(Draft::Draft202012));
    let mut found = of_one_value(&graph, schema);
    let mut pending = vec![schema];
    while let Some(outer) = pending.pop() {
        for inner in subschemas(outer) {
            // A definition may be one part of an object whose other parts declare the name.
            let describes_a_value = matches!(inner.keyword(), "properties" | "items");
            let is_followed = describes_a_value || inner.is_in_place();
            let inner = inner.into_schema();
            if describes_a_value
                && inner["properties"].as_object().is_some_and(|all| !all.is_empty())
            {
                found.extend(of_one_value(&graph, inner));
            }
            pending.extend(is_followed.then_some(inner));
        }
    }
    found
}

fn of_one_value<'a>(graph: &Graph<'a>, schema: &'a Value) -> Vec<Undeclared> {
    let parts = graph.closure(&[schema], &[IN_PLACE]);
    let is_map = parts.iter().any(|part| {
        children(part, &[OTHER_MEMBERS, &["patternProperties"]])
            .iter()
            .any(|others| **others != false)
    });
    if is_map {
        return Vec::new();
    }
    let properties = parts.iter().filter_map(|part| part["properties"].as_object());
    let declared = Vec::from_iter(properties.flat_map(|all| all.keys().cloned()));
    let mut found = Vec::new();
    for part in graph.closure(&[schema], &[&["allOf"]]) {
        for entry in part["required"].as_array().into_iter().flatten() {
            if let Some(name) = entry.as_str().filter(|name| declared.iter().all(|own| own != name))
            {
                found.push(Undeclared {
                    name: name.to_owned(),
                    pointer: graph.pointer_to(entry),
                    declared: declared.clone(),
                    is_parameter: std::ptr::eq(schema, graph.root),
                });
            }
        }
    }
    found
}
