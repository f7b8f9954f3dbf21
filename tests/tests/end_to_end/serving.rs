//! The transports, the limits and shutdown.

use std::io::Read;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn both_transports_list_the_same_sorted_tools_in_every_era() {
    let project = Project::fixture(
        &["whoami", "echo", "test_multiple_content_types"],
        "instructions = 'Mind ${HOME}.'",
    );
    let server = project.serve();
    let printed = project.run(&["tools", "--format", "json"]).json();
    for revision in ERAS {
        let (mut pipe, mut client) = (project.stdio(revision), server.client().era(revision));
        let listing = client.rpc("tools/list", json!({}));
        assert_eq!(listing, pipe.rpc("tools/list", json!({})));
        assert_eq!(listing["result"]["tools"], printed["tools"]);
        assert_eq!(
            listing["result"]["cacheScope"].as_str(),
            (revision == LATEST).then_some("private")
        );
        assert_eq!(client.names(), ["echo", "test_multiple_content_types", "whoami"]);
        assert_eq!(
            [ok(client.call("whoami", json!({}))), ok(pipe.call("whoami", json!({})))],
            ["anonymous:anonymous", "local:local"]
        );
        let mixed = client.call("test_multiple_content_types", json!({}));
        assert_eq!(
            mixed["content"],
            project.call("test_multiple_content_types", json!({}))["content"]
        );
    }
    let discovered = server.client().rpc("server/discover", json!({}))["result"].take();
    assert_eq!(discovered["instructions"], "Mind ${HOME}.");
    assert_eq!(
        discovered["supportedVersions"],
        json!(["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"])
    );
}

#[test]
fn an_id_that_looks_like_an_empty_listing_stays_an_id() {
    let project = Project::fixture(&["echo"], "");
    let (server, id) = (project.serve(), r#""tools":[]"#);
    let message = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list" });
    let body = server
        .client()
        .era("2025-11-25")
        .post("", json!({}))
        .body(message.to_string())
        .send()
        .unwrap()
        .text()
        .unwrap();
    let reply: Value = serde_json::from_str(&body).unwrap();
    assert_eq!((&reply["id"], &reply["result"]["tools"][0]["name"]), (&json!(id), &json!("echo")));
}

#[test]
fn progress_reaches_a_client_that_asks_and_only_ever_grows() {
    let project = Project::fixture(&["test_tool_with_progress"], "");
    let params = json!({ "name": "test_tool_with_progress", "_meta": { "progressToken": "p" } });
    let mut pipe = project.stdio(LATEST);
    pipe.send(request(LATEST, "tools/call", params.clone()));
    let over_stdio = [(); 4].map(|()| pipe.receive());
    let server = project.serve();
    let stream = server.client().post("tools/call", params).send().unwrap().text().unwrap();
    let events = stream
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(Vec::from_iter(events), over_stdio);
    assert_eq!(
        over_stdio.each_ref().map(|message| message["params"]["progress"].as_f64()),
        [Some(0.0), Some(50.0), Some(100.0), None]
    );
}

#[test]
fn a_client_that_accepts_no_stream_gets_json_and_no_progress() {
    let project = Project::fixture(&["test_tool_with_progress"], "");
    let server = project.serve();
    let params = json!({ "name": "test_tool_with_progress", "_meta": { "progressToken": 1 } });
    for (accept, status) in
        [(Some("application/json"), 200), (Some("*/*"), 200), (None, 200), (Some("text/html"), 406)]
    {
        for (method, params) in [("tools/call", params.clone()), ("tools/list", json!({}))] {
            let client = server.client();
            let mut request = client.post(method, params).build().unwrap();
            request.headers_mut().remove("accept");
            if let Some(accept) = accept {
                request.headers_mut().insert("accept", accept.parse().unwrap());
            }
            let response = client.http.execute(request).unwrap();
            assert_eq!(response.status(), status, "{accept:?}");
            let reply = serde_json::from_str::<serde_json::Value>(&response.text().unwrap());
            assert_eq!(reply.is_ok_and(|reply| reply["result"].is_object()), status == 200);
        }
    }
}

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_route() {
    let project =
        Project::fixture(&["echo"], "[host]\nallowed_origins = ['https://App.example.com:443']");
    let server = project.serve();
    for (name, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "evil.example", 403),
        ("host", "localhost.evil.example", 403),
        ("host", "10.0.0.1", 403),
        ("origin", "http://localhost:3000", 200),
        ("origin", "http://[::1]", 200),
        ("origin", "https://app.example.com", 200),
        ("origin", "http://app.example.com", 403),
        ("origin", "https://app.example.com:8443", 403),
        ("origin", "http://127.0.0.1.evil.example", 403),
        ("origin", "null", 403),
    ] {
        assert_eq!(server.client().header(name, value).status(), status, "{value}");
        assert_eq!(
            server
                .client()
                .http
                .get(server.url("/health/live"))
                .header(name, value)
                .send()
                .unwrap()
                .status(),
            status
        );
    }
    let preflight = server
        .client()
        .http
        .request(reqwest::Method::OPTIONS, server.url("/mcp"))
        .header("origin", "https://app.example.com");
    let allowed = preflight.header("access-control-request-headers", "mcp-method").send().unwrap();
    assert_eq!(allowed.headers()["access-control-allow-headers"], "mcp-method");
    assert_eq!(
        server.get("/health/ready"),
        (200, json!({ "status": "healthy", "checks": [{ "name": "audit", "status": "healthy" }] }))
    );
}

