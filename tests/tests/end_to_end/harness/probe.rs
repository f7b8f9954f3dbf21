//! A gate with every kind of file that it must keep, and the `probe` program as a command and as a server.

use serde_json::{Value, json};

use super::{Client, Project, Server, Wire, api_key, binary};

/// The two tools that run it.
pub(crate) const PROBES: [&str; 2] = ["command", "server"];

impl Project {
    /// `keys` are further keys of the command's entry and of the server's, and `of_server` of that alone.
    /// `ann`, `bob` and `cy` have keys. The folders `open` and `closed` each hold a `file`.
    pub(crate) fn probed(keys: &str, of_server: &str) -> Self {
        let program = json!(binary("probe"));
        let words =
            "{ properties: { words: { type: array, items: { type: string, pattern: '' } } } }";
        let project = Project::manifest(&format!(
            "servers:
  s: {{ command: {{ program: {program}, args: [serve] }}, pinned: s.json, {keys}{of_server} }}
tools:
  - {{ name: server, permission: use, mcp: {{ server: s, tool: try }} }}
  - {{ name: command, description: d, permission: use, input_schema: {words}, command: {{ program: {program}, args: ['{{words}}'] }}, {keys} }}"
        ));
        let keys = ["ann", "bob", "cy"].map(|name| api_key(name, &["use"])).concat();
        let project = project
            .configured(&format!("{keys}[identity]\napi_keys_file = 'keys.toml'\n[host]\nstate_key = '${{file:state.key}}'\n[audit]\n"))
            .with("state.key", &"k".repeat(32))
            .with("keys.toml", "")
            .with("open/file", "open")
            .with("closed/file", "closed")
            .sealed();
        project.run(&["pin"]).success();
        project
    }
}

impl Server {
    pub(crate) fn client_of(&self, name: &str) -> Client {
        self.client().bearer(&format!("key-of-{name}"))
    }
}

impl Client {
    pub(crate) fn probe(&mut self, tool: &str, words: &[&str]) -> Value {
        self.call(tool, json!({ "words": words }))
    }
}
