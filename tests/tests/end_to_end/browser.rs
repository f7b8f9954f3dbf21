//! The console in Chromium. `cargo xtask interop` installs what drives it, and runs these.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::{
    console::link_of,
    harness::*,
    interop::{node, real_issuer_for},
};

/// Runs one scenario of `console.mjs`, which fails by itself if a page is not as it should be.
fn drive(scenario: &str, settings: Value) {
    drive_with("console.mjs", scenario, settings);
}

fn drive_with(script: &str, scenario: &str, settings: Value) {
    let ran = Ran::of(node(script).args([scenario, &settings.to_string()]));
    assert_eq!(ran.success().trim(), "done");
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn with_a_key_requests_appear_stay_in_place_stay_text_and_are_decided() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    drive("key", json!({ "url": server.url("") }));
    assert_eq!(desk.runs(), 1);
    let decided = desk.project.records(&["--outcome", "approved", "--outcome", "declined"]);
    let by = Vec::from_iter(
        decided
            .iter()
            .filter(|record| record["action"] == "approval.decide")
            .map(|record| &record["subject"]),
    );
    assert_eq!(by, ["ada", "lee", "lee"]);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn through_a_real_issuer_behind_a_prefix_on_two_replicas_the_link_leads_to_the_request() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://localhost:{port}/gate");
    let (_running, issuer) = real_issuer_for(&format!("{url}/console/callback"));
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let project = desk.project.run_by(binary("platform"));
    project.replace("platform.toml", "[host]", &format!("[host]\npublic_url = '{url}'"));
    project.replace(
        "platform.toml",
        "[console]",
        "[console]\nissuer = 'corp'\nclient_id = 'console'\nclient_secret = 'console-secret'",
    );
    let project = project
        .configured(&format!("[[identity.issuers]]\nname = 'corp'\nurl = '{issuer}'\n"))
        .configured(&grant(
            "issuer = 'corp'\nsubject = 'lee'\nscope = 'tools'",
            &["approve", "console.all_tenants"],
        ));
    let replicas = [project.serve(), project.serve()];
    drive(
        "issuer",
        json!({ "url": url, "replicas": replicas.each_ref().map(|server| server.url("")) }),
    );
    assert_eq!(desk.runs(), 1);
    assert_eq!(project.records(&["--outcome", "succeeded"])[0]["approver"], "corp:lee");
}

fn drive_desk(scenario: &str) {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    drive_with("deciding.mjs", scenario, json!({ "url": server.url("") }));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn thirty_requests_are_decided_in_place_by_keyboard_at_a_phones_width() {
    drive_desk("many");
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn access_shows_each_key_of_a_subject_and_opens_a_long_list() {
    let project = crate::console_access::small_site();
    let server = project.serve();
    drive_with("deciding.mjs", "access", json!({ "url": server.url("") }));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn other_scripts_keep_their_order_and_raise_no_alarm() {
    drive_desk("scripts");
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_trail_finds_what_it_has_shown_and_back_restores_its_filters() {
    drive_desk("trail");
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_double_click_a_long_reason_an_ended_sign_in_and_an_expiry_mislead_nobody() {
    let stores = [Store::sqlite(), Store::sqlite()];
    let [desk, other] = stores.each_ref().map(Desk::new);
    other.project.replace("platform.toml", "both replicas have", "this one has");
    let brief = other.project.env("TIMEOUT", "3s");
    let [server, other] = [desk.project.serve(), brief.serve()];
    drive_with(
        "deciding.mjs",
        "mishaps",
        json!({ "url": server.url(""), "replicas": [other.url("")] }),
    );
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn with_the_printed_link_the_operator_confirms_for_an_anonymous_client() {
    let project = crate::confirmation::project().configured("[console]\n");
    let mut server = project.serve();
    drive("link", json!({ "url": server.url(""), "link": link_of(&mut server) }));
    assert_eq!(project.read("effects").lines().count(), 1);
}
