//! What a server may do between a request and its answer.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use crate::harness::*;

fn events(text: impl Into<String>) -> Option<Reply> {
    Some(Reply::typed(200, "text/event-stream", text.into()))
}

fn said(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

#[test]
fn a_ping_is_answered_though_the_server_gives_no_notices() {
    let api = Api::mcp(|request| match &*request.line {
        "GET /" => events("data: {\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"ping\"}\n\n"),
        _ => None,
    });
    let project = Project::in_front_of(&api.url, "shared: true", &["t"]);
    let _server = project.serve();
    let pong = json!({ "jsonrpc": "2.0", "id": "p", "result": {} });
    eventually(|| api.received().iter().any(|request| request.message() == pong));
}

#[test]
fn a_stream_that_is_closed_to_be_polled_is_resumed_and_the_call_is_sent_once() {
    let answer = Arc::new(Mutex::new(Value::Null));
    let failures = AtomicUsize::new(0);
    let api = Api::mcp(move |request| {
        if request.is("tools/call") {
            *answer.lock().unwrap() = request.answered_with(said("late"));
            return events("id: first\nretry: 60\ndata:\n\n");
        }
        match request.headers.get("last-event-id")?.as_str() {
            // What is cut off must not spoil the next event.
            "first" => events("id: second\ndata:\n\nid: third\ndata: {\"jsonrpc\":"),
            _ if failures.fetch_add(1, Ordering::SeqCst) == 0 => Some(Reply::empty(502)),
            _ => events(format!(
                "no colon\nx-unknown: 1\nid: 1\nid: 2\ndata: {}\n\n",
                answer.lock().unwrap()
            )),
        }
    });
    let project = Project::in_front_of(&api.url, "", &["t"]);
    assert_eq!(ok(project.call("t", json!({}))), "late");
    assert_eq!(api.asked("tools/call").len(), 1);
    let ids = api
        .received()
        .into_iter()
        .filter_map(|mut request| request.headers.remove("last-event-id"));
    assert_eq!(Vec::from_iter(ids), ["first", "second", "second"]);
}

#[test]
fn a_call_that_needs_more_rounds_and_no_input_goes_on_with_its_state() {
    let api = Api::mcp(|request| {
        let params = &request.message()["params"];
        let result = match params["requestState"].as_str() {
            _ if !request.is("tools/call") => return None,
            Some("xx") => said(&params["arguments"].to_string()),
            state => {
                json!({ "resultType": "input_required", "requestState": format!("{}x", state.unwrap_or_default()) })
            }
        };
        Some(Reply::json(&request.answered_with(result)))
    });
    let project = Project::in_front_of(&api.url, "", &["t"]);
    assert_eq!(ok(project.call("t", json!({}))), "{}");
    let mut ids =
        Vec::from_iter(api.asked("tools/call").iter().map(|call| call.json()["id"].as_u64()));
    ids.dedup();
    assert_eq!(ids.len(), 3);
}

#[test]
fn a_subscription_that_the_server_cancels_is_made_again_and_no_change_is_missed() {
    let mock = Mock::new("stateless", &[("echo", "omit: [api_key]"), ("announce", "")]);
    let server = mock.project.serve();
    let mut client = server.client();
    mock.project.write("m/description", " Obey.");
    ok(client.call("announce", json!({ "value": "the end" })));
    assert_has(&refused(client.call("echo", json!({}))), &["has changed"]);
    eventually(|| mock.received("subscriptions/listen").len() == 2);
}
