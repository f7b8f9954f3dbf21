//! Replies as JSON-RPC.

use serde::Serialize;
use serde_json::json;

use crate::{ToolResult, rpc::RequestId};

/// The two shapes that the protocol's revisions give to requests and results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Era {
    /// The revisions of 2025, which begin with `initialize`.
    Handshake,
    /// From 2026-07-28, each request stands alone.
    Stateless,
}

#[derive(Serialize)]
struct CallReply<'a> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    result: CallResult<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    #[serde(flatten)]
    result: &'a ToolResult,
}

pub(crate) fn call_reply(id: &RequestId, era: Era, result: &ToolResult) -> Vec<u8> {
    let result_type = (era == Era::Stateless).then_some("complete");
    let reply = CallReply { jsonrpc: "2.0", id, result: CallResult { result_type, result } };
    let mut bytes = Vec::with_capacity(256);
    serde_json::to_writer(&mut bytes, &reply).expect("a result is plain JSON");
    bytes
}

/// The reply to `tools/list`, with no tools in it yet.
pub(crate) fn list_envelope(id: &RequestId, era: Era) -> String {
    let result = match era {
        Era::Handshake => json!({ "tools": [] }),
        // A caller's permissions can change with their next token, so the list is stale at once.
        Era::Stateless => {
            json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private", "tools": [] })
        }
    };
    json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
}