#[test]
fn a_panic_and_a_timeout_are_results_and_the_server_carries_on() {
    let project = Project::fixture(&["panic", "hang", "whoami"], "limits.timeout = '300ms'");
    let server = project.serve();
    for wire in [&mut server.client() as &mut dyn Wire, &mut project.stdio(LATEST)] {
        assert_has(&refused(wire.call("panic", json!({}))), &["internal error"]);
        assert_has(&refused(wire.call("hang", json!({}))), &["timed out after 300ms"]);
        ok(wire.call("whoami", json!({})));
    }
    assert_eq!(project.outcomes(&[]), ["failed", "timed_out", "succeeded"].repeat(2));
}

#[test]
fn leaving_or_cancelling_ends_a_call_and_is_recorded() {
    let project = Project::fixture(&["effect"], "");
    let (server, slow) = (project.serve(), json!({ "then_wait_ms": 600_000 }));
    let connection = server.begin_call("effect", slow.clone());
    eventually(|| project.read("effects").lines().count() == 1);
    drop(connection);
    eventually(|| project.outcomes(&[]) == ["started", "cancelled"]);

    let mut pipe = project.stdio(LATEST);
    pipe.send(request(LATEST, "tools/call", json!({ "name": "effect", "arguments": slow })));
    eventually(|| project.read("effects").lines().count() == 2);
    pipe.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }));
    eventually(|| project.outcomes(&["--issuer", "local"]) == ["started", "cancelled"]);
}

