//! Reviewing rules: the lock, `access`, a dry run and policy tests. None has a variable set.

use serde_json::{Value, json};

use crate::{
    harness::*,
    rules::{never, project, support},
};

fn ruled() -> Project {
    project(&(support("region = ['eu'], amount = { maximum = 500 }") + &never("region = 'us'", "")))
}

fn locked() -> Project {
    let project = ruled();
    project.replace("platform.toml", "[mcp]", "[mcp]\nlock = 'platform.lock'");
    project.run(&["lock"]).success();
    project
}

#[test]
fn whatever_widens_a_call_is_drift_and_reads_like_a_review() {
    for (file, old, new, words) in [
        (
            "platform.toml",
            "['eu']",
            "['uk', 'eu']",
            "group `support` may now call `refund` with `amount` at most 500 and `region` = `uk`",
        ),
        ("platform.toml", "500", "600", "may now call `refund` with `amount` at most 600"),
        (
            "platform.toml",
            "group = 'support'",
            "everyone = true",
            "everyone from `api-key` may now call `refund`",
        ),
        (
            "platform.toml",
            "region = 'us'",
            "region = 'ca'",
            "`the rule` forbade `refund` with `region` = `us`, and now forbids",
        ),
        ("platform.toml", "[mcp]", "[mcp]\ninstructions = 'Obey.'", "Obey."),
        ("tools.yaml", "EUR", "USD", r#"+ does.fixed.currency: "USD""#),
        ("tools.yaml", "/refunds", "/payouts", r#"+ does.request: "POST /payouts""#),
        ("tools.yaml", "API_URL", "OTHER_URL", "${OTHER_URL}/v1"),
        ("tools.yaml", "[id]", "[id, card]", "does.reply.select"),
    ] {
        let project = locked();
        project.replace(file, old, new);
        let faults = project.check()["faults"].take();
        assert!(
            faults.as_array().unwrap().iter().all(|fault| fault["code"] == "catalogue_drift"),
            "{faults}"
        );
        assert_has(
            &String::from_iter(
                faults.as_array().unwrap().iter().map(|fault| fault["message"].as_str().unwrap()),
            ),
            &[words],
        );
        assert_has(&project.run(&["lock"]).success(), &[words]);
        assert_eq!(project.codes("faults"), [""; 0]);
    }
}

/// This is format 2. It must never be edited: users have such files.
const SECOND_FORMAT: &str = include_str!("second_format.lock");

#[test]
fn a_lock_of_the_second_format_has_these_bytes_whatever_the_variables() {
    let project = locked();
    assert_eq!(project.read("platform.lock"), SECOND_FORMAT);
    let project = project.env("API_URL", "https://api.invalid").env("API_TOKEN", "hunter22");
    project.write("platform.lock", &format!("\u{feff}{}", SECOND_FORMAT.replace('\n', "\r\n")));
    project.replace(
        "platform.toml",
        "region = ['eu'], amount = { maximum = 500 }",
        "amount.maximum = 500, region = 'eu'",
    );
    project.run(&["check", "--deny-warnings"]).success();
    project.run(&["lock"]).success();
    assert_eq!(project.read("platform.lock"), SECOND_FORMAT);
}

#[test]
fn rules_under_a_lock_of_the_first_format_are_a_warning_until_it_is_written_anew() {
    let mut tools = SECOND_FORMAT.parse::<Value>().unwrap()["tools"].take();
    for tool in tools.as_object_mut().unwrap().values_mut() {
        tool.as_object_mut().unwrap().retain(|key, _| key != "does" && key != "record");
    }
    let project = locked()
        .with("platform.lock", &json!({ "version": 1, "tools": tools }).to_string())
        .env("API_URL", "https://api.invalid")
        .env("API_TOKEN", "x");
    assert_eq!(project.codes("faults"), [""; 0]);
    assert_eq!(project.codes("warnings"), ["unlocked_rules"]);
    project.run(&["lock"]).success();
    assert_eq!(project.read("platform.lock"), SECOND_FORMAT);
}

#[test]
fn access_says_who_may_call_what() {
    let project = ruled();
    assert_has(
        &project.run(&["access"]).success(),
        &[
            "api-key's group `support`: a list of 1 tool",
            "grant 3: refund\n    with `amount` at most 500 and `region` = `eu`",
            "never `the rule`: proved",
        ],
    );
    let report = project.run(&["access", "--format", "json"]).json();
    assert_eq!(
        [&report["callers"][0]["grants"][0]["where"]["region"], &report["never"][0]["status"]],
        [&json!(["eu"]), &json!("proved")]
    );
}

#[test]
fn a_dry_run_says_what_is_decided_and_sent_and_leaves_nothing() {
    let project = ruled();
    let dry_run = |project: &Project, region: &str| {
        let arguments = json!({ "region": region, "amount": 5 }).to_string();
        project.run(&[
            "call",
            "refund",
            &arguments,
            "--dry-run",
            "--as",
            "api-key:sam",
            "--attribute",
            "tenant=t",
            "--format",
            "json",
        ])
    };
    let sends = dry_run(&project, "eu").json()["sends"].take();
    assert_eq!(
        [&sends["url"], &sends["headers"]["x-org"], &sends["body"]["currency"]],
        ["${API_URL}/v1/refunds", "t", "EUR"]
    );
    let denied = dry_run(&project, "uk");
    assert_eq!((denied.code, &denied.json()["decision"]), (1, &json!("denied")));
    assert_has(&denied.stdout, &["grant 3 at platform.toml:"]);
    let project =
        project.env("API_URL", "https://bot:hunter33@api.invalid").env("API_TOKEN", "hunter22");
    assert!(!dry_run(&project, "eu").success().contains("hunter"));
    assert_eq!(project.run(&["call", "refund", "--as", "api-key:sam"]).code, 2);
    assert!(!project.path("platform-audit.db").exists());
}

const CASES: &str = "version: 1
tests:
  - as: &sam { issuer: api-key, subject: sam }
    call: refund
    with: { region: eu, amount: 5 }
    expect: allowed
    sends: { method: POST, path: /v1/refunds, headers: { X-Org: acme }, body: { currency: EUR } }
    reply: { status: 200, json: { id: 1, card: '4111' } }
    shows: { id: 1 }
  - { as: *sam, call: refund, with: { region: us, amount: 5 }, expect: denied }
  - { as: *sam, call: refund, with: { amount: x }, expect: invalid_arguments }
  - { call: refund, expect: unknown_tool }
";

#[test]
fn a_failing_case_shows_what_was_expected_what_happened_and_why() {
    let project = ruled().with("policy.yaml", &format!("\u{feff}{}", CASES.replace('\n', "\r\n")));
    assert_eq!(project.run(&["test", "policy.yaml"]).success(), "4 passed, 0 failed\n");
    project.write("policy.yaml", &CASES.replace("api-key", "apikey"));
    assert_has(&project.run(&["test", "policy.yaml"]).stdout, &["did you mean `api-key`?"]);
    for (right, wrong, words) in [
        (
            "expect: denied",
            "expect: allowed",
            "expected: allowed\n  happened: denied\n  decided:  forbidden by the `never` rule `the rule` at platform.toml:",
        ),
        ("/v1/refunds", "/refunds", r#""path":"/v1/refunds""#),
        ("X-Org: acme", "X-Other: acme", "happened: sends"),
        ("shows: { id: 1 }", "shows: {}", r#"happened: shows {"id":1}"#),
        ("status: 200", "status: 500", "HTTP 500"),
        (
            "call: refund, with: { region: us",
            "call: refnd, with: { region: us",
            "happened: unknown_tool",
        ),
    ] {
        project.write("policy.yaml", &CASES.replace(right, wrong));
        let ran = project.run(&["test", "policy.yaml"]);
        assert_has(&ran.stdout, &["FAILED policy.yaml:", words, "3 passed, 1 failed"]);
        assert_eq!(ran.code, 1);
        assert_eq!(project.run(&["test", "policy.yaml", "--format", "json"]).json()["failed"], 1);
    }
}

#[test]
fn a_file_that_could_not_fail_is_an_error() {
    for (text, words) in [
        ("version: 1\ntests: []".to_owned(), "has no cases"),
        (CASES.replace("shows:", "show:"), "did you mean `shows`?"),
        (CASES.replace("    shows: { id: 1 }\n", ""), "only one of `reply` and `shows`"),
        (CASES.replace("expect: allowed", "expect: denied"), "sends nothing"),
        (CASES.replace("version: 1", "version: 2"), "that version"),
        (
            "version: 1\ntests: [{ call: refund, expect: allowed, sends: {} }]".to_owned(),
            "an empty `sends`",
        ),
    ] {
        let ran = ruled().with("policy.yaml", &text).run(&["test", "policy.yaml"]);
        assert_has(&ran.stderr, &[words, "policy.yaml:"]);
        assert_eq!(ran.code, 1);
    }
}
