//! Several messages in one list, which only revision 2025-03-26 has.

use serde_json::Value;

use crate::rpc::RpcError;

const MAX_MESSAGES: usize = 50;

pub(crate) fn is_batch(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"[")
}

/// The messages of a batch that the intake has admitted as a whole.
pub(crate) fn split(batch: &[u8]) -> Result<Vec<Value>, RpcError> {
    let refusal = |message: String| RpcError::new(RpcError::INVALID_REQUEST, message);
    let messages: Vec<Value> = serde_json::from_slice(batch)
        .map_err(|_| RpcError::new(RpcError::NOT_JSON, "Parse error: the batch is not JSON."))?;
    if messages.is_empty() || messages.len() > MAX_MESSAGES {
        return Err(refusal(format!("A batch must hold 1 to {MAX_MESSAGES} messages.")));
    }
    if messages.iter().any(|message| message["method"] == "initialize") {
        return Err(refusal("`initialize` cannot be part of a batch.".to_owned()));
    }
    Ok(messages)
}
