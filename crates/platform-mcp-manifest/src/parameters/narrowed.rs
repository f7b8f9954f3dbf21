//! What is narrowed must be given. Left out, it would be whatever the API or the program makes of that.

use platform_mcp::schema::admits;
use serde_json::{Map, Value, json};

use super::{Parameter, Supply};

/// What is absent meets these, since they only keep a value small or describe it.
const MET_BY_ABSENCE: [&str; 13] = [
    "title",
    "description",
    "examples",
    "deprecated",
    "x-mcp-header",
    "default",
    "type",
    "maxLength",
    "maxItems",
    "maxProperties",
    "uniqueItems",
    "additionalProperties",
    "propertyNames",
];

/// `default: null` is its author's word that it may be left out.
fn needs_a_value(narrowing: &Map<String, Value>) -> bool {
    let restricts = |(keyword, value): (&String, &Value)| match (keyword.as_str(), value) {
        ("properties", Value::Object(members)) => {
            members.values().filter_map(Value::as_object).any(needs_a_value)
        }
        ("items", Value::Object(item)) => needs_a_value(item),
        _ => !MET_BY_ABSENCE.contains(&keyword.as_str()),
    };
    narrowing.get("default") != Some(&Value::Null) && narrowing.iter().any(restricts)
}

/// `narrowing`, in which each property that it restricts is required.
pub(super) fn with_required(narrowing: &Map<String, Value>) -> Map<String, Value> {
    let mut narrowing = narrowing.clone();
    let mut needed = Vec::new();
    if let Some(Value::Object(members)) = narrowing.get_mut("properties") {
        for (name, member) in members {
            if let Value::Object(member) = member {
                needed.extend(needs_a_value(member).then(|| name.clone()));
                *member = with_required(member);
            }
        }
    }
    if let Some(Value::Object(item)) = narrowing.get_mut("items") {
        *item = with_required(item);
    }
    require(&mut narrowing, needed);
    narrowing
}

pub(crate) fn require(schema: &mut Map<String, Value>, names: impl IntoIterator<Item = String>) {
    for name in names.into_iter().map(Value::from) {
        if let Value::Array(required) = schema.entry("required").or_insert(json!([]))
            && !required.contains(&name)
        {
            required.push(name);
        }
    }
}

impl Parameter {
    /// Whether it is narrowed, and no default that the narrowing admits would stand in for it.
    pub(crate) fn must_be_given(&self) -> bool {
        let Supply::Caller { narrow, .. } = &self.supply else { return false };
        if !narrow.iter().any(needs_a_value)
            || narrow.iter().any(|keywords| keywords.contains_key("default"))
        {
            return false;
        }
        let default = &self.schema["default"];
        default.is_null()
            || narrow.iter().any(|keywords| admits(&json!(keywords), default) != Some(true))
    }
}
