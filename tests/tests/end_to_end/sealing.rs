//! Keys, and trails that must verify because nobody has tampered with them.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use rustix::process::Signal;
use serde_json::json;

use crate::{audit::project, harness::*, trail::plant};

on_both_stores!(
    a_trail_verifies_after_a_kill_at_any_moment,
    a_trail_verifies_while_two_replicas_write_and_it_is_pruned,
    a_trail_verifies_across_an_outage_with_owed_records,
    a_trail_verifies_after_its_writer_was_frozen_past_the_timeout,
    a_record_that_is_offered_again_is_sealed_once,
    a_prune_drops_exactly_the_old_records_whatever_the_clock_did,
    a_prune_that_is_killed_leaves_a_trail_that_verifies,
    unsealed_records_fail_until_they_are_adopted,
    a_new_key_takes_over_and_the_old_one_still_verifies,
    retention_prunes_by_itself,
    seals_of_the_first_version_verify_and_a_newer_one_is_refused,
);

/// Calls until the server goes away or `work` is done, and gives what that gives.
fn under_load<T>(servers: &[&Server], work: impl FnOnce() -> T) -> T {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let done = &AtomicBool::new(false);
    thread::scope(|scope| {
        for server in servers.iter().cycle().take(6) {
            let client = server.client();
            scope.spawn(move || {
                while !done.load(Ordering::SeqCst) && client.try_call("effect", json!({})).is_some()
                {
                }
            });
        }
        let _done = Done(done);
        work()
    })
}

fn effects(project: &Project) -> usize {
    project.read("effects").lines().count()
}

fn await_effects(project: &Project, more: usize) {
    let before = effects(project);
    eventually(|| effects(project) >= before + more);
}

fn take_checkpoint(project: &Project) {
    let next = project.run(&["audit", "checkpoint"]).success();
    project.write("checkpoints", &(project.read("checkpoints") + &next));
}

/// Against every checkpoint that was taken. No server may be writing.
#[track_caller]
fn assert_whole(project: &Project) {
    take_checkpoint(project);
    let records = project.records(&[]).len();
    let verified = project.verify(&["--checkpoint", "checkpoints"]).success();
    assert_has(&verified, &[&format!("Verified {records} record")]);
}

fn a_trail_verifies_after_a_kill_at_any_moment(store: &Store) {
    let project = project(store).sealed();
    for calls in [1, 3, 10, 20, 40] {
        let mut server = project.serve();
        under_load(&[&server], || {
            await_effects(&project, calls);
            server.process.signal(Signal::KILL);
        });
        server.process.exit_code();
        take_checkpoint(&project);
        project.verify(&["--checkpoint", "checkpoints"]).success();
    }
    assert!(project.outcomes(&["--outcome", "started"]).len() >= effects(&project));
}

fn a_trail_verifies_while_two_replicas_write_and_it_is_pruned(store: &Store) {
    let project = project(store).sealed();
    let replicas = [project.serve(), project.serve()];
    under_load(&replicas.each_ref(), || {
        for _ in 0..3 {
            await_effects(&project, 30);
            take_checkpoint(&project);
            let recent = project.records(&["--last", "20"]).remove(0);
            let prune = ["audit", "prune", "--before", recent["time"].as_str().unwrap()];
            thread::scope(|scope| {
                for _ in 0..2 {
                    scope.spawn(|| project.run(&prune).success());
                }
                project.verify(&["--checkpoint", "checkpoints"]).success();
            });
        }
    });
    assert_whole(&project);
}

fn a_trail_verifies_across_an_outage_with_owed_records(store: &Store) {
    let project = project(store).sealed();
    let server = project.serve();
    ok(server.client().call("effect", json!({})));
    store.set_reachable(false);
    for _ in 0..3 {
        refused(server.client().call("effect", json!({})));
    }
    store.set_reachable(true);
    eventually(|| project.outcomes(&["--outcome", "unavailable"]).len() == 3);
    assert_whole(&project);
}

/// When it wakes, a commit that was under way has run out of time, and may have landed.
fn a_trail_verifies_after_its_writer_was_frozen_past_the_timeout(store: &Store) {
    let project = project(store).sealed();
    let server = project.serve();
    under_load(&[&server], || {
        await_effects(&project, 10);
        server.process.signal(Signal::STOP);
        thread::sleep(Duration::from_millis(4200));
        server.process.signal(Signal::CONT);
        await_effects(&project, 10);
    });
    eventually(|| project.outcomes(&["--outcome", "succeeded"]).len() == effects(&project));
    project.verify(&[]).success();
}

