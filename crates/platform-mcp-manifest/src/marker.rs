//! A model that edits what it has read would store our own marks in place of what they stand for.

use base64::{Engine, prelude::BASE64_STANDARD};
use platform_mcp::ToolError;
use serde_json::{Map, Value};

use crate::{
    mask::{MASK, Mask},
    reply::NOTICE_OF_CUT,
};

/// For the arguments of a tool that may write.
pub(crate) fn refuse_marks(arguments: &Map<String, Value>, mask: &Mask) -> Result<(), ToolError> {
    let has =
        |mark: &str| arguments.iter().any(|(key, value)| key.contains(mark) || is_in(mark, value));
    let problem = if mask.may_mark() && (has(MASK) || has("%5Bredacted%5D")) {
        format!(
            "they hold `{MASK}`, which stands for text that was kept from you, and would be stored in its place. Leave that field out, or have your user make this change"
        )
    } else if has(NOTICE_OF_CUT) {
        "they hold the notice that a reply was cut, so storing them would lose the rest of that text".to_owned()
    } else {
        return Ok(());
    };
    Err(ToolError::invalid_arguments(problem))
}

fn is_in(mark: &str, value: &Value) -> bool {
    match value {
        // The content of a file is often sent as Base64.
        Value::String(text) => {
            text.contains(mark)
                || BASE64_STANDARD
                    .decode(text.replace(['\r', '\n'], ""))
                    .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(mark))
        }
        Value::Array(items) => items.iter().any(|item| is_in(mark, item)),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(mark) || is_in(mark, member))
        }
        _ => false,
    }
}
