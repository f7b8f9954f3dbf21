//! Clients are told that the lists have changed.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

fn project() -> Project {
    Project::fixture(&["echo"], "exposed_prompts = ['test_prompt_with_arguments']")
}

/// The messages of a new subscription.
fn listen(client: &Client, notifications: Value) -> impl Iterator<Item = Value> + use<> {
    let response = client
        .post("subscriptions/listen", json!({ "notifications": notifications }))
        .send()
        .unwrap();
    let lines = BufReader::new(response).lines().map(Result::unwrap);
    lines.filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok())
}

#[test]
fn a_stream_is_told_of_what_it_asked_for_and_ends_with_the_server() {
    let project = project();
    let mut server = project.serve();
    let discovered = server.client().rpc("server/discover", json!({}));
    assert_eq!(discovered["result"]["capabilities"]["tools"], json!({ "listChanged": true }));
    let mut stream =
        listen(&server.client(), json!({ "toolsListChanged": true, "resourcesListChanged": true }));
    assert_eq!(
        stream.next().unwrap()["params"]["notifications"],
        json!({ "toolsListChanged": true })
    );

    for (old, new) in [("echo", "hang"), ("hang", "whoami")] {
        project.replace("platform.toml", old, new);
        server.process.reload();
        let told = stream.next().unwrap();
        assert_eq!(
            [&told["method"], &told["params"]["_meta"][SUBSCRIPTION]],
            [&json!("notifications/tools/list_changed"), &json!(1)]
        );
        assert_eq!(server.client().names(), [new]);
    }
    project.replace("platform.toml", "whoami", "no_such_tool");
    assert!(!server.process.try_reload());
    server.process.signal(Signal::TERM);
    assert_eq!(stream.next().unwrap()["result"]["resultType"], "complete");
    assert_eq!((stream.next(), server.process.exit_code()), (None, Some(0)));
}

#[test]
fn a_client_that_cannot_be_told_is_promised_nothing() {
    let project = project();
    let server = project.serve();
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let greeting = server.client().era("2025-11-25").rpc("initialize", hello);
    assert_eq!(greeting["result"]["capabilities"]["tools"], json!({}));
}

#[test]
fn a_stream_ends_with_its_key() {
    let project = project().configured(&(api_key("a", &["read"]) + &api_key("b", &["read"])));
    let server = project.serve();
    let [revoked, mut kept] = ["key-of-a", "key-of-b"].map(|key| {
        let mut stream = listen(&server.client().bearer(key), json!({ "toolsListChanged": true }));
        stream.next().unwrap();
        stream
    });
    project.replace("platform.toml", &api_key("a", &["read"]), "");
    for _ in 0..2 {
        server.process.reload();
        assert_eq!(kept.next().unwrap()["method"], "notifications/tools/list_changed");
    }
    let rest = Vec::from_iter(revoked.take(2));
    assert!(rest[1]["result"].is_object(), "{rest:?}");
}

#[test]
fn streams_are_bounded_for_each_caller_and_keep_no_generation_alive() {
    let mock = Mock::new("stateless", &[("answer", "")]).shared();
    let project = mock
        .project
        .run_by(binary("platform"))
        .configured(&(api_key("a", &["use"]) + &api_key("b", &["use"])));
    let server = project.serve();
    let [one, other] = ["key-of-a", "key-of-b"].map(|key| server.client().bearer(key));
    let wanted = json!({ "toolsListChanged": true });
    let open = |client: &Client, wanted: &Value| {
        let mut stream = listen(client, wanted.clone());
        (stream.next().unwrap(), stream)
    };
    let mut streams = Vec::from_iter((0..64).map(|_| open(&one, &wanted)));
    assert!(
        streams
            .iter()
            .all(|(first, _)| first["method"] == "notifications/subscriptions/acknowledged")
    );
    assert_has(&open(&one, &wanted).0.to_string(), &["Too many subscriptions"]);
    assert!(open(&other, &wanted).0["error"].is_null());
    assert_has(
        &open(&other, &json!({ "resourceSubscriptions": ["a".repeat(20_000)] })).0.to_string(),
        &["at most 16384 bytes"],
    );
    streams.pop();
    eventually(|| open(&one, &wanted).0["error"].is_null());

    project.replace("platform.toml", ",\"answer\"", "");
    server.process.reload();
    eventually(|| !is_running(&mock.started()[0]));
}

#[test]
fn on_stdio_a_handshake_is_told_unasked_and_a_list_that_empties_stays() {
    let project = project();
    let mut pipe = project.stdio("2025-11-25");
    assert_eq!(pipe.names(), ["echo"]);
    project.replace("platform.toml", "echo", "whoami");
    project.replace("platform.toml", "'test_prompt_with_arguments'", "");
    pipe.process.reload();
    assert_eq!(pipe.receive()["method"], "notifications/tools/list_changed");
    assert_eq!(pipe.receive()["method"], "notifications/prompts/list_changed");
    assert_eq!(pipe.names(), ["whoami"]);
    assert_eq!(pipe.reply_to_call("echo", json!({}))["error"]["message"], "Unknown tool");
    assert_eq!(pipe.rpc("prompts/list", json!({}))["result"]["prompts"], json!([]));
}

#[test]
fn on_stdio_the_latest_revision_is_told_only_if_it_listens() {
    let project = project();
    let mut pipe = Pipe::start(project.command(&["serve", "--stdio", "--watch"]), LATEST);
    assert_eq!(pipe.names(), ["echo"]);
    assert!(pipe.process.reload_after(|| project.replace("platform.toml", "echo", "hang")));
    assert_eq!(pipe.names(), ["hang"]);

    // As the very first request, too.
    for mut pipe in [pipe, project.stdio(LATEST)] {
        let mut asking = request(
            LATEST,
            "subscriptions/listen",
            json!({ "notifications": { "promptsListChanged": true } }),
        );
        asking["id"] = "s".into();
        pipe.send(asking);
        assert_eq!(pipe.receive()["method"], "notifications/subscriptions/acknowledged");
        pipe.process.reload();
        let told = pipe.receive();
        assert_eq!(
            [&told["method"], &told["params"]["_meta"][SUBSCRIPTION]],
            ["notifications/prompts/list_changed", "s"]
        );
        assert_eq!(pipe.names(), ["hang"]);
        drop(pipe.process.child.stdin.take());
        assert_eq!(pipe.process.exit_code(), Some(0));
    }
}

#[test]
fn on_stdio_an_answer_that_comes_after_a_revocation_runs_nothing() {
    let project = Project::fixture(&["effect"], "");
    project.replace("platform.toml", "issuer = 'local'", "issuer = 'local'\nconfirm = true");
    let mut pipe = Pipe::start(project.command(&["serve", "--stdio"]), LATEST);
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} }, "clientInfo": { "name": "t", "version": "1" } });
    pipe.send(request("2025-11-25", "initialize", hello));
    pipe.receive();
    pipe.send(request("2025-11-25", "tools/call", json!({ "name": "effect" })));
    let question = pipe.receive();
    assert_eq!(question["method"], "elicitation/create");
    project.replace("platform.toml", "[\"effect\"]", "[]");
    pipe.process.reload();
    assert_eq!(pipe.receive()["method"], "notifications/tools/list_changed");
    pipe.send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept", "content": { "confirm": true } } }));
    assert_eq!(pipe.receive()["error"]["message"], "Unknown tool");
    assert_eq!(project.read("effects"), "");
}
