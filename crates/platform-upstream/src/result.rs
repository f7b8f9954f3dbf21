//! From a server's answer to a result of ours. A flaw in one part costs only that part.

use platform_mcp::{Content, ToolResult};
use serde_json::{Value, json};

use crate::{failure::Failure, inbox::Answer};

/// A longer result is of no use to a model, and would take long to check.
const MAX_BLOCKS: usize = 10_000;
const INVALID: &str = "[A part of the reply is left out: it is not valid MCP.]";

/// What a server that needs no input, but has not finished, wants to be sent with the same call again.
pub(crate) fn state_to_go_on_with(answer: &Answer) -> Option<&Value> {
    let result = answer.as_ref().ok().filter(|result| result["resultType"] == "input_required")?;
    let asks = result["inputRequests"].as_object().is_some_and(|requests| !requests.is_empty());
    result.get("requestState").filter(|state| state.is_string() && !asks)
}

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
    Ok(result.with_structured(structured))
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
