//! The two tools that a view with `search` lists, and their arguments.

use std::sync::{Arc, LazyLock};

use platform_permissions::Permission;
use serde_json::{Value, json};

use crate::{ToolAnnotations, ToolDefinition, ToolKind, ToolName, tool::Definition};

pub(crate) const FIND_TOOLS: &str = "find_tools";
pub(crate) const CALL_TOOL: &str = "call_tool";
const MAX_QUERY_CHARS: usize = 500;
const USUAL_MATCHES: u64 = 5;
const MAX_MATCHES: u64 = 20;

/// Sorted by name, as every list is.
pub(crate) static OFFERED: LazyLock<[ToolDefinition; 2]> = LazyLock::new(|| {
    let call = definition(
        CALL_TOOL,
        "Call a tool that `find_tools` has found.",
        json!({
            "name": { "type": "string", "description": "The tool's name, as `find_tools` gave it." },
            "arguments": { "type": "object", "description": "Its arguments, which must meet its `inputSchema`.", "additionalProperties": true },
        }),
        "name",
        ToolAnnotations::default(),
    );
    let find = definition(
        FIND_TOOLS,
        "Find the tools for a task, each with its description and `inputSchema`. Then run one with `call_tool`.",
        json!({
            "query": {
                "type": "string",
                "description": "A few words for the action and its object, such as \"close an issue\". Leave out names and other values.",
                "maxLength": MAX_QUERY_CHARS,
            },
            "limit": { "type": "integer", "description": "How many to give.", "minimum": 1, "maximum": MAX_MATCHES, "default": USUAL_MATCHES },
        }),
        "query",
        ToolAnnotations {
            read_only: Some(true),
            open_world: Some(false),
            ..ToolAnnotations::default()
        },
    );
    [call, find]
});

fn definition(
    name: &str,
    description: &str,
    properties: Value,
    required: &str,
    annotations: ToolAnnotations,
) -> ToolDefinition {
    ToolDefinition(Arc::new(Definition {
        kind: ToolKind::Tool,
        name: ToolName::new(name).expect("it is a name"),
        qualified_name: name.to_owned(),
        uri: None,
        media_type: None,
        title: None,
        description: description.to_owned(),
        // Clients are not shown it, and nothing asks for it.
        permission: Permission::new("none").expect("it is a name"),
        annotations,
        input_schema: json!({ "type": "object", "properties": properties, "required": [required], "additionalProperties": false }),
        output_schema: None,
        reads: None,
        writes: None,
    }))
}

/// The arguments of `find_tools`.
pub(crate) struct Query {
    pub(crate) words: String,
    pub(crate) limit: usize,
}

impl Query {
    /// The error says what they must be.
    pub(crate) fn read(arguments: &Value) -> Result<Self, String> {
        refuse_others(arguments, ["query", "limit"])?;
        let words =
            arguments["query"].as_str().filter(|text| text.chars().nth(MAX_QUERY_CHARS).is_none());
        let words =
            words.ok_or(format!("`query` must be text of at most {MAX_QUERY_CHARS} characters"))?;
        let limit = match &arguments["limit"] {
            Value::Null => Some(USUAL_MATCHES),
            Value::String(text) => text.parse().ok(),
            other => other.as_u64(),
        };
        let limit = limit.filter(|limit| (1..=MAX_MATCHES).contains(limit));
        let limit =
            limit.ok_or(format!("`limit` must be a whole number from 1 to {MAX_MATCHES}"))?;
        Ok(Self { words: words.to_owned(), limit: limit as usize })
    }
}

/// The name and the arguments in those of `call_tool`. Likewise.
pub(crate) fn inner_call(mut arguments: Value) -> Result<(String, Value), String> {
    refuse_others(&arguments, ["name", "arguments"])?;
    let name = arguments["name"].as_str().ok_or("`name` must be the name of a tool")?.to_owned();
    match arguments["arguments"].take() {
        Value::Null => Ok((name, json!({}))),
        inner @ Value::Object(_) => Ok((name, inner)),
        _ => Err("`arguments` must be an object, and not the text of one".to_owned()),
    }
}

fn refuse_others(arguments: &Value, [one, other]: [&str; 2]) -> Result<(), String> {
    let mut given = arguments.as_object().into_iter().flatten();
    if given.all(|(name, _)| name == one || name == other) {
        return Ok(());
    }
    Err(format!("only `{one}` and `{other}` are allowed"))
}
