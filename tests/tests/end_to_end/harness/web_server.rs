//! A mock MCP server on Streamable HTTP, with sessions, that a test bends as it likes.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Api, Project, Received, Reply};

impl Received {
    /// Its JSON-RPC message, or null.
    pub(crate) fn message(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self.message()["method"] == method
    }

    pub(crate) fn answered_with(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.json()["id"], "result": result })
    }
}

impl Api {
    /// An MCP server whose one tool `t` answers `done`, wherever `instead` gives nothing.
    pub(crate) fn mcp(
        instead: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let sessions = AtomicUsize::new(0);
        Self::new(move |request| {
            if let Some(reply) = instead(request) {
                return reply;
            }
            let result = match request.message()["method"].as_str() {
                Some("initialize") => {
                    let session =
                        format!("Mcp-Session-Id: {}\r\n", sessions.fetch_add(1, Ordering::SeqCst));
                    let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": {} });
                    return Reply::Whole(
                        200,
                        session,
                        request.answered_with(greeting).to_string().into(),
                    );
                }
                Some("tools/list") => {
                    json!({ "tools": [{ "name": "t", "inputSchema": { "type": "object" } }] })
                }
                Some("tools/call") => json!({ "content": [{ "type": "text", "text": "done" }] }),
                Some("server/discover") => return Reply::empty(400),
                _ => return Reply::empty(202),
            };
            Reply::json(&request.answered_with(result))
        })
    }

    /// The messages with this method that it has got.
    pub(crate) fn asked(&self, method: &str) -> Vec<Received> {
        self.received().into_iter().filter(|request| request.is(method)).collect()
    }
}

impl Project {
    /// A gate, which is pinned, for these tools of the server `s` at `url`. `keys` are of its entry.
    pub(crate) fn in_front_of(url: &str, keys: &str, tools: &[&str]) -> Self {
        let entries = tools
            .iter()
            .map(|name| format!("{{ name: {name}, permission: use, mcp: {{ server: s }} }}"));
        let project = Self::manifest(&format!(
            "servers: {{ s: {{ url: '{url}', pinned: s.json, {keys} }} }}\ntools: [{}]",
            Vec::from_iter(entries).join(", ")
        ));
        project.run(&["pin"]).success();
        project
    }
}
