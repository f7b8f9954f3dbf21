//! Why a call was refused: in its record, the log, the metrics, and on its caller's own page.

use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(each_refusal_has_its_reason_and_the_named_groups_and_both_are_sealed);

const NEVER: &str = "[[permissions.never]]
name = 'not that order'
tools = ['refund']
where = { order = 'closed' }
overrides_grants = true
";

/// Beside the desk's own, `pat` refunds up to 10 and has no `wipe`, and `tia` lacks the attribute `team`.
pub(crate) fn desk(store: &Store) -> Desk {
    let Desk { api, project } = Desk::new(store);
    let of_pat = |name: &str| key_entry(name, "pat") + "attributes.tenant = 'acme'\n";
    let project = project
        .configured(NEVER)
        .configured(&(of_pat("pat") + "groups = ['juniors', 'chess-club']\n"))
        .configured(&(of_pat("pat-in-person") + "console = true\n"))
        .configured(&grant(
            "issuer = 'api-key'\ngroup = 'juniors'\nwhere = { amount = { maximum = 10 } }",
            &["refund"],
        ))
        .configured(&key_entry("tia", "tia"))
        .configured(&grant(
            "issuer = 'api-key'\nsubject = 'tia'\nwhere = { customer = '{caller.team}' }",
            &["wipe"],
        ))
        .configured("[telemetry]\nmetrics = '127.0.0.1:0'\n");
    Desk { api, project }
}

fn each_refusal_has_its_reason_and_the_named_groups_and_both_are_sealed(store: &Store) {
    let project = desk(store).project.sealed();
    let server = project.serve();
    let large = json!({ "amount": 500, "order": "open", "note": "MARKED" });
    server.person("lee").decline(&held(server.call_as("sam", "refund", large.clone())), "MARKED");
    let cases = [
        ("pat", "wipe", json!({}), "missing_permission: `wipe`"),
        ("pat", "nothing", json!({}), "unknown_tool: "),
        (
            "pat",
            "refund",
            json!({ "amount": 11, "order": "open", "note": "MARKED" }),
            "not_admitted: `amount` is not admitted by the nearest grant, grant 7",
        ),
        ("pat", "refund", json!({ "amount": 1, "order": "closed" }), "never: `not that order`"),
        (
            "pat",
            "refund",
            json!({ "amount": "MARKED" }),
            "invalid_arguments: `amount` breaks `type`",
        ),
        ("pat", "refund", json!({}), "invalid_arguments: `amount` is missing"),
        (
            "pat",
            "refund",
            json!({ "amount": 1, "MARKED": 1 }),
            "invalid_arguments: a parameter is unknown",
        ),
        (
            "tia",
            "wipe",
            json!({ "customer": "MARKED" }),
            "missing_attribute: `team`, which `grant 8` needs",
        ),
        ("sam", "refund", large, "declined: by api-key:lee; it needed `approve`"),
    ];
    for (name, tool, arguments, reason) in cases {
        server.client_of(name).reply_to_call(tool, arguments);
        let record = project.records(&["--last", "1"]).remove(0);
        assert!(record["reason"].as_str().unwrap().starts_with(reason), "{record}");
        let groups = json!({ "pat": ["juniors"], "sam": ["support"] });
        assert_eq!(record["groups"], groups[name], "{record}");
        eventually(|| {
            server
                .process
                .log()
                .lines()
                .any(|line| line.contains("refused a call") && line.contains(reason))
        });
    }
    let everything =
        Value::from(project.records(&[])).to_string() + &server.process.log() + &server.metrics();
    assert!(!everything.contains("MARKED") && !everything.contains("chess"), "{everything}");
    for (reason, rule) in
        [("missing_permission", "wipe"), ("never", "not that order"), ("not_admitted", "grant 7")]
    {
        let series = format!(
            r#"platform_rule_refusals_total{{reason="{reason}",rule="{rule}",outcome="denied"}} 1"#
        );
        assert_has(&server.metrics(), &[&series]);
    }
    assert_has(
        &server.person("ada").get("trail?outcome=denied").text(),
        &["missing_permission: wipe"],
    );

    project.verify(&[]).success();
    store.execute(
        r#"UPDATE audit_records SET "groups" = '["chiefs"]' WHERE outcome = 'unknown_tool'"#,
    );
    assert_eq!(project.verify(&[]).code, 1);
}

#[test]
fn a_dry_run_names_the_missing_permission_and_the_model_learns_nothing() {
    let store = Store::sqlite();
    let project = desk(&store).project;
    let ran = project.run(&["call", "wipe", "--dry-run", "--as", "api-key:pat"]);
    assert_has(
        &ran.stdout,
        &["denied: the caller lacks the permission `wipe`", "would be told: Unknown tool"],
    );
}

#[test]
fn a_persons_own_page_has_their_tools_requests_and_refusals_and_nobody_elses() {
    let store = Store::sqlite();
    let project = desk(&store).project;
    let server = project.serve();
    let ids = [500, 600].map(|amount| {
        held(server.call_as("sam", "refund", json!({ "amount": amount, "order": "open" })))
    });
    server.person("lee").decline(&ids[0], "Too much");
    for name in ["sam", "sue", "sam-of-globex"] {
        refused(server.call_as(name, "refund", json!({ "amount": 1, "order": if name == "sam" { "closed".into() } else { json!([]) } })));
    }
    let others =
        held(server.call_as("sam-of-globex", "refund", json!({ "amount": 700, "order": "open" })));
    let page = server.person("sam").get("me");
    assert_has(&page.html, &[&ids[0], &ids[1]]);
    assert_has(
        &page.text(),
        &[
            "waiting",
            "Too much",
            "never: not that order",
            "2 tools",
            "Erase a customer",
            "needs approval",
        ],
    );
    assert!(!page.html.contains(&others) && !page.html.contains("invalid_arguments"));

    // What they have declined for others is no refusal of theirs.
    let lee = server.person("lee").get("me").text();
    assert!(lee.contains("no key for a client") && !lee.contains("declined"), "{lee}");
}

#[test]
fn on_that_page_a_hidden_tool_is_as_one_that_does_not_exist() {
    let pages = ["wipe", "nothing"].map(|tool| {
        let store = Store::sqlite();
        let project = desk(&store).project;
        let server = project.serve();
        server.client_of("pat").reply_to_call(tool, json!({}));
        let pat = server.person("pat");
        assert_eq!(pat.get("").header("location"), "./me");
        pat.get("me").html
    });
    assert_eq!(pages[0], pages[1]);
    assert_has(&pages[0], &["1 call asked for a tool that is not in your list", "Pay money back"]);
    assert!(!pages[0].contains("wipe"));
}
