//! The values that a call runs with although its caller did not send them.

use platform_hosting::Principal;
use platform_schema::{SchemaTypes, Step};
use serde_json::{Map, Value};

use crate::{ToolError, catalogue::Entry};

/// By their paths, such as `scope` or `steps[].force`. It fails for a call that could not be sent.
pub(crate) fn of(
    tool: &Entry,
    caller: &Principal,
    arguments: &Value,
) -> Result<Map<String, Value>, ToolError> {
    let mut found = Map::new();
    let types = SchemaTypes::new(tool.definition.input_schema());
    gather(&types, arguments, &mut Vec::new(), &mut found);
    if let Some(plan) = &tool.plan {
        found.extend(plan.defaults(caller, arguments)?);
    }
    Ok(found)
}

fn gather(
    types: &SchemaTypes<'_>,
    value: &Value,
    path: &mut Vec<Step>,
    found: &mut Map<String, Value>,
) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                path.push(Step::Item(index));
                gather(types, item, path, found);
                path.pop();
            }
        }
        Value::Object(members) => {
            for name in types.property_names(path) {
                path.push(Step::Member(name.to_owned()));
                if let Some(member) = members.get(name) {
                    gather(types, member, path, found);
                } else if let Some(default) = types.default_at(path) {
                    found.insert(written(path), default.clone());
                }
                path.pop();
            }
        }
        _ => {}
    }
}

fn written(path: &[Step]) -> String {
    let mut text = String::new();
    for step in path {
        match step {
            Step::Member(name) if text.is_empty() => text += name,
            Step::Member(name) => text += &format!(".{name}"),
            _ => text += "[]",
        }
    }
    text
}
