//! A person sees their own tenant, and a decision counts only while it is theirs to make.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(
    a_decision_that_was_written_into_the_store_runs_nothing,
    an_approval_ends_with_its_approvers_key_or_grant,
    an_unused_approval_can_be_declined,
    a_copy_of_the_cookie_ends_at_sign_out_on_every_replica,
    held_calls_of_the_first_version_open,
);

fn refund(server: &Server, amount: u32) -> Value {
    let arguments = json!({ "amount": amount, "order": format!("A-{amount}") });
    server.client().bearer("key-of-sam").call("refund", arguments)
}

#[test]
fn a_person_whose_token_names_no_tenant_sees_and_decides_nothing_of_one() {
    let (key, token) = (Key::new("k"), Arc::new(Mutex::new(String::new())));
    let keys = Issuer::new(Some(&key));
    let given = token.clone();
    let issuer = Api::new(move |request| {
        let url = format!("http://{}", request.headers["host"]);
        Reply::json(&json!({
            "issuer": url, "authorization_endpoint": format!("{url}/auth"), "token_endpoint": format!("{url}/token"),
            "access_token": *given.lock().unwrap(), "token_type": "Bearer",
        }))
    });
    let store = Store::sqlite();
    let project = Desk::new(&store)
        .project
        .configured(&format!(
            "[[identity.issuers]]\nname = 'corp'\nurl = '{}'\njwks_url = '{}/keys'\nattributes = {{ tenant = 'org_id' }}\n",
            issuer.url, keys.api.url
        ))
        .configured(&grant("issuer = 'corp'\ngroup = 'dev'", &["approve", "console.trail"]));
    project.replace("platform.toml", "[host]", &format!("[host]\npublic_url = '{PUBLIC_URL}'"));
    project.replace(
        "platform.toml",
        "[console]",
        "[console]\nissuer = 'corp'\nclient_id = 'c'\nclient_secret = 'hush'",
    );
    let server = project.serve();
    let id = held(server.client().bearer("key-of-gil").call("refund", json!({ "amount": 500 })));
    let sign_in = |tenant: &Value| {
        let claims = keys.claims(json!({ "iss": issuer.url, "org_id": tenant }));
        *token.lock().unwrap() = key.sign(&claims);
        let leaving = server.stranger().get("authorize");
        let state = &leaving.header("location").split("state=").nth(1).unwrap()[..64];
        let back = server
            .stranger()
            .with(leaving.cookies())
            .get(&format!("callback?code=c&state={state}"));
        let mut person = server.stranger().with(back.cookies());
        PUBLIC_URL.clone_into(&mut person.origin);
        person
    };
    for tenant in [json!(null), json!(""), json!(["acme"]), json!("acme")] {
        let lead = sign_in(&tenant);
        for page in ["approvals", "trail"] {
            let page = lead.get(page);
            assert!(page.status == 200 && !page.text().contains("gil"), "{tenant}");
        }
        assert_eq!(lead.try_approve(&id), 404, "{tenant}");
    }
    assert_has(&sign_in(&json!("globex")).get("approvals").text(), &["gil"]);
}

#[test]
fn access_shows_nothing_of_another_tenants_people_or_conditions() {
    let store = Store::sqlite();
    let of_globex = "issuer = 'api-key'\nsubject = 'gil'\nwhere = { order = 'G-SECRET' }";
    let project = Desk::new(&store).project.configured(&grant(of_globex, &["refund"]));
    project.replace(
        "platform.toml",
        "unless_approved = true",
        "unless_approved = true\noverrides_grants = true",
    );
    let server = project.serve();
    let pages = [
        "access",
        "access?view=callers",
        "access?tool=refund",
        "access?issuer=api-key&group=support",
    ];
    let seen_by = |name| pages.map(|page| server.person(name).get(page).text()).concat();
    let seen = seen_by("ada");
    assert!(!seen.contains("gil") && !seen.contains("G-SECRET"), "{seen}");
    assert_has(&seen_by("boss"), &["gil", "G-SECRET"]);
}

fn a_decision_that_was_written_into_the_store_runs_nothing(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let [genuine, forged] = [501, 502].map(|amount| held(refund(&server, amount)));
    server.person("ada").approve(&genuine);
    store.execute(&format!(
        "UPDATE audit_holds SET state = 'approved', details = (SELECT details FROM audit_holds WHERE id = '{genuine}') WHERE id = '{forged}'"
    ));
    assert_ne!(held(refund(&server, 502)), forged);
    assert_eq!(desk.runs(), 0);

    let stored = ["fingerprint", "arguments"]
        .map(|column| store.texts(column, &format!("audit_holds WHERE id = '{genuine}'")).concat());
    ok(refund(&server, 501));
    store.execute(&format!(
        "UPDATE audit_holds SET state = 'approved', fingerprint = '{}', arguments = '{}' WHERE id = '{genuine}'",
        stored[0], stored[1]
    ));
    assert_ne!(held(refund(&server, 501)), genuine);
    assert_eq!(desk.runs(), 1);
}

