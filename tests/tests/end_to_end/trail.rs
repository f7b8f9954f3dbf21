//! Reading and pruning a trail of either kind.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::{audit::project, harness::*};

on_both_stores!(
    a_dry_run_counts_and_changes_nothing,
    a_reader_does_not_migrate,
    time_is_found_through_ids_and_other_ids_are_never_missed,
);

/// Stores a record for each id, of this time.
pub(crate) fn plant(store: &Store, ids: impl IntoIterator<Item = String>, time: &str) {
    let rows =
        ids.into_iter().map(|id| format!("('{id}', '{time}', 'c', 'i', 's', 'a', NULL, 'o', 1)"));
    store.execute(&format!(
        "INSERT INTO audit_records (id, time, correlation, issuer, subject, action, target, outcome, duration_ms)
         VALUES {}",
        Vec::from_iter(rows).join(",")
    ));
}

fn a_dry_run_counts_and_changes_nothing(store: &Store) {
    let project = project(store);
    ok(project.call("effect", json!({})));
    let before = project.records(&[]);
    for (date, says) in
        [("2020-01-01", "Would drop 0 records\n"), ("now", "Would drop 2 records\n")]
    {
        assert_eq!(project.run(&["audit", "prune", "--before", date, "--dry-run"]).success(), says);
    }
    assert_eq!(project.records(&[]), before);
}

#[test]
fn a_reader_says_where_a_missing_file_comes_from() {
    let ran = Project::fixture(&["whoami"], "").run(&["audit", "list"]);
    assert_has(&ran.stderr, &["there is no such file", "start a server"]);
}

fn a_reader_does_not_migrate(store: &Store) {
    store.execute("CREATE TABLE audit_migrations (version INTEGER PRIMARY KEY)");
    let ran = project(store).run(&["audit", "list"]);
    assert_has(&ran.stderr, &["no audit trail can be read there", "start a server"]);
    assert_eq!(store.count("audit_migrations"), 0);
}

fn time_is_found_through_ids_and_other_ids_are_never_missed(store: &Store) {
    let project = project(store);
    ok(project.call("whoami", json!({})));
    // 0x018cc251f400 ms is the start of 2024. There are several batches of these.
    let timed = (0..2500).map(|number| format!("018cc251-f400-7000-8000-{number:012}"));
    plant(store, timed, "2024-01-01T00:00:00.000Z");
    plant(store, ["0".to_owned(), "imported".to_owned()], "2023-01-01T00:00:00.000Z");
    plant(store, ["00".to_owned(), "recent".to_owned()], "2025-06-01T00:00:00.000Z");
    // No writer makes such a record. Whatever lists it has read where it had no need to.
    plant(store, ["018cc251-f401-7000".to_owned()], "2025-06-01T00:00:00.000Z");

    assert_eq!(project.records(&["--since", "2025-01-01"]).len(), 3);
    assert_eq!(project.records(&["--until", "2024-01-01"]).len(), 2);
    assert_eq!(project.records(&["--since", "2024-01-01", "--until", "2025-01-01"]).len(), 2500);
    let pruned = project.run(&["audit", "prune", "--before", "2025-01-01"]).success();
    assert_eq!(pruned, "Dropped 2502 records\n");
    assert_eq!(project.records(&["--issuer", "i"]).len(), 3);
}

#[test]
fn reading_a_file_leaves_it_and_its_log_as_they_were() {
    let project = project(&Store::sqlite()).env("STORE", "trail/audit.db").with("trail/other", "");
    let files = || {
        let paths = fs::read_dir(project.path("trail")).unwrap().map(|file| file.unwrap().path());
        // That one is shared memory, in which readers too take their locks.
        let kept = paths.filter(|path| !path.ends_with("audit.db-shm"));
        std::collections::BTreeMap::from_iter(
            kept.map(|path| (path.clone(), fs::read(path).unwrap())),
        )
    };
    for (calls, signal) in [(1, Signal::TERM), (2, Signal::KILL)] {
        let mut server = project.serve();
        ok(server.client().call("whoami", json!({})));
        server.process.signal(signal);
        server.process.exit_code();
        let before = files();
        assert_eq!(project.records(&[]).len(), calls);
        assert!(files() == before, "after {signal:?}");
    }
}
