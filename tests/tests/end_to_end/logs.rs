//! What the log says, and what happens when nobody reads it.

use std::{
    io::{BufRead, BufReader, PipeReader},
    sync::{Arc, Mutex},
    thread,
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};
use serde_json::json;

use crate::harness::*;

/// Each call of `chatter` logs more than a pipe holds.
const FLOOD: usize = 100_000;

fn serve_unread(project: &Project) -> (Server, PipeReader) {
    let (reader, writer) = std::io::pipe().unwrap();
    let command = project.command(&["serve", "--listen", "127.0.0.1:0"]);
    (Server::listening(Process::start_logging_to(command, writer.into())), reader)
}

/// Reads the log from now on.
fn follow(log: PipeReader) -> impl Fn() -> String {
    let text = Arc::new(Mutex::new(String::new()));
    let shared = text.clone();
    thread::spawn(move || {
        for line in BufReader::new(log).lines().map_while(Result::ok) {
            *shared.lock().unwrap() += &(line + "\n");
        }
    });
    move || text.lock().unwrap().clone()
}

#[test]
fn an_unread_log_holds_no_call_up_and_its_losses_are_counted() {
    let project = Project::fixture(&["chatter"], "");
    let (server, log) = serve_unread(&project);
    let mut client = server.client();
    for _ in 0..30 {
        ok(client.call("chatter", json!({ "bytes": FLOOD })));
    }
    let log = follow(log);
    eventually(|| log().contains("log lines were dropped"));
    let kept = log().matches("chatter says").count();
    assert_has(&log(), &[&format!("was not read count={}\n", 30 - kept)]);
}

#[test]
fn a_terminal_that_has_frozen_holds_no_call_up() {
    let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&terminal).and_then(|()| pty::unlockpt(&terminal)).unwrap();
    let name = pty::ptsname(&terminal, Vec::new()).unwrap();
    let screen = rustix::fs::open(&name, OFlags::WRONLY | OFlags::NOCTTY, Mode::empty()).unwrap();
    let project = Project::fixture(&["chatter"], "limits.timeout = '20s'");
    let command = project.command(&["serve", "--listen", "127.0.0.1:0"]);
    let server = Server::listening(Process::start_logging_to(command, screen.into()));
    let mut client = server.client();
    for _ in 0..60 {
        ok(client.call("chatter", json!({ "bytes": 3000 })));
    }
}

#[test]
fn refused_credentials_are_logged_at_a_bounded_rate() {
    let project = Project::fixture(&["whoami"], "").configured(&api_key("a", &["read"]));
    let server = project.serve();
    let stranger = server.client().bearer("guess");
    for _ in 0..400 {
        assert_eq!(stranger.status(), 401);
    }
    eventually(|| stranger.status() == 401 && server.process.log().contains("not_logged="));
    assert!(server.process.log().matches("refused a credential").count() < 400);
}

#[test]
fn where_an_unread_log_is_the_only_trail_calls_fail_closed_and_their_records_are_owed() {
    let project = Project::fixture(&["chatter", "effect"], "[audit]\nstore = 'log'");
    let (server, log) = serve_unread(&project);
    let mut client = server.client();
    for (tool, arguments) in [("chatter", json!({ "bytes": FLOOD })), ("effect", json!({}))] {
        assert_has(
            &refused(client.call(tool, arguments)),
            &["audit trail is temporarily unavailable"],
        );
    }
    assert_eq!(project.read("effects"), "");
    assert_eq!(server.get("/health/ready").0, 503);

    let log = follow(log);
    eventually(|| log().contains(r#"target="effect" outcome="unavailable""#));
    assert_eq!(log().matches(r#"target="chatter" outcome="succeeded""#).count(), 1);
    assert!(!log().contains(r#"outcome="started""#));
    eventually(|| server.get("/health/ready").0 == 200);
    ok(client.call("effect", json!({})));
}

#[test]
fn a_failure_is_logged_with_every_cause() {
    let project = Project::fixture(&["fail"], "");
    let ran = project.run(&["call", "fail"]);
    assert_has(
        &ran.stderr,
        &["cause=cannot load the report: cannot reach the archive: it is closed"],
    );
    assert!(!ran.stdout.contains("archive"));
}

#[test]
fn a_handlers_lines_name_its_call_inside_the_mounting_servers_span() {
    let project = Project::fixture(&["chatter"], "").configured(&api_key("a", &["read"]));
    let server = Server::start(project.command(&["mounted"]));
    let mut client = server.client().bearer("key-of-a");
    // A request for progress takes the SDK's route.
    for meta in [json!({}), json!({ "progressToken": 1 })] {
        client.rpc(
            "tools/call",
            json!({ "name": "chatter", "arguments": { "bytes": 1 }, "_meta": meta }),
        );
    }
    let records = project.records(&[]);
    assert_eq!(records.len(), 2);
    for record in records {
        let correlation = record["correlation"].as_str().unwrap();
        let spans = format!(" outer:call{{tool=chatter correlation={correlation}}}: ");
        assert_has(&server.process.log(), &[&spans]);
    }
}
