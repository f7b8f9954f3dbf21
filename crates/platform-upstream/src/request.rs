//! One request to a server, as either transport takes it.

use platform_hosting::observe::TraceContext;
use platform_outbound::Credential;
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
    pub(crate) fn message(&mut self) -> Vec<u8> {
        let id = self.id;
        // They are lent to the message, since they may be large.
        let mut params = self.params.take();
        if self.revision == Some(STATELESS) {
            // A server may list more to a client that takes questions.
            let takes_questions =
                self.audience.as_ref().is_none_or(|audience| audience.takes_questions);
            let capabilities =
                if takes_questions { json!({ "elicitation": { "form": {} } }) } else { json!({}) };
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
        }
        if self.audience.as_ref().is_some_and(|audience| audience.takes_progress) {
            params["_meta"]["progressToken"] = id.into();
        }
        if let Some(trace) = &self.trace {
            params["_meta"]["traceparent"] = trace.traceparent().into();
            if let Some(state) = trace.tracestate() {
                params["_meta"]["tracestate"] = state.into();
            }
        }
        let mut message = json!({ "jsonrpc": "2.0", "id": id, "method": self.method });
        message["params"] = params;
        let bytes = serde_json::to_vec(&message).expect("it is plain JSON");
        self.params = message["params"].take();
        bytes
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
