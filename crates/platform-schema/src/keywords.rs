//! Which keywords hold subschemas. Nothing else in the workspace has a list of them.
//!
//! The keywords of all supported dialects are followed in each, which can only find more.

use serde_json::Value;

/// Their subschemas describe the same value as the schema that holds them.
pub(crate) const IN_PLACE: &[&str] =
    &["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "dependencies"];
/// They are about the same value too, but declare none of its members.
pub(crate) const ABOUT: &[&str] = &["not", "contentSchema"];
pub(crate) const ELEMENTS: &[&str] =
    &["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"];
pub(crate) const OTHER_MEMBERS: &[&str] = &["additionalProperties", "unevaluatedProperties"];
const NAMED: &[&str] =
    &["properties", "patternProperties", "propertyNames", "$defs", "definitions"];
pub(crate) const ALL: [&[&str]; 5] = [IN_PLACE, ABOUT, ELEMENTS, OTHER_MEMBERS, NAMED];
/// Those of the above whose value is a map of subschemas, and not one or a list.
const MAPS: &[&str] = &[
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];

/// A schema that stands directly inside another. `S` is a shared or a mutable reference to it.
#[derive(Debug)]
pub struct Subschema<'a, S> {
    keyword: &'a str,
    key: Option<String>,
    schema: S,
}

impl<'a, S> Subschema<'a, S> {
    /// The keyword that holds it, such as `properties`.
    pub fn keyword(&self) -> &'a str {
        self.keyword
    }

    /// Its name or its index under that keyword, if the keyword holds several.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The JSON pointer to it from the schema that holds it.
    pub fn pointer(&self) -> String {
        let pointer = step("", self.keyword);
        match &self.key {
            Some(key) => step(&pointer, key),
            None => pointer,
        }
    }

    /// Whether it is applied to the same value as the schema that holds it, as under `allOf` or `not`.
    pub fn is_in_place(&self) -> bool {
        self.keyword == "not" || IN_PLACE.contains(&self.keyword)
    }

    /// The schema itself.
    pub fn into_schema(self) -> S {
        self.schema
    }
}

/// Whether this keyword holds subschemas, in any supported dialect.
pub fn holds_subschemas(keyword: &str) -> bool {
    ALL.iter().any(|list| list.contains(&keyword))
}

/// The schemas directly inside `schema`, in the order in which they are written.
pub fn subschemas(schema: &Value) -> Vec<Subschema<'_, &Value>> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let mut add = |key, schema| found.push(Subschema { keyword, key, schema });
        match value {
            _ if !holds_subschemas(keyword) => {}
            Value::Object(map) if MAPS.contains(&keyword.as_str()) => {
                for (name, schema) in map {
                    add(Some(name.clone()), schema);
                }
            }
            Value::Array(list) => {
                for (index, schema) in list.iter().enumerate() {
                    add(Some(index.to_string()), schema);
                }
            }
            single => add(None, single),
        }
    }
    found
}

/// As [`subschemas`], to edit them.
pub fn subschemas_mut(schema: &mut Value) -> Vec<Subschema<'_, &mut Value>> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        let mut add = |key, schema| found.push(Subschema { keyword, key, schema });
        match (value, MAPS.contains(&keyword.as_str())) {
            _ if !holds_subschemas(keyword) => {}
            (Value::Object(map), true) => {
                for (name, schema) in map {
                    add(Some(name.clone()), schema);
                }
            }
            (Value::Array(list), _) => {
                for (index, schema) in list.iter_mut().enumerate() {
                    add(Some(index.to_string()), schema);
                }
            }
            (single, _) => add(None, single),
        }
    }
    found
}

/// The subschemas that `schema` holds under any of `keywords`.
pub(crate) fn children<'a>(schema: &'a Value, keywords: &[&[&str]]) -> Vec<&'a Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match value {
            _ if !keywords.iter().any(|list| list.contains(&keyword.as_str())) => {}
            Value::Object(map) if MAPS.contains(&keyword.as_str()) => found.extend(map.values()),
            Value::Array(list) => found.extend(list),
            single => found.push(single),
        }
    }
    found
}

/// Calls `visit` on each subschema at any depth with its JSON pointer, innermost first.
pub(crate) fn visit_mut(
    schema: &mut Value,
    pointer: &str,
    visit: &mut impl FnMut(&mut Value, &str),
) {
    for inner in subschemas_mut(schema) {
        let pointer = format!("{pointer}{}", inner.pointer());
        visit_mut(inner.into_schema(), &pointer, visit);
    }
    visit(schema, pointer);
}

/// The JSON Pointer to the member `name` of what `pointer` leads to.
pub fn step(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}