fn a_record_that_is_offered_again_is_sealed_once(store: &Store) {
    let project = project(store).sealed();
    let writers = [project.writer(), project.writer()];
    writers[0].commit([(2020, 1), (2024, 2), (2024, 2)]);
    writers[1].commit((1..300).map(|number| (2024, number)));
    writers[0].commit([(2024, 7)]);
    assert_eq!(project.records(&[]).len(), 300);
    assert_whole(&project);

    project.run(&["audit", "prune", "--before", "2021-01-01"]).success();
    writers[1].commit([(2020, 1)]);
    assert_whole(&project);

    // The seal that first listed it is cut, while the one that lists it now must stay.
    let others = [project.writer(), project.writer()];
    others[0].commit([(2019, 2), (2022, 2)]);
    project.run(&["audit", "prune", "--before", "2020-01-01"]).success();
    others[1].commit([(2019, 2), (2025, 1)]);
    project.run(&["audit", "prune", "--before", "2023-01-01"]).success();
    assert_whole(&project);
}

fn a_prune_drops_exactly_the_old_records_whatever_the_clock_did(store: &Store) {
    let project = project(store).sealed();
    let writer = project.writer();
    let mut years = Vec::new();
    for commit in
        [&[2010, 2011][..], &[2015], &[2011, 2016], &[2090], &[2012], &[1999, 2020], &[2013]]
    {
        writer.commit(commit.iter().copied().zip(years.len() as u64..));
        years.extend(commit);
    }
    assert_whole(&project);
    for year in [2011, 2013, 2012, 2017, 2021] {
        let old = years.extract_if(.., |other: &mut u64| *other < year).count();
        let pruned =
            project.run(&["audit", "prune", "--before", &format!("{year}-01-01")]).success();
        assert_has(&pruned, &[&format!("Dropped {old} record")]);
        // The chain goes on, with the clock set back to before what was pruned.
        writer.commit([(2005, year)]);
        years.push(2005);
        assert_whole(&project);
    }
    assert_eq!(store.texts("kind", "audit_marks ORDER BY kind"), ["cut", "thin"]);

    // No mark covers what was written after it, however old that is.
    store.execute("DELETE FROM audit_records WHERE time < '2006-01-01T00:00:00Z'");
    assert_has(&project.verify(&[]).stderr, &["missing_record", "2005-01-01"]);
}

fn a_prune_that_is_killed_leaves_a_trail_that_verifies(store: &Store) {
    let project = project(store).sealed();
    let writer = project.writer();
    for first in (0..4000).step_by(1000) {
        writer.commit((first..first + 1000).map(|number| (2020, number)));
    }
    take_checkpoint(&project);
    let prune = ["audit", "prune", "--before", "2021-01-01"];
    let pruning = Process::start(project.command(&prune));
    eventually(|| store.count("audit_marks") > 0);
    drop(pruning);
    project.verify(&["--checkpoint", "checkpoints"]).success();

    project.run(&prune).success();
    assert_eq!(project.records(&["--issuer", "corp"]).len(), 0);
    assert_eq!(store.count("audit_marks"), 1);
    assert_whole(&project);
}

fn unsealed_records_fail_until_they_are_adopted(store: &Store) {
    let keyless = project(store);
    ok(keyless.call("effect", json!({})));
    let timed = (0..1500).map(|number| format!("018cc251-f400-7000-8000-{number:012}"));
    plant(store, timed, "2024-01-01T00:00:00.000Z");
    for (command, says) in [("adopt", "no key to sign with"), ("checkpoint", "nothing is sealed")] {
        assert_has(&keyless.run(&["audit", command]).stderr, &[says, "signing_key"]);
    }

    let project = project(store).sealed();
    ok(project.call("whoami", json!({})));
    assert_has(&project.verify(&[]).stderr, &["unsealed_record: record 018cc251", "1502 in all"]);
    let before = project.records(&[]);
    assert_eq!(project.run(&["audit", "adopt"]).success(), "Adopted 1502 records\n");
    assert_eq!(project.records(&[])[..before.len()], before);
    assert_has(&project.verify(&[]).success(), &["3 sealed when written, and 1502 adopted"]);

    let prune = ["audit", "prune", "--before", "2025-01-01"];
    assert_has(&keyless.run(&prune).stderr, &["is sealed", "signing_key"]);
    assert_eq!(project.run(&prune).success(), "Dropped 1500 records\n");
    assert_whole(&project);

    assert_has(&keyless.run(&["call", "whoami"]).stderr, &["no `signing_key`", "will fail"]);
    assert_has(&project.verify(&[]).stderr, &["unsealed_record", "1 in all"]);
}