fn an_approval_ends_with_its_approvers_key_or_grant(store: &Store) {
    for (amount, before, after) in [
        (501, "subject = 'lee'", "subject = 'lee'\nexpires = '2020-01-01'"),
        (502, "groups = [\"leads\"]", "groups = []"),
        (503, "maximum = 1000", "maximum = 200"),
    ] {
        let desk = Desk::new(store);
        let server = desk.project.serve();
        let id = held(refund(&server, amount));
        server.person("lee").approve(&id);
        desk.project.replace("platform.toml", before, after);
        assert_ne!(held(refund(&desk.project.serve(), amount)), id, "{after}");
        assert_eq!(desk.runs(), 0);
    }
}

fn an_unused_approval_can_be_declined(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let id = held(refund(&server, 501));
    let lee = server.person("lee");
    lee.approve(&id);
    lee.decline(&id, "On second thoughts");
    assert_has(&refused(refund(&server, 501)), &["On second thoughts"]);
    assert_eq!(desk.runs(), 0);
}

fn a_copy_of_the_cookie_ends_at_sign_out_on_every_replica(store: &Store) {
    let desk = Desk::new(store);
    let [one, other] = [desk.project.serve(), desk.project.serve()];
    let id = held(refund(&one, 501));
    let ada = one.person("ada");
    assert_eq!(ada.at(&other).get("approvals").status, 200);
    ada.post("sign-out", &[]);
    for replica in [&one, &other] {
        ada.at(replica).try_approve(&id);
    }
    assert_eq!(held(refund(&one, 501)), id);
}

#[test]
fn a_request_that_has_ended_stays_closed_to_an_approver_outside_its_conditions() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    let id = held(refund(&server, 1001));
    server.person("ada").decline(&id, "Under investigation");
    let page = format!("approvals/{id}");
    assert_eq!(server.person("lee").get(&page).status, 404);
    assert_has(&server.person("ada").get(&page).text(), &["Under investigation"]);
}

#[test]
fn the_approver_sees_defaults_and_look_alikes_and_no_secret_attribute() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let project = &desk.project;
    project.replace(
        "tools.yaml",
        "note: { type: string }",
        "note: { type: string }, scope: { type: string, default: all-branches }",
    );
    project.replace(
        "tools.yaml",
        "'${API}'",
        "'${API}', headers: { X-Forge: '{caller.forge_token}' }",
    );
    project.replace(
        "platform.toml",
        "attributes.tenant = 'acme'",
        "attributes = { tenant = 'acme', forge_token = 'MARK-of-sam' }",
    );
    let server = project.serve();
    let arguments = json!({ "amount": 500, "note": "billing@p\u{430}ypal.com" });
    let id = held(server.client().bearer("key-of-sam").call("refund", arguments));
    let page = server.person("ada").get(&format!("approvals/{id}")).text();
    assert_has(&page, &["all-branches", "U+0430"]);
    let dry_run = project
        .run(&[
            "call",
            "refund",
            r#"{"amount":1}"#,
            "--dry-run",
            "--as",
            "api-key:sam",
            "--group",
            "support",
        ])
        .success();
    assert_has(&dry_run, &["[redacted]"]);
    let stored = store.texts("details", "audit_holds").concat();
    assert!(!format!("{page}{dry_run}{stored}").contains("MARK"), "{page}{dry_run}{stored}");
}

#[test]
fn two_issuers_cannot_send_one_subject_unless_they_are_said_to_share_it() {
    let project = Project::manifest(
        "apis: { a: { base_url: 'https://api.invalid', headers: { Sudo: '{caller.subject}' } } }
tools: [{ name: t, description: d, permission: use, http: { api: a, path: /x } }]",
    )
    .configured(&format!("[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = 'https://id.invalid'\n"))
    .configured(&api_key("sam", &["use"]))
    .configured(&grant("issuer = 'corp'\ngroup = 'dev'", &["use"]));
    assert_eq!(project.codes("faults"), ["ambiguous_subject"]);
    project.replace("tools.yaml", "{caller.subject}", "{caller.issuer}:{caller.subject}");
    assert_eq!(project.codes("faults"), [""; 0]);
}

#[test]
fn waiting_calls_are_listed_with_nothing_but_the_store() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let id = held(refund(&desk.project.serve(), 501));
    let only_store = Project::of("platform")
        .with("platform.toml", &format!("audit.store = '{}'", store.address()));
    assert_has(&only_store.run(&["approvals", "list"]).success(), &[&id]);
    desk.project.replace("tools.yaml", "${API}", "${UNSET}");
    assert_has(&desk.project.run(&["approvals", "list"]).success(), &[&id]);
}

/// The file holds what this format stored. It must never be edited.
fn held_calls_of_the_first_version_open(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    store.execute(&include_str!("first_holds.sql").replace("2026-12-31T09:26", "2126-12-31T09:26"));
    let [waiting, approved, declined] =
        store.texts("id", "audit_holds ORDER BY id").try_into().unwrap();
    let ada = server.person("ada");
    assert_has(&ada.get(&format!("approvals/{declined}")).text(), &["api-key:ada", "Too much"]);

    assert_eq!(held(refund(&server, 501)), waiting);
    ada.approve(&waiting);
    ok(refund(&server, 501));
    // That version's decisions prove nothing.
    assert_ne!(held(refund(&server, 502)), approved);
    assert_eq!(desk.runs(), 1);
}
