//! From a server's answer to a result of ours.

use platform_mcp::{Content, ToolResult};
use serde_json::Value;

use crate::{failure::Failure, inbox::Answer};

/// A longer result is of no use to a model, and would take long to check.
const MAX_BLOCKS: usize = 10_000;

pub(crate) fn read(answer: Answer) -> Result<ToolResult, Failure> {
    let mut answer = match answer {
        // Its words are for the model, as those of a tool's own failure are.
        Err(Failure::Refused { code, message }) => {
            return Ok(ToolResult::text(format!("MCP error {code}: {message}")).into_error());
        }
        other => other?,
    };
    match answer["resultType"].as_str() {
        None | Some("complete") => {}
        Some("input_required") => return Err(Failure::AsksForInput),
        Some(_) => return Err(Failure::Malformed),
    }
    let mut take = |key: &str| answer.get_mut(key).map(Value::take).unwrap_or_default();
    let structured = take("structuredContent");
    let blocks = match take("content") {
        Value::Array(blocks) if blocks.len() > MAX_BLOCKS => return Err(Failure::TooLarge),
        Value::Array(blocks) => blocks,
        Value::Null if !structured.is_null() => Vec::new(),
        _ => return Err(Failure::Malformed),
    };
    let mut result = ToolResult::new();
    if take("isError") == true {
        result = result.into_error();
    }
    for block in blocks {
        result = result.with(Content::from_json(block).ok_or(Failure::Malformed)?);
    }
    // Structured content that is no object reaches our clients only as text.
    if result.content().is_empty() && !structured.is_null() {
        result = result.with(Content::text(structured.to_string()));
    }
    Ok(result.with_structured(structured))
}
