//! A result as each kind's method gives it.

use rmcp::model::{CallToolResult, ContentBlock, GetPromptResult, ReadResourceResult};
use serde_json::{Value, json};

use super::convert;
use crate::{Content, ToolDefinition, ToolResult};

pub(super) fn of_tool(result: ToolResult) -> CallToolResult {
    let blocks = result.content.into_iter().map(|content| match content.into_text() {
        Ok(text) => ContentBlock::text(text),
        Err(block) => {
            serde_json::from_value(block).expect("every kind of content is a valid MCP block")
        }
    });
    let mut converted = CallToolResult::success(blocks.collect());
    converted.structured_content =
        result.structured_content.map(crate::tool::Structure::into_value);
    converted.is_error = Some(result.is_error);
    converted
}

pub(super) fn of_prompt(result: &ToolResult, prompt: Option<&ToolDefinition>) -> GetPromptResult {
    let messages = result.content.iter().enumerate().map(|(index, content)| {
        let role = if result.is_from_assistant(index) { "assistant" } else { "user" };
        json!({ "role": role, "content": content })
    });
    let description = prompt.map(ToolDefinition::description);
    convert(&json!({ "description": description, "messages": Value::from_iter(messages) }))
}

/// What a caller may read can change with their next token, so it is stale at once.
pub(super) fn of_resource(
    result: ToolResult,
    uri: &str,
    resource: Option<&ToolDefinition>,
) -> ReadResourceResult {
    let declared = resource.and_then(ToolDefinition::media_type);
    let of_text = declared.or(result.structured_content.as_ref().map(|_| "application/json"));
    let text = |text: &Value| json!({ "uri": uri, "mimeType": of_text, "text": text });
    let mut contents = Vec::new();
    for content in result.content {
        let mut block = json!(content);
        contents.push(match block["type"].as_str() {
            Some("text") => text(&block["text"]),
            Some("resource_link") => {
                json!({ "uri": uri, "mimeType": "text/uri-list", "text": block["uri"] })
            }
            Some("resource") => {
                let mut embedded = block["resource"].take();
                if embedded["uri"] == Content::OWN_URI {
                    embedded["uri"] = uri.into();
                }
                embedded
            }
            _ => json!({ "uri": uri, "mimeType": block["mimeType"], "blob": block["data"] }),
        });
    }
    if contents.is_empty() {
        // An empty list would look like a resource that does not exist.
        let structured = result.structured_content.map(|structure| structure.value().to_string());
        contents.push(text(&structured.unwrap_or_default().into()));
    }
    convert(&json!({ "ttlMs": 0, "cacheScope": "private", "contents": contents }))
}
