//! Whatever one caller makes large, slow or numerous, the others are still served.

use std::{io::Read, net::TcpStream, thread};

use serde_json::{Value, json};

use crate::harness::*;

const SLOW: u64 = 600_000;

fn two_callers(exposed: &[&str], more: &str) -> Project {
    Project::fixture(exposed, more)
        .configured(&api_key("a", &["read", "write"]))
        .configured(&api_key("b", &["read", "write"]))
}

#[test]
fn one_caller_cannot_take_every_concurrent_call() {
    let project = two_callers(&["effect", "whoami"], "limits.concurrent_calls_per_caller = 2");
    let server = project.serve();
    let mut greedy = server.client().bearer("key-of-a");
    for _ in 0..2 {
        let client = greedy.clone();
        thread::spawn(move || client.try_call("effect", json!({ "then_wait_ms": SLOW })));
    }
    eventually(|| project.read("effects").lines().count() == 2);
    assert_has(&refused(greedy.call("whoami", json!({}))), &["your limit of concurrent calls"]);
    ok(server.client().bearer("key-of-b").call("whoami", json!({})));
    assert_eq!(project.outcomes(&["--tool", "whoami"]), ["rate_limited", "succeeded"]);
}

#[test]
fn by_default_one_caller_has_32_calls_at_once() {
    let project = two_callers(&["effect", "whoami"], "");
    let server = project.serve();
    let mut greedy = server.client().bearer("key-of-a");
    for _ in 0..32 {
        let client = greedy.clone();
        thread::spawn(move || client.try_call("effect", json!({ "then_wait_ms": SLOW })));
    }
    eventually(|| project.read("effects").lines().count() == 32);
    assert_has(&refused(greedy.call("whoami", json!({}))), &["your limit of concurrent calls"]);
    ok(server.client().bearer("key-of-b").call("whoami", json!({})));
}

#[test]
fn each_caller_has_a_rate_of_listings() {
    let project = two_callers(&["whoami"], "limits.lists_per_second = 1");
    let server = project.serve();
    let mut eager = server.client().bearer("key-of-a");
    let mut pipe = project.stdio(LATEST);
    for wire in [&mut eager as &mut dyn Wire, &mut pipe] {
        let replies = Vec::from_iter((0..60).map(|_| wire.rpc("tools/list", json!({}))));
        assert!(replies[0]["result"].is_object());
        assert_has(&json!(replies).to_string(), &["too many lists per second"]);
        ok(wire.call("whoami", json!({})));
    }
    assert_eq!(server.client().bearer("key-of-b").names(), ["whoami"]);
}

#[test]
fn a_costly_pattern_is_cut_short_and_holds_nobody_up() {
    let pattern = r"'(?=.*\d)(?=.*[a-z])'";
    let project = Project::manifest(&format!(
        "tools:
          - name: takes
            description: d
            permission: use
            input_schema: {{ properties: {{ word: {{ type: string, pattern: {pattern} }} }} }}
            command: {{ program: 'true', stdin: json }}
          - name: gives
            description: d
            permission: use
            output_schema: {{ properties: {{ word: {{ type: string, pattern: {pattern} }} }} }}
            command: {{ program: cat, args: [long.json] }}"
    ));
    let long = json!({ "word": "a".repeat(200_000) });
    project.write("long.json", &long.to_string());
    // With one thread, any work that is done on it stops all else.
    let project = project.env("TOKIO_WORKER_THREADS", "1");
    let server = project.serve();
    let costly = [(); 4].map(|()| server.begin_call("takes", long.clone()));

    let mut client = server.client();
    ok(client.call("takes", json!({ "word": "a1" })));
    assert_has(&refused(client.call("takes", json!({ "word": "aa" }))), &["`word` does not match"]);
    for connection in costly {
        assert_has(&std::io::read_to_string(connection).unwrap(), &["take too long to check"]);
    }
    assert_has(&refused(client.call("gives", json!({}))), &["did run", "too long to check"]);
    assert_eq!(project.outcomes(&["--outcome", "invalid_arguments"]).len(), 5);
}

#[test]
fn an_answer_that_is_not_read_in_time_is_given_up() {
    let project = Project::fixture(&["large"], "limits.write_timeout = '300ms'");
    let server = project.serve();
    let bytes = 40 << 20;
    let mut unread = server.begin_call("large", json!({ "bytes": bytes }));
    eventually(|| server.process.log().contains("dropped an answer"));
    let mut arrived = Vec::new();
    let _ = unread.read_to_end(&mut arrived);
    assert!(arrived.starts_with(b"HTTP/1.1 200") && arrived.len() < bytes);
    assert_eq!(ok(server.client().call("large", json!({ "bytes": 3 }))), "xxx");
}

