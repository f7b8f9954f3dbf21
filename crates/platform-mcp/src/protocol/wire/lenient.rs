//! Harmless ways in which clients spell a message, which the SDK would refuse.

use serde_json::{Map, Value, json};

use super::SMALL;

/// The message as the protocol spells it, if it is spelt otherwise. All that is mended is something
/// left empty, so only a small message is looked at.
pub(crate) fn respelt(message: &[u8]) -> Option<Vec<u8>> {
    if message.len() > SMALL {
        return None;
    }
    let written: Map<String, Value> = serde_json::from_slice(message).ok()?;
    let method = written.get("method")?.as_str()?;
    let mut mended = written.clone();
    if method.starts_with("notifications/") {
        remove_if_empty(&mut mended, "id");
    }
    if mended.get("params") == Some(&json!([])) {
        mended.shift_remove("params");
    }
    if let Some(Value::Object(params)) = mended.get_mut("params") {
        match method {
            "tools/call" | "prompts/get" => remove_if_empty(params, "arguments"),
            "initialize" => {
                remove_if_empty(params, "capabilities");
                params.entry("capabilities").or_insert(json!({}));
                if let Value::Object(client) = params.entry("clientInfo").or_insert(json!({})) {
                    client.entry("name").or_insert("".into());
                    client.entry("version").or_insert("".into());
                }
            }
            _ => {}
        }
    }
    (mended != written).then(|| Value::from(mended).to_string().into_bytes())
}

/// Go writes a map that was never filled as `null`, and PHP writes an empty one as `[]`.
fn remove_if_empty(members: &mut Map<String, Value>, key: &str) {
    if members.get(key).is_some_and(|value| value.is_null() || *value == json!([])) {
        members.shift_remove(key);
    }
}
