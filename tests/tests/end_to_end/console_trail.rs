//! What the console's Trail finds, counts and says.

use serde_json::json;

use crate::harness::*;

on_both_stores!(
    the_chart_counts_all_of_its_span,
    filters_read_what_people_type,
    a_row_says_who_agreed_and_for_whom
);

fn rows(person: &Person, filters: &str) -> usize {
    let page = person.get(&format!("trail?{filters}"));
    assert_eq!(page.status, 200, "{filters}");
    page.html.matches("<tr><td").count()
}

fn the_chart_counts_all_of_its_span(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    refused(server.client_of("sam").call("refund", json!({})));
    ok(server.client_of("gil").call("refund", json!({ "amount": 1, "order": "G" })));
    // Later than those, and more than a page could read. The first has no outcome.
    let id = desk.project.records(&["--last", "1"])[0]["id"].as_str().unwrap().to_owned();
    store.execute(&format!(
        "INSERT INTO audit_records (id, time, correlation, issuer, subject, action, target, outcome, tenant)
        WITH RECURSIVE numbers (n) AS (SELECT 100000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 112000)
        SELECT id || n, time, 'c' || n, issuer, 'sam', action, target, CASE n WHEN 112000 THEN 'started' ELSE outcome END, 'acme'
        FROM audit_records, numbers WHERE id = '{id}'"
    ));
    for (name, filters, counts) in [
        ("boss", "since=1h", "12001 succeeded, 1 refused"),
        ("ada", "", "12000 succeeded, 1 refused"),
        ("gus", "tenant=acme", "1 succeeded\""),
        ("boss", "argument=order%3DG", "1 succeeded\""),
    ] {
        assert_has(
            &server.person(name).get(&format!("trail?{filters}")).html,
            &[&format!("over time: {counts}")],
        );
    }
    assert_eq!(server.person("boss").get("trail").html.matches("<bdi>started</bdi>").count(), 1);
}

fn filters_read_what_people_type(store: &Store) {
    let desk = Desk::new(store);
    desk.project.replace(
        "tools.yaml",
        "amount: { type: integer }, order",
        "amount: { type: number }, order",
    );
    desk.project.replace("tools.yaml", "record: [order]", "record: [order, amount]");
    let server = desk.project.serve();
    for (amount, order) in [(75.5, "site"), (42.0, "site"), (42.0, "7.50")] {
        ok(server.client_of("sam").call("refund", json!({ "amount": amount, "order": order })));
    }
    let boss = server.person("boss");
    for (argument, count) in [
        ("order=site amount=42", 1),
        ("amount = 42", 2),
        ("order=\"site\"", 2),
        ("amount=75.50", 1),
        ("amount=4.2e1", 2),
        ("order=7.50", 1),
        ("order=7.5", 0),
    ] {
        assert_eq!(rows(&boss, &format!("argument={argument}")), count, "{argument}");
    }
    for (filters, words) in [
        ("subject=sam", "There is no filter subject"),
        ("since=1h&until=2h", "From must be before Until"),
    ] {
        assert_has(&boss.get(&format!("trail?{filters}")).text(), &[words]);
    }
}

fn a_row_says_who_agreed_and_for_whom(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let mut sam = server.client_of("sam");
    server.person("sam").approve(&held(sam.call("wipe", json!({}))));
    ok(sam.call("wipe", json!({})));
    let boss = server.person("boss");
    boss.approve(&held(sam.call("refund", json!({ "amount": 500 }))));
    let confirmed = boss.get("trail?tool=wipe").text();
    assert!(
        confirmed.contains("confirmed by its caller") && !confirmed.contains("approved by"),
        "{confirmed}"
    );
    let decision = boss.get("trail?caller=boss").html;
    assert!(
        decision.contains("The tenant of the call") && !decision.contains("title=\"Tenant\""),
        "{decision}"
    );
}
