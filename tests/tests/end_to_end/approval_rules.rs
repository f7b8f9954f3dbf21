//! What startup, the lock and the commands that review rules say of approval.

use serde_json::{Value, json};

use crate::harness::*;

fn changed(old: &str, new: &str) -> Project {
    let project = Desk::new(&Store::sqlite()).project.env("STORE", "audit.db");
    project.replace("platform.toml", old, new);
    project
}

fn decision(project: &Project, tool: &str, amount: u32) -> Value {
    let arguments = json!({ "amount": amount }).to_string();
    project
        .run(&["call", tool, &arguments, "--dry-run", "--as", "api-key:sue", "--format", "json"])
        .json()
}

#[test]
fn startup_says_what_keeps_a_call_from_being_approved_or_from_being_held() {
    let approved = "approved_by = 'approve'";
    let cases = [
        ("[console]", "[console]", "", ""),
        ("'${STORE}'", "'log'", "approval_store_required", "nowhere to keep them"),
        (approved, "approved_by = 'aprove'", "unregistered_permission", "`aprove`"),
        (approved, "approved_by = '${WHO:-approve}'", "unregistered_permission", "${WHO"),
        (approved, "approved_by = 'approve'\nconfirm = true", "invalid_configuration", "both"),
        (approved, "approved_by = 'wipe'", "no_approver", "no other caller holds `wipe`"),
        (approved, "confirm = true", "rule_violated", "grant 2"),
        ("unless_approved = true", "", "rule_violated", "grant 2"),
        ("maximum = 100 ", "maximum = 101 ", "rule_violated", "grant 1"),
        (
            "{ amount = { maximum = 1000",
            "{ amuont = { maximum = 1000",
            "invalid_rule",
            "no parameter `amuont`",
        ),
        (
            "a key that both replicas have, and nobody else",
            "short",
            "invalid_configuration",
            "32 bytes",
        ),
        ("state_key", "# state_key", "random_state_key random_state_key", "no other replica"),
        ("console = true", "console = false", "no_sign_in", "nobody can sign in"),
        (
            "[console]",
            "[console]\nissuer = 'corp'\nclient_id = 'a'",
            "invalid_configuration invalid_configuration",
            "client_secret",
        ),
        (
            "[[permissions.never]]",
            &(grant("issuer = 'api-key'\neveryone = true", &["wipe"]) + "[[permissions.never]]"),
            "shadowed_grant",
            "grant 7",
        ),
    ];
    for (old, new, codes, words) in cases {
        let report = changed(old, new).check();
        let all = ["faults", "warnings", "advice"]
            .into_iter()
            .flat_map(|kind| report[kind].as_array().unwrap());
        let found = Vec::from_iter(all.map(|finding| finding["code"].as_str().unwrap())).join(" ");
        assert_eq!(found, codes, "{new}: {report}");
        assert_has(&report.to_string(), &[words]);
    }
    let unseen = changed("[console]", "");
    unseen.replace("platform.toml", ", 'console.access', 'console.trail'", "");
    unseen.replace("platform.toml", "['console.all_tenants']", "['approve']");
    assert_eq!(unseen.check()["warnings"][0]["code"], "no_approval_page");
    let misspelt = changed("group = 'leads'", "group = 'lead'");
    misspelt.replace("platform.toml", "['approve', 'console.access'", "['console.access'");
    assert_has(&misspelt.check().to_string(), &["no_approver", "did you mean `leads`"]);
    let short =
        changed("a key that both replicas have, and nobody else", "hunter2").run(&["check"]);
    assert!(!short.stderr.contains("hunter2") && !short.stdout.contains("hunter2"));
}

