//! A rule holds against what it was written for, or startup says why it cannot.

use serde_json::{Value, json};

use crate::harness::*;

const SCHEMA: &str = "{ properties: { repo: { type: string }, env: { enum: [production, staging] }, any: {},
  repos: { type: array, items: { type: string } }, filter: { type: object, additionalProperties: true } } }";

/// `local` holds the permission under `granted` alone.
fn ruled(tools: &str, granted: &str, forbidden: &str) -> Project {
    let mut config = "manifest.files = ['tools.yaml']\nmcp.exposed = ['t']\n".to_owned();
    config += &grant(&format!("issuer = 'local'\n{granted}"), &["use"]);
    if !forbidden.is_empty() {
        config += &format!(
            "[[permissions.never]]\nname = 'no'\ntools = ['t']\nwhere = {{ {forbidden} }}\noverrides_grants = true\n"
        );
    }
    Project::manifest(tools).with("platform.toml", &config)
}

fn command(granted: &str, forbidden: &str) -> Project {
    let tools = format!(
        "tools: [{{ name: t, description: d, permission: use, input_schema: {SCHEMA}, command: {{ program: cat, stdin: json }} }}]"
    );
    ruled(&tools, granted, forbidden)
}

#[track_caller]
fn assert_only(project: &Project, allowed: Value, denied: &[Value]) {
    let mut pipe = project.stdio(LATEST);
    ok(pipe.call("t", allowed));
    for arguments in denied {
        let result = pipe.call("t", arguments.clone());
        assert_eq!(result["isError"], true, "{arguments}");
        assert_has(&text(&result), &["Denied"]);
    }
}

#[test]
fn a_never_holds_against_other_spellings_lists_and_numbers_as_text() {
    let spellings = ['\u{2061}', '\u{34f}', '\u{180b}', '\u{e0041}', '\u{3164}']
        .map(|unseen| json!({ "repo": format!("pay{unseen}roll") }));
    assert_only(&command("", "repo = 'payroll'"), json!({ "repo": "site" }), &spellings);
    assert_only(
        &command("", "repo = { pattern = '^pay' }"),
        json!({ "repo": "site" }),
        &[json!({ "repo": "Payroll" })],
    );
    assert_only(
        &command("", "repos = { items = { const = 'payroll' } }"),
        json!({ "repos": ["site"] }),
        &[json!({ "repos": ["payroll", "site"] })],
    );
    assert_only(
        &command(
            "",
            "any = { if = { type = 'number' }, then = { minimum = 500 }, else = { const = 'all' } }",
        ),
        json!({ "any": 5 }),
        &[json!({ "any": 9999 }), json!({ "any": "9999" }), json!({ "any": "ALL" })],
    );
}

#[test]
fn a_grant_holds_against_a_twin_in_another_case_and_a_path_that_climbs() {
    assert_only(
        &command("where = { filter = { properties = { repo = { const = 'site' } } } }", ""),
        json!({ "filter": { "repo": "site", "state": "open" } }),
        &[json!({ "filter": { "repo": "site", "Repo": "payroll" } })],
    );
    assert_only(
        &command("where = { repo = { pattern = '^docs/' } }", ""),
        json!({ "repo": "docs/a.md" }),
        &[json!({ "repo": "docs/../platform.toml" })],
    );
}

#[test]
fn a_condition_covers_the_twin_that_a_body_has_of_its_parameter() {
    let case = Case::v3(
        "post /{account}",
        "parameters: [{ name: account, in: path, required: true, schema: { type: string } }],
         requestBody: { content: { application/json: { schema: { properties: { account: { type: string } } } } } }",
        "",
    );
    case.project.replace(
        "platform.toml",
        "issuer = 'local'",
        "issuer = 'local'\nwhere = { account = 'acme' }",
    );
    assert_only(
        &case.project,
        json!({ "account": "acme" }),
        &[json!({ "account": "acme", "account_in_body": "payroll" })],
    );
    ok(case.project.call("t", json!({ "account": "acme", "account_in_body": "acme" })));
}

