//! Every tool of the five reference servers gives through the gate what it gives directly.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{imported, of_npm};
use crate::{
    harness::*,
    interop::{python, script},
};

/// Their results hold the time of day. Digits are left out of the comparison.
const OF_THE_MOMENT: [&str; 3] = ["get-resource-reference", "get_file_info", "get_current_time"];

fn of_python(name: &str) -> PathBuf {
    PathBuf::from(python("unused").get_program()).with_file_name(name)
}

/// Passes over the notifications that a server sends on its own.
fn ask(pipe: &mut Pipe, method: &str, params: Value) -> Value {
    pipe.send(request(ERAS[1], method, params));
    loop {
        let mut message = pipe.receive();
        if message.get("method").is_none() {
            assert_eq!(message["error"], Value::Null, "{message}");
            return message["result"].take();
        }
    }
}

/// What a model is told of each tool. The gate closes a schema to unknown arguments.
fn definitions(listed: &Value) -> Vec<Value> {
    let each = listed["tools"].as_array().unwrap().iter().map(|tool| {
        let input = &tool["inputSchema"];
        let hints = ["readOnlyHint", "destructiveHint"].map(|hint| &tool["annotations"][hint]);
        json!([
            tool["name"],
            tool["description"],
            input["properties"],
            input["required"],
            tool["outputSchema"],
            hints
        ])
    });
    let mut all = Vec::from_iter(each);
    all.sort_by_key(|tool| tool[0].to_string());
    all
}

