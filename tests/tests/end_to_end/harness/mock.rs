//! A project whose server `m` is the `upstream` program, and whose server `other` is a second one.

use serde_json::{Value, json};

use super::{Project, binary};

pub(crate) struct Mock {
    pub(crate) project: Project,
}

impl Mock {
    /// Both are pinned. Each of `tools` is a name and the further keys of its entry. `calm` is a tool of `other`.
    pub(crate) fn new(era: &str, tools: &[(&str, &str)]) -> Self {
        let program = json!(binary("upstream"));
        let entries = tools.iter().map(|(name, keys)| {
            format!("  - {{ name: {name}, permission: use, mcp: {{ server: m }}, {keys} }}\n")
        });
        let project = Project::manifest(&format!(
            "servers:
  m: {{ command: {{ program: {program}, args: [{era}], dir: m, env: {{ TOKEN: '${{TOKEN}}' }} }}, pinned: m.json }}
  other: {{ command: {{ program: {program}, args: [{era}], dir: other }}, pinned: other.json }}
tools:
  - {{ name: calm, permission: use, mcp: {{ server: other, tool: answer }} }}
{}",
            String::from_iter(entries)
        ));
        let project = project.with("m/mode", "").with("other/mode", "").env("TOKEN", "t0ps3cret");
        project.run(&["pin"]).success();
        for file in ["m/started", "m/received", "other/started"] {
            project.write(file, "");
        }
        Self { project }
    }

    /// Both start with the gate.
    pub(crate) fn shared(self) -> Self {
        self.project.replace("tools.yaml", "pinned:", "shared: true, pinned:");
        self
    }

    /// The arguments for which `answer` gives a result with nothing in it.
    pub(crate) fn empty_answer() -> Value {
        json!({ "value": { "content": [] } })
    }

    /// The messages with this method that `m` has got.
    pub(crate) fn received(&self, method: &str) -> Vec<Value> {
        let lines = self.project.read("m/received");
        let messages = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).collect()
    }

    /// The ids of the processes that `m` has been, and has started.
    pub(crate) fn started(&self) -> Vec<String> {
        self.project.read("m/started").lines().map(str::to_owned).collect()
    }
}

/// A process that has ended and that nobody has waited for is not.
pub(crate) fn is_running(id: &str) -> bool {
    let process = rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    rustix::process::test_kill_process(process).is_ok() && !status.contains("(zombie)")
}