#[test]
fn a_never_that_can_forbid_nothing_is_a_fault() {
    for (forbidden, words) in [
        ("env = 'prod'", "production"),
        ("repo = 'prod-*'", "pattern"),
        ("repo = { pattern = '^prod-*$' }", "`.*`"),
    ] {
        let project = command("", forbidden);
        assert_eq!(project.codes("faults"), ["invalid_rule"], "{forbidden}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}

#[test]
fn what_is_narrowed_cannot_be_left_out_and_a_misspelling_is_a_fault() {
    let operation = "parameters: [{ name: visibility, in: query, schema: { type: string } }]";
    let case =
        Case::v3("get /x", operation, "").shaped("narrow: { visibility: { enum: [public] } }");
    assert_has(&refused(case.project.call("t", json!({}))), &["`visibility` is required"]);
    assert!(case.api.received().is_empty());

    let body =
        "{ properties: { filter: { type: object, properties: { repo: { type: string } } } } }";
    let misspelt = Case::with_body(body, "")
        .shaped("narrow: { filter: { properties: { rpeo: { const: site } } } }");
    assert_eq!(misspelt.project.codes("faults"), ["open_narrowing"]);

    let project = command("", "");
    project.replace("tools.yaml", "any: {}", "any: { type: integer, maximun: 500 }");
    assert_has(&project.check()["faults"].to_string(), &["invalid_tool_schema", "`maximum`"]);
}

#[test]
fn a_lock_beside_the_configuration_counts() {
    let project = command("where = { repo = 'site' }", "");
    project.run(&["lock"]).success();
    project.replace("platform.toml", "'site'", "['site', 'payroll']");
    assert_has(&project.run(&["call", "t", r#"{"repo":"payroll"}"#]).stderr, &["catalogue_drift"]);
}

#[test]
fn every_tool_that_lacks_a_conditions_parameter_is_named_at_once() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let tools = names.map(|name| format!("  - {{ name: tool_{name}, description: d, permission: use, command: {{ program: 'true' }} }}\n"));
    let project = Project::manifest(&format!("tools:\n{}", tools.concat()));
    project.replace(
        "platform.toml",
        "issuer = 'local'",
        "issuer = 'local'\nwhere = { repo = 'site' }",
    );
    let said = project.run(&["check"]).stderr;
    for name in names {
        assert_has(&said, &[&format!("`tool_{name}`")]);
    }
}

#[test]
fn a_policy_test_that_no_policy_could_fail_fails() {
    let project =
        crate::rules::project(&crate::rules::support("region = 'eu', account = '{caller.tenant}'"));
    let run = |caller: &str, call: &str, more: &str| {
        let case = format!(
            "{{ as: {{ {caller} }}, call: {call}, with: {{ region: us, account: acme }}, {more} }}"
        );
        project.write("policy.yaml", &format!("version: 1\ntests: [{case}]"));
        project.run(&["test", "policy.yaml"])
    };
    let in_group = |group: &str| {
        format!("issuer: api-key, subject: kim, groups: [{group}], attributes: {{ tenant: acme }}")
    };
    let no_tenant = "issuer: api-key, subject: kim, groups: [support]";
    for (caller, call, expected, words) in [
        (&*in_group("suport"), "refund", "expect: denied", "did you mean `support`?"),
        (&in_group("support"), "refnud", "expect: unknown_tool", "did you mean `refund`?"),
        (&in_group("support"), "refund", "expect: denied, because: never", "because"),
        ("issuer: api-key, subject: Sam", "refund", "expect: denied", "did you mean `sam`?"),
        ("issuer: okta", "refund", "expect: denied", "no rule names the issuer `okta`"),
        (no_tenant, "refund", "expect: denied", "lacks `tenant`"),
    ] {
        let ran = run(caller, call, expected);
        assert_eq!(ran.code, 1, "{words}");
        assert_has(&ran.stdout, &[words]);
    }
    run(&in_group("support"), "refund", "expect: denied").success();
    run(&in_group("contractors"), "refund", "expect: denied").success();
    run(no_tenant, "refund", "expect: denied, because: 'attribute `tenant`'").success();
}
