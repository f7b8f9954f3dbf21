//! What a record says of its call, and how it is found again.

use std::{fs, os::unix::fs::PermissionsExt, os::unix::process::CommandExt};

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::*;

on_both_stores!(
    a_record_names_the_object_the_grant_and_the_policy,
    records_are_found_by_argument_tenant_caller_and_age,
);

const TOOLS: &str = "apis:
  desk: { base_url: '${API}', headers: { X-Request-Id: 'mcp-{call.correlation}' } }
tools:
  - name: close
    description: Close a ticket.
    permission: use
    input_schema:
      properties: { queue: { type: string }, ticket: { type: integer }, why: { type: string } }
      required: [ticket]
    record: [queue, ticket]
    http: { api: desk, method: POST, path: '/tickets/{ticket}' }
";

/// `ops` is of the tenant `acme`, and may close tickets up to 100. `o'brien` may close any.
fn helpdesk(store: &Store, api: &Api) -> Project {
    let ops = api_key("ops", &["use"]).replace("sha256", "attributes.tenant = 'acme'\nsha256");
    Project::manifest(TOOLS)
        .configured(&format!("{ops}where = {{ ticket = {{ maximum = 100 }} }}\n"))
        .configured(&api_key("o'brien", &["use"]).replace("'o'brien'", "\"o'brien\""))
        .configured("[audit]\nstore = '${STORE}'\n")
        .env("STORE", &store.address())
        .env("API", &api.url)
}

fn a_record_names_the_object_the_grant_and_the_policy(store: &Store) {
    let api = Api::silent();
    let project = helpdesk(store, &api);
    project.run(&["lock"]).success();
    let server = project.serve();
    let mut ops = server.client().bearer("key-of-ops");
    ok(ops.call("close", json!({ "ticket": 42, "queue": "é".repeat(200), "why": "done" })));
    refused(ops.call("close", json!({ "ticket": 101 })));
    refused(ops.call("close", json!({ "ticket": "not one", "queue": "a" })));
    ok(project.call("close", json!({ "ticket": 7 })));

    let records = project.records(&[]);
    let brief = |record: &Value| {
        json!([record["outcome"], record["arguments"], record["tenant"], record["grant"]])
    };
    let closed = json!({ "queue": "é".repeat(128), "ticket": 42 });
    let grant = &records[0]["grant"];
    assert_has(grant.as_str().unwrap(), &["grant 3", "ops"]);
    assert_eq!(
        Value::from_iter(records[..4].iter().map(brief)),
        json!([
            ["started", closed, "acme", grant],
            ["succeeded", closed, "acme", grant],
            ["denied", { "ticket": 101 }, "acme", null],
            ["invalid_arguments", null, "acme", null],
        ])
    );
    assert_has(records[4]["grant"].as_str().unwrap(), &["grant 1", "local"]);
    assert_eq!((records[4].get("tenant"), records[4].get("trace")), (None, None));

    let lock: Value = serde_json::from_str(&project.read("platform.lock")).unwrap();
    assert_has(records[4]["grant"].as_str().unwrap(), &["grant 1 (4 in the lock), to"]);
    assert_eq!(lock["grants"][3]["issuer"], "local");

    let policy = hex::encode(Sha256::digest(project.read("platform.lock")));
    assert!(records.iter().all(|record| record["policy"] == policy));
    project.replace("platform.toml", "maximum = 100", "maximum = 101");
    assert_eq!(project.codes("faults"), ["catalogue_drift"; 2]);
    project.run(&["lock"]).success();
    ok(project.call("close", json!({ "ticket": 7 })));
    assert_ne!(project.records(&["--last", "1"])[0]["policy"], policy);

    let correlation = records[0]["correlation"].as_str().unwrap();
    assert_eq!(api.received()[0].headers["x-request-id"], format!("mcp-{correlation}"));
    assert_eq!(project.records(&["--correlation", correlation]), records[..2]);
}

