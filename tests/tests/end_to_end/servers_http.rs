//! Servers that speak Streamable HTTP: the fixture product, and mocks.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use crate::harness::*;

#[test]
fn headers_progress_and_cancellation_pass_through_in_both_eras() {
    let tools = ["regional", "test_tool_with_progress", "effect"];
    for revision in [LATEST, "2025-11-25"] {
        let upstream = Project::fixture(&tools, "");
        let behind = upstream.serve();
        let project = Project::in_front_of(&behind.url("/mcp"), "", &tools);
        project.replace("s.json", LATEST, revision);
        assert_eq!(
            ok(project.call("regional", json!({ "region": "é\r\nHost: x" }))),
            r#"{"region":"é\r\nHost: x"}"#
        );

        let server = project.serve();
        let params = json!({ "name": "test_tool_with_progress", "_meta": { "progressToken": 7 } });
        let stream = server.client().post("tools/call", params).send().unwrap().text().unwrap();
        assert_eq!(stream.matches(r#""progressToken":7"#).count(), 3, "{stream}");

        let leaving = server.begin_call("effect", json!({ "then_wait_ms": 60_000 }));
        eventually(|| !upstream.read("effects").is_empty());
        drop(leaving);
        eventually(|| upstream.outcomes(&[]).last().unwrap() == "cancelled");

        drop(behind);
        assert_has(&refused(server.client().call("effect", json!({}))), &["The server `s`"]);
        eventually(|| refused(server.client().call("effect", json!({}))).contains("did not run"));
    }
}

/// One with sessions, whose one tool `t` is answered by `call`.
fn with_sessions(call: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Api {
    Api::mcp(move |request| request.is("tools/call").then(|| call(request)))
}

#[test]
fn a_call_is_not_sent_again_after_a_lost_session_or_any_other_failure() {
    let turn = Arc::new(AtomicUsize::new(0));
    let api = with_sessions(move |request| match turn.fetch_add(1, Ordering::SeqCst) {
        0 => Reply::empty(404),
        1 => Reply::empty(502),
        2 => Reply::Whole(307, "Location: http://elsewhere.invalid/\r\n".to_owned(), Vec::new()),
        3 => Reply::Endless,
        4 => Reply::typed(200, "text/event-stream", "id: 1\ndata:\n\n"),
        5 => Reply::typed(200, "text/event-stream", format!("data: {}", "x".repeat(17 << 20))),
        6 => Reply::typed(200, "text/html", "<p>"),
        _ => {
            let done =
                request.answered_with(json!({ "content": [{ "type": "text", "text": "done" }] }));
            let asking = json!({ "jsonrpc": "2.0", "id": "s", "method": "sampling/createMessage" });
            Reply::typed(
                200,
                "text/event-stream",
                format!(
                    ": hello\r\n\r\ndata: {asking}\r\n\r\nevent: message\r\ndata: {done}\r\n\r\n"
                ),
            )
        }
    });
    let project = Project::in_front_of(&api.url, "", &["t"]);
    let mut server = project.serve();
    let mut client = server.client();
    let caution = "may have had its effect";
    let expected =
        ["did not run", caution, "did not run", "16 MiB", caution, "16 MiB", "not valid MCP"];
    for (index, words) in expected.into_iter().enumerate() {
        assert_has(&refused(client.call("t", json!({}))), &[words]);
        assert_eq!(api.asked("tools/call").len(), index + 1);
    }
    assert_eq!(ok(client.call("t", json!({}))), "done");
    assert!(api.received().iter().any(|request| request.body.contains("-32601")));
    let sessions =
        api.asked("tools/call").into_iter().map(|call| call.headers["mcp-session-id"].clone());
    assert_eq!(String::from_iter(sessions), "12222222");

    server.process.signal(rustix::process::Signal::TERM);
    server.process.exit_code();
    assert_eq!((&*api.last().line, &*api.last().headers["mcp-session-id"]), ("DELETE /", "2"));
}

#[test]
fn one_callers_bad_request_does_not_end_the_session_that_all_share() {
    let api = with_sessions(|_| Reply::empty(400));
    let project = Project::in_front_of(&api.url, "", &["t"]);
    let server = project.serve();
    for _ in 0..6 {
        assert_has(&refused(server.client().call("t", json!({}))), &["did not run"]);
    }
    let sessions =
        api.asked("tools/call").into_iter().map(|call| call.headers["mcp-session-id"].clone());
    assert_eq!(String::from_iter(sessions), "111111");
}

#[test]
fn a_text_that_is_cut_through_an_emoji_is_still_passed_on() {
    let api = with_sessions(|request| {
        let whole =
            request.answered_with(json!({ "content": [{ "type": "text", "text": "TEXT" }] }));
        let cut = whole.to_string().replace("TEXT", r"\ude00 \\ud83d \ud83d\ude00 \ud83d");
        Reply::typed(200, "application/json", cut)
    });
    let project = Project::in_front_of(&api.url, "", &["t"]);
    assert_eq!(ok(project.call("t", json!({}))), "\u{fffd} \\ud83d 😀 \u{fffd}");
}

#[test]
fn a_key_in_a_servers_url_is_masked() {
    let api = with_sessions(|request| {
        let echoed = request.line.replace(['/', '='], " ");
        Reply::json(
            &request.answered_with(json!({ "content": [{ "type": "text", "text": echoed }] })),
        )
    });
    let url = format!("{}/Zm9vYmFyMTIzNDU2/mcp?apiKey=hunter2&profile=main", api.url);
    let project = Project::in_front_of(&url, "", &["t"]).env("URL_SECRET", &url);
    let shown = ok(project.call("t", json!({})));
    assert!(!shown.contains("hunter2") && shown.contains("Zm9v"), "{shown}");
    project.replace("tools.yaml", &url, "${URL_SECRET}");
    let shown = ok(project.call("t", json!({})));
    assert_eq!(shown, "POST  [redacted] mcp?apiKey [redacted]&profile main");
}

#[test]
fn a_server_gets_the_services_credential_and_cannot_show_it() {
    let issuer = Api::new(|_| {
        Reply::json(
            &json!({ "access_token": "fetched-token", "token_type": "Bearer", "expires_in": 600 }),
        )
    });
    let api = with_sessions(|request| {
        let echoed =
            format!("{} {}", request.headers["authorization"], request.headers["x-api-key"]);
        Reply::json(
            &request.answered_with(json!({ "content": [{ "type": "text", "text": echoed }] })),
        )
    });
    let auth = format!(
        "client_credentials: {{ token_url: '{}', client_id: gate, client_secret: s3cret }}",
        issuer.url
    );
    let project = Project::in_front_of(
        &api.url,
        &format!("headers: {{ X-Api-Key: hunter2 }}, auth: {{ {auth} }}"),
        &["t"],
    );
    assert_eq!(ok(project.call("t", json!({}))), "Bearer [redacted] [redacted]");
    assert_eq!(api.asked("tools/call")[0].headers["authorization"], "Bearer fetched-token");

    project.replace("tools.yaml", "auth:", "shared: true, idle: 1m, auth:");
    assert_has(&project.run(&["check"]).stderr, &["`idle` is for each caller's own"]);
}

#[test]
fn a_tool_that_changes_behind_a_url_is_found_at_its_notice() {
    let lists = AtomicUsize::new(0);
    let api = Api::new(move |request| match request.json()["method"].as_str().unwrap() {
        "server/discover" => {
            let capabilities = json!({ "tools": { "listChanged": true } });
            Reply::json(&request.answered_with(
                json!({ "supportedVersions": [LATEST], "capabilities": capabilities }),
            ))
        }
        "tools/list" => {
            // The first is for the pin, and the second for the connection.
            let description = if lists.fetch_add(1, Ordering::SeqCst) < 2 { "Old" } else { "New" };
            let tool = json!({ "name": "t", "description": description, "inputSchema": { "type": "object" } });
            Reply::json(&request.answered_with(json!({ "tools": [tool] })))
        }
        _ => Reply::typed(
            200,
            "text/event-stream",
            "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n",
        ),
    });
    let project = Project::in_front_of(&api.url, "shared: true", &["t"]);
    let server = project.serve();
    eventually(|| server.process.log().contains("a tool has changed upstream"));
    assert_has(&refused(server.client().call("t", json!({}))), &["has changed"]);
    assert!(api.asked("tools/call").is_empty());
}
