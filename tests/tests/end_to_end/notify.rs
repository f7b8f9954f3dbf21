//! `[[notify]]`: what is sent, how often, and what a crash or a flood does to that.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering},
    },
    thread::sleep,
    time::Duration,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(
    two_replicas_tell_of_each_request_and_decision_once,
    a_crash_before_the_message_loses_none,
    a_notice_is_stored_with_its_event_or_neither_is,
    a_flood_is_folded_and_counted_and_delays_no_request,
);

pub(crate) const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
/// A replica looks once a second, so a message that was still to come has come by then.
const QUIET: Duration = Duration::from_secs(3);

pub(crate) fn entry(url: &str, more: &str) -> String {
    format!("[[notify]]\nurl = '{url}'\n{more}\n")
}

fn desk(store: &Store, entries: &str) -> Project {
    Desk::new(store).project.configured(entries)
}

fn refund(server: &Server, amount: u32) -> String {
    held(server.call_as(
        "sam",
        "refund",
        json!({ "amount": amount, "order": "A-1", "note": "Not recorded" }),
    ))
}

/// Once there are so many.
#[track_caller]
fn messages(hook: &Api, count: usize) -> Vec<Value> {
    eventually(|| hook.received().len() >= count);
    hook.received().iter().map(Received::json).collect()
}

/// It answers with whichever status is set.
fn moody(status: u16) -> (Api, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let own = status.clone();
    (Api::new(move |_| Reply::empty(own.load(Ordering::SeqCst))), status)
}

fn two_replicas_tell_of_each_request_and_decision_once(store: &Store) {
    let [hook, usual] = [Api::silent(), Api::silent()];
    let entries = entry(&hook.url, "events = ['approval.requested', 'approval.decided']")
        + &entry(&usual.url, "");
    let project = desk(store, &entries).sealed();
    let replicas = [project.serve(), project.serve()];
    let ids = [201, 202, 203].map(|amount| {
        let id = refund(&replicas[0], amount);
        assert_eq!(refund(&replicas[1], amount), id);
        id
    });
    held(replicas[0].call_as("sam", "wipe", json!({})));
    let lee = replicas[1].person("lee");
    lee.approve(&ids[0]);
    lee.decline(&ids[1], "Not recorded");
    messages(&hook, 5);
    sleep(QUIET);

    let all = messages(&hook, 5);
    let of = |kind: &str| {
        Vec::from_iter(all.iter().filter(|one| one["type"] == kind).map(|one| one["data"].clone()))
    };
    let (requested, decided) = (of("approval.requested"), of("approval.decided"));
    assert_eq!((all.len(), messages(&usual, 3).len()), (5, 3));
    assert_eq!(
        Vec::from_iter(requested.iter().map(|data| &data["request"]["id"])),
        ids.each_ref().map(String::as_str)
    );
    let caller = json!({ "issuer": "api-key", "subject": "sam", "tenant": "acme" });
    for data in [&requested[0], &decided[0]] {
        assert_eq!(
            json!([data["caller"], data["tool"], data["arguments"]]),
            json!([caller, "refund", { "order": "A-1" }])
        );
        assert!(
            data["link"].as_str().unwrap().ends_with(&format!("/console/approvals/{}", ids[0]))
        );
    }
    assert_eq!(
        json!([decided[0]["outcome"], decided[1]["outcome"], decided[1]["request"]["decided_by"]]),
        json!(["approved", "declined", "api-key:lee"])
    );
    assert!(!json!(all).to_string().contains("Not recorded"));
    assert_eq!(store.count("audit_state WHERE kind = 'notice'"), 0);
    project.verify(&[]).success();
}

fn a_crash_before_the_message_loses_none(store: &Store) {
    let (hook, status) = moody(503);
    let project = desk(store, &entry(&format!("{}/path-is-secret", hook.url), ""));
    let mut server = project.serve();
    let id = refund(&server, 201);
    eventually(|| server.process.log().contains("it answered 503"));
    assert!(!server.process.log().contains("path-is-secret"));
    let unsent = refund(&server, 202);
    server.process.signal(Signal::KILL);
    server.process.exit_code();

    let tried = hook.received().len();
    status.store(204, Ordering::SeqCst);
    let _server = project.serve();
    let sent = messages(&hook, tried + 2).split_off(tried);
    assert_eq!(
        Vec::from_iter(sent.iter().map(|one| &one["data"]["request"]["id"])),
        [&id, &unsent]
    );
    let ids =
        Vec::from_iter(hook.received().into_iter().map(|one| one.headers["webhook-id"].clone()));
    assert!(ids[0] == ids[tried] && ids[0] != ids[tried + 1]);
}

