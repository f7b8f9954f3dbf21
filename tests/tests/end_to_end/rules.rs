//! Rules on arguments: what is enforced, listed and proved.

use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const TOOLS: &str = "version: 1
permissions: { use: Use }
apis: { a: { base_url: '${API_URL}/v1', headers: { Authorization: 'Bearer ${API_TOKEN}', X-Org: '{caller.tenant}' } } }
tools:
  - name: refund
    description: Refund.
    permission: use
    input_schema:
      properties: { region: { type: string, default: us }, acct: { type: string }, amount: { type: number, maximum: 9000 }, tags: { type: array, items: { type: string } } }
    rename: { acct: account }
    fixed: { currency: EUR }
    http: { api: a, method: POST, path: /refunds }
    reply: { select: [id] }
";

/// The key `key-of-sam` is in the group `support` of the tenant `acme`, and `key-of-bo` has no tenant.
pub(crate) fn project(rules: &str) -> Project {
    let key = |subject: &str, more: &str| {
        api_key(subject, &[]).replacen(
            "sha256",
            &format!("groups = ['support']\n{more}\nsha256"),
            1,
        )
    };
    let keys = key("sam", "attributes = { tenant = 'acme' }") + &key("bo", "");
    Project::of("platform")
        .with("tools.yaml", TOOLS)
        .with("platform.toml", &format!("manifest.files = ['tools.yaml']\n[mcp]\nexposed = ['refund']\ncoerce_arguments = true\n{keys}{rules}"))
}

pub(crate) fn support(conditions: &str) -> String {
    grant(&format!("issuer = 'api-key'\ngroup = 'support'\nwhere = {{ {conditions} }}"), &["use"])
}

pub(crate) fn never(conditions: &str, more: &str) -> String {
    format!(
        "[[permissions.never]]\nname = 'the rule'\ntools = ['refund']\nwhere = {{ {conditions} }}\n{more}\n"
    )
}

fn with_api(rules: &str, api: &Api) -> Project {
    project(rules).env("API_URL", &api.url).env("API_TOKEN", "hunter22")
}

#[test]
fn a_call_runs_only_if_one_grant_admits_all_of_it_and_no_never_matches() {
    let api = Api::new(|_| Reply::json(&json!({ "id": 1 })));
    let rules =
        support("region = ['eu', 'uk'], account = '{caller.tenant}', amount = { maximum = 500 }")
            + &support("region = 'ch', account = '{caller.tenant}', amount = { maximum = 5 }")
            + &never("amount = { exclusiveMaximum = 1 }", "overrides_grants = true");
    let project = with_api(&rules, &api);
    let server = project.serve();
    let mut sam = server.client().bearer("key-of-sam");
    ok(sam.call("refund", json!({ "region": "eu", "account": "acme", "amount": "500" })));
    assert_eq!(
        (&*api.last().headers["x-org"], &api.last().json()["acct"]),
        ("acme", &json!("acme"))
    );
    let may_send = "You may send `account` = `acme` and `amount` at most 500 and `region` one of `eu`, `uk`; or `account`";
    let refusals = [
        (json!({ "region": "ch", "account": "acme", "amount": 500 }), "this `region`"),
        (json!({ "region": "eu", "account": "VALUE", "amount": 1 }), "this `account`"),
        (json!({ "region": "eu", "account": "{caller.tenant}", "amount": 1 }), "this `account`"),
        (json!({ "region": "eu", "account": "acme", "amount": "501" }), "this `amount`"),
        (json!({ "region": null, "account": "acme", "amount": 1 }), "this `region`"),
        (
            json!({ "region": "eu", "account": "acme", "amount": 0.5 }),
            "`the rule` forbids `amount` below 1",
        ),
        (json!({ "region": "eu", "account": "acme" }), "`the rule` forbids"),
    ];
    for (arguments, words) in &refusals {
        assert_has(&refused(sam.call("refund", arguments.clone())), &[words, may_send]);
    }
    let mut bo = server.client().bearer("key-of-bo");
    assert_has(
        &refused(bo.call("refund", json!({ "region": "eu", "account": "", "amount": 1 }))),
        &["needs your `tenant`"],
    );
    assert_eq!(bo.names(), [""; 0]);
    assert_eq!(api.received().len(), 1);
    assert_eq!(project.outcomes(&[])[2..], vec!["denied"; refusals.len() + 1]);
    assert!(!server.process.log().contains("VALUE"));

    let listed: Value =
        serde_json::from_str(&sam.post("tools/list", json!({})).send().unwrap().text().unwrap())
            .unwrap();
    let schema = &listed["result"]["tools"][0]["inputSchema"];
    assert_eq!(schema["required"], json!(["account", "amount", "region"]));
    assert_eq!(
        schema["properties"]["region"],
        json!({ "type": "string", "enum": ["eu", "uk", "ch"] })
    );
    assert_eq!(
        [&schema["properties"]["account"]["enum"], &schema["properties"]["amount"]["minimum"]],
        [&json!(["acme"]), &json!(1)]
    );
    assert_eq!(
        project.run(&["tools", "--as", "api-key:sam", "--format", "json"]).json()["tools"],
        listed["result"]["tools"]
    );
}

