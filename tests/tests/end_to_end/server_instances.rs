//! A child or a session for each caller.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

fn id_of(client: &mut Client) -> String {
    ok(client.probe("server", &["id"]))
}

#[test]
fn one_caller_never_sees_what_another_left_unless_the_server_is_shared() {
    for (keys, seen_by_bob) in [("", ""), ("shared: true", "of ann")] {
        let project = Project::probed("", keys);
        let server = project.serve();
        let [mut ann, mut bob] = ["ann", "bob"].map(|name| server.client_of(name));
        ok(ann.probe("server", &["note", "first"]));
        assert_eq!(ok(ann.probe("server", &["note", "of ann"])), "first");
        assert_eq!(ok(bob.probe("server", &["note", "of bob"])), seen_by_bob);
    }
}

#[test]
fn a_child_starts_at_its_callers_first_call_and_ends_when_it_is_idle() {
    let mock = Mock::new("stateless", &[("answer", "")]);
    mock.project.replace("tools.yaml", "pinned: m.json", "pinned: m.json, idle: 200ms");
    let server = mock.project.serve();
    assert!(server.client().names().contains(&"answer".to_owned()));
    assert!(mock.started().is_empty());
    ok(server.client().call("answer", Mock::empty_answer()));
    eventually(|| !is_running(&mock.started()[0]));
    ok(server.client().call("answer", Mock::empty_answer()));
    assert_eq!(mock.started().len(), 2);
}

#[test]
fn calls_that_race_get_one_child_and_the_longest_idle_gives_way() {
    let project = Project::probed("", "max_instances: 2");
    let server = project.serve();
    let [mut ann, mut bob, mut cy] = ["ann", "bob", "cy"].map(|name| server.client_of(name));
    let racing = Vec::from_iter(
        (0..8).map(|_| ann.clone()).map(|mut ann| thread::spawn(move || id_of(&mut ann))),
    );
    let ids = Vec::from_iter(racing.into_iter().map(|call| call.join().unwrap()));
    let of_bob = id_of(&mut bob);
    assert_eq!(ids, vec![id_of(&mut ann); 8]);
    id_of(&mut cy);
    assert!(!is_running(&of_bob), "a place is taken only once its child has ended");
    assert_eq!(id_of(&mut ann), ids[0]);
}

#[test]
fn a_caller_whose_calls_overlap_for_ever_keeps_nobody_out() {
    let project = Project::probed("", "max_instances: 1");
    let server = project.serve();
    let of_ann = id_of(&mut server.client_of("ann"));
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for millis in ["130", "170", "230"] {
            let (mut ann, is_over) = (server.client_of("ann"), &is_over);
            scope.spawn(move || {
                while !is_over.load(Ordering::SeqCst) {
                    ok(ann.probe("server", &["sleep", millis]));
                }
            });
        }
        eventually(|| project.records(&[]).len() > 8);
        let of_bob = server.client_of("bob").probe("server", &["id"]);
        is_over.store(true, Ordering::SeqCst);
        assert_ne!(ok(of_bob), of_ann);
    });
}

#[test]
fn no_callers_child_outlives_the_gate() {
    for signal in [Signal::TERM, Signal::KILL] {
        let project = Project::probed("", "");
        let mut server = project.serve();
        let ids = ["ann", "bob", "cy"].map(|name| id_of(&mut server.client_of(name)));
        assert!(ids.iter().all(|id| is_running(id)));
        server.process.signal(signal);
        server.process.exit_code();
        eventually(|| !ids.iter().any(|id| is_running(id)));
    }
}

#[test]
fn a_remote_server_is_told_who_calls_in_every_request_of_their_session() {
    let api = Api::mcp(|request| {
        let said =
            json!({ "content": [{ "type": "text", "text": request.headers.get("x-user") }] });
        request.is("tools/call").then(|| Reply::json(&request.answered_with(said)))
    });
    let headers = "headers: { X-User: '{caller.issuer}:{caller.subject}', X-Same: all }";
    let project = Project::in_front_of(&api.url, headers, &["t"])
        .configured(&(api_key("ann", &["use"]) + &api_key("bob", &["use"])));
    let server = project.serve();
    for name in ["ann", "bob", "ann"] {
        assert_eq!(ok(server.client_of(name).call("t", json!({}))), format!("api-key:{name}"));
    }
    let greeted = Vec::from_iter(
        api.asked("initialize").iter().map(|request| request.headers["x-user"].clone()),
    );
    assert_eq!(greeted, ["local:local", "api-key:ann", "api-key:bob"]);
    assert!(api.received().iter().all(|request| request.headers["x-same"] == "all"));

    let good = project.read("tools.yaml");
    for (old, new, words) in [
        ("headers:", "shared: true, headers:", "cannot be shared"),
        ("{caller.issuer}", "{call.correlation}", "a session outlasts a call"),
        ("headers:", "sandbox: none, headers:", "is for a server with a `command`"),
    ] {
        project.write("tools.yaml", &good.replace(old, new));
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}
