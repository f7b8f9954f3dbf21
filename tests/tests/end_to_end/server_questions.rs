//! A server's questions, from servers and to clients of both eras.

use serde_json::{Value, json};

use crate::harness::*;

const SERVERS: [&str; 2] = ["handshake", "stateless"];
const DECLINED: &str = r#"{"action":"decline"}"#;
const ACCEPTED: &str = r#"{"action":"accept","content":{"colour":"red"}}"#;

fn asking(field: &str, schema: Value) -> Value {
    let form = json!({ "type": "object", "properties": { field: schema } });
    json!({ "question": { "message": "Which, ann@example.com?", "requestedSchema": form }, "amount": 60 })
}

fn colour() -> Value {
    asking("colour", json!({ "type": "string" }))
}

/// From a client that takes questions. With `asked`, it answers those.
fn round(client: &mut Client, arguments: &Value, asked: Option<&Value>) -> Value {
    let capabilities =
        json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    let mut params = json!({ "name": "ask", "arguments": arguments, "_meta": capabilities });
    if let Some(asked) = asked {
        params["requestState"] = asked["requestState"].clone();
        let keys = asked["inputRequests"].as_object().unwrap_or_else(|| panic!("{asked}")).keys();
        params["inputResponses"] =
            keys.map(|key| (key.clone(), ACCEPTED.parse::<Value>().unwrap())).collect();
    }
    let mut reply = client.rpc("tools/call", params);
    reply.get_mut("result").map(Value::take).unwrap_or(reply)
}

fn with_keys(project: Project) -> Project {
    let keys = ["ann", "bob", "cy"].map(|name| api_key(name, &["use"])).concat();
    project.configured(&format!("{keys}[host]\nstate_key = '{}'\n", "k".repeat(32)))
}

#[test]
fn a_question_reaches_its_caller_and_the_answer_its_server() {
    for era in SERVERS {
        let project = with_keys(Project::library(era, "reply: { redact: { patterns: [email] } }"));
        let server = project.serve();
        let mut ann = server.client_of("ann");
        let asked = round(&mut ann, &colour(), None);
        let question = &asked["inputRequests"]["relayed.0"]["params"];
        assert_eq!(question["message"], "The server `lib` asks: Which, [redacted]?", "{asked}");
        assert_eq!(question["requestedSchema"], colour()["question"]["requestedSchema"]);
        let of_another = round(&mut server.client_of("bob"), &colour(), Some(&asked));
        assert_has(&of_another["error"].to_string(), &["not for this call"]);
        assert_eq!(ok(round(&mut ann, &colour(), Some(&asked))), ACCEPTED);
        assert_eq!(
            project.outcomes(&["--subject", "ann"]),
            ["started", "input_required", "started", "succeeded"]
        );
        assert_eq!(
            project.asked_of_library("tools/call").len(),
            if era == "handshake" { 1 } else { 2 }
        );
    }
}

#[test]
fn a_client_of_2025_is_asked_over_stdio() {
    for era in SERVERS {
        let project = Project::library(era, "");
        let mut pipe = project.stdio(LATEST);
        let hello = json!({ "protocolVersion": ERAS[1], "capabilities": { "elicitation": {} }, "clientInfo": { "name": "test", "version": "1" } });
        pipe.send(request(ERAS[1], "initialize", hello));
        pipe.receive();
        pipe.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        pipe.send(request(ERAS[1], "tools/call", json!({ "name": "ask", "arguments": colour() })));
        let question = pipe.receive();
        assert_eq!(question["method"], "elicitation/create");
        pipe.send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": ACCEPTED.parse::<Value>().unwrap() }));
        assert_eq!(ok(pipe.receive()["result"].take()), ACCEPTED);
    }
}

#[test]
fn a_question_is_declined_if_it_is_for_a_secret_or_the_client_takes_none() {
    for era in SERVERS {
        let project = Project::library(era, "");
        let server = project.serve();
        let mut client = server.client();
        for arguments in [
            asking("password", json!({ "type": "string" })),
            asking("value", json!({ "type": "string", "title": "API key" })),
            asking("value", json!({ "type": "string", "format": "password" })),
            asking("nested", json!({ "type": "object" })),
            json!({ "question": { "mode": "url", "message": "Go", "url": "https://a.invalid" } }),
        ] {
            assert_eq!(ok(round(&mut client, &arguments, None)), DECLINED, "{arguments}");
        }
        assert_eq!(ok(client.call("ask", colour())), DECLINED);
        assert_eq!(ok(client.era(ERAS[1]).call("ask", colour())), DECLINED);
        eventually(|| server.process.log().contains("a field of it is secret-shaped"));
    }
}

#[test]
fn on_a_shared_server_a_question_that_could_be_anothers_is_declined() {
    let project = with_keys(Project::library("handshake", "shared: true"));
    project.replace("tools.yaml", "name: hang,", "name: hang, timeout: 100ms,");
    let server = project.serve();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| server.client_of(name));
    let asked = round(&mut ann, &colour(), None);
    assert_eq!(ok(round(&mut bob, &colour(), None)), DECLINED);
    assert_eq!(ok(round(&mut ann, &colour(), Some(&asked))), ACCEPTED);
    // The server may still work on a call that was given up.
    assert_has(&refused(ann.call("hang", json!({}))), &["timed out"]);
    eventually(|| !project.asked_of_library("notifications/cancelled").is_empty());
    assert_eq!(ok(round(&mut bob, &colour(), None)), DECLINED);
}