fn a_notice_is_stored_with_its_event_or_neither_is(store: &Store) {
    let project = desk(
        store,
        &entry(&Api::silent().url, "events = ['approval.requested', 'approval.decided']"),
    );
    let server = project.serve();
    let id = refund(&server, 201);
    let lee = server.person("lee");
    store.execute(match store {
        Store::Sqlite(_) => {
            "CREATE TRIGGER none BEFORE INSERT ON audit_state BEGIN SELECT RAISE(ABORT, 'no'); END"
        }
        Store::Postgres { .. } => "ALTER TABLE audit_state ADD CHECK (false) NOT VALID",
    });
    assert_has(
        &refused(server.call_as("sam", "refund", json!({ "amount": 202 }))),
        &["temporarily unavailable"],
    );
    assert_eq!(lee.try_approve(&id), 503);
    assert_eq!(store.texts("state", "audit_holds"), ["waiting"]);
}

fn a_flood_is_folded_and_counted_and_delays_no_request(store: &Store) {
    let hook = Api::silent();
    let project = desk(store, &entry(&hook.url, "events = ['approval.requested', 'call.denied']"));
    let project = project.configured(&key_entry("nat", "nat"));
    let server = project.serve();
    let mut nat = server.client_of("nat");
    for _ in 0..300 {
        nat.reply_to_call("refund", json!({}));
    }
    refund(&server, 201);
    let denials = |one: &Value| match one["type"].as_str().unwrap() {
        "folded" => one["data"]["count"].as_u64().unwrap(),
        other => (other == "call.denied").into(),
    };
    eventually(|| messages(&hook, 0).iter().map(denials).sum::<u64>() >= 300);
    eventually(|| messages(&hook, 0).iter().any(|one| one["type"] == "approval.requested"));
    let all = messages(&hook, 0);
    assert_eq!(all.iter().map(denials).sum::<u64>(), 300);
    assert!(
        all.len() < 20 && hook.received().iter().all(|one| one.bytes.len() < 20_000),
        "{}",
        all.len()
    );
    let folded = all.iter().find(|one| one["type"] == "folded").unwrap();
    assert_eq!(folded["data"]["events"][0]["data"]["reason"], "missing_permission: `refund`");
}

#[test]
fn approvers_narrow_the_requests_and_a_receiver_that_hangs_delays_no_call() {
    let store = Store::sqlite();
    let [finance, security] = [Api::new(|_| Reply::Never), Api::silent()];
    let rules = flow("approved_by = 'security'") + &budget("1", "approved_by = 'finance'");
    let entries = entry(&finance.url, "approvers = ['finance']")
        + &entry(&security.url, "approvers = ['security']");
    let shop = Shop::new(&store, &(rules + &entries));
    let server = shop.project.serve();
    held(server.call_as("sue", "refund", json!({ "amount": 2 })));
    assert_eq!(messages(&finance, 1)[0]["data"]["tool"], "refund");
    server.read_both_as("sam");
    held(server.call_as("sam", "comment", json!({})));
    assert_eq!(messages(&security, 1)[0]["data"]["tool"], "comment");
}

#[test]
fn a_reload_is_told_and_sends_what_waits_to_a_corrected_url() {
    let store = Store::sqlite();
    let ((wrong, _), hook) = (moody(404), Api::silent());
    let project = desk(
        &store,
        &entry("${file:hook.url}", "events = ['approval.requested', 'config.reload']"),
    );
    project.write("hook.url", &format!("{}\r\n", wrong.url));
    let server = project.serve();
    refund(&server, 201);
    messages(&wrong, 1);
    project.write("hook.url", &hook.url);
    server.process.reload();
    project.replace("platform.toml", "'config.reload'", "'config.relaod'");
    assert!(!server.process.try_reload());
    let said = messages(&hook, 3)
        .into_iter()
        .map(|one| format!("{} {}", one["type"], one["data"]["outcome"]).replace('"', ""));
    let mut said = Vec::from_iter(said);
    said.sort();
    assert_eq!(
        said,
        ["approval.requested approval_required", "config.reload failed", "config.reload succeeded"]
    );
}

#[test]
fn a_command_that_lacks_the_url_leaves_its_notice_to_the_server() {
    let (store, hook) = (Store::sqlite(), Api::silent());
    let project = desk(&store, &entry("${HOOK}", "secret = '${HOOK_SECRET}'"));
    let project =
        project.configured(&grant("issuer = 'local'\napproved_by = 'approve'", &["refund"]));
    let id = held(project.call("refund", json!({ "amount": 1 })));
    assert_has(&project.run(&["serve"]).stderr, &["HOOK"]);
    let _server = project.env("HOOK", &hook.url).env("HOOK_SECRET", SECRET).serve();
    assert_eq!(messages(&hook, 1)[0]["data"]["request"]["id"], id);
}

#[test]
fn a_message_that_a_firewall_refuses_goes_without_its_arguments() {
    let store = Store::sqlite();
    let hook =
        Api::new(|request| Reply::empty(if request.body.contains("A-1") { 403 } else { 204 }));
    let project = desk(&store, &entry(&hook.url, ""));
    let server = project.serve();
    let id = refund(&server, 201);
    let last = &messages(&hook, 4)[3]["data"];
    assert_eq!(
        json!([last["request"]["id"], last["arguments"], last["arguments_withheld"]]),
        json!([id, {}, true])
    );
}

