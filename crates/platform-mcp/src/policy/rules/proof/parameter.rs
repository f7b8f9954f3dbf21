//! What a tool's schema says of one parameter, taken by itself.

use std::{cell::OnceCell, collections::HashMap, rc::Rc};

use platform_schema::{
    SchemaTypes, Types, Validator, ValueSet, has_only_plain_references, is_in_latest_dialect,
    parts::Inside, subschemas_mut,
};
use serde_json::{Map, Value, json};

use crate::{
    ToolDefinition,
    policy::rules::syntax::{PROSE, listed_values},
};

/// They mean the same in every dialect, wherever they stand.
const SCALAR: &str =
    "type enum const pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum";

const MAX_HOPS: usize = 3;

/// It admits at least every value that the parameter can have in a valid call.
pub(super) struct Parameter {
    /// Parameters that are described alike are one, and share this number.
    pub(super) id: usize,
    pub(super) schema: Value,
    pub(super) is_required: bool,
    validator: OnceCell<Option<Validator>>,
    set: OnceCell<ValueSet>,
}

impl Parameter {
    pub(super) fn admits(&self, value: &Value) -> bool {
        let validator = self.validator.get_or_init(|| Validator::for_rule(&self.schema).ok());
        validator.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// At least all of its values, if they are few.
    pub(super) fn listed(&self) -> Option<Vec<&Value>> {
        listed_in(&self.schema, &self.schema, 0)
    }

    pub(super) fn set(&self) -> &ValueSet {
        self.set.get_or_init(|| ValueSet::of(&self.schema))
    }

    pub(super) fn types(&self) -> Types {
        SchemaTypes::new(&self.schema).at(&[])
    }
}

/// A derived schema keeps an enum behind a reference, and a documented one as a choice of constants.
fn listed_in<'s>(schema: &'s Value, root: &'s Value, depth: usize) -> Option<Vec<&'s Value>> {
    if let Some(values) = listed_values(schema) {
        return Some(values.iter().collect());
    }
    if schema["type"] == "null" {
        return Some(vec![&Value::Null]);
    }
    let inner = |schema: &'s Value| listed_in(schema, root, depth + 1);
    if depth == MAX_HOPS {
        None
    } else if let Some(reference) = schema["$ref"].as_str() {
        // An escape in it would have to be undone as the validator does.
        inner(root.pointer(reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?)?)
    } else {
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array())?;
        Some(choices.iter().map(inner).collect::<Option<Vec<_>>>()?.concat())
    }
}

#[derive(Default)]
pub(super) struct Parameters(HashMap<(bool, String), Rc<Parameter>>);

impl Parameters {
    /// One of which nothing is known but that it is there.
    pub(super) fn any(&mut self) -> Rc<Parameter> {
        self.described(true, json!({}))
    }

    pub(super) fn of(&mut self, tool: &ToolDefinition, name: &str) -> Rc<Parameter> {
        let root = tool.input_schema();
        let is_required =
            root["required"].as_array().is_some_and(|required| required.contains(&name.into()));
        self.described(is_required, alone(root, &root["properties"][name]))
    }

    /// What `whole` says of the values at `path` within it, as far as that is plain.
    pub(super) fn within(&mut self, whole: &Rc<Parameter>, path: &[Inside]) -> Rc<Parameter> {
        if path.is_empty() {
            return whole.clone();
        }
        let mut schema = &whole.schema;
        for step in path {
            schema = match step {
                Inside::Member(name) => &schema["properties"][name],
                Inside::Each if schema.get("prefixItems").is_none() => &schema["items"],
                Inside::Each => &Value::Null,
            };
        }
        self.described(true, alone(&whole.schema, schema))
    }

    fn described(&mut self, is_required: bool, schema: Value) -> Rc<Parameter> {
        let id = self.0.len();
        let entry = self.0.entry((is_required, schema.to_string()));
        entry
            .or_insert_with(|| {
                Parameter {
                    id,
                    schema,
                    is_required,
                    validator: OnceCell::new(),
                    set: OnceCell::new(),
                }
                .into()
            })
            .clone()
    }
}

/// Whether [`Parameters::of`] loses nothing: each parameter is judged by its own schema alone.
pub(super) fn are_independent(root: &Value) -> bool {
    let plain =
        ["type", "properties", "required", "additionalProperties", "$defs", "title", "description"];
    has_only_plain_references(root)
        && root.as_object().is_some_and(|keywords| {
            keywords.keys().all(|keyword| plain.contains(&keyword.as_str()))
        })
}

/// `own` as a schema of the dialect that rules use. Where it could mean something else there, less is kept.
fn alone(root: &Value, own: &Value) -> Value {
    let Some(keywords) = own.as_object() else { return json!({}) };

    let mut schema = own.clone();
    if !is_in_latest_dialect(root) || !has_only_plain_references(root) {
        let is_kept = |keyword: &str| {
            own.get("$ref").is_none() && SCALAR.split(' ').any(|scalar| scalar == keyword)
        };
        return Map::from_iter(
            keywords.clone().into_iter().filter(|(keyword, _)| is_kept(keyword)),
        )
        .into();
    }
    if own.to_string().contains("\"$ref\"") {
        for key in ["$defs", "definitions"].into_iter().filter(|key| root.get(key).is_some()) {
            schema[key] = root[key].clone();
        }
    }
    drop_prose(&mut schema);
    schema
}

fn drop_prose(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords
            .retain(|keyword, _| !PROSE.contains(&keyword.as_str()) && !keyword.starts_with("x-"));
    }
    for inner in subschemas_mut(schema) {
        drop_prose(inner.into_schema());
    }
}
