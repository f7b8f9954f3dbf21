//! Clients as they really are: old, loose in their spelling, or in a browser.

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::harness::*;

const TOOLS: [&str; 3] = ["echo", "test_audio_content", "test_multiple_content_types"];

/// A POST with only the headers that the oldest clients send.
fn post(server: &Server, message: &Value) -> RequestBuilder {
    let post = server.client().http.post(server.url("/mcp"));
    post.header("content-type", "application/json").body(message.to_string())
}

fn body(response: Response) -> Value {
    let text = response.text().unwrap();
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
}

fn call(id: u64, tool: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool } })
}

/// The session id that the server gives a client of this revision.
fn handshake(server: &Server, revision: &str) -> String {
    let hello = request(revision, "initialize", json!({ "protocolVersion": revision }));
    let response = post(server, &hello).send().unwrap();
    let session = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
    assert_eq!(body(response)["result"]["protocolVersion"], revision);
    session
}

fn block_types(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap().iter();
    Vec::from_iter(blocks.map(|block| block["type"].as_str().unwrap())).join(" ")
}

#[test]
fn each_revision_gets_only_blocks_that_it_knows() {
    let project = Project::fixture(&TOOLS, "");
    let server = project.serve();
    for (revision, audio, mix) in [
        ("2024-11-05", "resource", "text image resource text resource"),
        ("2025-03-26", "audio", "text image resource text resource"),
        ("2025-06-18", "audio", "text image resource resource_link resource"),
    ] {
        let session = handshake(&server, revision);
        let mut pipe = project.stdio(revision);
        for (tool, expected) in [(TOOLS[1], audio), (TOOLS[2], mix)] {
            let mut request = post(&server, &call(1, tool)).header("mcp-session-id", &session);
            if revision == "2025-06-18" {
                request = request.header("mcp-protocol-version", revision);
            }
            let result = body(request.send().unwrap())["result"].take();
            assert_eq!(block_types(&result), expected, "{revision}");
            assert_eq!(pipe.call(tool, json!({})), result);
        }
    }
    let unnamed = body(post(&server, &call(1, TOOLS[2])).send().unwrap());
    assert_has(&text(&unnamed["result"]), &["note: test://note"]);
}

#[test]
fn a_batch_is_answered_in_the_one_revision_that_has_them() {
    let project = Project::fixture(&TOOLS, "limits.message_bytes = 5000");
    let server = project.serve();
    let send = |revision: &str, batch: Value| {
        let session = handshake(&server, revision);
        post(&server, &batch).header("mcp-session-id", session).send().unwrap()
    };
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([call(1, "echo"), notice, call(2, "nothing")]);
    let replies = body(send("2025-03-26", batch.clone()));
    assert_eq!(
        json!([replies[0]["id"], replies[1]["error"]["message"], replies[2]]),
        json!([1, "Unknown tool", null])
    );
    assert_eq!(project.outcomes(&[]), ["succeeded", "unknown_tool"]);
    assert_eq!(
        body(post(&server, &batch).send().unwrap()),
        replies,
        "that is taken where none is named"
    );
    assert_eq!(send("2025-03-26", json!([notice])).status(), 202);
    assert_eq!(send("2025-06-18", batch.clone()).status(), 400);
    assert_has(&body(send("2025-03-26", json!(vec![&notice; 51]))).to_string(), &["1 to 50"]);
    let many = body(send("2025-03-26", json!(vec![call(1, TOOLS[2]); 30])));
    assert!(many[0]["result"].is_object());
    assert_has(&many[29].to_string(), &["Not run"]);

    let mut pipe = project.stdio("2025-03-26");
    pipe.send(batch);
    let mut ids = [pipe.receive(), pipe.receive()].map(|reply| reply["id"].as_u64());
    ids.sort();
    assert_eq!(ids, [Some(1), Some(2)]);
}

#[test]
fn harmless_spellings_of_a_message_are_taken_on_both_transports() {
    let project = Project::fixture(&TOOLS, "");
    let server = project.serve();
    let mut pipe = project.stdio("2025-11-25");
    for (method, params) in [
        ("tools/call", json!({ "name": "echo", "arguments": null })),
        ("tools/call", json!({ "name": "echo", "arguments": [] })),
        ("tools/list", json!([])),
    ] {
        let replies = [
            server.client().era("2025-11-25").rpc(method, params.clone()),
            pipe.rpc(method, params),
        ];
        assert!(replies.iter().all(|reply| reply["result"].is_object()), "{replies:?}");
    }
    let wrong = pipe.reply_to_call("echo", json!([1]));
    assert_eq!(wrong["error"]["code"], -32602);
    let notice = json!({ "jsonrpc": "2.0", "id": null, "method": "notifications/initialized" });
    assert_eq!(post(&server, &notice).send().unwrap().status(), 202);
}

