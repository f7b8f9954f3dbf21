//! What only PostgreSQL has: locks, roles, a network, poolers and TLS.

use std::{process::Command, thread, time::Duration};

use serde_json::json;

use crate::{audit::project, harness::*};

const OURS: &str =
    "pg_stat_activity WHERE datname = current_database() AND application_name = 'ours'";

#[test]
fn a_url_is_checked_with_no_database() {
    let with = |query: &str| {
        let store = format!("audit.store = 'postgres://u:MARK@db.invalid/d?{query}'");
        Project::of("platform").with("platform.toml", &store)
    };
    for query in ["sslMode=verify-full", "channel_binding=require"] {
        let report = with(query).check();
        assert_has(
            &report["faults"][0].to_string(),
            &["invalid_configuration", "would be ignored"],
        );
        assert!(!report.to_string().contains("MARK"));
    }
    let harmless = with("connect_timeout=5");
    let ran = harmless.run(&["check"]);
    assert_has(&ran.stderr, &["warning[ignored_url_key]", "`connect_timeout`"]);
    assert!(ran.code == 0 && !ran.stderr.contains("MARK"));
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn behind_a_table_lock_a_writer_keeps_to_one_backend() {
    let store = Store::postgres();
    let project = project(&store).env("PGAPPNAME", "ours");
    let server = project.serve();
    let lock = store.hold("BEGIN; LOCK audit_records");
    for _ in 0..3 {
        assert_has(
            &refused(server.client().call("effect", json!({}))),
            &["temporarily unavailable"],
        );
    }
    // The other reads suspensions.
    assert_eq!(store.count(OURS), 2);
    drop(lock);
    eventually(|| project.outcomes(&[]) == ["unavailable"; 3]);
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_connection_that_is_dropped_in_silence_costs_no_call_its_answer() {
    let store = Store::postgres();
    let project = project(&store);
    let server = project.serve();
    // Once it has been idle, and once just after it was used.
    for idle in [Duration::from_secs(1), Duration::ZERO] {
        ok(server.client().call("effect", json!({})));
        store.silence_connections();
        thread::sleep(idle);
        ok(server.client().call("effect", json!({})));
    }
    assert_eq!(project.outcomes(&[]), ["started", "succeeded"].repeat(4));
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_role_needs_no_more_rights_than_its_job() {
    let store = Store::postgres();
    ok(project(&store).call("whoami", json!({})));
    let role = |job: &str, rights: &str, more: &str| {
        let name = format!("platform_{job}_{}", std::process::id());
        store.execute(&format!(
            "DROP ROLE IF EXISTS {name}; CREATE ROLE {name};
             GRANT {rights} ON audit_records, audit_migrations TO {name};
             GRANT SELECT ON {more} TO {name}"
        ));
        project(&store).env("PGOPTIONS", &format!("-c role={name}"))
    };
    ok(role("server", "SELECT, INSERT", "audit_state").call("whoami", json!({})));
    let reader = role("reader", "SELECT", "audit_records");
    assert_eq!(reader.records(&[]).len(), 2);
    reader.run(&["audit", "prune", "--before", "now", "--dry-run"]).success();
    assert_has(&reader.run(&["audit", "prune", "--before", "now"]).stderr, &["permission denied"]);
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_role_that_may_only_insert_serves_once_the_owner_has_migrated() {
    let store = Store::postgres();
    let owner = project(&store);
    owner.run(&["audit", "migrate"]).success();
    let name = format!("platform_inserter_{}", std::process::id());
    store.execute(&format!(
        r#"DROP TABLE audit_additions, audit_seals, audit_marks, audit_holds, audit_state, audit_memory;
        ALTER TABLE audit_records DROP arguments, DROP tenant, DROP trace, DROP "grant", DROP policy,
            DROP approval, DROP approver, DROP chain, DROP seal, DROP reason, DROP groups;
        DROP ROLE IF EXISTS {name}; CREATE ROLE {name};
        GRANT SELECT, INSERT ON audit_records, audit_migrations TO {name}"#
    ));
    let as_role = |project: Project| project.env("PGOPTIONS", &format!("-c role={name}"));
    let plain = as_role(project(&store));
    assert_has(
        &plain.run(&["call", "whoami"]).stderr,
        &["older format", "run `platform audit migrate`"],
    );
    assert_eq!(store.count("pg_tables WHERE tablename = 'audit_additions'"), 0);

    let sealed = as_role(project(&store).sealed());
    let recording = as_role(project(&store));
    recording.replace("platform.toml", "\"whoami\"", "\"whoami\", \"named\"");
    owner.run(&["audit", "migrate"]).success();
    ok(plain.call("whoami", json!({})));
    ok(recording.call("named", json!({ "name": "a" })));
    ok(sealed.call("whoami", json!({})));
    sealed.run_by(binary("fixture")).env("PGOPTIONS", "").run(&["audit", "adopt"]).success();
    assert_has(&sealed.verify(&[]).success(), &["2 adopted"]);

    sealed.replace("platform.toml", "[audit]\n", "[audit]\nretention = '400d'\n");
    assert_has(&sealed.run(&["call", "whoami"]).stderr, &["`retention`", "grant DELETE"]);
    store.execute(&format!("GRANT DELETE ON audit_records TO {name}"));
    owner.run(&["audit", "migrate"]).success();
    ok(sealed.call("whoami", json!({})));
    sealed.run(&["audit", "prune", "--before", "now"]).success();
    sealed.verify(&[]).success();
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: see tests/README.md"]
fn through_pgbouncer_every_commit_is_synced_and_no_setting_is_left_behind() {
    for (mode, backends) in [("session", 8), ("transaction", 1)] {
        let store = Store::postgres();
        store.execute(
            "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database()); END $$",
        );
        let pooler =
            Pooler::start(&store, &format!("pool_mode = {mode}\ndefault_pool_size = {backends}"));
        let project = project(&store).env("STORE", &pooler.url).sealed();
        let servers = [project.serve(), project.serve()];
        // A deferred trigger runs as part of the commit.
        store.execute(
            "CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
             CREATE CONSTRAINT TRIGGER synced AFTER INSERT ON audit_records INITIALLY DEFERRED
                 FOR EACH ROW EXECUTE FUNCTION insist()",
        );
        for server in servers.iter().cycle().take(20) {
            ok(server.client().call("effect", json!({})));
        }
        assert_eq!(project.records(&["--since", "2020-01-01"]).len(), 40, "{mode}");
        let pruned = project.run(&["audit", "prune", "--before", "now"]).success();
        assert_eq!(pruned, "Dropped 40 records\n");
        project.verify(&[]).success();
        pooler.execute(
            "DO $$ BEGIN ASSERT current_setting('synchronous_commit') = 'off';
                 ASSERT current_setting('lock_timeout') = '0'; END $$",
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL, PgBouncer and openssl: see tests/README.md"]
fn tls_is_used_and_verified_as_the_url_says() {
    let store = Store::postgres();
    let project = project(&store);
    let openssl = |line: &str| {
        Ran::of(Command::new("openssl").args(line.split(' ')).current_dir(project.path("")))
            .success()
    };
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for authority in ["right", "wrong"] {
        openssl(&format!(
            "{new} -subj /CN={authority} -keyout {authority}.key -out {authority}.pem"
        ));
    }
    openssl(&format!(
        "{new} -subj /CN=db -CA right.pem -CAkey right.key -keyout db.key -out db.pem \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:db.invalid"
    ));
    let plain = Pooler::start(&store, "");
    let secure = Pooler::with_tls(&store, &project.read("db.key"), &project.read("db.pem"));
    let call = |pooler: &Pooler, query: &str| {
        let mut command = project.command(&["call", "whoami"]);
        Ran::of(
            command
                .env("STORE", format!("{}?{query}", pooler.url))
                .env("HOME", project.path(""))
                // It is the system's authority.
                .env("SSL_CERT_FILE", project.path("right.pem")),
        )
    };
    for query in ["ssl=true", "sslmode=allow", "sslmode=require&sslrootcert=right.pem"] {
        call(&secure, query).success();
    }
    assert_has(&call(&plain, "ssl=true").stderr, &["does not support TLS"]);
    assert_has(&call(&secure, "sslmode=require&sslrootcert=wrong.pem").stderr, &["UnknownIssuer"]);
    assert_has(
        &call(&secure, "sslmode=verify-full&sslrootcert=right.pem").stderr,
        &["not valid for name"],
    );
}