/// The codes and the messages of what `check` finds.
fn findings(rules: &str) -> (String, String) {
    let report =
        project(rules).env("API_URL", "https://api.invalid").env("API_TOKEN", "hunter22").check();
    let all = Vec::from_iter(
        ["faults", "warnings", "advice"]
            .into_iter()
            .flat_map(|level| report[level].as_array().unwrap()),
    );
    assert!(all.iter().all(|finding| finding["line"].is_u64()), "{report}");
    let joined = |key: &str| {
        Vec::from_iter(all.iter().map(|finding| finding[key].as_str().unwrap())).join(" ")
    };
    (joined("code"), joined("message"))
}

#[test]
fn startup_proves_a_never_or_shows_a_call_that_gets_through() {
    let violated = "rule_violated";
    for (granted, forbidden, code, words) in [
        ("region = ['eu']", "region = 'us'", "", ""),
        ("amount = { maximum = 500 }", "amount = { exclusiveMinimum = 500 }", "", ""),
        (
            "amount = { minimum = 0 }",
            "amount = { exclusiveMinimum = 9000 }",
            "invalid_rule",
            "forbids none",
        ),
        (
            "region = 'eu', amount = { maximum = 600 }",
            "region = 'us', amount = { minimum = 1 }",
            "",
            "",
        ),
        (
            "account = '{caller.tenant}'",
            "account = { not = { const = '{caller.tenant}' } }",
            "",
            "",
        ),
        ("tags = { items = { enum = ['a'] } }", "tags = { contains = { const = 'b' } }", "", ""),
        (
            "amount = { maximum = 600 }",
            "amount = { exclusiveMinimum = 500 }",
            violated,
            r#"{"amount":501}"#,
        ),
        ("region = ['eu', 'ＵＳ ']", "region = 'us'", violated, "ＵＳ"),
        ("region = 'u\u{200b}s'", "region = 'us'", violated, ""),
        ("region = { not = { const = 'us' } }", "region = 'us'", "", ""),
        (
            "account = '{caller.tenant}'",
            "account = 'bank'",
            violated,
            r#"with tenant "bank" could call `refund`"#,
        ),
        (
            "region = 'eu'",
            "amount = { exclusiveMinimum = 8000 }",
            violated,
            r#"with {"amount":8001,"region":"eu"}"#,
        ),
        ("region = { pattern = '^eu-' }", "region = { pattern = 'prod$' }", violated, "eu-prod"),
        (
            "region = { pattern = '^eu-' }",
            "region = { pattern = '^us-' }",
            "rule_unproved",
            "grant 3",
        ),
    ] {
        let (codes, messages) = findings(&(support(granted) + &never(forbidden, "")));
        assert_eq!(codes, code, "{granted} against {forbidden}: {messages}");
        assert_has(&messages, &[words]);
    }
    let choices = Vec::from_iter(
        (0..40)
            .map(|n| format!("{{ anyOf = [{{ pattern = '^a{n}x' }}, {{ pattern = 'b{n}y' }}] }}")),
    )
    .join(", ");
    let vast = format!("region = {{ allOf = [{choices}] }}");
    assert_eq!(
        findings(&(support(&vast) + &never(&vast.replace('x', "z"), ""))).0,
        "rule_unproved"
    );
    let open = support("");
    assert_eq!(findings(&(open.clone() + &never("", ""))).0, violated);
    for way_out in
        ["overrides_grants = true", "except = [{ issuer = 'api-key', group = 'support' }]"]
    {
        assert_eq!(findings(&(open.clone() + &never("", way_out))).0, "");
    }
    assert_eq!(
        findings(&(open + &never("", "except = [{ issuer = 'api-key', subject = 'sam' }]"))).0,
        violated
    );
}