fn a_new_key_takes_over_and_the_old_one_still_verifies(store: &Store) {
    let project = project(store).sealed();
    project.writer().commit([(2020, 1), (2024, 2)]);
    project.run(&["audit", "keygen", "next.key"]).success();
    project.replace("platform.toml", "audit.key", "next.key");
    ok(project.call("effect", json!({})));
    project.run(&["audit", "prune", "--before", "2021-01-01"]).success();
    assert_has(&project.verify(&[]).stderr, &["unknown_key", "--key"]);

    // Whoever reads or verifies has no private key.
    for private in ["audit.key", "next.key"] {
        fs::remove_file(project.path(private)).unwrap();
    }
    assert_has(&project.verify(&["--key", "next.key.pub"]).success(), &["Verified 5 records"]);
    project
        .write("audit.key.pub", &(project.read("audit.key.pub") + &project.read("next.key.pub")));
    assert_whole(&project);
    project.run(&["audit", "migrate"]).success();
}

fn retention_prunes_by_itself(store: &Store) {
    let project = project(store).sealed();
    project.writer().commit([(2010, 1), (2011, 2)]);
    ok(project.call("whoami", json!({})));
    take_checkpoint(&project);
    project.replace("platform.toml", "[audit]\n", "[audit]\nretention = '400d'\n");
    let _server = project.serve();
    eventually(|| project.outcomes(&["--caller", "local:retention"]) == ["started", "succeeded"]);
    let actions =
        Vec::from_iter(project.records(&[]).iter().map(|record| record["action"].clone()));
    assert_eq!(actions, ["tool.call", "audit.prune", "audit.prune"]);
    assert_whole(&project);
}

/// The file holds what this format stored. It must never be edited.
fn seals_of_the_first_version_verify_and_a_newer_one_is_refused(store: &Store) {
    let (sorted, time) = match store {
        Store::Sqlite(_) => ("TEXT", "TEXT"),
        Store::Postgres { .. } => ("TEXT COLLATE \"C\"", "TIMESTAMPTZ"),
    };
    let stored = include_str!("first_seals.sql");
    store.execute(&stored.replace("SORTED_TEXT", sorted).replace("MOMENT", time));
    let beside =
        Vec::from_iter(stored.lines().filter_map(|line| line.strip_prefix("-- | "))).join("\n");
    let (key, checkpoint) = beside.split_at(beside.find('{').unwrap());
    let project = project(store).with("audit.key.pub", key).with("checkpoints", checkpoint);
    assert_has(
        &project.verify(&["--checkpoint", "checkpoints"]).success(),
        &["Verified 6 records in 4 chains", "1 adopted"],
    );

    // A store has this table too. `first_holds.sql` pins it.
    store.execute("CREATE TABLE audit_holds (id TEXT)");
    store.execute("INSERT INTO audit_additions VALUES ('unknown to us', 7)");
    let before = project.records(&[]);
    ok(project.call("whoami", json!({})));
    assert_eq!(store.count("audit_additions WHERE name = 'reasons' AND version = 1"), 1);
    let after = project.records(&[]);
    assert!(after.len() == before.len() + 1 && before.iter().all(|record| after.contains(record)));
    store.execute("DELETE FROM audit_records WHERE chain IS NULL");
    assert_has(
        &project.verify(&["--checkpoint", "checkpoints"]).success(),
        &["Verified 6 records"],
    );
    store.execute("INSERT INTO audit_additions VALUES ('reasons', 2)");
    assert_has(&project.run(&["call", "whoami"]).stderr, &["reason version 2", "newer release"]);
    store.execute("INSERT INTO audit_additions VALUES ('seals', 2)");
    assert_has(&project.run(&["call", "whoami"]).stderr, &["seal version 2", "newer release"]);
}

