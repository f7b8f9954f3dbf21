//! Held calls, on two replicas that share a store.

use std::{collections::BTreeSet, sync::Barrier, thread, time::Duration};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(
    a_call_is_held_approved_on_another_replica_and_run_once,
    twenty_racing_repeats_run_once,
    racing_repeats_run_at_most_once_whenever_a_replica_is_killed,
    an_approval_is_for_one_caller_tool_and_set_of_arguments,
    nobody_approves_their_own_call_or_beyond_their_tenant_or_conditions,
    an_expired_declined_or_withdrawn_request_runs_nothing,
    held_arguments_are_erased_and_reach_neither_the_trail_nor_the_log,
    held_calls_are_bounded_in_number_and_size,
    without_the_store_nothing_is_held_or_run,
);

fn large() -> Value {
    json!({ "amount": 500, "order": "A-1" })
}

fn sam(server: &Server) -> Client {
    server.client().bearer("key-of-sam")
}

fn a_call_is_held_approved_on_another_replica_and_run_once(store: &Store) {
    let desk = Desk::new(store);
    let project = desk.project.run_by(binary("platform")).sealed();
    let project = project.configured("[telemetry]\nmetrics = '127.0.0.1:0'\n");
    let first = project.serve();
    ok(sam(&first).call("refund", json!({ "amount": 100 })));
    let answer = sam(&first).call("refund", large());
    let id = held(answer.clone());
    assert_has(
        &text(&answer),
        &[&first.url(&format!("/console/approvals/{id}")), "repeat the same call"],
    );
    drop(first);

    let [one, other] = [project.serve(), project.serve()];
    for era in ERAS {
        assert_eq!(held(sam(&other).era(era).call("refund", large())), id);
    }
    assert_has(&one.metrics(), &["platform_calls_held 1"]);
    let listed = project.run(&["approvals", "list", "--format", "json"]).json();
    assert_eq!(
        json!([
            listed["id"],
            listed["issuer"],
            listed["subject"],
            listed["tool"],
            listed["arguments"]
        ]),
        json!([id, "api-key", "sam", "refund", large()])
    );
    one.person("lee").at(&other).approve(&id);
    assert_has(&one.metrics(), &["platform_calls_held 0"]);
    assert_eq!(desk.runs(), 1);
    ok(sam(&one).call("refund", large()));
    assert_eq!(desk.api.last().json(), large());
    assert_ne!(held(sam(&other).call("refund", large())), id);
    assert_eq!(desk.runs(), 2);

    let records = project.records(&["--correlation", &id]);
    let brief = |record: &Value| {
        json!([record["action"], record["outcome"], record["subject"], record["approver"]])
    };
    assert_eq!(
        Value::from_iter(records[3..].iter().map(brief)),
        json!([
            ["tool.call", "approval_required", "sam", null],
            ["approval.decide", "approved", "lee", null],
            ["tool.call", "started", "sam", "api-key:lee"],
            ["tool.call", "succeeded", "sam", "api-key:lee"],
        ])
    );
    assert!(records.iter().all(|record| record["arguments"] == json!({ "order": "A-1" })));
    project.verify(&[]).success();
}

/// The results of those that got one.
fn race(servers: &[Server; 2], arguments: &Value, meanwhile: impl FnOnce()) -> Vec<Value> {
    let start = Barrier::new(21);
    thread::scope(|scope| {
        let racers = Vec::from_iter((0..20).map(|index| {
            let client = sam(&servers[index % 2]);
            let start = &start;
            scope.spawn(move || {
                start.wait();
                client.try_call("refund", arguments.clone())
            })
        }));
        start.wait();
        meanwhile();
        racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
    })
}