fn records_are_found_by_argument_tenant_caller_and_age(store: &Store) {
    let api = Api::silent();
    let project = helpdesk(store, &api);
    project.writer().commit((1000..2500).map(|number| (2020, number)));
    let server = project.serve();
    let odd = "50%_'\"\\=\u{1b}[2J";
    let long = "x".repeat(300);
    for (key, queue, ticket) in
        [("ops", "42", 4), ("ops", odd, 42), ("ops", "a", 420), ("o'brien", &long, 42)]
    {
        let mut client = server.client().bearer(&format!("key-of-{key}"));
        client.call("close", json!({ "queue": queue, "ticket": ticket }));
    }
    let tickets = |filters: &[&str]| {
        let ended = ["--outcome", "succeeded", "--outcome", "denied"];
        let records = project.records(&[&ended, filters].concat());
        Vec::from_iter(records.iter().map(|record| record["arguments"]["ticket"].as_u64().unwrap()))
    };
    let cases: [(&[&str], &[u64]); 13] = [
        (&["--since", "1h"], &[4, 42, 420, 42]),
        (&["--argument", "ticket=42"], &[42, 42]),
        (&["--argument", "queue=42"], &[4]),
        (&["--argument", &format!("queue={odd}"), "--argument", "ticket=42"], &[42]),
        (&["--argument", &format!("queue={long}")], &[42]),
        (&["--argument", "queue=%"], &[]),
        (&["--tenant", "acme", "--since", "1h"], &[4, 42, 420]),
        (&["--caller", "api-key:ops"], &[4, 42, 420]),
        (&["--caller", "api-key:o'brien"], &[42]),
        (&["--caller", "api-key:o\\'brien"], &[42]),
        (&["--caller", "corp:ops"], &[]),
        (&["--last", "2", "--subject", "ops"], &[42, 420]),
        (&["--last", "2", "--until", "1h"], &[2498, 2499]),
    ];
    for (filters, expected) in cases {
        assert_eq!(tickets(filters), expected, "{filters:?}");
    }
    assert_eq!(project.records(&["--last", "1400"]), project.records(&[])[107..]);

    let shown = project.run(&["audit", "list", "--since", "1h"]).success();
    assert_has(
        &shown,
        &["api-key:o\\'brien", r#"close queue="42" ticket=4"#, "tenant acme", "under grant 3"],
    );
    assert!(shown.lines().count() == 7 && !shown.contains('\u{1b}'), "{shown}");
    let none = project.run(&["audit", "list", "--argument", "why=done"]);
    assert_has(&none.stderr, &["No record matches", "`record`"]);
    assert_eq!(project.run(&["audit", "list", "--argument", "ticket"]).code, 2);
}

#[test]
fn only_a_scalar_parameter_can_be_recorded() {
    for (edit, says) in [
        (["[queue, ticket]", "[queue, tickte]"], "did you mean `ticket`?"),
        (["queue: { type: string }", "queue: { type: [string, array] }"], "a list or an object"),
        (["queue: { type: string }", "queue: {}"], "a list or an object"),
        (["record:", "fixed: { queue: a }\n    record:"], "no parameter of that name"),
    ] {
        let project =
            Project::manifest(&TOOLS.replace(edit[0], edit[1])).env("API", "https://desk.invalid");
        assert_eq!(project.codes("faults"), ["invalid_record"], "{edit:?}");
        assert_has(&project.run(&["check"]).stderr, &[says]);
    }
}

#[test]
fn a_copy_in_a_read_only_folder_is_listed_and_verified() {
    let project = crate::audit::project(&Store::sqlite()).env("STORE", "live.db").sealed();
    let mode = |path: &str, mode| {
        fs::set_permissions(project.path(path), fs::Permissions::from_mode(mode)).unwrap();
    };
    let mut server = project.serve();
    ok(server.client().call("effect", json!({})));
    let copy = |folder: &str, suffixes: &[&str]| {
        fs::create_dir(project.path(folder)).unwrap();
        for suffix in suffixes {
            let copy = format!("{folder}/copy.db{suffix}");
            fs::copy(project.path(&format!("live.db{suffix}")), project.path(&copy)).unwrap();
            mode(&copy, 0o444);
        }
        mode(folder, 0o555);
    };
    copy("all", &["", "-wal", "-shm"]);
    copy("log", &["", "-wal"]);
    server.process.signal(Signal::TERM);
    server.process.exit_code();
    copy("file", &[""]);

    // Root may write anywhere, and another user may not reach the folder of the build.
    fs::copy(binary("fixture"), project.path("fixture")).unwrap();
    mode("", 0o755);
    for folder in ["all", "log", "file"] {
        let reader =
            project.run_by(project.path("fixture")).env("STORE", &format!("{folder}/copy.db"));
        let run = |arguments: &[&str]| {
            let mut command = reader.command(arguments);
            if rustix::process::getuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            Ran::of(&mut command).success()
        };
        assert_eq!(run(&["audit", "list"]).lines().count(), 2, "{folder}");
        assert_has(&run(&["audit", "verify", "--key", "audit.key.pub"]), &["Verified 2 records"]);
        mode(folder, 0o755);
    }
}
