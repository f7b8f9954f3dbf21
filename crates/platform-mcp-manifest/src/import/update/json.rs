//! Edits a JSON manifest, and leaves its layout and its comments alone.

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use platform_hosting::diagnostics::Source;
use serde_json::Value;

use super::edits::{Edits, additions};
use crate::{
    document::editors_options,
    import::{Draft, text},
};

pub(super) fn edited(source: &Source, edits: &Edits, draft: &Draft) -> Option<String> {
    let tree = CstRootNode::parse(source.text(), &editors_options()).ok()?;
    let root = tree.object_value()?;
    for replacement in &edits.replacements {
        let mut holder = tree.value()?;
        for step in &replacement.path {
            holder = match holder.as_array() {
                Some(array) => array.elements().into_iter().nth(step.parse().ok()?)?,
                None => holder.as_object()?.get(step)?.value()?,
            };
        }
        holder.as_string_lit()?.replace_with(replacement.text.as_str().into());
    }
    for (section, name, value) in additions(draft) {
        root.object_value_or_set(section).append(&name, input(value));
    }
    let tools = root.array_value_or_set("tools");
    let written = tools.elements();
    for tool in &draft.tools {
        tools.append(input(text::tool_value(tool)));
    }
    for index in &edits.gone {
        written.get(*index)?.clone().remove();
    }
    Some(tree.to_string())
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(boolean) => CstInputValue::Bool(boolean),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.into_iter().map(|(name, value)| (name, input(value))).collect(),
        ),
    }
}