#[test]
fn a_rule_that_cannot_mean_what_it_says_stops_startup() {
    for (rules, words) in [
        (support("regon = 'eu'"), "did you mean `region`?"),
        (support("acct = 'x'"), "has no parameter `acct`"),
        (support("currency = 'EUR'"), "has no parameter `currency`"),
        (support("amount = '5'"), "no value of `amount`"),
        (support("amount = { minimum = 9001 }"), "no value of `amount`"),
        (support("amount = '{caller.tenant}'"), "no value of `amount`"),
        (support("tags = ['a']"), "under `items`"),
        (support("region = []"), "no value of `region`"),
        (support("tags = { not = { minItems = 1 } }"), "no value of `tags`"),
        (support("amount = { maximun = 5 }"), "did you mean `maximum`?"),
        (support("amount = { maximum = '5' }"), "not valid JSON Schema"),
        (support("region = { format = 'email' }"), "never enforced"),
        (support("region = '${HOME}'"), "cannot hold a `${variable}`"),
        (support("region = 'eu-{caller.tenant}'"), "only for a whole value"),
        (support("region = 'eu'") + &never("regon = 'us'", ""), "has no parameter `regon`"),
        (support("region = 'eu'") + &never("region = []", ""), "describes no value"),
        (
            support("region = 'eu'") + &never("", "").replace("refund", "refunds"),
            "did you mean `refund`?",
        ),
        (
            support("region = 'eu'") + &never("", "").replace("tools = ['refund']", ""),
            "about no tool",
        ),
    ] {
        let (codes, messages) = findings(&rules);
        assert_eq!(codes, "invalid_rule", "{rules}{messages}");
        assert_has(&messages, &[words]);
    }
}

#[test]
fn a_rule_that_does_less_than_it_seems_to_is_advice() {
    for (rules, code) in [
        (support("region = 'eu'") + &support(""), "shadowed_grant"),
        (
            support("amount = { maximum = 5 }") + &support("amount = { maximum = 6 }"),
            "shadowed_grant",
        ),
        (support("region = 'eu'") + &support("region = 'uk'"), ""),
        (support("account = '{caller.tenat}'"), "unknown_attribute"),
        (support("") + &never("tags = 'a'", "overrides_grants = true"), "doubtful_rule"),
    ] {
        assert_eq!(findings(&rules).0, code, "{rules}");
    }
}

#[test]
fn a_key_has_groups_attributes_and_an_end() {
    let api = Api::new(|_| Reply::json(&json!({ "id": 1 })));
    let project = with_api(&support("account = '{caller.tenant}'"), &api);
    let printed = project
        .run(&[
            "key",
            "new",
            "cy",
            "--group",
            "support",
            "--attribute",
            "tenant=a\"b",
            "--expires",
            "2999-01-01",
        ])
        .success();
    let key = printed.lines().find(|line| line.starts_with("platform_")).unwrap();
    let project = project.configured(&printed[printed.find("[[identity").unwrap()..]);
    ok(project.serve().client().bearer(key).call("refund", json!({ "account": "a\"b" })));
    project.replace("platform.toml", "\"2999-01-01\"", "2001-01-01");
    assert_eq!(project.codes("advice"), ["expired_key"]);
    assert_eq!(project.serve().client().bearer(key).status(), 401);
    project.replace("platform.toml", "2001-01-01", "'2999-01-01T10:00'");
    assert_eq!(project.codes("faults"), ["invalid_configuration"]);
    for flags in [["--expires", "2001-01-01"], ["--attribute", "subject=x"]] {
        assert_eq!(project.run(&["key", "new", "cy", flags[0], flags[1]]).code, 2);
    }
}

#[test]
fn an_issuers_claim_is_an_attribute() {
    let api = Api::new(|_| Reply::json(&json!({ "id": 1 })));
    let key = Key::new("k");
    let issuer = Issuer::new(Some(&key));
    let corp = format!(
        "[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = {}\nattributes = {{ tenant = 'org.id' }}\n",
        issuer.claims(json!({}))["iss"]
    );
    let project = with_api(&(corp + &grant("issuer = 'corp'\neveryone = true", &["use"])), &api);
    let server = project.serve();
    let call = |id: Value| {
        server
            .client()
            .bearer(&key.sign(&issuer.claims(json!({ "org": { "id": id } }))))
            .call("refund", json!({}))
    };
    ok(call(json!(7)));
    assert_eq!(api.last().headers["x-org"], "7");
    for unusable in [json!(null), json!(""), json!(["a", "b"])] {
        assert_has(&refused(call(unusable)), &["needs your `tenant`"]);
    }
    assert_has(&refused(call(json!("a\r\nX-Admin: 1"))), &["cannot be sent in a header"]);
    assert_eq!(api.received().len(), 1);
}