#[test]
fn an_answer_that_only_its_id_makes_large_has_the_same_deadline() {
    let limits = "limits = { write_timeout = '300ms', message_bytes = 30_000_000 }";
    let project = Project::fixture(&["whoami"], limits);
    let server = project.serve();
    let mut unread = Vec::new();
    for (method, params) in [("tools/list", json!({})), ("tools/call", json!({ "name": "nope" }))] {
        let mut message = request("2025-11-25", method, params);
        message["id"] = "x".repeat(20 << 20).into();
        let message = message.to_string();
        let revision = "MCP-Protocol-Version: 2025-11-25\r\n";
        unread.push(server.begin_with(revision, message.len(), message.as_bytes()));
    }
    eventually(|| server.process.log().matches("dropped an answer").count() == 2);
}

#[test]
fn a_notification_cancels_its_senders_own_call_and_no_other() {
    let project = two_callers(&["effect"], "");
    let server = project.serve();
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let sessionless =
        |subject: &str| server.client().era("2025-11-25").bearer(&format!("key-of-{subject}"));
    let session = || {
        let response = sessionless("a").post("initialize", hello.clone()).send().unwrap();
        response
            .headers()
            .get("mcp-session-id")
            .map_or("none", |id| id.to_str().unwrap())
            .to_owned()
    };
    let sessions = [session(), session()];
    let clients = [
        sessionless("a").header("mcp-session-id", &sessions[0]),
        sessionless("a").header("mcp-session-id", &sessions[1]),
        sessionless("b").header("mcp-session-id", &sessions[0]),
        sessionless("b"),
    ];
    // Every call has the id 1. One that asks for progress takes the SDK's route.
    let metas = [json!({}), json!({ "progressToken": 7 })];
    let mut calls = Vec::new();
    for (client, meta) in clients.iter().zip(metas.iter().cycle()) {
        let params =
            json!({ "name": "effect", "arguments": { "then_wait_ms": SLOW }, "_meta": meta });
        let post = client.post("tools/call", params);
        calls.push(thread::spawn(move || post.send().unwrap().text().unwrap()));
    }
    eventually(|| project.read("effects").lines().count() == clients.len());

    for (done, (client, call)) in clients.iter().zip(calls).enumerate() {
        let notification = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
        let post =
            client.post("notifications/cancelled", Value::Null).body(notification.to_string());
        assert_eq!(post.send().unwrap().status(), 202);
        eventually(|| call.is_finished());
        assert_has(&call.join().unwrap(), &["was cancelled"]);
        assert_eq!(project.outcomes(&["--outcome", "cancelled"]).len(), done + 1);
    }
}

#[test]
fn on_stdio_the_refusal_of_an_oversized_message_has_its_id_wherever_that_stands() {
    let project = Project::fixture(&["echo"], "limits.message_bytes = 1000");
    let mut pipe = project.stdio("2025-11-25");
    for (id, size) in [(json!(7), 2000), (json!("late"), 3_000_000)] {
        let params = json!({ "name": "echo", "arguments": { "value": { "id": 0, "text": "\"".repeat(size) } } });
        pipe.send(json!({ "method": "tools/call", "params": params, "jsonrpc": "2.0", "id": id }));
        let reply = pipe.receive();
        assert_has(&reply["error"].to_string(), &["larger than the limit"]);
        assert_eq!(reply["id"], id);
    }
    ok(pipe.call("echo", json!({})));
}

/// `platform serve` after a line of `sh` that sets a limit.
fn serve_under(limit: &str, script: &str) -> (Project, Server) {
    let project = Project::manifest(
        "tools: [{ name: t, description: d, permission: use, command: { program: sh, args: [run.sh] } }]",
    )
    .with("run.sh", script);
    let line = format!("{limit} && exec \"$0\" serve --listen 127.0.0.1:0");
    let command =
        project.run_by("sh".into()).command(&["-c", &line, binary("platform").to_str().unwrap()]);
    (project, Server::start(command))
}

#[test]
fn the_soft_limit_on_descriptors_is_raised() {
    let (_project, server) = serve_under("ulimit -Sn 100 && ulimit -Hn 500", "ulimit -Sn");
    assert_eq!(ok(server.client().call("t", json!({}))), "500\n");
}

#[test]
fn idle_connections_leave_descriptors_for_calls_and_room_for_callers() {
    let (_project, server) = serve_under("ulimit -n 128", "echo ran");
    let _idle = Vec::from_iter((0..200).map(|_| TcpStream::connect(&server.address).unwrap()));
    assert_eq!(ok(server.client().call("t", json!({}))), "ran\n");
    assert!(!server.process.log().contains("cannot accept"), "{}", server.process.log());
}
