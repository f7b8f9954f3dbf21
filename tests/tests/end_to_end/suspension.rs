//! `callers suspend` and `resume`, and the same in the console.

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};

use crate::{
    harness::*,
    oauth::{App, gate},
};

on_both_stores!(
    every_replica_refuses_a_suspended_caller_until_they_are_resumed,
    held_calls_unused_approvals_and_console_sign_ins_stay_ended,
    a_suspension_ends_the_sign_ins_of_clients_and_allows_no_new_one,
);

/// The promise is that it counts within this time, so nothing here waits for it any longer.
const FIVE_SECONDS: Duration = Duration::from_secs(5);

/// Whoever reads the trail may also suspend.
pub(crate) fn desk(store: &Store) -> Desk {
    let desk = Desk::new(store);
    desk.project.replace("platform.toml", "'console.trail'", "'console.trail', 'console.suspend'");
    desk
}

fn callers(project: &Project, arguments: &[&str]) -> Ran {
    project.run(&[&["callers"], arguments].concat())
}

fn refund(server: &Server, name: &str, amount: u32) -> Value {
    server.call_as(name, "refund", json!({ "amount": amount }))
}

fn every_replica_refuses_a_suspended_caller_until_they_are_resumed(store: &Store) {
    let desk = desk(store);
    let (project, replicas) = (&desk.project, [desk.project.serve(), desk.project.serve()]);
    let statuses = |name: &str| replicas.each_ref().map(|server| server.client_of(name).status());
    assert_eq!(statuses("sam"), [200; 2]);
    callers(project, &["suspend", "api-key:sam", "--tenant", "acme", "--reason", "Lost laptop"])
        .success();
    sleep(FIVE_SECONDS);
    assert_eq!(["sam", "sam-of-globex", "sue"].map(statuses), [[403; 2], [200; 2], [200; 2]]);
    assert_eq!(replicas[0].client_of("sam").try_call("refund", json!({ "amount": 1 })), None);
    assert_eq!(desk.runs(), 0);
    assert_has(
        &callers(project, &["list"]).success(),
        &["api-key:sam of tenant acme", "suspended by local:local", "Lost laptop"],
    );
    assert_eq!(project.records(&["--outcome", "denied"])[0]["reason"], "credential: suspended");

    callers(project, &["suspend", "api-key:sam"]).success();
    assert_eq!(project.serve().client_of("sam-of-globex").status(), 403);
    assert_has(
        &callers(project, &["resume", "api-key:sam", "--tenant", "acme"]).stderr,
        &["leave `--tenant` out"],
    );
    callers(project, &["resume", "api-key:sam"]).success();
    eventually(|| ["sam", "sam-of-globex"].map(statuses) == [[200; 2]; 2]);
    assert_has(&callers(project, &["resume", "api-key:sam"]).stderr, &["is not suspended"]);
    let done = project.records(&["--tool", "api-key:sam", "--outcome", "succeeded"]);
    assert_eq!(
        Vec::from_iter(done.iter().map(|record| &record["action"])),
        ["caller.suspend", "caller.suspend", "caller.resume"]
    );
    assert_eq!([&done[0]["tenant"], &done[0]["reason"]], ["acme", "given: Lost laptop"]);
}

fn press(person: &Person, action: &str, subject: &str) -> Page {
    person.post("access", &[("do", action), ("issuer", "api-key"), ("subject", subject)])
}

fn held_calls_unused_approvals_and_console_sign_ins_stay_ended(store: &Store) {
    let desk = desk(store);
    let server = desk.project.serve();
    let [ada, lee] = ["ada", "lee"].map(|name| server.person(name));
    let waiting = held(refund(&server, "sam", 201));
    let [of_sam, by_lee, untouched] = [("sam", 202), ("sue", 203), ("sue", 204)]
        .map(|(name, amount)| held(refund(&server, name, amount)));
    ada.approve(&of_sam);
    lee.approve(&by_lee);
    ada.approve(&untouched);

    for subject in ["sam", "lee"] {
        assert_eq!(press(&ada, "suspend", subject).status, 303);
    }
    assert_eq!(lee.get("approvals").status, 303);
    assert_eq!(server.stranger().post("sign-in", &[("key", "key-of-lee-in-person")]).status, 401);
    assert_eq!(desk.project.run(&["approvals", "list"]).success(), "");
    for subject in ["sam", "lee"] {
        assert_eq!(press(&ada, "resume", subject).status, 303);
    }

    assert_eq!(lee.get("approvals").status, 303);
    assert_eq!(server.person("lee").get("approvals").status, 200);
    for (id, name, amount) in [(waiting, "sam", 201), (of_sam, "sam", 202), (by_lee, "sue", 203)] {
        assert_has(&ada.get(&format!("approvals/{id}")).text(), &["It is void"]);
        assert_ne!(held(refund(&server, name, amount)), id);
    }
    assert_eq!(desk.runs(), 0);
    ok(refund(&server, "sue", 204));
    server.person("lee").approve(&held(refund(&server, "sam", 201)));
    ok(refund(&server, "sam", 201));
}

