//! One suite for both stores.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(
    records_are_listed_filtered_and_pruned,
    a_trail_of_the_first_format_opens_and_a_newer_one_is_refused,
    many_processes_can_start_on_one_new_store,
    after_a_kill_every_effect_has_an_intent_and_every_answer_an_outcome,
    without_the_store_nothing_runs_and_it_recovers_by_itself,
    a_store_that_answers_but_takes_no_record_is_not_ready,
    a_subject_with_control_characters_is_stored_and_shown_as_text,
);

pub(crate) fn project(store: &Store) -> Project {
    Project::fixture(
        &["effect", "whoami", "ungranted"],
        "limits.calls_per_second = 0\n[audit]\nstore = '${STORE}'",
    )
    .env("STORE", &store.address())
}

fn correlations(project: &Project, outcome: &str) -> BTreeSet<String> {
    project
        .records(&["--outcome", outcome])
        .iter()
        .map(|record| record["correlation"].as_str().unwrap().to_owned())
        .collect()
}

fn records_are_listed_filtered_and_pruned(store: &Store) {
    let project = project(store);
    assert_eq!(project.run(&["audit", "list"]).code, 1);
    let correlation = ok(project.call("effect", json!({})));
    ok(project.serve().client().call("whoami", json!({})));
    project.call("not a name", json!({}));
    let records = project.records(&[]);
    let fields = Vec::from_iter(records[0].as_object().unwrap().keys().map(String::as_str));
    assert_eq!(
        fields,
        [
            "id",
            "time",
            "correlation",
            "issuer",
            "subject",
            "action",
            "target",
            "outcome",
            "duration_ms",
            "grant",
            "policy"
        ]
    );
    let brief = |record: &Value| {
        json!([
            record["issuer"],
            record["target"],
            record["outcome"],
            record["correlation"] == correlation
        ])
    };
    let expected = json!([
        ["local", "effect", "started", true],
        ["local", "effect", "succeeded", true],
        ["anonymous", "whoami", "succeeded", false],
        ["local", null, "unknown_tool", false],
    ]);
    assert_eq!(Value::from_iter(records.iter().map(brief)), expected);

    let third = records[2]["time"].as_str().unwrap();
    assert_eq!(project.records(&["--tool", "effect", "--outcome", "succeeded"]), records[1..2]);
    assert_eq!(project.records(&["--subject", "anonymous"]), records[2..3]);
    assert_has(
        &project.run(&["audit", "list", "--outcome", "deneid"]).stderr,
        &["warning", "denied"],
    );
    assert_eq!(project.records(&["--since", third]), records[2..]);
    assert_eq!(project.records(&["--until", third]), records[..2]);
    assert_eq!(project.run(&["audit", "prune", "--before", "01/02/2026"]).code, 2);
    assert_eq!(
        project.run(&["audit", "prune", "--before", third]).success(),
        "Dropped 2 records\n"
    );
    let future = project.run(&["audit", "prune", "--before", "2062-01-01"]);
    assert_has(&future.stderr, &["in the future", "nothing was dropped"]);
    assert_eq!(
        project.run(&["audit", "prune", "--before", "now"]).success(),
        "Dropped 4 records\n"
    );
    assert_eq!(
        Vec::from_iter(project.records(&[]).iter().map(|record| record["action"].clone())),
        ["audit.prune"; 2]
    );
}

