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
    let ran = Ran::of(node("console.mjs").args([scenario, &settings.to_string()]));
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

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn with_the_printed_link_the_operator_confirms_for_an_anonymous_client() {
    let project = crate::confirmation::project().configured("[console]\n");
    let mut server = project.serve();
    drive("link", json!({ "url": server.url(""), "link": link_of(&mut server) }));
    assert_eq!(project.read("effects").lines().count(), 1);
}