fn a_suspension_ends_the_sign_ins_of_clients_and_allows_no_new_one(store: &Store) {
    let provider = Provider::new();
    let project = gate(&provider, store);
    let server = project.serve();
    let app = App::registered(&server);
    let [ann, bob] = ["ann", "bob"].map(|person| app.sign_in(&server, person));
    let signed_in = || callers(&project, &["list"]).success();
    assert_has(&signed_in(), &["corp:ann\n  signed in from \"Editor\"", "corp:bob"]);

    callers(&project, &["suspend", "corp:ann"]).success();
    eventually(|| ann.at(&server).status() == 401);
    let mut browser = Browser::of("ann", &server);
    let allowed = app.allow(&mut browser, &[]);
    browser.follow(allowed);
    assert_eq!(query_of(&browser.url)["error"], "access_denied");

    callers(&project, &["resume", "corp:ann"]).success();
    let server = project.serve();
    assert_eq!((ann.at(&server).status(), app.refresh(&server, &ann).0), (401, 400));
    assert!(!signed_in().contains("corp:ann"));
    assert_eq!(
        [bob, app.sign_in(&server, "ann")].map(|tokens| tokens.at(&server).status()),
        [200; 2]
    );
}

#[test]
fn the_console_acts_only_with_the_permission_and_within_ones_tenant() {
    let store = Store::sqlite();
    let project = desk(&store)
        .project
        .configured(&grant("issuer = 'api-key'\nsubject = 'lee'", &["console.access"]));
    let server = project.serve();
    let [ada, gus, lee, boss] = ["ada", "gus", "lee", "boss"].map(|name| server.person(name));
    let of_sam = "access?issuer=api-key&subject=sam";
    assert!(!lee.get(of_sam).html.contains("Cut this caller off"));
    assert_eq!(press(&lee, "suspend", "sam").status, 403);
    assert_has(&press(&ada, "suspend", "ada").text(), &["nobody suspends themselves"]);

    press(&gus, "suspend", "sam");
    press(&ada, "resume", "sam");
    assert_eq!(["sam", "sam-of-globex"].map(|name| server.client_of(name).status()), [200, 403]);
    for page in [of_sam, "access?view=suspended"] {
        let sees = |person: &Person| person.get(page).text().contains("by api-key:gus");
        assert_eq!([&gus, &boss, &ada].map(sees), [true, true, false]);
    }

    press(&boss, "suspend", "sam");
    assert_has(&ada.get(of_sam).text(), &["Suspended in every tenant"]);
    assert_eq!(press(&ada, "resume", "sam").status, 403);
    assert_eq!(server.client_of("sam").status(), 403);
}

#[test]
fn nobody_undoes_their_own_suspension_on_a_replica_that_has_not_heard_of_it() {
    let store = Store::sqlite();
    let project = desk(&store).project;
    let [one, other] = [project.serve(), project.serve()];
    let (sam, ada) = (one.person("sam"), other.person("ada"));
    assert_eq!(ada.get("access").status, 200);
    press(&sam, "suspend", "ada");
    press(&ada, "resume", "ada");
    assert_has(&callers(&project, &["list"]).success(), &["api-key:ada of tenant acme"]);
}

#[test]
fn a_name_that_stops_nobody_is_pointed_out_and_one_person_in_two_issuers_is_stopped_in_both() {
    let (key, store) = (Key::new("k"), Store::sqlite());
    let issuer = Issuer::new(Some(&key));
    let project = issuer.project().configured(&api_key("user-1", &["read"])).configured(&format!(
        "[permissions]\nshared_subjects = ['corp', 'api-key']\n[audit]\nstore = '{}'\n",
        store.address()
    ));
    let misspelt = callers(&project, &["suspend", "crop:user-1"]);
    assert_eq!(misspelt.code, 1);
    assert_has(&misspelt.stderr, &["no issuer is called `crop`", "corp"]);
    assert_has(
        &callers(&project, &["suspend", "corp:user@example.com"]).stderr,
        &["no key or record"],
    );
    assert!(!callers(&project, &["suspend", "api-key:user-1"]).stderr.contains("no key or record"));
    for printed in [r"corp:o\'brien", r"corp:CORP\\sam", r"corp:CORP\kim"] {
        callers(&project, &["suspend", printed]).success();
    }
    let server = project.serve();
    let status = |subject: &str| {
        server.client().bearer(&key.sign(&issuer.claims(json!({ "sub": subject })))).status()
    };
    assert_eq!(["user-1", "user-2"].map(status), [403, 200]);
    assert_eq!(["o'brien", r"CORP\sam", r"CORP\kim"].map(status), [403; 3]);
}

#[test]
fn a_call_with_no_http_is_refused_too_and_with_no_store_nobody_can_be_suspended() {
    let project = Project::fixture(&["effect"], "");
    callers(&project, &["suspend", "local"]).success();
    assert_has(&refused(project.call("effect", json!({}))), &["you are suspended"]);
    let project = project.configured("[audit]\nstore = 'log'\n");
    assert_has(&callers(&project, &["suspend", "local"]).stderr, &["needs a store"]);
}

#[test]
fn a_suspension_of_the_first_format_counts_and_one_that_cannot_be_read_stops_every_call() {
    let store = Store::sqlite();
    let desk = desk(&store);
    let server = desk.project.serve();
    let stored = r#"{"version":1,"issuer":"api-key","subject":"sam","tenancy":{"of":"acme"},"by":"local:local","reason":null,
        "since":{"secs_since_epoch":1798761600,"nanos_since_epoch":0},"resumed":null}"#;
    store.execute(&format!(
        "INSERT INTO audit_state VALUES ('suspension', 'a', '', 'never', 'v', '{stored}')"
    ));
    eventually(|| server.client_of("sam").status() == 403);

    store.execute(
        r#"UPDATE audit_state SET content = replace(content, '"version":1', '"version":2')"#,
    );
    sleep(FIVE_SECONDS);
    assert_eq!(server.client_of("sam").status(), 403);
    assert_has(&refused(refund(&server, "sue", 1)), &["temporarily unavailable"]);
    assert_eq!(desk.runs(), 0);
    assert_has(&desk.project.run(&["callers", "list"]).stderr, &["use a newer release"]);
}