/// The tables are written out here as format 1 has them. They must never be edited.
fn a_trail_of_the_first_format_opens_and_a_newer_one_is_refused(store: &Store) {
    let (id, time) = if let Store::Sqlite(_) = store {
        ("TEXT", "TEXT")
    } else {
        ("TEXT COLLATE \"C\"", "TIMESTAMPTZ")
    };
    store.execute(&format!(
        "CREATE TABLE audit_migrations (version INTEGER PRIMARY KEY); INSERT INTO audit_migrations VALUES (1);
         CREATE TABLE audit_records (id {id} PRIMARY KEY, time {time} NOT NULL, correlation TEXT NOT NULL, issuer TEXT NOT NULL,
            subject TEXT NOT NULL, action TEXT NOT NULL, target TEXT, outcome TEXT NOT NULL, duration_ms BIGINT);
         INSERT INTO audit_records VALUES ('0', '2026-01-02T03:04:05.678Z', 'c', 'i', 's', 'tool.call', 't', 'from_the_future', 9)"
    ));
    let project = project(store);
    ok(project.call("whoami", json!({})));
    let old = json!({ "id": "0", "time": "2026-01-02T03:04:05.678Z", "correlation": "c", "issuer": "i", "subject": "s",
                      "action": "tool.call", "target": "t", "outcome": "from_the_future", "duration_ms": 9 });
    assert_eq!((&project.records(&[])[0], project.records(&[]).len()), (&old, 2));
    store.execute("INSERT INTO audit_migrations VALUES (999)");
    assert_has(&project.run(&["call", "whoami"]).stderr, &["format version 999", "newer release"]);
}

fn many_processes_can_start_on_one_new_store(store: &Store) {
    let project = project(store);
    let mut servers = [(); 8].map(|()| project.stdio(LATEST));
    thread::scope(|scope| {
        for server in &mut servers {
            scope.spawn(|| (0..10).for_each(|_| drop(ok(server.call("effect", json!({}))))));
        }
    });
    assert_eq!(project.records(&[]).len(), 160);
}

