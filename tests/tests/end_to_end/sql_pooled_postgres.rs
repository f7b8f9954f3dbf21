//! SQL tools through PgBouncer, whose sessions are not ours alone.

use serde_json::json;

use crate::{
    harness::*,
    sql::{READS, structured, tool, with_tools},
};

const LOOK: &str = "select concat_ws(' ', current_user, current_setting('app.region'), current_setting('work_mem'),
    current_setting('TimeZone'), nullif(current_setting('app.tenant', true), ''), to_regclass('scratch'),
    (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())) as seen";

#[test]
#[ignore = "needs PostgreSQL, psql and PgBouncer: see tests/README.md"]
fn a_shared_session_keeps_what_the_pooler_set_and_nothing_that_a_call_did() {
    let store = Store::postgres();
    let role = format!("platform_limited_{}", std::process::id());
    let littering = [
        "select set_config('app.tenant', 'acme', false)",
        "select set_config('app.' || 'tenant', 'acme', false)",
        "select set_config('work_mem', '9MB', false)",
        "select set_config('TimeZone', 'Asia/Tokyo', false)",
        "select set_config('role', 'none', false)",
        "select set_region()",
        "select make_scratch()",
        "set app.tenant = 'acme'",
    ];
    let mut tools = vec![
        tool("look", LOOK, "", READS),
        tool("put", "update people set phone = pg_try_advisory_lock(id)::text", "", ""),
        tool("fail", "update people set id = 1", "", ""),
    ];
    for (index, statement) in littering.iter().enumerate() {
        tools.push(tool(&format!("litter{index}"), statement, "", ""));
    }
    let project = with_tools(&store, &tools);
    store.execute(&format!(
        "DROP ROLE IF EXISTS {role}; CREATE ROLE {role}; GRANT ALL ON people TO {role};
         CREATE FUNCTION set_region() RETURNS void LANGUAGE plpgsql AS $$ BEGIN SET app.region = 'us'; END $$;
         CREATE FUNCTION make_scratch() RETURNS void LANGUAGE plpgsql AS $$ BEGIN CREATE TEMP TABLE scratch (); END $$"
    ));
    let set_up = format!(
        "SET ROLE {role}; SET app.region = 'eu'; SET work_mem = '7MB'; SET TimeZone = 'Europe/Oslo'"
    );
    let pooler = Pooler::of_one_session(&store, &set_up);
    let another_client =
        |statement: &str| psql(&pooler.url, &[statement.to_owned()]).remove(0).unwrap();
    let clean = another_client(LOOK);
    assert_has(&clean, &[&role, "eu 7MB"]);

    let project = project.env("DB", &pooler.url);
    let server = project.serve();
    let mut client = server.client();
    let mut call_and_look = |name: &str| {
        let result = client.call(name, json!({}));
        assert_eq!(another_client(LOOK), clean, "{name}");
        assert_eq!(structured(client.call("look", json!({})))["rows"][0]["seen"], clean, "{name}");
        result
    };
    let session = another_client("select pg_backend_pid()");
    ok(call_and_look("put"));
    refused(call_and_look("fail"));
    assert_eq!(another_client("select pg_backend_pid()"), session, "a clean one is kept");
    for index in 0..littering.len() {
        ok(call_and_look(&format!("litter{index}")));
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: see tests/README.md"]
fn a_password_is_sent_as_it_is_asked_for_and_a_wrong_login_stops_startup() {
    let store = Store::postgres();
    let project = with_tools(&store, &[tool("t", "select 1 as one", "", READS)]);
    for method in ["plain", "md5", "scram-sha-256"] {
        let pooler = Pooler::with_password(&store, method, "p@ss");
        let (port, folder) = (pooler.port, pooler.folder.path().display());
        let call = |rest: &str| {
            Ran::of(project.command(&["call", "t"]).env("DB", format!("postgres://{rest}")))
        };
        call(&format!("ann:p%40ss@127.0.0.1:{port}/audit")).success();
        call(&format!("ann:p%40ss@/audit?host={folder}&port={port}")).success();
        for (user, database) in [("ann:no", "audit"), ("bob:no", "audit"), ("ann:p%40ss", "other")]
        {
            let ran = call(&format!("{user}@127.0.0.1:{port}/{database}"));
            assert_has(&ran.stderr, &["database `db` cannot be opened"]);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: see tests/README.md"]
fn many_callers_share_few_sessions() {
    let store = Store::postgres();
    store.execute("CREATE TYPE mood AS ENUM ('ok')");
    let project = with_tools(
        &store,
        &[
            tool("get", "select name, 'ok'::mood as mood from people where id = {id}", "", READS),
            tool("put", "update people set phone = {phone} where id = 1", "", ""),
        ],
    );
    let pooler = Pooler::start(&store, "pool_mode = transaction\ndefault_pool_size = 2");
    let project = project.env("DB", &pooler.url);
    let server = project.serve();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            let mut client = server.client();
            scope.spawn(move || {
                for _ in 0..10 {
                    assert_eq!(
                        structured(client.call("get", json!({ "id": 1 })))["rows"],
                        json!([{ "name": "Ann", "mood": "ok" }])
                    );
                    ok(client.call("put", json!({ "phone": "1" })));
                }
            });
        }
    });
}