#[test]
fn a_private_key_is_its_owners_alone_and_overwrites_nothing() {
    let project = Project::of("platform").with("taken.pub", "mine");
    let said = project.run(&["audit", "keygen", "audit.key"]).success();
    let private = project.read("audit.key");
    assert_eq!(project.path("audit.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&said, &[r#"signing_key = "${file:audit.key}""#]);
    assert!(!said.contains(private.lines().nth(1).unwrap()));

    std::os::unix::fs::symlink("elsewhere", project.path("link")).unwrap();
    for name in ["audit.key", "taken", "link"] {
        let ran = project.run(&["audit", "keygen", name]);
        assert_eq!(ran.code, 1);
        assert_has(&ran.stderr, &["exists", "never overwritten"]);
    }
    assert_eq!([project.read("audit.key"), project.read("taken.pub")], [private, "mine".into()]);
    assert!(!project.path("taken").exists() && !project.path("elsewhere").exists());
}

#[test]
fn a_wrong_key_or_checkpoint_is_refused_and_no_key_is_quoted() {
    let store = Store::sqlite();
    let project = project(&store).sealed();
    ok(project.call("whoami", json!({})));
    let checkpoint = project.run(&["audit", "checkpoint"]).success();
    let private = project.read("audit.key");
    let secret = private.lines().nth(1).unwrap();
    for (flag, text, says) in [
        ("--key", &*private, "it holds a private key"),
        ("--key", &checkpoint, "no public key"),
        ("--checkpoint", &private, "not as it was printed"),
        ("--checkpoint", "", "names no chain"),
        ("--checkpoint", &checkpoint[..checkpoint.len() - 3], "cut short"),
        ("--checkpoint", r#"{"version":2}"#, "version 2"),
    ] {
        project.write("given", text);
        let ran = project.verify(&[flag, "given"]);
        assert_has(&ran.stderr, &[says]);
        assert!(ran.code == 1 && !ran.stderr.contains(secret));
    }

    let inline = format!("signing_key = \'\'\'\n{private}\'\'\'");
    for (settings, says) in [
        ("signing_key = 'audit.key'", "${file:audit.key}"),
        ("signing_key = '${file:audit.key.pub}'", "it is a public key"),
        ("signing_key = '${UNSET_KEY:-}'", "cannot sign"),
        (&format!("{inline}\nstore = 'log'"), "needs a store"),
        ("retention = '400'", "not a duration"),
        ("retention = '0s'", "not a duration"),
    ] {
        project.write("platform.toml", &format!("[audit]\n{settings}"));
        let ran = project.run(&["check"]);
        assert_has(&ran.stderr, &["invalid_configuration", says]);
        assert!(ran.code == 1 && !ran.stderr.contains(secret), "{}", ran.stderr);
    }
    project.write("platform.toml", "[audit]\nretention = '12m'");
    assert_has(&project.check()["faults"].to_string(), &["months", "min"]);
    project.write("platform.toml", "[audit]\nretention = '12min'");
    assert_eq!(project.codes("warnings")[0], "short_retention");

    // `check` needs no secret, and a server does.
    for missing in ["${file:absent.key}", "$${not a variable}"] {
        project.write("platform.toml", &format!("[audit]\nsigning_key = '{missing}'"));
        project.run(&["check"]).success();
        let ran = project.run(&["serve", "--stdio"]);
        assert!(ran.code == 1 && ran.stderr.contains("signing_key"), "{}", ran.stderr);
    }
}

mod only_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn a_commit_that_lands_past_its_timeout_ends_its_chain() {
        let store = Store::postgres();
        let project = project(&store).sealed();
        let server = project.serve();
        ok(server.client().call("whoami", json!({})));
        // A deferred trigger runs as part of the commit, where no timeout of the server's reaches it.
        store.execute(
            "CREATE SEQUENCE commits;
         CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('commits') = 1 THEN PERFORM pg_sleep(5); END IF; RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER late AFTER INSERT ON audit_seals INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION linger()",
        );
        ok(server.client().call("effect", json!({})));
        assert_eq!(project.outcomes(&[]), ["succeeded", "started", "succeeded"]);
        assert_eq!(store.texts("number", "audit_seals ORDER BY chain, number"), ["1", "2", "1"]);
        assert_whole(&project);
    }
}
