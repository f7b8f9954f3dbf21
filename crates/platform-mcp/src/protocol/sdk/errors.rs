//! The SDK refuses some requests itself, in words that quote what the caller sent.

use serde_json::Value;

pub(super) const NOT_A_MESSAGE: &str = "Invalid request: not a JSON-RPC message.";

/// Rewords the error of a JSON-RPC reply, if it has one, so that it holds no argument value.
pub(super) fn remove_values(reply: &mut Value) {
    let Some(Value::Object(error)) = reply.get_mut("error") else { return };
    // These are the pipeline's own, about a resource or a prompt.
    if error.get("data").is_some_and(|data| data.get("outcome").or(data.get("uri")).is_some()) {
        return;
    }
    let message = error.get("message").and_then(Value::as_str).unwrap_or_default();
    let reworded = if let Some((header, _)) = message.split_once(" header `") {
        format!("{header} header does not match the body")
    } else if message.starts_with("Invalid request: ") {
        NOT_A_MESSAGE.to_owned()
    } else if error.get("data").is_some_and(|data| data.get("detail").is_some()) {
        error.shift_remove("data");
        "Invalid params: `name` must be a string, and `arguments` an object.".to_owned()
    } else {
        return;
    };
    error.insert("message".into(), reworded.into());
}