#[test]
fn the_least_demanding_grant_counts_unless_a_never_rule_asks_for_more() {
    let support = "issuer = 'api-key'\ngroup = 'support'";
    let project =
        changed("unless_approved = true", "unless_approved = true\noverrides_grants = true")
            .configured(&format!("{}approved_by = 'approve'\n", grant(support, &["wipe"])))
            .configured(&grant(support, &["refund"]));
    assert_eq!(decision(&project, "refund", 100)["decision"], "allowed");
    let large = decision(&project, "refund", 101);
    assert_eq!([&large["decision"], &large["sends"]["path"]], ["approval_required", "/refunds"]);
    assert_has(&large.to_string(), &["grant 2", "a holder of `approve`"]);
    assert_has(
        &decision(&project, "wipe", 1).to_string(),
        &["approval_required", "the caller confirms"],
    );
    let list = || project.run(&["tools", "--as", "api-key:sue", "--format", "json"]).json();
    assert_eq!(
        list()["tools"][0]["inputSchema"]["properties"]["amount"],
        json!({ "type": "integer" })
    );

    project.replace(
        "platform.toml",
        "['refund']\napproved_by = 'approve'",
        "['refund']\nconfirm = true",
    );
    assert_eq!(decision(&project, "refund", 101)["decision"], "denied");
    assert_eq!(list()["tools"][0]["inputSchema"]["properties"]["amount"]["maximum"], 100);
}

#[test]
fn access_policy_tests_and_the_lock_know_of_approval() {
    let project = changed("[mcp]\n", "[mcp]\nlock = 'platform.lock'\n");
    project.run(&["lock"]).success();
    assert_has(
        &project.run(&["access"]).success(),
        &[
            "if approved by a holder of `approve`",
            "if confirmed by the caller",
            "grant 4: approves refund",
            "unless approved",
        ],
    );
    let access = project.run(&["access", "--format", "json"]).json();
    assert_has(
        &access.to_string(),
        &[r#""approved_by":"approve""#, r#""confirm":true"#, r#""approves":["refund"]"#],
    );
    assert_eq!(
        [&access["never"][0]["status"], &access["never"][0]["unless_approved"]],
        [&json!("proved"), &json!(true)]
    );

    let case = |amount: u32| {
        format!(
            "  - {{ as: {{ issuer: api-key, subject: sue }}, call: refund, with: {{ amount: {amount} }}, expect: approval_required, sends: {{ path: /refunds }} }}\n"
        )
    };
    project.write("policy.yaml", &format!("version: 1\ntests:\n{}{}", case(101), case(100)));
    assert_has(
        &project.run(&["test", "policy.yaml"]).stdout,
        &["happened: allowed", "1 passed, 1 failed"],
    );

    project.replace("policy.yaml", "approval_required", "held");
    assert_has(
        &project.run(&["test", "policy.yaml"]).stderr,
        &["write one of", "\"approval_required\""],
    );

    for (old, new, words) in [
        (
            "confirm = true",
            "# confirm",
            "may now call `wipe` with any arguments, without the call being confirmed",
        ),
        (
            "confirm = true",
            "approved_by = 'refund'",
            "may no longer call `wipe` with any arguments, if confirmed",
        ),
        (
            "maximum = 1000",
            "maximum = 9000",
            "may now use `approve` to approve calls with `amount` at most 9000",
        ),
        ("unless_approved = true", "overrides_grants = true", "unless approved, and now forbids"),
    ] {
        project.replace("platform.toml", old, new);
        assert_has(&project.check().to_string(), &["catalogue_drift", words]);
        project.replace("platform.toml", new, old);
    }
}

#[test]
fn a_confirmation_does_not_stand_for_an_approval_that_is_demanded_later() {
    let project = changed("[console]", "[console]");
    let server = project.serve();
    let id = held(server.client().bearer("key-of-sam").call("wipe", json!({ "amount": 1 })));
    server.person("sam").approve(&id);
    project.replace("platform.toml", "confirm = true", "approved_by = 'approve'");
    assert_ne!(
        held(project.serve().client().bearer("key-of-sam").call("wipe", json!({ "amount": 1 }))),
        id
    );
}

#[test]
fn one_person_confirms_their_own_call_on_the_command_line() {
    let script = r#"
        sed -i 's/^roles = .*/&\nconfirm = true/' platform.toml
        platform call greet '{"name": "Ann"}' || true
        id=$(platform approvals list --format json | cut -d '"' -f 4)
        platform approvals approve "$id"
        platform call greet '{"name": "Ann"}'
        platform audit list --correlation "$id""#;
    let project = Project::of("platform");
    project.run(&["init"]).success();
    let path = format!(
        "{}:{}",
        binary("platform").parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).env("PATH", path).current_dir(project.path(""));
    assert_has(
        &Ran::of(&mut shell).success(),
        &["Approval required", "Approved greet for local:local", "approved by local:local"],
    );
    assert_eq!(project.outcomes(&[]), ["approval_required", "approved", "started", "succeeded"]);
}
