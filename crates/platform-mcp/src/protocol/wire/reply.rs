//! Replies as JSON-RPC.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use platform_hosting::{AuditOutcome, web::Body};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Progress, ToolResult,
    rpc::{RequestId, RpcError},
};

/// The protocol's code for a request that needs more than its client can do.
const MISSING_CAPABILITY: i32 = -32021;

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

/// The last message of a call.
pub(crate) struct Reply {
    /// For when it is the only one.
    pub(crate) status: StatusCode,
    pub(crate) message: Vec<u8>,
}

impl Reply {
    pub(crate) fn of_result(id: &RequestId, era: Era, result: &ToolResult) -> Self {
        let result_type = (era == Era::Stateless).then_some("complete");
        let reply = CallReply { jsonrpc: "2.0", id, result: CallResult { result_type, result } };
        Self::new(StatusCode::OK, &reply)
    }

    pub(crate) fn of_questions(id: &RequestId, questions: &Value) -> Self {
        Self::new(StatusCode::OK, &json!({ "jsonrpc": "2.0", "id": id, "result": questions }))
    }

    pub(crate) fn of_error(id: &RequestId, error: RpcError) -> Self {
        Self::new(StatusCode::OK, &error.reply_to(id))
    }

    /// The tool lacks an answer, and the client shows no forms.
    pub(crate) fn needs_forms(id: &RequestId, words: String) -> Self {
        let mut reply = RpcError::new(MISSING_CAPABILITY, words).reply_to(id);
        reply["error"]["data"] =
            json!({ "requiredCapabilities": { "elicitation": { "form": {} } } });
        Self::new(StatusCode::BAD_REQUEST, &reply)
    }

    pub(crate) fn of_refusal(id: &RequestId, error: RpcError, outcome: &AuditOutcome) -> Self {
        let mut reply = error.reply_to(id);
        reply["error"]["data"] = json!({ "outcome": outcome });
        Self::new(StatusCode::OK, &reply)
    }

    fn new(status: StatusCode, reply: &impl Serialize) -> Self {
        let mut message = Vec::with_capacity(256);
        serde_json::to_writer(&mut message, reply).expect("a reply is plain JSON");
        Self { status, message }
    }

    pub(crate) fn into_response(self) -> Response<Body> {
        let mut response = as_json(Bytes::from(self.message).into());
        *response.status_mut() = self.status;
        response
    }
}

pub(crate) fn as_json(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(crate) fn progress_notification(token: &RequestId, progress: &Progress) -> Vec<u8> {
    let mut params = json!({ "progressToken": token, "progress": progress.done });
    if let Some(total) = progress.total {
        params["total"] = total.into();
    }
    if let Some(message) = &progress.message {
        params["message"] = message.as_str().into();
    }
    let notification =
        json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
    serde_json::to_vec(&notification).expect("it is plain JSON")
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
