//! What SQL tools do on PostgreSQL alone.

use serde_json::{Value, json};

use crate::{
    harness::*,
    sql::{READS, structured, tool, typed_tool, with_tools},
};

const OURS: &str = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() \
    AND backend_type = 'client backend'";

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn the_common_types_go_both_ways() {
    let store = Store::postgres();
    store.execute("CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN code AS varchar(3)");
    let cases = [
        ("smallint", json!(-32768)),
        ("integer", json!(-1)),
        ("bigint", json!(9_007_199_254_740_991_u64)),
        ("bigint", json!("-9007199254740993")),
        ("real", json!(0.1)),
        ("float8", json!(1e-300)),
        ("float8", json!("NaN")),
        ("numeric", json!(0)),
        ("numeric", json!(-0.00012)),
        ("numeric", json!(10_000_000)),
        ("numeric(8,2)", json!(12.5)),
        ("numeric", json!("123456789012345678901234567890.000000001")),
        ("numeric", json!("Infinity")),
        ("text", json!("é'\\\n")),
        ("char(3)", json!("abc")),
        ("code", json!("abc")),
        ("boolean", json!(false)),
        ("date", json!("1999-12-31")),
        ("date", json!("infinity")),
        ("time", json!("23:59:59.5")),
        ("timetz", json!("01:02:03-05:30")),
        ("timestamp", json!("2026-01-02T03:04:05")),
        ("timestamptz", json!("1969-01-02T03:04:05.000006Z")),
        ("interval", json!("P1Y2M3DT4H5M6.5S")),
        ("interval", json!("PT-0.5S")),
        ("uuid", json!("0191f0aa-0000-7000-8000-000000000001")),
        ("json", json!({ "a": [1, null] })),
        ("jsonb", json!("text")),
        ("bytea", json!("AP8=")),
        ("mood", json!("ok")),
        ("mood[]", json!(["sad", null])),
        ("integer[]", json!([[1, 2], [3, 4]])),
        ("text[]", json!(["a,b", "\"", "NULL"])),
        ("text[]", json!([])),
        ("jsonb[]", json!([[1], { "a": 1 }])),
        ("bytea[]", json!(["AP8="])),
        ("uuid", Value::Null),
        ("code[]", json!(["abc"])),
    ];
    let name = |index: usize| format!("c{}", "x".repeat(index));
    let each = |form: fn(&str, &str) -> String| {
        Vec::from_iter(cases.iter().enumerate().map(|(index, (kind, _))| form(&name(index), kind)))
            .join(", ")
    };
    store.execute(&format!("CREATE TABLE t ({})", each(|name, kind| format!("{name} {kind}"))));
    let insert =
        format!("insert into t values ({}) returning *", each(|name, _| format!("{{{name}}}")));
    let project = with_tools(
        &store,
        &[tool("put", &insert, "", ""), tool("get", "select * from t", "", READS)],
    );
    let row = Value::from_iter(
        cases.iter().enumerate().map(|(index, (_, value))| (name(index), value.clone())),
    );
    assert_eq!(structured(project.call("put", row.clone()))["rows"], json!([row]));
    assert_eq!(structured(project.call("get", json!({})))["rows"], json!([row]));
    // A cast on the way must not cut what the column would refuse.
    for (index, value) in [(14, json!("abcd")), (15, json!("abcd")), (37, json!(["abcd"]))] {
        assert_has(&refused(project.call("put", json!({ name(index): value }))), &["too long"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_parameter_follows_its_column_to_another_type() {
    let store = Store::postgres();
    store.execute("CREATE TABLE t (a numeric, b numeric)");
    let put =
        |column: &str| format!("insert into t ({column}) values ({{v}}) returning {column}::text");
    let project = with_tools(&store, &[tool("a", &put("a"), "", ""), tool("b", &put("b"), "", "")]);
    let server = project.serve();
    let mut client = server.client();
    store.execute("ALTER TABLE t ALTER a TYPE text, ALTER b TYPE text");
    client.call("a", json!({ "v": "abc" }));
    ok(client.call("a", json!({ "v": "abc" })));
    // No error gives this one away.
    eventually(|| text(&client.call("b", json!({ "v": "007" }))).contains("007"));
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_field_is_redacted_inside_a_json_column() {
    let keys = format!("{READS}, reply: {{ redact: {{ fields: [phone] }} }}");
    let tools = [tool("t", "select json_agg(p) as everyone from people p", "", &keys)];
    let found = structured(with_tools(&Store::postgres(), &tools).call("t", json!({})));
    assert_eq!(found["rows"][0]["everyone"][0]["phone"], "[redacted]");
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_parameter_may_stand_wherever_the_dialect_takes_one() {
    let store = Store::postgres();
    for (statement, arguments, value) in [
        (
            "select count(*) as v from people where id = any({ids})",
            json!({ "ids": [1, 3] }),
            json!(2),
        ),
        (
            "select count(*) as v from people where {id} is null or id = {id}",
            json!({ "id": 1 }),
            json!(1),
        ),
        (
            "select left(tenant, {n}) as v from people group by left(tenant, {n}) order by 1",
            json!({ "n": 2 }),
            json!("lo"),
        ),
        (
            "select concat({a}, $$ {b c} $$) || ('{1,2}'::int[])[2] as v",
            json!({ "a": 1 }),
            json!("1 {b c} 2"),
        ),
        ("show transaction_read_only", json!({}), json!("on")),
    ] {
        let result =
            structured(with_tools(&store, &[tool("t", statement, "", READS)]).call("t", arguments));
        assert_eq!(
            result["rows"][0].as_object().unwrap().values().next(),
            Some(&value),
            "{statement}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_column_that_cannot_be_shown_is_named_with_its_cast() {
    let statement =
        "select point(1, 2) as spot, p as who, array[inet '::1'] as hosts from people p";
    let project = with_tools(&Store::postgres(), &[tool("t", statement, "", READS)]);
    let ran = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(ran.code, 1);
    assert_has(
        &ran.stderr,
        &[
            "`spot` is of the type point",
            "`spot::text`",
            "`to_jsonb(who) AS who`",
            "`hosts::text[]`",
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn nothing_that_one_call_sets_reaches_the_next() {
    let store = Store::postgres();
    store.execute(
        "CREATE FUNCTION litter() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
           CREATE TEMP TABLE scratch (a int); LISTEN news; EXECUTE 'DECLARE kept CURSOR WITH HOLD FOR SELECT 1';
           SET ROLE pg_monitor;
         END $$",
    );
    let sets = "select set_config('app.tenant', 'acme', false) as tenant, set_config('work_mem', '77MB', false), pg_advisory_lock(1)";
    let look = "select pg_backend_pid() as pid, current_user::text as role, coalesce(current_setting('app.tenant', true), '') as tenant,
        current_setting('work_mem') as memory, to_regclass('scratch')::text as scratch,
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()) as locks,
        (select count(*) from pg_listening_channels()) as channels, (select count(*) from pg_cursors where is_holdable) as cursors";
    let project = with_tools(
        &store,
        &[
            tool("reading", sets, "", READS),
            tool("writing", &format!("{sets}, litter()"), "", ""),
            tool("look", look, "", READS),
            tool("seed", "select setseed(0.5)", "", READS),
            tool("draw", "select random()", "", READS),
        ],
    );
    let server = project.serve();
    let mut client = server.client();
    let before = structured(client.call("look", json!({})));
    for name in ["reading", "writing"] {
        ok(client.call(name, json!({})));
        assert_eq!(structured(client.call("look", json!({}))), before, "{name}");
    }
    let [first, second] = [(); 2].map(|()| {
        ok(client.call("seed", json!({})));
        ok(client.call("draw", json!({})))
    });
    assert_ne!(first, second);

    // Calls that wait for the connection get it straight from one another.
    project.replace("tools.yaml", "'${DB}'", "'${DB}', max_connections: 1");
    project.replace("tools.yaml", "pg_backend_pid() as pid,", "pg_sleep(0.01),");
    let server = project.serve();
    let before = structured(server.client().call("look", json!({})));
    std::thread::scope(|scope| {
        for name in ["reading", "writing", "reading"] {
            let (mut client, before) = (server.client(), &before);
            scope.spawn(move || {
                for _ in 0..10 {
                    ok(client.call(name, json!({})));
                    assert_eq!(structured(client.call("look", json!({}))), *before);
                }
            });
        }
    });
    eventually(|| store.count(&format!("{OURS} AND state <> 'idle'")) == 0);
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn the_pool_is_bounded_and_a_cancellation_stops_the_statement() {
    let store = Store::postgres();
    let project = with_tools(
        &store,
        &[tool("slow", "select pg_sleep(600)", "", &format!("{READS}, timeout: 10m"))],
    );
    project.replace("tools.yaml", "'${DB}'", "'${DB}', max_connections: 3");
    let server = project.serve();
    let calls = Vec::from_iter((0..12).map(|_| server.begin_call("slow", json!({}))));
    let sleeping = || store.count(&format!("{OURS} AND wait_event = 'PgSleep'"));
    eventually(|| sleeping() >= 3);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(sleeping(), 3);
    drop(calls);
    eventually(|| project.outcomes(&[]) == ["cancelled"; 12] && sleeping() == 0);
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_server_that_is_down_at_the_start_or_falls_silent_is_waited_out() {
    let store = Store::postgres();
    let project = with_tools(&store, &[tool("t", "select * from people where id = 1", "", READS)]);
    store.set_reachable(false);
    let server = project.serve();
    let mut client = server.client();
    assert_has(&refused(client.call("t", json!({}))), &["temporarily unavailable"]);
    store.set_reachable(true);
    ok(client.call("t", json!({})));
    store.silence_connections();
    ok(client.call("t", json!({})));

    store.execute(
        "ALTER TABLE people DROP COLUMN name, ALTER COLUMN phone TYPE integer USING phone::integer",
    );
    refused(client.call("t", json!({})));
    assert_eq!(
        structured(client.call("t", json!({})))["rows"],
        json!([{ "id": 1, "phone": 555, "tenant": "local" }])
    );

    let misnamed = project.env("DB", &format!("{}_none", store.address()));
    assert_has(
        &misnamed.run(&["serve", "--listen", "127.0.0.1:0"]).stderr,
        &["cannot be opened", "does not exist"],
    );
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn the_schemas_type_gives_way_where_only_another_can_stand() {
    let store = Store::postgres();
    store.execute(
        "CREATE TABLE t (day date, doc jsonb, note text, part real);
         CREATE TABLE many AS SELECT generate_series(1, 10000)::bigint AS id; CREATE INDEX ON many (id); ANALYZE many",
    );
    let schemas = json!({
        "n": { "type": "integer" }, "x": { "type": ["number", "null"] }, "day": { "type": "string", "format": "date" },
        "ids": { "type": "array", "items": { "type": "integer" } }, "flag": { "type": "boolean" }, "at": { "type": "string" }, "doc": { "type": "string" },
        "low": { "type": "string" }, "high": { "type": "string" }, "tenth": { "type": "number" },
    });
    let values = json!({ "n": 555, "x": 2.0, "day": "2026-01-31", "ids": [1, 2], "flag": true,
        "low": "9", "high": "10", "tenth": 0.1, "at": "2026-01-31 12:30", "doc": "{\"a\":1}" });
    for (statement, expected) in [
        ("select name from people where phone = {n}", "Ann"),
        ("select {day} + 1 + {n} * 0 as v", "2026-02-01"),
        ("select left('abc', {x}) as v", r#""ab""#),
        (
            "insert into t values ({day}::date - {n}, {n}, {ids}, {x}) returning *",
            r#""day":"2024-07-25","doc":555,"note":"[1,2]","part":2.0"#,
        ),
        ("select '[5, 6, 7]'::jsonb -> {x} as v", r#""v":7"#),
        (
            "select substring('abc2', {x}), date '2026-01-10' - {x} as v",
            r#""bc2","v":"2026-01-08""#,
        ),
        ("select coalesce({n}, 'all') as v", r#""555""#),
        (
            "select {doc}::jsonb -> 'a' as a, '[]'::jsonb || {doc} as b",
            r#""a":1,"b":["{\"a\":1}"]"#,
        ),
        ("select jsonb_build_object('e', {ids}) as v", r#"{"e":[1,2]}"#),
        ("select 9 >= {low} and 9 <= {high} and {low} <= {high} as v", r#""v":true"#),
        (
            "select timestamp '2026-02-01' - {at} as a, {at} + interval '1 day' as b",
            "2026-02-01T12:30:00",
        ),
        (
            "select {tenth} = 0.1::real and 0.1::real between {tenth} and {tenth} as v",
            r#""v":true"#,
        ),
        ("select {flag}::int as v", r#""v":1"#),
        (
            "select date '2026-01-31' = {at} as a, timestamp '2026-01-31 09:00' >= {at} as b",
            r#"true,"b":false"#,
        ),
        (
            "select id % {n} as v from people where date '2026-01-31' = {at} and timestamp '2026-01-31 09:00' < {at} group by id % {n}",
            r#"{"v":3}"#,
        ),
        // The index serves, and the list is read once.
        ("explain select * from many where {x} is null or id = {x}", "(id = '2'::bigint)"),
        ("explain select * from many where id = any({ids})", "ANY ('{1,2}'::bigint[])"),
    ] {
        let used = |all: &Value| {
            let all = all.as_object().unwrap().clone().into_iter();
            Value::from_iter(all.filter(|(name, _)| statement.contains(&format!("{{{name}}}"))))
        };
        let project = with_tools(&store, &[typed_tool("t", statement, used(&schemas), "", "")]);
        assert_has(&ok(project.call("t", used(&values))), &[expected]);
    }
    for (statement, words) in [
        ("create view v as select {n}", "takes no parameters"),
        ("select * from t where doc ->> 'price' > {n}", "would be ordered as text"),
        ("select * from t where note between '1' and {n}", "would be ordered as text"),
    ] {
        let project =
            with_tools(&store, &[typed_tool("t", statement, json!({ "n": schemas["n"] }), "", "")]);
        assert_has(&project.run(&["call", "t"]).stderr, &[words]);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn memory_is_bounded_on_a_table_of_ten_million_rows() {
    for store in [Store::postgres(), Store::sqlite()] {
        let (rows, joined) = match store {
            Store::Postgres { .. } => (
                "CREATE UNLOGGED TABLE big AS SELECT generate_series(1, 10000000) AS i",
                "string_agg(i::text, ',')",
            ),
            Store::Sqlite(_) => (
                "CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10000) \
                 SELECT a.i * 1000 + b.i AS i FROM n a, n b WHERE b.i <= 1000",
                "group_concat(i)",
            ),
        };
        store.execute(rows);
        let slow = format!("{READS}, timeout: 5m");
        let project = with_tools(
            &store,
            &[
                tool("rows", "select * from big", "", &slow),
                tool("bytes", "select * from big", "max_rows: 1000000", &slow),
                tool("value", &format!("select {joined} as joined from big"), "", &slow),
            ],
        );
        let server = project.serve();
        let before = server.process.peak_mib();
        for name in ["rows", "bytes"] {
            let result = server.client().call(name, json!({}));
            assert!(text(&result).len() <= 256 << 10);
            assert_eq!(structured(result)["truncated"], true);
        }
        let value = text(&server.client().call("value", json!({})));
        assert!(value.contains("The reply was cut") || value.contains("too big"), "{value:.200}");
        let grown = server.process.peak_mib() - before;
        println!("Ten million rows add {grown} MiB to a peak of {before} MiB");
        assert!(grown < 70, "the whole of them would take more");
    }
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_statement_is_kept_unless_that_could_change_its_answer() {
    let store = Store::postgres();
    let project = with_tools(
        &store,
        &[
            tool("plain", "select 6 / {n} as v", "", READS),
            tool("moment", "select 'now'::timestamptz as v", "", READS),
            tool("list", "select id from people where id = any({ids})", "", READS),
            tool("kept", "select statement from pg_prepared_statements", "", READS),
        ],
    );
    let server = project.serve();
    let mut client = server.client();
    // What follows a step that fails has not been parsed.
    assert_has(&refused(client.call("plain", json!({ "n": 0 }))), &["division by zero"]);
    for (n, quotient) in [(json!(2), json!(3)), (json!(2.5), json!(2.4)), (json!(3), json!(2))] {
        assert_eq!(structured(client.call("plain", json!({ "n": n })))["rows"][0]["v"], quotient);
    }
    assert_ne!(ok(client.call("moment", json!({}))), ok(client.call("moment", json!({}))));
    ok(client.call("list", json!({ "ids": [1] })));
    let kept = ok(client.call("kept", json!({})));
    assert!(kept.contains("select 6 /") && !kept.contains("any("), "{kept}");
}

#[test]
#[ignore = "needs PostgreSQL: see tests/README.md"]
fn a_kept_statement_follows_what_changes_under_it() {
    let store = Store::postgres();
    store.execute(
        "CREATE TYPE state AS ENUM ('open'); CREATE TABLE t (name varchar(20)); INSERT INTO t VALUES ('a')",
    );
    let project = with_tools(
        &store,
        &[
            tool("rename", "update t set name = 'b' returning name", "", ""),
            tool("label", "select 'open'::state as v", "", READS),
        ],
    );
    let server = project.serve();
    let mut client = server.client();
    for name in ["rename", "label"] {
        ok(client.call(name, json!({})));
    }
    store.execute(
        "ALTER TABLE t ALTER name TYPE varchar(50); ALTER TYPE state RENAME VALUE 'open' TO 'old'",
    );
    store.execute("ALTER TYPE state ADD VALUE 'open'");
    assert_eq!(structured(client.call("rename", json!({})))["affected"], 1);
    eventually(|| ok(client.call("label", json!({}))).contains("open"));
}
