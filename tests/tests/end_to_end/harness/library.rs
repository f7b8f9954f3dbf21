//! A project whose server `lib` is the `library` program.

use serde_json::{Value, json};

use super::{Project, binary};

impl Project {
    /// It is pinned, and its four tools are exposed. `keys` are further keys of the server's entry.
    pub(crate) fn library(era: &str, keys: &str) -> Self {
        let program = json!(binary("library"));
        let tools = ["ask", "hang", "link", "announce"].map(|name| {
            format!("  - {{ name: {name}, permission: use, mcp: {{ server: lib }} }}\n")
        });
        let project = Project::manifest(&format!(
            "servers:\n  lib: {{ command: {{ program: {program}, args: [{era}], dir: lib }}, pinned: lib.json, {keys} }}\ntools:\n{}",
            tools.concat()
        ));
        let project = project.with("lib/edition", "");
        project.run(&["pin"]).success();
        project.with("lib/received", "")
    }

    /// The parameters of the requests with this method that it has got.
    pub(crate) fn asked_of_library(&self, method: &str) -> Vec<Value> {
        let lines = self.read("lib/received");
        let messages = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages
            .filter(|message| message["method"] == method)
            .map(|mut message| message["params"].take())
            .collect()
    }
}
