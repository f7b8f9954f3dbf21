//! What the SDK takes for valid. With `protocol::sdk`, it is all that names an SDK type.

use rmcp::model::{ClientCapabilities, ContentBlock, ElicitationSchema};
use serde::Deserialize;
use serde_json::Value;

/// How a client can put a question to its user.
#[derive(Clone, Copy, Default)]
pub(crate) struct Elicitation {
    pub(crate) by_form: bool,
    pub(crate) by_link: bool,
}

/// `None` if the SDK would not take this as what a client can do.
pub(crate) fn elicitation_in(capabilities: &Value) -> Option<Elicitation> {
    if capabilities.as_object()?.is_empty() {
        return Some(Elicitation::default());
    }
    Some(match ClientCapabilities::deserialize(capabilities).ok()?.elicitation {
        Some(modes) => {
            Elicitation { by_form: modes.supports_form(), by_link: modes.supports_url() }
        }
        None => Elicitation::default(),
    })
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
