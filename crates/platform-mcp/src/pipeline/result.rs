//! Holds a result to the output schema of its tool.

use std::sync::Arc;

use platform_schema::explain;
use serde_json::Value;

use super::Ending;
use crate::{
    Content, ToolCall, ToolResult,
    catalogue::Entry,
    policy::{Gate, Unchecked},
    tool::Structure,
};

impl Gate {
    /// The tool has run, so a caller who leaves now does not change the outcome.
    pub(super) async fn validate_result(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        mut result: ToolResult,
    ) -> Result<ToolResult, Ending> {
        if !is_to_be_checked(tool, &result) {
            return Ok(result);
        }
        let name = tool.definition.name().as_str();
        let correlation = call.correlation();
        let timeout = self.timeout_of(tool);
        let checked = match result.structured_content.take() {
            // It is parsed only when its turn has come, and for no longer than the check takes.
            Some(Structure::Packed(packed)) => {
                result.structured_content = Some(Structure::Packed(packed.clone()));
                let check = move |tool: &Entry| broken_output_rule(tool, &mut packed.to_value());
                self.validation.on_a_thread(check, tool, &call.caller, timeout).await
            }
            small => {
                let content = small.map(Structure::into_value).unwrap_or_default();
                let checked = self
                    .validation
                    .check(broken_output_rule, tool, content, &call.caller, timeout)
                    .await;
                checked.map(|(content, rule)| {
                    result.structured_content = Some(Structure::Tree(content));
                    rule
                })
            }
        };
        match checked {
            Ok(None) => Ok(result),
            Ok(Some(rule)) if tool.has_foreign_output => {
                tracing::warn!(tool = name, %correlation, rule, "the result breaks the output schema");
                Ok(without_structured_content(result))
            }
            Ok(Some(rule)) => {
                tracing::error!(tool = name, %correlation, rule, "the result breaks the output schema");
                Err(Ending::ResultInvalid)
            }
            Err(Unchecked::TooCostly | Unchecked::Busy) => {
                tracing::error!(tool = name, %correlation, "the result takes too long to check");
                Err(Ending::ResultUnchecked)
            }
        }
    }
}

/// What the model gets for a result that no caller chose, and that needs no limit of time.
pub(crate) fn held_to_schema(tool: &Entry, result: ToolResult) -> ToolResult {
    let mut content = result.structured_content().cloned().unwrap_or_default();
    if !is_to_be_checked(tool, &result) || broken_output_rule(tool, &mut content).is_none() {
        return result;
    }
    if tool.has_foreign_output {
        return without_structured_content(result);
    }
    Ending::ResultInvalid.into_answer().unwrap_or(result)
}

fn is_to_be_checked(tool: &Entry, result: &ToolResult) -> bool {
    let may_lack_content = tool.has_foreign_output && result.structured_content.is_none();
    tool.output.is_some() && !result.is_error && !may_lack_content
}

fn without_structured_content(result: ToolResult) -> ToolResult {
    let notice = "[The structured content is left out: it breaks the tool's output schema.]";
    ToolResult { structured_content: None, ..result }.with(Content::text(notice))
}

fn broken_output_rule(tool: &Entry, content: &mut Value) -> Option<String> {
    if content.is_null() {
        return Some("there is no structured content".to_owned());
    }
    explain::broken_rule(tool.output.as_ref()?, tool.definition.output_schema()?, content)
}
