//! A server's resource, template or prompt, in the terms of a tool.

use platform_hosting::diagnostics::Location;
use platform_upstream::{PinKind, offered_uri};
use serde_json::{Map, Value, json};

use crate::{
    format::{McpEntry, OfferedAs, ToolEntry, schema_of_variables},
    reader::Reader,
};

/// Which of the server's lists an entry takes from, and by what key. A resource may also call a tool.
pub(super) fn named_by<'e>(
    tool: &'e ToolEntry,
    entry: &'e McpEntry,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> (PinKind, &'e str) {
    let (own, allowed) = match (&tool.offered_as, &entry.resource) {
        (OfferedAs::Prompt, _) => {
            ((PinKind::Prompt, entry.prompt.as_ref().unwrap_or(&tool.name)), "prompt")
        }
        (OfferedAs::Resource { .. }, Some(uri)) => ((PinKind::of_uri(uri), uri), "resource"),
        _ => ((PinKind::Tool, entry.tool.as_ref().unwrap_or(&tool.name)), "tool"),
    };
    for (key, value) in
        [("tool", &entry.tool), ("resource", &entry.resource), ("prompt", &entry.prompt)]
    {
        if value.is_some() && key != allowed {
            let help = "name one thing of the server's: a `tool` under `tools` or `resources`, a `resource` under `resources`, or a `prompt` under `prompts`";
            reader.fault(
                at.child("mcp").child(key).key(),
                format!("`{key}` cannot stand here"),
                help,
            );
        }
    }
    (own.0, own.1)
}

/// Of its variables or its arguments, all of which are text.
pub(crate) fn schema_of(kind: PinKind, key: &str, definition: &Value) -> Value {
    if kind != PinKind::Prompt {
        return schema_of_variables(&offered_uri(key));
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in definition["arguments"].as_array().into_iter().flatten() {
        let Some(name) = argument["name"].as_str() else { continue };
        let mut property = json!({ "type": "string" });
        for text in ["title", "description"].into_iter().filter(|text| argument[text].is_string()) {
            property[text] = argument[text].clone();
        }
        if properties.insert(name.to_owned(), property).is_none() && argument["required"] == true {
            required.push(name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
}
