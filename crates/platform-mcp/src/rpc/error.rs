use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub(crate) struct RpcError {
    pub(crate) code: i32,
    pub(crate) message: Cow<'static, str>,
}

impl RpcError {
    pub(crate) const NOT_JSON: i32 = -32700;
    pub(crate) const INVALID_REQUEST: i32 = -32600;
    pub(crate) const INVALID_PARAMS: i32 = -32602;
    pub(crate) const INTERNAL: i32 = -32603;

    pub(crate) fn new(code: i32, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn reply_to(self, id: impl Serialize) -> Value {
        json!({ "jsonrpc": "2.0", "id": id, "error": self })
    }
}