fn comparable(tool: &str, result: &Value) -> String {
    let mut parts =
        json!([result["content"], result["structuredContent"], result["isError"] == true]);
    parts.sort_all_objects();
    // The same number, as the SDK writes it.
    let text = parts.to_string().replace(r#""priority":1.0"#, r#""priority":1"#);
    if tool == "get-env" {
        // Behind the gate it has a home and a temporary folder of its own.
        let variables: Value = serde_json::from_str(&crate::harness::text(result)).unwrap();
        variables["PATH"].to_string()
    } else if OF_THE_MOMENT.contains(&tool) {
        text.replace(|c: char| c.is_ascii_digit(), "")
    } else {
        text
    }
}

/// Makes `calls` directly and then through the gate, each time after `set_up`. They must use every tool.
fn compare(project: Project, entry: Value, set_up: impl Fn(), calls: &[(&str, Value)]) {
    let run = |pipe: &mut Pipe| {
        let listed = definitions(&ask(pipe, "tools/list", json!({})));
        let each = calls.iter().map(|(tool, arguments)| {
            comparable(
                tool,
                &ask(pipe, "tools/call", json!({ "name": tool, "arguments": arguments })),
            )
        });
        (listed, Vec::from_iter(each))
    };
    let texts = |value: &Value| serde_json::from_value::<Vec<String>>(value.clone()).unwrap();
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.args(texts(&entry["args"])).current_dir(project.path("")).env_clear();
    command.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "HOME"));
    for (name, value) in entry["env"].as_object().into_iter().flatten() {
        command.env(name, value.as_str().unwrap());
    }
    set_up();
    let (listed, direct) = run(&mut Pipe::start(command, ERAS[1]));
    let names = BTreeSet::from_iter(listed.iter().map(|tool| tool[0].as_str().unwrap()));
    assert_eq!(names, calls.iter().map(|(tool, _)| *tool).collect());

    set_up();
    let project = imported(project, entry);
    project.replace("platform.toml", "anonymous", "local");
    let (mut offered, gated) = run(&mut project.stdio(ERAS[1]));
    // A server may list more to a client that takes questions, as the gate does.
    offered.retain(|tool| names.contains(tool[0].as_str().unwrap()));
    for (offered, listed) in offered.iter().zip(&listed) {
        assert_eq!(offered, listed);
    }
    for (((tool, _), gated), direct) in calls.iter().zip(&gated).zip(&direct) {
        assert!(gated == direct, "{tool}:\n{gated:.2000}\n{direct:.2000}");
    }
    let failures = direct.iter().filter(|result| result.ends_with("true]")).count();
    println!("{} tools, {} calls, of which {failures} fail either way", listed.len(), calls.len());
    assert_eq!((offered.len(), failures), (listed.len(), 1));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn everything() {
    let entry = json!({ "command": "node", "args": [script(&of_npm("everything")), "stdio"] });
    let calls = [
        ("echo", json!({ "message": "é 😀 \u{0}" })),
        ("get-annotated-message", json!({ "messageType": "error", "includeImage": true })),
        ("get-env", json!({})),
        ("get-resource-links", json!({})),
        ("get-resource-reference", json!({})),
        ("get-structured-content", json!({ "location": "Chicago" })),
        ("get-sum", json!({ "a": 0.1, "b": 2 })),
        ("get-tiny-image", json!({})),
        (
            "gzip-file-as-resource",
            json!({ "data": "data:text/plain,hello", "outputType": "resource" }),
        ),
        ("toggle-simulated-logging", json!({})),
        ("toggle-subscriber-updates", json!({})),
        ("trigger-long-running-operation", json!({ "duration": 0.1, "steps": 2 })),
        // It needs the tasks extension, which this client does not use.
        ("simulate-research-query", json!({ "topic": "a" })),
    ];
    compare(Project::of("platform"), entry, || {}, &calls);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn filesystem() {
    let project = Project::of("platform");
    let root = project.path("files");
    let set_up = || {
        let _ = fs::remove_dir_all(&root);
        fs::create_dir(&root).unwrap();
        fs::write(root.join("shot.png"), [&b"\x89PNG"[..], &[7; 300_000]].concat()).unwrap();
    };
    let [a, b, folder] = ["a.txt", "d/b.txt", "d"].map(|name| root.join(name));
    let calls = [
        ("write_file", json!({ "path": a, "content": "é\r\n日本\n" })),
        ("read_file", json!({ "path": a })),
        ("read_text_file", json!({ "path": a, "head": 1 })),
        ("read_text_file", json!({ "path": b })),
        ("read_media_file", json!({ "path": root.join("shot.png") })),
        ("read_multiple_files", json!({ "paths": [a, b] })),
        ("edit_file", json!({ "path": a, "edits": [{ "oldText": "é", "newText": "e" }] })),
        ("create_directory", json!({ "path": folder })),
        ("move_file", json!({ "source": a, "destination": b })),
        ("list_directory", json!({ "path": root })),
        ("list_directory_with_sizes", json!({ "path": folder })),
        ("directory_tree", json!({ "path": root })),
        ("search_files", json!({ "path": root, "pattern": "**/*.txt" })),
        ("get_file_info", json!({ "path": b })),
        ("list_allowed_directories", json!({})),
    ];
    let entry = json!({ "command": "node", "args": [script(&of_npm("filesystem")), root] });
    compare(project, entry, set_up, &calls);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn memory() {
    let project = Project::of("platform").with("memory/graph.jsonl", "");
    let file = project.path("memory/graph.jsonl");
    let entity =
        |name: &str| json!({ "name": name, "entityType": "person", "observations": ["likes tea"] });
    let knows = json!({ "relations": [{ "from": "Ann", "to": "Bø", "relationType": "knows" }] });
    let noted =
        |name: &str| json!({ "observations": [{ "entityName": name, "contents": ["is tall"] }] });
    let calls = [
        ("create_entities", json!({ "entities": [entity("Ann"), entity("Bø")] })),
        ("create_relations", knows.clone()),
        ("add_observations", noted("Ann")),
        ("add_observations", noted("Nobody")),
        ("search_nodes", json!({ "query": "tall" })),
        ("open_nodes", json!({ "names": ["Bø"] })),
        (
            "delete_observations",
            json!({ "deletions": [{ "entityName": "Ann", "observations": ["is tall"] }] }),
        ),
        ("delete_relations", knows),
        ("delete_entities", json!({ "entityNames": ["Bø"] })),
        ("read_graph", json!({})),
    ];
    let entry = json!({ "command": "node", "args": [script(&of_npm("memory"))], "env": { "MEMORY_FILE_PATH": file } });
    compare(project, entry, || fs::write(&file, "").unwrap(), &calls);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn git() {
    let project = Project::of("platform");
    let root = project.path("repository");
    // So that commits have the same ids each time.
    let dates = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'";
    let set_up = || {
        let _ = fs::remove_dir_all(&root);
        fs::create_dir(&root).unwrap();
        let script = "git init -qb main && git config user.name Tester && git config user.email tester@example.com \
            && echo one > a.txt && git add . && git commit -qm First && echo twö >> a.txt";
        let script = format!("{dates}; {script}");
        Ran::of(Command::new("sh").args(["-c", &script]).current_dir(&root)).success();
    };
    let calls = [
        ("git_status", json!({})),
        ("git_diff_unstaged", json!({})),
        ("git_add", json!({ "files": ["a.txt"] })),
        ("git_diff_staged", json!({ "context_lines": 0 })),
        ("git_commit", json!({ "message": "Second" })),
        ("git_reset", json!({})),
        ("git_create_branch", json!({ "branch_name": "old", "base_branch": null })),
        ("git_checkout", json!({ "branch_name": "old" })),
        ("git_checkout", json!({ "branch_name": "none" })),
        ("git_branch", json!({ "branch_type": "local" })),
        ("git_diff", json!({ "target": "HEAD~1" })),
        ("git_show", json!({ "revision": "HEAD" })),
        ("git_log", json!({})),
    ]
    .map(|(tool, mut arguments)| {
        arguments["repo_path"] = json!(root);
        (tool, arguments)
    });
    let project = project
        .with("start.sh", &format!("{dates}; exec {}", of_python("mcp-server-git").display()));
    compare(project, json!({ "command": "sh", "args": ["start.sh"] }), set_up, &calls);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn time() {
    let calls = [
        ("get_current_time", json!({ "timezone": "Asia/Kolkata" })),
        ("get_current_time", json!({ "timezone": "Nowhere" })),
        (
            "convert_time",
            json!({ "source_timezone": "UTC", "time": "12:30", "target_timezone": "Asia/Kathmandu" }),
        ),
    ];
    let entry = json!({ "command": of_python("mcp-server-time"), "args": [] });
    compare(Project::of("platform"), entry, || {}, &calls);
}