#[test]
fn a_backlog_reaches_a_program_whole_and_a_retry_is_the_same_message() {
    let store = Store::sqlite();
    let (hook, status) = moody(503);
    let project = desk(&store, &entry(&hook.url, ""));
    let server = project.serve();
    let mut ids = vec![refund(&server, 200)];
    messages(&hook, 1);
    ids.extend((201..250).map(|amount| refund(&server, amount)));
    let tried = messages(&hook, 2).len();
    status.store(204, Ordering::SeqCst);
    let told = || {
        let mut told = Vec::new();
        for one in messages(&hook, 0) {
            let events = one["data"]["events"].as_array().cloned().unwrap_or(vec![one]);
            told.extend(
                events
                    .iter()
                    .map(|event| event["data"]["request"]["id"].as_str().unwrap().to_owned()),
            );
        }
        told.dedup();
        told
    };
    eventually(|| told().len() >= ids.len());
    assert_eq!(told(), ids);
    let all = hook.received();
    assert!(
        all.len() < tried + 6
            && all[..tried]
                .iter()
                .all(|one| one.headers["webhook-id"] == all[0].headers["webhook-id"])
    );
}

#[test]
fn what_waits_for_an_entry_that_is_removed_goes_to_no_other() {
    let store = Store::sqlite();
    let ((down, _), hook) = (moody(503), Api::silent());
    let project = desk(&store, &(entry(&down.url, "") + &entry(&hook.url, "")));
    let server = project.serve();
    let first = refund(&server, 201);
    messages(&hook, 1);
    project.replace("platform.toml", &entry(&down.url, ""), "");
    server.process.reload();
    let second = refund(&server, 202);
    assert_eq!(
        Vec::from_iter(messages(&hook, 2).iter().map(|one| &one["data"]["request"]["id"])),
        [&first, &second]
    );
}

#[test]
fn a_notice_of_the_first_format_is_sent() {
    let (store, hook) = (Store::sqlite(), Api::silent());
    let project = desk(&store, &entry("${HOOK}", "")).env("HOOK", &hook.url);
    let _server = project.serve();
    let notice = r#"{"version":1,"timestamp":"2027-01-01T00:00:00Z","count":1,"data":{"outcome":"approval_required",
        "caller":{"issuer":"api-key","subject":"sam","tenant":null},"tool":"refund","arguments":{"order":"A-1"},"reason":null,
        "request":{"id":"r","approvers":["approve"],"expires":"2027-01-01T00:15:00Z","needs":["somebody"],"decided_by":null},"correlation":"r","link":null}}"#;
    store.execute(&format!("INSERT INTO audit_state VALUES ('notice', 'a', 'eb9689a6ff564ea11a41e1138a68e2b1', 'never', 'v', '{notice}')"));
    assert_eq!(messages(&hook, 1)[0]["data"], notice.parse::<Value>().unwrap()["data"]);
}

#[test]
fn an_entry_that_could_not_work_stops_startup_and_no_message_quotes_it() {
    let store = Store::sqlite();
    let url = "https://chat.invalid/MARKED";
    for (entries, words) in [
        (entry("http://chat.invalid/MARKED", ""), "no HTTPS URL"),
        (entry("https://hooks.slack.com/MARKED", ""), "add `format = \"slack\"`"),
        (entry(url, "format = 'Slack'"), "slack"),
        (entry(url, "secret = 'MARKED'"), "base64 of 24 to 64 bytes"),
        (
            entry(url, &format!("format = 'teams'\nsecret = '{SECRET}'")),
            "only the format \"json\" is signed",
        ),
        (entry(url, "events = ['approval.request']"), "approval.requested"),
        (entry(url, "events = []"), "`events` is empty"),
        (entry(url, "approvers = ['aprove']"), "did you mean `approve`"),
        (
            entry(url, "events = ['call.denied']\napprovers = ['approve']"),
            "narrows only the events of requests",
        ),
        (entry(url, "ca = 'absent.pem'"), "`ca` cannot be used"),
        (format!("[[notify]]\nurl = ['{url}']\n"), "must be text"),
        (format!("[notify]\nurl = '{url}'\n"), "[[notify]]"),
    ] {
        let ran = desk(&store, &entries).run(&["check"]);
        assert!(
            ran.code == 1 && ran.stderr.contains(words) && !ran.stderr.contains("MARKED"),
            "{entries}{}",
            ran.stderr
        );
    }
    assert_eq!(
        desk(&store, &entry(url, "approvers = ['refund']")).codes("warnings"),
        ["unused_approver"]
    );
    let project =
        Project::manifest("").configured(&entry(url, "")).configured("[audit]\nstore = 'log'\n");
    assert_has(&project.run(&["check"]).stderr, &["`[[notify]]` needs a store"]);
}
