//! A server that says no is not asked again and again, and the model learns whether to try again.

use std::{
    sync::{Arc, Mutex},
    thread::sleep,
    time::Duration,
};

use serde_json::json;

use crate::harness::*;

/// Long enough for many retries, were there any.
const A_WHILE: Duration = Duration::from_secs(3);

/// A status and its header lines.
type Refusal = Arc<Mutex<Option<(u16, &'static str)>>>;

/// While the refusal is set, it answers every request with that.
fn refusing() -> (Api, Refusal) {
    let refusal = Refusal::default();
    let current = refusal.clone();
    let api = Api::mcp(move |_| {
        let (status, headers) = (*current.lock().unwrap())?;
        Some(Reply::Whole(status, headers.to_owned(), Vec::new()))
    });
    (api, refusal)
}

fn issuer(expires_in: u32) -> (Api, String) {
    let issuer = Api::new(move |_| {
        Reply::json(&json!({ "access_token": "fetched", "expires_in": expires_in }))
    });
    let grant = format!("token_url: '{}', client_id: gate, client_secret: s3cret", issuer.url);
    (issuer, format!("auth: {{ client_credentials: {{ {grant} }} }}"))
}

#[test]
fn a_refused_token_is_replaced_once_and_then_the_server_waits_for_a_caller() {
    let ((api, refusal), (issuer, auth)) = (refusing(), issuer(3600));
    let project = Project::in_front_of(&api.url, &format!("shared: true, {auth}"), &["t"]);
    let (tokens, requests) = (issuer.received().len(), api.received().len());
    *refusal.lock().unwrap() = Some((401, ""));
    let server = project.serve();
    sleep(A_WHILE);
    assert_eq!((issuer.received().len() - tokens, api.received().len() - requests), (2, 2));
    for _ in 0..5 {
        let told = refused(server.client().call("t", json!({})));
        assert!(told.contains("does not take the gate's credential") && !told.contains("Retry"));
    }
    assert_eq!(issuer.received().len() - tokens, 2);
    assert_has(&server.process.log(), &["HTTP 401 Unauthorized; check its credential"]);

    *refusal.lock().unwrap() = None;
    eventually(|| server.client().call("t", json!({}))["isError"] == false);
}

#[test]
fn no_token_is_fetched_to_look_at_a_server_that_nobody_calls() {
    let (issuer, auth) = issuer(1);
    // Each stream ends at once, which is a reason to resume it, and then to look.
    let api = Api::mcp(|request| {
        request
            .line
            .starts_with("GET")
            .then(|| Reply::typed(200, "text/event-stream", "id: 1\nretry: 100\ndata:\n\n"))
    });
    let project = Project::in_front_of(&api.url, &auth, &["t"]);
    let server = project.serve();
    sleep(A_WHILE);
    let tokens = issuer.received().len();
    sleep(2 * A_WHILE);
    assert_eq!(issuer.received().len(), tokens);
    assert_eq!(ok(server.client().call("t", json!({}))), "done");
    assert_eq!(api.asked("initialize").len(), 2, "one for the pin, and one session since");
}

#[test]
fn a_refused_call_costs_one_request_and_the_session_is_kept() {
    let (api, refusal) = refusing();
    let project = Project::in_front_of(&api.url, "shared: true", &["t"]);
    let server = project.serve();
    let mut client = server.client();
    eventually(|| api.received().iter().any(|request| request.line.starts_with("GET")));
    let before = api.received().len();
    let scope = "WWW-Authenticate: Bearer error=\"insufficient_scope\"\r\n";
    for (status, headers, words, outcome, may_retry) in [
        (413, "", "too large", "invalid_arguments", false),
        (403, scope, "insufficient_scope", "failed", false),
        (503, "", "may have had its effect", "failed", false),
        (429, "", "did not run", "unavailable", true),
        (429, "Retry-After: 600\r\n", "Retry in 600 s", "unavailable", true),
    ] {
        *refusal.lock().unwrap() = Some((status, headers));
        let told = refused(client.call("t", json!({})));
        assert!(told.contains(words) && told.contains("Retry") == may_retry, "{told}");
        assert_eq!(project.outcomes(&[]).last().unwrap(), outcome);
    }
    assert_has(&refused(client.call("t", json!({}))), &["Retry in"]);
    sleep(A_WHILE);
    assert_eq!(api.received().len() - before, 5);
}

#[test]
fn a_session_outlasts_a_list_that_fails_for_a_while() {
    for (status, headers) in [(503, ""), (429, "Retry-After: 1\r\n"), (502, "")] {
        let (api, refusal) = refusing();
        let project = Project::in_front_of(&api.url, "shared: true", &["t"]);
        let server = project.serve();
        // After this failure the gate asks for the list.
        *refusal.lock().unwrap() = Some((500, ""));
        refused(server.client().call("t", json!({})));
        *refusal.lock().unwrap() = Some((status, headers));
        let lists = api.asked("tools/list").len();
        eventually(|| api.asked("tools/list").len() > lists + 1);
        *refusal.lock().unwrap() = None;
        eventually(|| server.client().call("t", json!({}))["isError"] == false);
        assert_eq!(api.asked("initialize").len(), 2, "{status}");
    }
}

#[test]
fn a_session_that_is_forgotten_with_a_400_is_begun_anew() {
    let forgotten = Arc::new(Mutex::new(String::new()));
    let id = forgotten.clone();
    let api = Api::mcp(move |request| {
        let is_forgotten = request.headers.get("mcp-session-id") == Some(&id.lock().unwrap());
        (is_forgotten && request.line.starts_with("POST")).then(|| Reply::empty(400))
    });
    let project = Project::in_front_of(&api.url, "", &["t"]);
    let server = project.serve();
    "1".clone_into(&mut forgotten.lock().unwrap());
    assert_has(&refused(server.client().call("t", json!({}))), &["did not run. Retry shortly"]);
    eventually(|| server.client().call("t", json!({}))["isError"] == false);
}

#[test]
fn a_redirect_to_the_same_path_with_a_slash_is_followed_once() {
    let api = Api::mcp(|request| {
        let moved = || Reply::Whole(307, "Location: /mcp/\r\n".to_owned(), Vec::new());
        request.line.ends_with(" /mcp").then(moved)
    });
    let project = Project::in_front_of(&format!("{}/mcp", api.url), "", &["t"]);
    assert_eq!(ok(project.call("t", json!({}))), "done");
    assert_eq!(api.asked("tools/call").len(), 1);
}
