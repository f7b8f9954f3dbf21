//! From a server's answer to a result of ours. A flaw in one part costs only that part.

use platform_mcp::{Content, ToolResult};
use serde_json::{Value, json};

use crate::{Forwarded, PinKind, failure::Failure, inbox::Answer};

/// A longer result is of no use to a model, and would take long to check.
const MAX_BLOCKS: usize = 10_000;
const INVALID: &str = "[A part of the reply is left out: it is not valid MCP.]";
/// Before 2026-07-28, and in it.
const NO_SUCH_RESOURCE: [i64; 2] = [-32002, -32602];

/// What a resource's contents are judged by.
pub(crate) struct Read {
    pub(crate) uri: Value,
    /// As it is pinned.
    pub(crate) media_type: Value,
}

pub(crate) fn read(
    answer: Answer,
    forwarded: &Forwarded,
    read: &Read,
) -> Result<ToolResult, Failure> {
    let is_resource = matches!(forwarded.kind, PinKind::Resource | PinKind::Template);
    let answer = match answer {
        Err(Failure::Refused { code, .. }) if is_resource && NO_SUCH_RESOURCE.contains(&code) => {
            return Err(Failure::NotFound);
        }
        // Its words are for the model, as those of a tool's own failure are.
        Err(Failure::Refused { code, message }) => {
            return Ok(ToolResult::text(format!("MCP error {code}: {message}")).into_error());
        }
        other => other?,
    };
    if answer["resultType"].as_str().is_some_and(|kind| kind != "complete") {
        return Err(Failure::Malformed);
    }
    match forwarded.kind {
        _ if forwarded.typed.is_some() => Ok(of_completion(&answer)),
        PinKind::Tool => Ok(of_tool(answer)),
        PinKind::Prompt => of_prompt(answer),
        PinKind::Resource | PinKind::Template => of_resource(answer, read),
    }
}

fn of_completion(answer: &Value) -> ToolResult {
    let values =
        answer["completion"]["values"].as_array().into_iter().flatten().filter_map(Value::as_str);
    values.take(MAX_BLOCKS).map(Content::text).fold(ToolResult::new(), ToolResult::with)
}

fn items(mut answer: Value, key: &str) -> Result<Vec<Value>, Failure> {
    match answer.get_mut(key).map(Value::take) {
        Some(Value::Array(items)) if items.len() > MAX_BLOCKS => Err(Failure::TooLarge),
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => Ok(items),
        _ => Err(Failure::Malformed),
    }
}

fn of_prompt(answer: Value) -> Result<ToolResult, Failure> {
    let mut result = ToolResult::new();
    for mut message in items(answer, "messages")? {
        let content = part(message["content"].take()).unwrap_or_else(|| Content::text(INVALID));
        result = if message["role"] == "assistant" {
            result.with_assistant(content)
        } else {
            result.with(content)
        };
    }
    Ok(result)
}

fn of_resource(answer: Value, read: &Read) -> Result<ToolResult, Failure> {
    let mut result = ToolResult::new();
    for mut contents in items(answer, "contents")? {
        // The gate may offer it under another URI than the server does.
        let is_own = contents["uri"] == read.uri;
        if is_own {
            contents["uri"] = Content::OWN_URI.into();
        }
        let is_as_pinned =
            is_own && (contents["mimeType"].is_null() || contents["mimeType"] == read.media_type);
        result = result.with(match contents["text"].as_str() {
            Some(text) if is_as_pinned => Content::text(text),
            _ => part(json!({ "type": "resource", "resource": contents }))
                .unwrap_or_else(|| Content::text(INVALID)),
        });
    }
    Ok(result)
}

fn of_tool(mut answer: Value) -> ToolResult {
    let mut take = |key: &str| answer.get_mut(key).map(Value::take).unwrap_or_default();
    let structured = take("structuredContent");
    let blocks = match take("content") {
        Value::Array(blocks) => blocks,
        Value::Null => Vec::new(),
        single => vec![single],
    };
    let mut result = ToolResult::new();
    // A failure must not pass for a success because of how it is spelt.
    if [json!(true), json!("true"), json!(1)].contains(&take("isError")) {
        result = result.into_error();
    }
    let is_cut = blocks.len() > MAX_BLOCKS;
    for block in blocks.into_iter().take(MAX_BLOCKS) {
        result = result.with(part(block).unwrap_or_else(|| Content::text(INVALID)));
    }
    if is_cut {
        result = result.with(Content::text(format!("[Only {MAX_BLOCKS} parts are passed on.]")));
    }
    // Structured content that is no object reaches our clients only as text.
    if result.content().is_empty() && !structured.is_null() {
        result = result.with(Content::text(structured.to_string()));
    }
    result.with_structured(structured)
}

/// Flawed annotations cost only themselves.
fn part(mut block: Value) -> Option<Content> {
    if block.get("annotations").is_some() {
        let whole = Content::from_json(block.clone());
        if whole.is_some() {
            return whole;
        }
        block["annotations"].take();
    }
    Content::from_json(block)
}
