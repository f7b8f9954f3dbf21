//! A server that misbehaves costs its own callers a clear error, and other tools nothing.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

const ALL: [(&str, &str); 9] = [
    ("answer", ""),
    ("crash", ""),
    ("hang", "timeout: 300ms"),
    ("freeze", "timeout: 300ms"),
    ("noise", ""),
    ("flood", ""),
    ("endless", ""),
    ("large", ""),
    ("sample", ""),
];

fn answers(client: &mut Client, tool: &str) -> bool {
    client.call(tool, json!({ "value": { "content": [] } }))["isError"] == false
}

fn calls_of(mock: &Mock, tool: &str) -> usize {
    mock.received("tools/call").iter().filter(|call| call["params"]["name"] == tool).count()
}

#[test]
fn a_call_that_goes_wrong_is_sent_once_and_the_server_serves_on() {
    for era in ["handshake", "stateless"] {
        let mock = Mock::new(era, &ALL);
        let server = mock.project.serve();
        let mut client = server.client();
        let marked = json!({ "value": "MARKED" });
        assert_eq!(ok(client.call("noise", marked.clone())), "heard");
        assert_eq!(ok(client.call("flood", marked.clone())), "drained");
        for (tool, words, starts) in [
            ("hang", "timed out", 1),
            ("sample", "sampling", 1),
            ("large", "more than 16 MiB", 1),
            ("crash", "gave no complete answer. The call may have had its effect", 2),
            ("endless", "more than 16 MiB", 3),
        ] {
            assert_has(&refused(client.call(tool, marked.clone())), &[words]);
            assert!(answers(&mut client, "calm"));
            eventually(|| answers(&mut client, "answer"));
            assert_eq!((calls_of(&mock, tool), mock.started().len()), (1, starts), "{tool}");
        }
        assert_eq!(mock.started().iter().filter(|id| is_running(id)).count(), 1);
        let log = server.process.log();
        assert_has(&log, &["it has ended (exit status: 1)", "a line without end"]);
        assert!(!log.contains("MARKED"), "{log}");
    }
}

#[test]
fn a_server_that_has_stopped_answering_is_started_anew() {
    let mock = Mock::new("handshake", &ALL);
    let server = mock.project.serve();
    let mut client = server.client();
    assert_has(&refused(client.call("freeze", json!({}))), &["timed out"]);
    assert!(answers(&mut client, "calm"));
    eventually(|| mock.started().len() == 2);
    eventually(|| answers(&mut client, "answer"));
    assert!(!is_running(&mock.started()[0]));
}

#[test]
fn a_server_that_refuses_to_list_while_it_works_is_not_ended_in_a_call() {
    let mock = Mock::new("handshake", &[("announce", ""), ("answer", "")]);
    let server = mock.project.serve();
    let mut working = server.client();
    let call =
        std::thread::spawn(move || working.call("announce", json!({ "value": "while busy" })));
    let mut client = server.client();
    eventually(|| !answers(&mut client, "answer"));
    mock.project.write("m/busy", "no");
    assert_eq!(ok(call.join().unwrap()), "announced");
    eventually(|| answers(&mut client, "answer"));
    assert_eq!(mock.started().len(), 1);
}

#[test]
fn a_server_that_does_not_start_makes_only_its_own_tools_unavailable() {
    for (mode, words) in [
        ("silent", "has not started yet"),
        ("broken", "(exit status: 3), and last said: cannot sign in with [redacted]"),
        ("paging", "more than 1000 pages"),
    ] {
        let mock = Mock::new("handshake", &ALL).shared();
        mock.project.write("m/mode", mode);
        let server = mock.project.serve();
        let mut client = server.client();
        assert_has(
            &refused(client.call("answer", json!({}))),
            &["`m` is temporarily unavailable. The call did not run"],
        );
        assert_eq!(mock.project.outcomes(&[]), ["started", "unavailable"]);
        assert!(answers(&mut client, "calm"));
        assert_eq!(server.get("/health/ready").0, 200);
        eventually(|| server.process.log().contains(words));
        if mode == "silent" {
            continue;
        }
        let pinned = mock.project.read("m.json");
        let ran = mock.project.run(&["pin"]);
        assert_eq!((ran.code, mock.project.read("m.json")), (1, pinned));
        assert_has(&ran.stderr, &["server `m` is not pinned", words]);
        assert_has(&ran.stdout, &["of `other`"]);

        mock.project.write("m/mode", "");
        eventually(|| answers(&mut client, "answer"));
    }
}

#[test]
fn a_server_that_the_question_of_its_revision_ends_is_still_pinned() {
    let mock = Mock::new("handshake", &[]);
    mock.project.write("m/mode", "fragile");
    mock.project.run(&["pin", "m"]).success();
    assert_has(&mock.project.read("m.json"), &[r#""revision": "2025-06-18""#]);
}

#[test]
fn a_server_that_has_changed_its_era_is_followed() {
    for (before, after) in [("handshake", "stateless"), ("stateless", "handshake")] {
        let mock = Mock::new(before, &ALL);
        mock.project.replace("tools.yaml", before, after);
        assert_eq!(ok(mock.project.call("noise", json!({}))), "heard");
    }
}

#[test]
fn no_child_outlives_the_server_however_that_ends() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mock = Mock::new("handshake", &ALL).shared();
        mock.project.write("m/mode", "stubborn");
        let mut server = mock.project.serve();
        let started = mock.started();
        assert_eq!(started.iter().filter(|id| is_running(id)).count(), 2);
        server.process.signal(signal);
        server.process.exit_code();
        eventually(|| !started.iter().any(|id| is_running(id)));
    }
}
