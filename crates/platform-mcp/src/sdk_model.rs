//! What the SDK takes for valid. With `protocol::sdk`, it is all that names an SDK type.

use rmcp::model::{ClientCapabilities, ContentBlock, ElicitationSchema};
use serde::Deserialize;
use serde_json::Value;

/// Whether the SDK would take this as what a client can do.
pub(crate) fn are_client_capabilities(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|members| members.is_empty() || ClientCapabilities::deserialize(value).is_ok())
}

/// What the SDK keeps of a content block, if it takes it for one.
pub(crate) fn as_content_block(value: Value) -> Option<Value> {
    // Through text, so that a priority of 0.7 stays that.
    let text = serde_json::to_vec(&ContentBlock::deserialize(value).ok()?).ok()?;
    serde_json::from_slice(&text).ok()
}

/// Whether the SDK can send this as the form of a question.
pub(crate) fn is_form(schema: &Value) -> bool {
    ElicitationSchema::deserialize(schema).is_ok()
}