fn twenty_racing_repeats_run_once(store: &Store) {
    let desk = Desk::new(store);
    let servers = [desk.project.serve(), desk.project.serve()];
    let lee = servers[0].person("lee");
    let mut waiting = race(&servers, &large(), || {});
    for round in 1..=3 {
        let requests = BTreeSet::from_iter(waiting.into_iter().map(held));
        assert_eq!(requests.len(), 1);
        lee.approve(requests.first().unwrap());
        waiting = race(&servers, &large(), || {});
        waiting.retain(|result| result["isError"] == true);
        assert_eq!((waiting.len(), desk.runs()), (19, round));
    }
}

fn racing_repeats_run_at_most_once_whenever_a_replica_is_killed(store: &Store) {
    let desk = Desk::new(store);
    let project = desk.project.run_by(binary("platform")).sealed();
    let mut servers = [project.serve(), project.serve()];
    let lee = servers[1].person("lee");
    for pause in [0, 5, 15, 40, 100] {
        let order = format!("order-{pause}");
        let arguments = json!({ "amount": 500, "order": order });
        lee.approve(&held(sam(&servers[0]).call("refund", arguments.clone())));
        race(&servers, &arguments, || {
            thread::sleep(Duration::from_millis(pause));
            servers[0].process.signal(Signal::KILL);
        });
        servers[0] = project.serve();
        sam(&servers[0]).call("refund", arguments.clone());

        // The one that used the approval up may have died before it reached the API.
        let runs =
            desk.api.received().into_iter().filter(|request| request.json() == arguments).count();
        let of_order = ["--argument", &format!("order={order}"), "--outcome", "started"];
        assert_eq!((runs <= 1, project.records(&of_order).len()), (true, 1), "{runs} runs");
    }
    project.verify(&[]).success();
}

fn an_approval_is_for_one_caller_tool_and_set_of_arguments(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let approved = json!({ "amount": 500, "note": "a", "more": { "x": [1, 2], "y": null } });
    let id = held(sam(&server).call("refund", approved.clone()));
    server.person("lee").approve(&id);

    let changes = [
        ("/amount", json!(501)),
        ("/note", json!("a ")),
        ("/note", json!("A")),
        ("/more/x", json!([2, 1])),
        ("/more/x/0", json!("1")),
        ("/more", json!({ "x": [1, 2] })),
    ];
    for (pointer, value) in changes {
        let mut changed = approved.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        assert_ne!(held(sam(&server).call("refund", changed)), id);
    }
    for key in ["key-of-sue", "key-of-sam-of-globex"] {
        assert_ne!(held(server.client().bearer(key).call("refund", approved.clone())), id);
    }
    for (old, new) in [("Pay money back.", "Pay money out."), ("path: /refunds", "path: /payouts")]
    {
        desk.project.replace("tools.yaml", old, new);
        assert_ne!(held(sam(&desk.project.serve()).call("refund", approved.clone())), id);
        desk.project.replace("tools.yaml", new, old);
    }
    assert_eq!(desk.runs(), 0);
    let reordered = json!({ "more": { "y": null, "x": [1, 2] }, "note": "a", "amount": 500 });
    ok(sam(&desk.project.serve()).call("refund", reordered));
}

