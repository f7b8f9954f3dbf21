//! A model that edits what it has read would store our own marks in place of what they stand for.

use base64::{Engine, prelude::BASE64_STANDARD};
use platform_mcp::ToolError;
use serde_json::{Map, Value};

use crate::{
    mask::{MASK, Mask},
    reply::NOTICE_OF_CUT,
};

const ENCODED_MASK: &str = "%5Bredacted%5D";

/// For the arguments of a tool that may write.
pub(crate) fn refuse_marks(arguments: &Map<String, Value>, mask: &Mask) -> Result<(), ToolError> {
    // Nearly every call has none, and is read only once.
    if !is_among(&[MASK, ENCODED_MASK, NOTICE_OF_CUT], arguments) {
        return Ok(());
    }
    let problem = if mask.may_mark() && is_among(&[MASK, ENCODED_MASK], arguments) {
        format!(
            "they hold `{MASK}`, which stands for text that was kept from you, and would be stored in its place. Leave that field out, or have your user make this change"
        )
    } else if is_among(&[NOTICE_OF_CUT], arguments) {
        "they hold the notice that a reply was cut, so storing them would lose the rest of that text".to_owned()
    } else {
        return Ok(());
    };
    Err(ToolError::invalid_arguments(problem))
}

fn is_among(marks: &[&str], members: &Map<String, Value>) -> bool {
    members.iter().any(|(key, member)| is_in_text(marks, key) || is_in(marks, member))
}

fn is_in_text(marks: &[&str], text: &str) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}

fn is_in(marks: &[&str], value: &Value) -> bool {
    match value {
        // The content of a file is often sent as Base64.
        Value::String(text) => {
            is_in_text(marks, text)
                || BASE64_STANDARD
                    .decode(text.replace(['\r', '\n'], ""))
                    .is_ok_and(|bytes| is_in_text(marks, &String::from_utf8_lossy(&bytes)))
        }
        Value::Array(items) => items.iter().any(|item| is_in(marks, item)),
        Value::Object(members) => is_among(marks, members),
        _ => false,
    }
}
