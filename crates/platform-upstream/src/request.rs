//! One request to a server, as either transport takes it.

use std::sync::LazyLock;

use platform_hosting::observe::TraceContext;
use platform_outbound::Credential;
use serde::Serialize;
use serde_json::{Value, json};

use crate::inbox::Audience;

/// The revision in which each request stands alone. All those before it begin with a handshake.
pub(crate) const STATELESS: &str = "2026-07-28";

pub(crate) struct Request {
    pub(crate) id: u64,
    pub(crate) method: &'static str,
    pub(crate) params: Value,
    /// `None` for the handshake.
    pub(crate) revision: Option<&'static str>,
    /// The arguments that are to be repeated in headers, by the header's own name.
    pub(crate) repeated: Vec<(String, String)>,
    pub(crate) trace: Option<TraceContext>,
    /// `None` for a request of the gate's own.
    pub(crate) audience: Option<Audience>,
    /// The call's own, which another call in the same session may not share.
    pub(crate) credential: Option<Credential>,
}

impl Request {
    pub(crate) fn new(id: u64, method: &'static str, params: Value) -> Self {
        Self {
            id,
            method,
            params,
            revision: None,
            repeated: Vec::new(),
            trace: None,
            audience: None,
            credential: None,
        }
    }

    /// Notes those that `x-mcp-header` marks in a tool's input schema.
    pub(crate) fn repeat_in_headers(&mut self, schema: &Value) {
        add_marked(schema, &self.params["arguments"], &mut self.repeated);
    }

    /// The whole message.
    pub(crate) fn message(&self) -> Vec<u8> {
        let mut meta = Meta::default();
        if self.revision == Some(STATELESS) {
            // A server may list more to a client that takes questions.
            let takes_questions =
                self.audience.as_ref().is_none_or(|audience| audience.takes_questions);
            meta.revision = Some(STATELESS);
            meta.client = Some(&CLIENT_INFO);
            meta.capabilities = Some(&CAPABILITIES[usize::from(takes_questions)]);
        }
        if self.audience.as_ref().is_some_and(|audience| audience.takes_progress) {
            meta.progress_token = Some(self.id);
        }
        if let Some(trace) = &self.trace {
            meta.traceparent = Some(trace.traceparent());
            meta.tracestate = trace.tracestate();
        }
        let params = Params { own: &self.params, meta };
        let message = Message { jsonrpc: "2.0", id: self.id, method: self.method, params };
        let mut bytes = Vec::with_capacity(512);
        serde_json::to_writer(&mut bytes, &message).expect("it is plain JSON");
        bytes
    }
}

static CLIENT_INFO: LazyLock<Value> = LazyLock::new(client_info);
/// Without questions, and with them.
static CAPABILITIES: LazyLock<[Value; 2]> =
    LazyLock::new(|| [json!({}), json!({ "elicitation": { "form": {} } })]);

#[derive(Serialize)]
struct Message<'a> {
    jsonrpc: &'static str,
    id: u64,
    method: &'static str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    #[serde(flatten)]
    own: &'a Value,
    #[serde(rename = "_meta", skip_serializing_if = "Meta::is_empty")]
    meta: Meta<'a>,
}

#[derive(Default, PartialEq, Serialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<&'a str>,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<&'a Value>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    #[serde(skip_serializing_if = "Option::is_none")]
    capabilities: Option<&'a Value>,
    #[serde(rename = "progressToken", skip_serializing_if = "Option::is_none")]
    progress_token: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracestate: Option<&'a str>,
}

impl Meta<'_> {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// In objects at any depth.
fn add_marked(schema: &Value, value: &Value, repeated: &mut Vec<(String, String)>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        let property = &schema["properties"][key];
        add_marked(property, member, repeated);
        let Some(name) = property["x-mcp-header"].as_str() else { continue };
        match member {
            Value::String(text) => repeated.push((name.to_owned(), text.clone())),
            Value::Number(_) | Value::Bool(_) => {
                repeated.push((name.to_owned(), member.to_string()))
            }
            _ => {}
        }
    }
}

pub(crate) fn client_info() -> Value {
    json!({ "name": "platform", "version": env!("CARGO_PKG_VERSION") })
}