fn after_a_kill_every_effect_has_an_intent_and_every_answer_an_outcome(store: &Store) {
    let project = project(store);
    let server = project.serve();
    let answered: BTreeSet<String> = thread::scope(|scope| {
        let load = |client: Client| {
            Vec::from_iter(
                (0..100_000)
                    .map_while(|_| client.try_call("effect", json!({ "then_wait_ms": 2 })))
                    .map(ok),
            )
        };
        let callers =
            [(); 16].map(|()| server.client()).map(|client| scope.spawn(move || load(client)));
        eventually(|| project.read("effects").lines().count() > 300);
        server.process.signal(Signal::KILL);
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    let effects = BTreeSet::from_iter(project.read("effects").lines().map(str::to_owned));
    assert!(answered.len() > 200 && answered.is_subset(&correlations(&project, "succeeded")));
    assert!(effects.is_subset(&correlations(&project, "started")));
}

fn without_the_store_nothing_runs_and_it_recovers_by_itself(store: &Store) {
    let project = project(store);
    let server = project.serve();
    let caught_out = server.begin_call("effect", json!({ "then_wait_ms": 1000 }));
    eventually(|| !project.read("effects").is_empty());
    store.set_reachable(false);
    // Its effect has happened, so it gets its true result.
    assert_has(&std::io::read_to_string(caught_out).unwrap(), &[r#""isError":false"#]);
    for tool in ["effect", "whoami", "unknown", "ungranted"] {
        assert_has(
            &refused(server.client().call(tool, json!({}))),
            &["temporarily unavailable", "Retry"],
        );
    }
    assert_eq!((server.get("/health/ready").0, server.get("/health/live").0), (503, 200));
    assert_eq!(project.read("effects").lines().count(), 1);

    store.set_reachable(true);
    eventually(|| server.get("/health/ready").0 == 200);
    ok(server.client().call("effect", json!({})));
    // Each record that was owed holds what really happened.
    eventually(|| {
        project.outcomes(&[])
            == [
                "started",
                "succeeded",
                "unavailable",
                "succeeded",
                "unknown_tool",
                "denied",
                "started",
                "succeeded",
            ]
    });
}

/// As with a full disk.
fn a_store_that_answers_but_takes_no_record_is_not_ready(store: &Store) {
    let [refuse, accept] = match store {
        Store::Sqlite(_) => [
            "CREATE TRIGGER no BEFORE INSERT ON audit_records BEGIN SELECT RAISE(ABORT, 'no'); END",
            "DROP TRIGGER no",
        ],
        Store::Postgres { .. } => [
            "ALTER TABLE audit_records ADD CONSTRAINT no CHECK (false)",
            "ALTER TABLE audit_records DROP CONSTRAINT no",
        ],
    };
    let project = project(store);
    let server = project.serve();
    store.execute(refuse);
    refused(server.client().call("effect", json!({})));
    assert_eq!(server.get("/health/ready").0, 503);
    store.execute(accept);
    eventually(|| server.get("/health/ready").0 == 200);
    assert_eq!(project.outcomes(&[]), ["unavailable"]);
}

#[test]
fn a_sqlite_file_that_is_moved_away_loses_no_record() {
    for (signal, calls_meanwhile) in [(Signal::TERM, 0), (Signal::KILL, 1), (Signal::KILL, 0)] {
        let project = project(&Store::sqlite()).env("STORE", "trail.db");
        let mut server = project.serve();
        ok(server.client().call("effect", json!({})));
        let rename = |from, to| std::fs::rename(project.path(from), project.path(to)).unwrap();
        rename("trail.db", "archive.db");
        (0..calls_meanwhile).for_each(|_| drop(refused(server.client().call("effect", json!({})))));
        server.process.signal(signal);
        server.process.exit_code();
        // A server that died before it noticed the move has left the records in the log.
        if (signal, calls_meanwhile) == (Signal::KILL, 0) {
            assert_has(
                &project.run(&["call", "whoami"]).stderr,
                &["trail.db-wal", "move the log beside it"],
            );
            rename("trail.db-wal", "archive.db-wal");
        }
        ok(project.call("whoami", json!({})));
        assert_eq!(project.env("STORE", "archive.db").outcomes(&[]), ["started", "succeeded"]);
    }
}

fn a_subject_with_control_characters_is_stored_and_shown_as_text(store: &Store) {
    let project = project(store).configured(
        &api_key("odd", &["read"]).replace("'odd'", r#""a\u0000\u001b[2J\n'); --\\u0000""#),
    );
    ok(project.serve().client().bearer("key-of-odd").call("whoami", json!({})));
    assert_eq!(project.records(&[])[0]["subject"], "a\u{fffd}\u{1b}[2J\n'); --\\u0000");
    let shown = project.run(&["audit", "list"]).success();
    assert!(shown.lines().count() == 1 && !shown.contains('\u{1b}'), "{shown}");
}

#[test]
fn with_no_store_records_go_to_the_log_at_any_level() {
    let project = Project::fixture(&["effect"], "[audit]\nstore = 'log'").env("RUST_LOG", "error");
    assert_has(
        &project.run(&["call", "effect"]).stderr,
        &[r#"target="effect" outcome="started""#, r#"outcome="succeeded""#],
    );
    assert!(!project.path("platform-audit.db").exists());
}

mod only_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn a_postgres_database_that_cannot_hold_every_name_is_refused() {
        let store = Store::postgres_with("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
        assert_has(
            &project(&store).run(&["call", "whoami"]).stderr,
            &["LATIN1", "ENCODING 'UTF8'"],
        );
    }

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn two_replicas_on_postgres_lose_and_double_no_record() {
        let store = Store::postgres();
        let project = project(&store);
        let replicas = thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| project.serve()))
                .map(|starting| starting.join().unwrap())
        });
        let clients = replicas.each_ref().map(Server::client);
        let answered: Vec<String> = thread::scope(|scope| {
            let in_turn = || {
                Vec::from_iter(
                    (0..400)
                        .map(|turn| ok(clients[turn % 2].try_call("effect", json!({})).unwrap())),
                )
            };
            [(); 25]
                .map(|()| scope.spawn(in_turn))
                .into_iter()
                .flat_map(|caller| caller.join().unwrap())
                .collect()
        });
        let mut trail: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for record in project.records(&[]) {
            trail
                .entry(record["correlation"].as_str().unwrap().to_owned())
                .or_default()
                .push(record["outcome"].clone());
        }
        assert_eq!(trail.len(), 10_000);
        assert!(answered.iter().all(|correlation| trail[correlation] == ["started", "succeeded"]));
    }
}