#[test]
fn a_signal_drains_running_calls_on_both_transports() {
    for signal in [Signal::TERM, Signal::INT] {
        let project = Project::fixture(&["effect"], "");
        let (mut server, mut pipe, slow) =
            (project.serve(), project.stdio(LATEST), json!({ "then_wait_ms": 700 }));
        let mut connection = server.begin_call("effect", slow.clone());
        pipe.send(request(LATEST, "tools/call", json!({ "name": "effect", "arguments": slow })));
        eventually(|| project.read("effects").lines().count() == 2);
        server.process.signal(signal);
        pipe.process.signal(signal);
        assert_has(&std::io::read_to_string(&mut connection).unwrap(), &[r#""isError":false"#]);
        ok(pipe.receive()["result"].take());
        assert_eq!([server.process.exit_code(), pipe.process.exit_code()], [Some(0); 2]);
        assert_eq!(project.outcomes(&["--outcome", "succeeded"]).len(), 2);
    }
}

#[test]
fn a_call_that_outlasts_the_drain_is_cancelled_and_recorded() {
    let project = Project::fixture(&["effect"], "[host]\nshutdown_timeout = '100ms'");
    let mut server = project.serve();
    let mut connection = server.begin_call("effect", json!({ "then_wait_ms": 600_000 }));
    eventually(|| !project.read("effects").is_empty());
    server.process.signal(Signal::TERM);
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert_has(&answer, &["was cancelled"]);
    assert_eq!(
        (server.process.exit_code(), project.outcomes(&[])),
        (Some(0), vec!["started".into(), "cancelled".into()])
    );
}

#[test]
fn a_mounted_host_drains_for_no_longer_than_its_shutdown_timeout() {
    let project = Project::fixture(&["effect"], "[host]\nshutdown_timeout = '100ms'")
        .configured(&api_key("a", &["write"]));
    let mut server = Server::start(project.command(&["mounted"]));
    let client = server.client().bearer("key-of-a");
    let call =
        std::thread::spawn(move || client.try_call("effect", json!({ "then_wait_ms": 600_000 })));
    eventually(|| !project.read("effects").is_empty());
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.exit_code(), Some(0));
    assert_has(&refused(call.join().unwrap().unwrap()), &["was cancelled"]);
    assert_eq!(project.outcomes(&[]), ["started", "cancelled"]);
}

#[test]
fn ctrl_c_cancels_the_call_command() {
    let project = Project::fixture(&["effect"], "[host]\nshutdown_timeout = '10m'");
    let mut call =
        Process::start(project.command(&["call", "effect", r#"{"then_wait_ms": 600000}"#]));
    eventually(|| !project.read("effects").is_empty());
    call.signal(Signal::INT);
    assert_eq!(call.exit_code(), Some(1));
    assert_eq!(project.outcomes(&[]), ["started", "cancelled"]);
}

#[test]
fn stdio_ends_with_its_input_after_answering() {
    let project = Project::fixture(&["effect"], "");
    let mut pipe = project.stdio(LATEST);
    let call = request(
        LATEST,
        "tools/call",
        json!({ "name": "effect", "arguments": { "then_wait_ms": 200 } }),
    );
    pipe.write(format!("\u{feff}\r\n{call}\r\n").as_bytes());
    pipe.process.child.stdin.take();
    ok(pipe.receive()["result"].take());
    assert_eq!(pipe.process.exit_code(), Some(0));
}

#[test]
fn each_caller_has_a_rate_and_refusals_are_coalesced() {
    let project = Project::fixture(&["whoami"], "limits.calls_per_second = 1")
        .configured(&(api_key("a", &["read"]) + &api_key("b", &["read"])));
    let server = project.serve();
    let mut eager = server.client().bearer("key-of-a");
    let limited =
        (0..60).filter(|_| text(&eager.call("whoami", json!({}))).contains("Rate limit")).count();
    ok(server.client().bearer("key-of-b").call("whoami", json!({})));
    let recorded = project.outcomes(&["--outcome", "rate_limited"]).len();
    assert!(0 < recorded && recorded < limited, "{recorded} records of {limited} refusals");
}

#[test]
fn calls_beyond_the_concurrent_limit_are_refused_until_one_ends() {
    let project = Project::fixture(&["effect", "whoami"], "limits.concurrent_calls = 1");
    let server = project.serve();
    let running = server.begin_call("effect", json!({ "then_wait_ms": 600_000 }));
    eventually(|| !project.read("effects").is_empty());
    assert_has(&refused(server.client().call("whoami", json!({}))), &["concurrent calls", "Retry"]);
    drop(running);
    eventually(|| server.client().call("whoami", json!({}))["isError"] == false);
}

#[test]
fn message_limits_can_be_set_and_hold_on_both_transports() {
    let project = Project::fixture(
        &["echo"],
        "limits = { message_bytes = 2000, message_values = 50, read_timeout = '300ms' }",
    );
    let (server, mut pipe) = (project.serve(), project.stdio(LATEST));
    for wire in [&mut server.client() as &mut dyn Wire, &mut pipe] {
        assert_has(
            &wire.reply_to_call("echo", json!({ "value": "x".repeat(2000) }))["error"].to_string(),
            &["2000 bytes"],
        );
        let many = wire.reply_to_call("echo", json!({ "value": vec![0; 50] }));
        assert_has(&many.to_string(), &["50 JSON values", r#""id":1"#]);
        ok(wire.call("echo", json!({ "value": vec![0; 20] })));
    }
    assert_has(
        &std::io::read_to_string(server.begin(100, b"{")).unwrap(),
        &["408", "within 300ms"],
    );
    pipe.write(b"{\"id\": 7, ");
    assert_has(&pipe.receive().to_string(), &["within 300ms", r#""id":7"#]);
    pipe.write(b"the rest of that line\n");
    assert_eq!(pipe.names(), ["echo"]);
}

#[test]
fn a_caller_is_authenticated_before_the_body_is_read() {
    let project = Project::fixture(&["echo"], "limits.read_timeout = '10m'")
        .configured(&api_key("a", &["read"]));
    let (server, mut status) = (project.serve(), [0; 12]);
    server.begin(1000, b"").read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 401");
}

#[test]
fn a_taken_port_fails_startup_with_a_remedy() {
    let project = Project::fixture(&[], "");
    let server = project.serve();
    let ran = project.run(&["serve", "--listen", &server.address]);
    assert_eq!(ran.code, 1);
    assert_has(&ran.stderr, &["[start_failed]", "--listen"]);
}

mod heavy {
    use super::*;

    #[test]
    #[ignore = "takes over half a minute: see tests/README.md"]
    fn by_default_the_drain_lasts_as_long_as_a_call_may() {
        let project = Project::fixture(&["effect"], "");
        let mut server = project.serve();
        let connection = server.begin_call("effect", json!({ "then_wait_ms": 33_000 }));
        eventually(|| !project.read("effects").is_empty());
        server.process.signal(Signal::TERM);
        assert_has(&std::io::read_to_string(connection).unwrap(), &[r#""isError":false"#]);
        assert_eq!(server.process.exit_code(), Some(0));
    }
}
