//! The console in Chromium. `cargo xtask interop` installs what drives it, and runs these.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::{
    console::link_of,
    harness::*,
    interop::{node, real_issuer_for},
    notify::{SECRET, entry},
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

/// Runs a scenario against two replicas, behind a proxy that its script runs.
fn drive_replicas(script: &str, scenario: &str, project: &Project) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://localhost:{port}");
    project.replace("platform.toml", "[host]", &format!("[host]\npublic_url = '{url}'"));
    let serve = || Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]));
    let servers = [serve(), serve()];
    let replicas = servers.each_ref().map(|server| server.url(""));
    drive_with(
        script,
        scenario,
        json!({ "url": url, "replicas": replicas, "manifest": project.path("tools.yaml") }),
    );
}

/// Each of these runs on PostgreSQL and two replicas, by keyboard and at a phone's width.
mod on_two_replicas {
    use super::*;

    fn drive(script: &str, scenario: &str) {
        let store = Store::postgres();
        drive_replicas(script, scenario, &crate::suspension::desk(&store).project);
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn thirty_requests_are_decided_in_place() {
        drive("deciding.mjs", "many");
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn a_person_reads_their_own_page_is_cut_off_and_is_resumed() {
        drive("people.mjs", "incident");
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn the_trail_charts_all_refusals_says_why_and_names_who_agreed() {
        drive("people.mjs", "trail");
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn an_open_request_loses_its_button_when_its_tool_changes() {
        drive("people.mjs", "changed");
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn a_preview_stays_text_and_a_long_one_leaves_the_buttons_in_reach() {
        let store = Store::postgres();
        let (_api, project) = crate::previews::forge(&store);
        drive_replicas("people.mjs", "preview", &project.configured(SHARED_KEY));
    }

    #[test]
    #[ignore = "run by `cargo xtask interop`"]
    fn access_answers_for_expired_and_unknown_keys_rules_and_tenants() {
        let store = Store::postgres();
        let project = crate::console_access::small_site()
            .configured(
                &(key_entry("tom-in-person", "tom")
                    + "console = true\nattributes.tenant = 'acme'\n"),
            )
            .configured(&grant("issuer = 'api-key'\nsubject = 'tom'", &["console.access"]))
            .configured(&format!("[audit]\nstore = '{}'\n{SHARED_KEY}", store.address()));
        drive_replicas("people.mjs", "access", &project);
    }

    const SHARED_KEY: &str =
        "[host]\nstate_key = 'a key that both replicas have, and nobody else'\n";
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn access_shows_an_issuers_person_as_last_seen_and_lets_that_be_edited() {
    let key = Key::new("k");
    let issuer = Issuer::new(Some(&key));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://localhost:{port}");
    let project = issuer
        .project()
        .configured(&(key_entry("ada-in-person", "ada") + "console = true\n[console]\n"))
        .configured(&grant("issuer = 'api-key'\nsubject = 'ada'", &["console.access"]));
    project.replace("platform.toml", PUBLIC_URL, &url);
    let server = project.serve();
    let token = key.sign(&issuer.claims(json!({ "aud": format!("{url}/mcp") })));
    drive_with(
        "people.mjs",
        "lastSeen",
        json!({ "url": url, "replicas": [server.url("")], "token": token }),
    );
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn each_receivers_own_library_takes_a_message_and_a_callers_markup_stays_text() {
    const WRITTEN: &str = "<!channel> *[x](http://a.invalid)* <at>b</at>";
    let store = Store::sqlite();
    let hooks = ["json", "slack", "teams"].map(|format| (format, Api::silent()));
    let mut project = Desk::new(&store).project;
    for (format, hook) in &hooks {
        let secret = if *format == "json" { format!("secret = '{SECRET}'") } else { String::new() };
        project = project.configured(&entry(&hook.url, &format!("format = '{format}'\n{secret}")));
    }
    let server = project.serve();
    let order = format!("{WRITTEN} {}", "{{DATE(2020-01-01T00:00:00Z)}}");
    let refund = |amount: u32| {
        held(server.call_as("sam", "refund", json!({ "amount": amount, "order": order })))
    };
    refund(200);
    eventually(|| hooks.iter().all(|(_, hook)| hook.received().len() == 1));
    (201..241).map(refund).for_each(drop);
    for (format, hook) in &hooks {
        let is_folded = |one: &Received| {
            one.body.contains("folded") || one.body.contains("Calls that need approval")
        };
        eventually(|| hook.received().iter().any(is_folded));
        let all = hook.received();
        let two = [&all[0], all.iter().find(|one| is_folded(one)).unwrap()];
        let messages = two.map(|one| json!({ "headers": one.headers, "body": one.body }));
        let links = server.url("/console/approvals");
        drive_with(
            "chat.mjs",
            format,
            json!({ "messages": messages, "secret": SECRET, "written": WRITTEN, "links": links }),
        );
    }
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
