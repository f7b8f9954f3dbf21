//! Other people's servers behind the gate. `cargo xtask interop` installs them and runs these.

mod packages;
mod same_as_direct;
mod search;
mod whole;

use serde_json::{Value, json};

use crate::{
    harness::*,
    interop::{node, python, script},
};

fn of_npm(name: &str) -> String {
    format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js")
}

/// Imports one server of a client's file, and exposes and grants all that it offers.
fn imported(project: Project, server: Value) -> Project {
    let project =
        project.with("client.json", &json!({ "mcpServers": { "s": server } }).to_string());
    project.run(&["import", "--servers", "client.json", "--out", "tools.json"]).success();
    let draft: Value = serde_json::from_str(&project.read("tools.json")).unwrap();
    let [names, resources, prompts] = ["tools", "resources", "prompts"].map(|key| {
        Value::from_iter(draft[key].as_array().into_iter().flatten().map(|one| one["name"].clone()))
    });
    let permissions =
        Vec::from_iter(draft["permissions"].as_object().unwrap().keys().map(String::as_str));
    let grant = grant("issuer = 'anonymous'", &permissions);
    let project = project.with(
        "platform.toml",
        &format!("[manifest]\nfiles = ['tools.json']\n[mcp]\nexposed = {names}\nexposed_resources = {resources}\nexposed_prompts = {prompts}\n{grant}"),
    );
    project.run(&["check", "--deny-warnings"]).success();
    assert_has(&project.run(&["pin"]).success(), &["with no change"]);
    project
}

fn reports(server: &Server, tool: &str, arguments: Value) -> usize {
    let params = json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "p" } });
    let stream = server.client().post("tools/call", params).send().unwrap().text().unwrap();
    assert_has(&stream, &[r#""isError":false"#]);
    stream.matches(r#""progressToken":"p""#).count()
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_guides_filesystem_server_is_narrowed_and_redacted() {
    let project = Project::of("platform")
        .with("runbooks/disk-full.md", "Call ann@example.com")
        .with("runbooks/keys.txt", "Not for the model");
    let folder = project.path("runbooks").canonicalize().unwrap().display().to_string();
    let guide = std::fs::read_to_string(repository().join("manual/concepts/servers.md")).unwrap();
    let block = |language: &str| {
        guide.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    let program = script("node_modules/.bin/mcp-server-filesystem").display().to_string();
    let manifest =
        block("yaml").replace("/srv/runbooks", &folder).replace("mcp-server-filesystem", &program);
    let config = "manifest.files = ['servers.yaml']\nmcp.exposed = ['read_runbook']\n".to_owned()
        + &grant("issuer = 'local'", &["files.read"]);
    let project = project.with("servers.yaml", &manifest).with("platform.toml", &config);
    project.run(&["pin"]).success();
    let read =
        |name: &str| project.call("read_runbook", json!({ "path": format!("{folder}/{name}") }));
    let result = read("disk-full.md");
    assert_eq!(result["structuredContent"], json!({ "content": "Call [redacted]" }));
    assert_eq!(ok(result), "Call [redacted]");
    assert_has(&refused(read("keys.txt")), &["Invalid arguments"]);
    assert_has(&refused(read("none.md")), &["ENOENT"]);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_filesystem_server_reads_and_writes() {
    let project = Project::of("platform").with("files/long.txt", &"x".repeat(300_000));
    let files = project.path("files");
    let project = imported(
        project,
        json!({ "command": "node", "args": [script(&of_npm("filesystem")), files] }),
    );
    let server = project.serve();
    let mut client = server.client();
    ok(client.call("write_file", json!({ "path": files.join("a.txt"), "content": "é\n" })));
    assert_eq!(ok(client.call("read_text_file", json!({ "path": files.join("a.txt") }))), "é\n");
    assert_has(
        &refused(client.call("read_text_file", json!({ "path": files.join("long.txt") }))),
        &["The reply was cut"],
    );
}

/// The reference server that listens, and a client's entry for each way to reach one.
fn everything_on_both_transports() -> (Process, [Value; 2]) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = node(&of_npm("everything"));
    command.arg("streamableHttp").env("PORT", port.to_string());
    let listening = Process::start(command);
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let entries = [
        json!({ "command": "node", "args": [script(&of_npm("everything")), "stdio"] }),
        json!({ "url": format!("http://127.0.0.1:{port}/mcp") }),
    ];
    (listening, entries)
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_everything_server_gives_every_kind_of_content_on_both_transports() {
    let (_listening, entries) = everything_on_both_transports();
    for entry in entries {
        let project = imported(Project::of("platform"), entry);
        let server = project.serve();
        let kinds = |tool: &str, arguments: Value| {
            let result = server.client().call(tool, arguments);
            assert_eq!(result["isError"], false, "{result}");
            Vec::from_iter(
                result["content"].as_array().unwrap().iter().map(|part| part["type"].clone()),
            )
        };
        assert!(kinds("get-tiny-image", json!({})).contains(&json!("image")));
        assert!(kinds("get-resource-links", json!({})).contains(&json!("resource_link")));
        assert!(
            kinds("get-resource-reference", json!({ "resourceType": "Blob" }))
                .contains(&json!("resource"))
        );
        let weather =
            server.client().call("get-structured-content", json!({ "location": "Chicago" }));
        assert!(weather["structuredContent"]["temperature"].is_number(), "{weather}");
        assert_eq!(
            reports(
                &server,
                "trigger-long-running-operation",
                json!({ "duration": 0.3, "steps": 3 })
            ),
            3
        );
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn fastmcp_is_called_over_http_in_both_eras() {
    let mut fastmcp = Process::start(python("upstream.py"));
    let project =
        imported(Project::of("platform"), json!({ "type": "http", "url": fastmcp.line() }));
    for revision in [LATEST, "2025-11-25"] {
        project.replace("s.tools.json", LATEST, revision);
        let server = project.serve();
        assert_eq!(
            server.client().call("add", json!({ "a": 2, "b": 3 }))["structuredContent"],
            json!({ "result": 5 })
        );
        assert_eq!(reports(&server, "count", json!({ "to": 3 })), 3);
        assert_has(&refused(server.client().call("refuse", json!({}))), &["Not today"]);
    }
}