#[test]
fn an_attribute_that_the_tool_sends_is_shown_and_approved_with_the_arguments() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let project = &desk.project;
    project.replace("tools.yaml", "'${API}' }", "'${API}', headers: { X-Till: '{caller.till}' } }");
    project.replace(
        "platform.toml",
        "attributes.tenant",
        "attributes.till = 'north'\nattributes.tenant",
    );
    let server = project.serve();
    let id = held(sam(&server).call("refund", large()));
    let lee = server.person("lee");
    assert_has(&lee.get(&format!("approvals/{id}")).text(), &["caller.till", "north"]);
    assert_has(&project.run(&["approvals", "list"]).success(), &[r#"caller.till = "north""#]);
    lee.approve(&id);

    project.replace("platform.toml", "'north'", "'south'");
    assert_ne!(held(sam(&project.serve()).call("refund", large())), id);
    assert_eq!(desk.runs(), 0);
    ok(sam(&server).call("refund", large()));
}

fn nobody_approves_their_own_call_or_beyond_their_tenant_or_conditions(store: &Store) {
    let desk = Desk::new(store);
    let [one, other] = [desk.project.serve(), desk.project.serve()];
    let huge = json!({ "amount": 1001 });
    let id = held(sam(&one).call("refund", huge.clone()));
    for (name, status) in [("sam", 403), ("gus", 404), ("lee", 404)] {
        let person = other.person(name);
        assert!(!person.get("approvals").html.contains(&id), "{name}");
        assert_eq!(person.try_approve(&id), status, "{name}");
    }
    let as_local = desk.project.run(&["approvals", "approve", &id]);
    assert_has(&as_local.stderr, &["may not decide this call", "a grant of `approve`"]);
    assert_has(&desk.project.run(&["approvals", "approve", &id[..8]]).stderr, &["a whole id"]);
    assert_eq!(held(sam(&one).call("refund", huge.clone())), id);
    assert_eq!(desk.project.outcomes(&["--outcome", "denied"]).len(), 4);

    other.person("boss").approve(&id);
    assert_eq!(desk.project.records(&["--outcome", "approved"])[0]["tenant"], "acme");
    let late = other.person("ada").post(&format!("approvals/{id}"), &[("decision", "approve")]);
    assert_eq!(late.status, 409);
    assert_has(&late.text(), &["Approved by api-key:boss"]);
    ok(sam(&one).call("refund", huge));
}

fn an_expired_declined_or_withdrawn_request_runs_nothing(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let lee = server.person("lee");
    lee.decline(&held(sam(&server).call("refund", large())), "Ask the customer first");
    for _ in 0..2 {
        assert_has(
            &refused(sam(&server).call("refund", large())),
            &["Declined", "api-key:lee", "Ask the customer first"],
        );
    }
    assert_eq!(
        desk.project.outcomes(&[]),
        ["approval_required", "declined", "declined", "declined"]
    );

    let brief = desk.project.run_by(binary("platform")).env("TIMEOUT", "1s").serve();
    let [undecided, unrepeated] = [600, 700].map(|amount| json!({ "amount": amount }));
    let ids = [
        held(sam(&brief).call("refund", undecided.clone())),
        held(sam(&server).call("refund", unrepeated.clone())),
    ];
    lee.at(&brief).approve(&ids[1]);
    for (id, arguments) in ids.iter().zip([undecided, unrepeated]) {
        eventually(|| lee.get(&format!("approvals/{id}")).text().contains("Nothing ran"));
        assert_eq!(lee.try_approve(id), 409);
        assert_ne!(held(sam(&server).call("refund", arguments)), *id);
    }

    let withdrawn = json!({ "amount": 800 });
    lee.approve(&held(sam(&server).call("refund", withdrawn.clone())));
    desk.project.replace(
        "platform.toml",
        "approved_by = 'approve'",
        "approved_by = 'approve'\nwhere.amount = 900",
    );
    assert_has(&refused(sam(&desk.project.serve()).call("refund", withdrawn)), &["Denied"]);
    assert_eq!(desk.runs(), 0);
}

fn held_arguments_are_erased_and_reach_neither_the_trail_nor_the_log(store: &Store) {
    let desk = Desk::new(store);
    let project = desk.project.run_by(binary("platform")).env("RUST_LOG", "trace");
    let server = project.serve();
    let brief = project.run_by(binary("platform")).env("TIMEOUT", "1s").serve();
    let lee = server.person("lee");
    let marked = |amount: u32| json!({ "amount": amount, "note": "MARKED ".repeat(1000) });
    let is_stored = || {
        let in_files = match store {
            Store::Sqlite(dir) => std::fs::read_dir(dir).unwrap().any(|file| {
                String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default())
                    .contains("MARKED")
            }),
            Store::Postgres { .. } => false,
        };
        in_files
            || store.count("audit_holds WHERE arguments IS NOT NULL OR details LIKE '%MARKED%'") > 0
    };
    let [used, declined] =
        [500, 600].map(|amount| held(sam(&server).call("refund", marked(amount))));
    assert!(is_stored());
    lee.approve(&used);
    ok(sam(&server).call("refund", marked(500)));
    lee.decline(&declined, "MARK");
    assert_eq!(store.count("audit_holds WHERE arguments IS NOT NULL"), 0);
    held(sam(&brief).call("refund", marked(700)));
    eventually(|| !is_stored());

    let trail = project.run(&["audit", "list", "--format", "json"]).success();
    let page = lee.get(&format!("approvals/{used}")).text();
    assert_has(&page, &["Approved by api-key:lee", "erased"]);
    for text in [trail, page, server.process.log(), brief.process.log()] {
        assert!(!text.contains("MARK"), "{text}");
    }
}