#[test]
fn a_parked_call_takes_one_answer_on_its_own_replica() {
    let project = with_keys(Project::library("handshake", ""));
    let [one, other] = [project.serve(), project.serve()];
    let mut ann = one.client_of("ann");
    let asked = round(&mut ann, &colour(), None);
    let elsewhere = refused(round(&mut other.client_of("ann"), &colour(), Some(&asked)));
    assert_has(&elsewhere, &["has not reached the server `lib`", "another replica"]);
    assert_eq!(ok(round(&mut ann, &colour(), Some(&asked))), ACCEPTED);
    assert_has(&refused(round(&mut ann, &colour(), Some(&asked))), &["has not reached the server"]);
    assert_eq!(project.asked_of_library("tools/call").len(), 1);
}

#[test]
fn parked_calls_are_bounded_and_keep_nobody_from_a_child() {
    let project = with_keys(Project::library("handshake", "max_instances: 1"));
    let server = project.serve();
    let mut ann = server.client_of("ann");
    let asked = Vec::from_iter((0..8).map(|_| round(&mut ann, &colour(), None)));
    assert!(asked.iter().all(|result| result["resultType"] == "input_required"), "{asked:?}");
    assert_eq!(ok(round(&mut ann, &colour(), None)), DECLINED);
    ok(server.client_of("bob").call("link", json!({})));
    assert_has(&refused(round(&mut ann, &colour(), Some(&asked[0]))), &["may have had its effect"]);
}

#[test]
fn a_question_that_nobody_answers_is_cancelled_at_its_server() {
    let project =
        Project::library("handshake", "").configured("[mcp.limits]\napproval_timeout = '300ms'\n");
    let server = project.serve();
    round(&mut server.client(), &colour(), None);
    eventually(|| project.read("lib/received").contains(r#""result":{"action":"cancel"}"#));
}

#[test]
fn a_server_can_be_told_that_nobody_answers() {
    for (keys, declared) in [("", json!({ "elicitation": {} })), ("questions: false", json!({}))] {
        let project = Project::library("handshake", keys);
        let asked = round(&mut project.serve().client(), &colour(), None);
        assert_eq!(asked["resultType"] == "input_required", keys.is_empty(), "{asked}");
        assert_eq!(project.asked_of_library("initialize")[0]["capabilities"], declared);
    }
}

#[test]
fn a_parked_call_keeps_its_child_from_being_idle() {
    let project = Project::library("handshake", "idle: 100ms");
    let server = project.serve();
    let mut client = server.client();
    let asked = round(&mut client, &colour(), None);
    std::thread::sleep(std::time::Duration::from_millis(400));
    assert_eq!(ok(round(&mut client, &colour(), Some(&asked))), ACCEPTED);
}

#[test]
fn a_client_cannot_read_the_state_of_a_server() {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

    let project = Project::library("stateless", "");
    let asked = round(&mut project.serve().client(), &colour(), None);
    let payload = asked["requestState"].as_str().unwrap()[1..].split('.').next().unwrap();
    let payload = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap();
    assert!(payload.contains("relayed") && !payload.contains("its own"), "{payload}");
}

#[test]
fn an_answer_is_under_the_flow_rules_as_they_stand_when_it_comes() {
    for (era, more) in [(SERVERS[0], ""), (SERVERS[0], "confirm = true\n"), (SERVERS[1], "")] {
        let flow = format!(
            "[[permissions.flows]]\nname = 'leak'\nfrom = ['private']\nto = 'outside'\n{more}"
        );
        let budget =
            "[[permissions.budgets]]\nname = 'asking'\ntools = ['ask']\nlimit = 9\nwithin = '1h'\n";
        let project =
            with_keys(Project::library(era, "reads: [], writes: []")).configured(&(flow + budget));
        project.replace("tools.yaml", "name: ask,", "name: ask, writes: [outside],");
        project.replace("tools.yaml", "name: link,", "name: link, reads: [private],");
        project.replace(
            "tools.yaml",
            "servers:",
            "labels: { private: Private, outside: Outside }\nservers:",
        );
        let server = project.serve();
        let mut ann = server.client_of("ann");
        let asked = round(&mut ann, &colour(), None);
        ok(ann.call("link", json!({})));
        assert_has(&refused(round(&mut ann, &colour(), Some(&asked))), &["Denied"]);
        assert_has(&project.run(&["callers", "list"]).success(), &["1 of 9"]);
        assert!(!project.read("lib/received").contains("accept"));
    }
}

#[test]
fn a_call_with_a_question_is_charged_once_and_approved_once() {
    for era in SERVERS {
        let budget = "[[permissions.budgets]]\nname = 'asking'\ntools = ['ask']\nsum = 'amount'\nlimit = 100\nwithin = '1h'\n";
        let project = with_keys(Project::library(era, "")).configured(budget);
        project.replace(
            "platform.toml",
            "subject = 'bob'\npermissions",
            "subject = 'bob'\nconfirm = true\npermissions",
        );
        let server = project.serve();
        let [mut ann, mut bob] = ["ann", "bob"].map(|name| server.client_of(name));
        let asked = round(&mut ann, &colour(), None);
        assert_eq!(ok(round(&mut ann, &colour(), Some(&asked))), ACCEPTED);
        assert_has(&refused(round(&mut ann, &colour(), None)), &["asking", "40"]);
        refused(round(&mut ann, &colour(), Some(&asked)));

        // A question that is never answered has cost its call too.
        let mut cy = server.client_of("cy");
        assert_eq!(round(&mut cy, &colour(), None)["resultType"], "input_required");
        assert_has(&refused(round(&mut cy, &colour(), None)), &["asking", "40"]);

        let confirmation = round(&mut bob, &colour(), None);
        assert!(confirmation["inputRequests"]["confirmation"].is_object(), "{confirmation}");
        let asked = round(&mut bob, &colour(), Some(&confirmation));
        assert_eq!(ok(round(&mut bob, &colour(), Some(&asked))), ACCEPTED);
        refused(round(&mut bob, &colour(), Some(&asked)));
    }
}