#[test]
fn harmless_spellings_of_a_request_and_of_our_url_are_taken() {
    let server = Project::fixture(&TOOLS, "[audit]\nstore = 'log'").serve();
    let message = call(1, "echo").to_string();
    let bare = |path: &str| server.client().http.post(server.url(path)).body(message.clone());
    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    for request in [
        bare("/mcp"),
        bare("/mcp/"),
        bare("//mcp"),
        bare("/mcp").header("content-type", "application/json-rpc"),
        bare("/mcp").header("host", "LOCALHOST.:1"),
        bare("/mcp").header("mcp-protocol-version", "2025-06-18, 2025-06-18"),
        bare("/mcp").body(format!("\u{feff}{message}")),
    ] {
        assert_eq!(body(request.send().unwrap())["result"]["isError"], false);
    }
    assert_eq!(status(bare("/mcp/x")), 404);
    assert_eq!(status(bare("/mcp").header("origin", "http://localhost:3000")), 415);
    assert_eq!(status(bare("/mcp").header("content-type", "text/plain")), 415);
    assert_eq!(status(bare("/mcp").header("mcp-protocol-version", "2025-06-18, 2025-11-25")), 400);
}

#[test]
fn an_extension_or_an_app_can_be_an_allowed_origin() {
    let listed = "[host]\nallowed_origins = ['chrome-extension://abcdef', 'tauri://localhost/']";
    let project = Project::fixture(&TOOLS, listed);
    let server = project.serve();
    for (origin, status) in [
        ("chrome-extension://abcdef", 200),
        ("tauri://localhost", 200),
        ("chrome-extension://other", 403),
        ("moz-extension://abcdef", 403),
        ("capacitor://localhost", 403),
        ("null", 403),
    ] {
        assert_eq!(server.client().header("origin", origin).status(), status, "{origin}");
    }
    for wrong in ["null", "file://", "abcdef", "chrome-extension://*"] {
        let project = Project::fixture(&TOOLS, &format!("[host]\nallowed_origins = ['{wrong}']"));
        assert_eq!(project.codes("faults"), ["invalid_configuration"], "{wrong}");
    }
}

#[test]
fn allowed_hosts_admit_one_level_of_subdomains_and_need_an_authenticator() {
    let hosts = "[host]\nallowed_hosts = ['*.desk.example.com', 'Inner']\n";
    assert_eq!(Project::fixture(&TOOLS, hosts).codes("faults"), ["authentication_required"]);
    let project = Project::fixture(&TOOLS, &format!("{hosts}public_url = 'https://example.com/x'"))
        .configured(&api_key("bot", &["read"]));
    let server = project.serve();
    for (host, status) in [
        ("acme.desk.example.com", 200),
        ("ACME.desk.example.com.:8443", 200),
        ("inner", 200),
        ("example.com", 200),
        ("desk.example.com", 403),
        ("a.b.desk.example.com", 403),
        ("acme.desk.example.com.evil.test", 403),
        ("acmedesk.example.com", 403),
        ("*.desk.example.com", 403),
    ] {
        assert_eq!(
            server.client().bearer("key-of-bot").header("host", host).status(),
            status,
            "{host}"
        );
    }
    let resource = |host: &str, path: &str| {
        let url = server.url(&format!("/.well-known/oauth-protected-resource{path}"));
        body(server.client().http.get(url).header("host", host).send().unwrap())["resource"].take()
    };
    assert_eq!(
        resource("Acme.desk.example.com:1", "/x/mcp"),
        "https://acme.desk.example.com/x/mcp"
    );
    assert_eq!(["", "/mcp/"].map(|path| resource("inner", path)), ["https://example.com/x/mcp"; 2]);
    for wrong in ["*", "*.com", "a.*.example.com", "https://a.example.com", "a.example.com:80"] {
        project.write(
            "platform.toml",
            &format!("[host]\nallowed_hosts = ['{wrong}']\n{}", api_key("bot", &[])),
        );
        assert_eq!(project.codes("faults"), ["invalid_configuration"], "{wrong}");
    }
}

#[test]
fn arguments_are_coerced_unless_that_is_turned_off() {
    let project = Project::fixture(&TOOLS, "");
    let echoed = |arguments| project.call("echo", arguments)["structuredContent"].take();
    assert_eq!(
        echoed(json!({ "count": "42", "value": "7" })),
        json!({ "count": 42, "value": "7" })
    );
    assert_eq!(echoed(json!({ "count": null, "value": null })), json!({ "value": null }));
    for count in ["4.5", "many", "123456789012345678901234567890"] {
        assert_has(&refused(project.call("echo", json!({ "count": count }))), &["`count`"]);
    }
    let project = Project::fixture(&TOOLS, "coerce_arguments = false");
    assert_has(&refused(project.call("echo", json!({ "count": "42" }))), &["integer"]);
}