fn held_calls_are_bounded_in_number_and_size(store: &Store) {
    let desk = Desk::new(store);
    let servers = [desk.project.serve(), desk.project.serve()];
    let of_size = |bytes: usize| json!({ "amount": 500, "note": "x".repeat(bytes - 24) });
    assert_has(
        &refused(sam(&servers[0]).call("refund", of_size(65_537))),
        &["at most 65536 bytes", "are 65537"],
    );
    let largest = held(sam(&servers[0]).call("refund", of_size(65_536)));

    let flood = |server: &Server, amounts: std::ops::Range<u32>| {
        let mut client = sam(server);
        Vec::from_iter(
            amounts.map(|amount| refused(client.call("refund", json!({ "amount": amount })))),
        )
    };
    let answers = thread::scope(|scope| {
        let first = scope.spawn(|| flood(&servers[0], 200..255));
        [flood(&servers[1], 300..355), first.join().unwrap()].concat()
    });
    assert_eq!(
        answers.iter().filter(|text| text.contains("already have 100 calls held")).count(),
        11
    );
    assert_eq!(
        desk.project.run(&["approvals", "list", "--format", "json"]).success().lines().count(),
        100
    );
    assert_eq!(held(sam(&servers[1]).call("refund", of_size(65_536))), largest);

    // Another caller's request is behind those, and can be reached.
    let last = held(servers[0].client().bearer("key-of-sue").call("refund", large()));
    let lee = servers[0].person("lee");
    let mut page = lee.get("approvals").html;
    for _ in 0..4 {
        page = lee
            .get(&format!(
                "approvals?after={}",
                &page.split("approvals?after=").nth(1).unwrap()[..36]
            ))
            .html;
    }
    assert_has(&page, &[&last]);
    lee.decline(&largest, "");
    held(sam(&servers[0]).call("refund", large()));
}

#[test]
fn a_page_looks_at_a_thousand_calls_and_leads_on_to_the_rest() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    held(sam(&server).call("refund", json!({ "amount": 5000 })));
    store.execute(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 1000)
        INSERT INTO audit_holds (id, caller, tenant, state, expires, fingerprint, arguments, details)
        SELECT id || n, n, tenant, state, expires, n, arguments, details FROM audit_holds, copies",
    );
    let wanted = held(sam(&server).call("refund", large()));
    let lee = server.person("lee");
    let first: Value = lee.get("waiting").html.parse().unwrap();
    assert_eq!(first["waiting"], json!([]));
    assert_has(&lee.get(first["more"].as_str().unwrap()).html, &[&wanted]);
}

fn without_the_store_nothing_is_held_or_run(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    server.person("lee").approve(&held(sam(&server).call("refund", large())));
    store.set_reachable(false);
    assert_has(&refused(sam(&server).call("refund", large())), &["temporarily unavailable"]);
    assert_eq!(desk.runs(), 0);
    store.set_reachable(true);
    eventually(|| sam(&server).call("refund", large())["isError"] == false);
    assert_eq!(desk.runs(), 1);
}
