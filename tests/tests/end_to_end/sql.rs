//! SQL tools, on both kinds of database.

use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(
    a_value_is_bound_and_never_spliced,
    a_wrong_statement_stops_startup,
    a_tool_that_only_reads_cannot_write,
    a_write_past_its_limit_is_rolled_back,
    rows_and_bytes_are_bounded,
    a_timeout_stops_the_statement,
    a_database_that_is_away_is_unavailable_until_it_is_back,
    a_failure_is_told_to_the_model_and_not_to_the_log,
    rows_are_redacted_and_selected_from,
    a_redacted_column_shows_under_no_alias_and_in_no_error,
);

pub(crate) const READS: &str = "annotations: { read_only: true }";

/// One tool. Each `{name}` in `statement` is an optional parameter of any type.
pub(crate) fn tool(name: &str, statement: &str, limits: &str, keys: &str) -> String {
    let names = statement.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let names = names.filter(|name| name.chars().all(|c| c.is_ascii_lowercase()));
    typed_tool(name, statement, Value::from_iter(names.map(|name| (name, json!({})))), limits, keys)
}

pub(crate) fn typed_tool(
    name: &str,
    statement: &str,
    properties: Value,
    limits: &str,
    keys: &str,
) -> String {
    let schema = json!({ "type": "object", "properties": properties });
    format!(
        "  - {{ name: {name}, description: d, permission: use, input_schema: {schema}, \
         sql: {{ database: db, statement: {}, {limits} }}, {keys} }}\n",
        json!(statement)
    )
}

pub(crate) fn with_tools(store: &Store, tools: &[String]) -> Project {
    store.execute(
        "CREATE TABLE IF NOT EXISTS people (id integer PRIMARY KEY, name text, phone text, tenant text);
         INSERT INTO people VALUES (1, 'Ann', '555', 'local'), (2, 'Bob ann@example.com', NULL, 'local'), (3, 'Cy', NULL, 'x')
         ON CONFLICT DO NOTHING",
    );
    let scheme = if matches!(store, Store::Sqlite(_)) { "sqlite:" } else { "" };
    Project::manifest(&format!(
        "databases: {{ db: {{ url: '${{DB}}' }} }}\ntools:\n{}",
        tools.concat()
    ))
    .env("DB", &format!("{scheme}{}", store.address()))
}

#[track_caller]
pub(crate) fn structured(result: Value) -> Value {
    let structured = result["structuredContent"].clone();
    assert_eq!(ok(result).lines().next(), Some(&*structured.to_string()));
    structured
}

fn a_value_is_bound_and_never_spliced(store: &Store) {
    let statement = "select id, '{a b}' as braces /* {c d} */ from people
        where ({name} is null or name = {name}) and tenant = {caller.subject} order by id limit {most}; -- {e f}";
    let project = with_tools(store, &[tool("find", statement, "", READS)]);
    let ids = |arguments: Value| {
        let found = structured(project.call("find", arguments));
        Value::from_iter(found["rows"].as_array().unwrap().iter().map(|row| row["id"].clone()))
    };
    assert_eq!(
        structured(project.call("find", json!({ "name": "Ann", "most": 5 }))),
        json!({ "rows": [{ "id": 1, "braces": "{a b}" }], "truncated": false })
    );
    assert_eq!(ids(json!({ "most": 5.0 })), json!([1, 2]));
    assert_eq!(ids(json!({ "name": "' or true --", "most": 5 })), json!([]));
    assert_eq!(project.outcomes(&[]), ["succeeded"; 3]);
}

fn a_wrong_statement_stops_startup(store: &Store) {
    let project = with_tools(
        store,
        &[
            tool("misspelt", r#"select "nmae" from people"#, "", READS),
            tool("twice", "select id, name as id from people", "", READS),
            tool(
                "inside",
                "select * from (select a.phone, b.phone from people a, people b) c",
                "",
                READS,
            ),
            tool("hidden", "select nothing from nowhere", "", READS),
        ],
    );
    project.replace("platform.toml", r#","hidden""#, "");
    project.run(&["check", "--deny-warnings"]).success();
    let ran = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(ran.code, 1);
    assert_has(
        &ran.stderr,
        &[
            "tool `misspelt`",
            "nmae",
            "tool `twice`",
            "two columns are called `id`",
            "called `phone`",
        ],
    );
    assert!(!ran.stderr.contains("hidden"));
}

fn a_tool_that_only_reads_cannot_write(store: &Store) {
    for write in ["delete from people returning id", "with a as (select 1) delete from people"] {
        let project = with_tools(store, &[tool("t", write, "", READS)]);
        assert_eq!(project.codes("faults"), ["sql_read_only"]);
    }
    let mut statements = vec!["drop table people"];
    if let Store::Postgres { .. } = store {
        store.execute("CREATE FUNCTION wipe() RETURNS void LANGUAGE plpgsql AS 'BEGIN DELETE FROM people; END'");
        statements.extend([
            "select wipe()",
            "select set_config('transaction_read_only', 'off', true), wipe()",
        ]);
    }
    for statement in statements {
        let project = with_tools(store, &[tool("t", statement, "", READS)]);
        assert_has(&refused(project.call("t", json!({}))), &["The statement failed", "read"]);
        assert_eq!(store.count("people"), 3, "{statement}");
    }
    let second = with_tools(store, &[tool("t", "select 1; delete from people", "", READS)]);
    assert_has(&second.run(&["check"]).stderr, &["this has a second"]);
}

fn a_write_past_its_limit_is_rolled_back(store: &Store) {
    let project = with_tools(
        store,
        &[
            tool("remove", "delete from people where id >= {from}", "max_affected: 1", ""),
            tool(
                "rename",
                "update people set name = {name} returning name",
                "max_affected: 2, max_rows: 1",
                "",
            ),
        ],
    );
    for (name, arguments) in [("remove", json!({ "from": 2 })), ("rename", json!({ "name": "Di" }))]
    {
        assert_has(&refused(project.call(name, arguments)), &["rolled back", "`max_affected`"]);
    }
    assert_eq!(store.count("people WHERE name <> 'Di'"), 3);
    assert_eq!(structured(project.call("remove", json!({ "from": 3 }))), json!({ "affected": 1 }));
    assert_eq!(
        structured(project.call("rename", json!({ "name": "Di" }))),
        json!({ "affected": 2, "rows": [{ "name": "Di" }], "truncated": true })
    );
    assert_eq!(store.texts("name", "people"), ["Di", "Di"]);
}

const ENDLESS: &str = "with recursive n(i) as (select 1 union all select i + 1 from n)";

fn rows_and_bytes_are_bounded(store: &Store) {
    let project = with_tools(
        store,
        &[
            tool("all", &format!("{ENDLESS} select i from n"), "", READS),
            tool("some", "select id from people", "max_rows: 3", READS),
            tool(
                "wide",
                &format!("{ENDLESS} select {{text}} as t from n"),
                "",
                &format!("{READS}, reply: {{ max_bytes: 500 }}"),
            ),
        ],
    );
    let counted = |name: &str, arguments: Value| {
        let result = structured(project.call(name, arguments));
        (result["rows"].as_array().unwrap().len(), result["truncated"] == true)
    };
    assert_eq!(counted("all", json!({})), (100, true));
    assert_eq!(counted("some", json!({})), (3, false));
    assert_eq!(counted("wide", json!({ "text": "x".repeat(100) })), (4, true));
    assert_eq!(counted("wide", json!({ "text": "x".repeat(600) })), (0, true));
}

fn a_timeout_stops_the_statement(store: &Store) {
    let slow =
        format!("{ENDLESS} update people set name = 'x' where id < (select count(*) from n)");
    let project = with_tools(
        store,
        &[
            tool("slow", &slow, "", "timeout: 300ms"),
            tool("quick", "update people set phone = '1'", "", ""),
        ],
    );
    project.replace("tools.yaml", "'${DB}'", "'${DB}', max_connections: 1");
    let server = project.serve();
    assert_has(&refused(server.client().call("slow", json!({}))), &["timed out"]);
    // It needs the one connection, and the rows.
    assert_eq!(structured(server.client().call("quick", json!({}))), json!({ "affected": 3 }));
    assert_eq!(store.count("people WHERE name = 'x'"), 0);
}

fn a_database_that_is_away_is_unavailable_until_it_is_back(store: &Store) {
    let other =
        "  - { name: other, description: d, permission: use, command: { program: echo } }\n";
    let project =
        with_tools(store, &[tool("t", "select id from people", "", READS), other.to_owned()]);
    let server = project.serve();
    let mut client = server.client();
    for _ in 0..2 {
        ok(client.call("t", json!({})));
        store.set_reachable(false);
        assert_has(&refused(client.call("t", json!({}))), &["`db` is temporarily unavailable"]);
        assert_eq!(project.outcomes(&[]).last().unwrap(), "unavailable");
        ok(client.call("other", json!({})));
        project.run(&["check"]).success();
        store.set_reachable(true);
    }
}

fn a_failure_is_told_to_the_model_and_not_to_the_log(store: &Store) {
    let statement = match store {
        Store::Sqlite(_) => "select json_extract('[]', {text})",
        Store::Postgres { .. } => "select {text}::text::integer",
    };
    let project = with_tools(
        store,
        &[
            tool(
                "told",
                statement,
                "",
                &format!("{READS}, reply: {{ redact: {{ patterns: [email] }} }}"),
            ),
            tool("untold", statement, "", &format!("{READS}, reply: {{ errors: status }}")),
        ],
    );
    let project = project.env("RUST_LOG", "trace");
    let server = project.serve();
    let arguments = json!({ "text": "MARKED ann@example.com" });
    assert_has(&refused(server.client().call("told", arguments.clone())), &["MARKED [redacted]"]);
    assert!(refused(server.client().call("untold", arguments)).ends_with("and was rolled back."));
    eventually(|| server.process.log().matches("a statement failed").count() == 2);
    assert!(!server.process.log().contains("MARKED"));
}

fn a_redacted_column_shows_under_no_alias_and_in_no_error(store: &Store) {
    let redacting = |statement| {
        with_tools(store, &[tool("t", statement, "", "reply: { redact: { fields: [phone] } }")])
    };
    for statement in [
        "select name, phone as contact from people where id = 1",
        "select name, trim(phone) as contact from people where id = 1",
        "update people set name = 'Ann' where id = 1 returning name, phone as contact",
    ] {
        let rows = structured(redacting(statement).call("t", json!({})))["rows"].take();
        assert_eq!(rows, json!([{ "name": "Ann", "contact": "[redacted]" }]), "{statement}");
    }
    assert_eq!(redacting("select trim(phone) from people").codes("faults"), ["unredacted_column"]);
    let misspelt = redacting("select id, phone from people");
    misspelt.replace("tools.yaml", "[phone]", "[phnoe]");
    assert_eq!(misspelt.codes("faults"), ["unknown_redaction"]);
    let quoting = match store {
        Store::Sqlite(_) => "select name from people where json_extract('1', phone)",
        Store::Postgres { .. } => "select name from people where cast(phone || 'x' as integer) = 1",
    };
    let said = refused(redacting(quoting).call("t", json!({})));
    assert!(said.contains("The statement failed with") && !said.contains("555"), "{said}");
}

fn rows_are_redacted_and_selected_from(store: &Store) {
    for path in ["phone", "rows.phone", "'**/phone'"] {
        let reply = format!(
            "{READS}, reply: {{ select: [name, rows.phone], redact: {{ fields: [{path}] }} }}"
        );
        let project = with_tools(
            store,
            &[tool("t", "select * from people where id < 3 order by id", "", &reply)],
        );
        project.replace(
            "tools.yaml",
            "'${DB}'",
            "'${DB}', reply: { redact: { patterns: [email] } }",
        );
        let rows = json!([{ "name": "Ann", "phone": "[redacted]" }, { "name": "Bob [redacted]", "phone": null }]);
        assert_eq!(
            structured(project.call("t", json!({}))),
            json!({ "rows": rows, "truncated": false })
        );
    }
}

#[test]
fn sqlite_takes_and_gives_the_common_types() {
    let store = Store::sqlite();
    store.execute(
        "CREATE TABLE t (a INTEGER, b REAL, c TEXT, d BOOLEAN, e JSON, f BLOB, g DATE, h INTEGER)",
    );
    let statement = "insert into t values ({a}, {b}, {c}, {d}, {e}, {f}, {g}, {h})";
    let project = with_tools(
        &store,
        &[
            tool("put", statement, "", "")
                .replace(r#""f":{}"#, r#""f":{"contentEncoding":"base64"}"#),
            tool(
                "get",
                "select * from t where a in (select value from json_each({among}))",
                "",
                READS,
            ),
        ],
    );
    let row = json!({ "a": 1, "b": 0.5, "c": "é\n", "d": true, "e": { "k": [1] }, "f": "AP8=", "g": "2026-01-02", "h": "9007199254740993" });
    ok(project.call("put", row.clone()));
    assert_eq!(store.texts("typeof(f) || typeof(h)", "t"), ["blobinteger"]);
    assert_eq!(structured(project.call("get", json!({ "among": [1, 2] })))["rows"], json!([row]));
    assert_has(&refused(project.call("put", json!({ "f": "?" }))), &["`f` must be Base64"]);
}

#[test]
fn a_sqlite_file_that_is_not_there_stops_startup_and_is_not_created() {
    let project = with_tools(&Store::sqlite(), &[tool("t", "create table t (a)", "", "")])
        .env("DB", "sqlite:none.db");
    assert_eq!(project.codes("advice"), ["missing_path"]);
    let ran = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!((ran.code, project.path("none.db").exists()), (1, false));
    assert_has(&ran.stderr, &["database `db` cannot be opened", "none.db"]);
}

#[test]
fn nothing_that_one_call_sets_in_sqlite_reaches_the_next() {
    let store = Store::sqlite();
    let project = with_tools(
        &store,
        &[
            tool("add", "insert into people (name) values ('Di')", "", ""),
            tool("scratch", "create temp table scratch (a)", "", ""),
            tool(
                "look",
                "select last_insert_rowid() + (select count(*) from sqlite_temp_schema) as n",
                "",
                "",
            ),
        ],
    );
    let server = project.serve();
    ok(server.client().call("add", json!({})));
    ok(server.client().call("scratch", json!({})));
    assert_eq!(structured(server.client().call("look", json!({})))["rows"], json!([{ "n": 0 }]));
}

#[test]
fn a_slip_in_a_statement_is_found_with_no_database() {
    let store = Store::sqlite();
    let entry = |statement: &str, limits: &str| {
        with_tools(&store, &[tool("t", statement, limits, "")]).env("DB", "postgres://db.invalid")
    };
    for (statement, limits, words) in [
        ("select {caller.subjct}", "", "did you mean `caller.subject`"),
        ("select $1", "", "write a parameter as `{name}`"),
        ("with a as (delete from t returning 1) select 1", "max_affected: 1", "cannot count"),
    ] {
        assert_eq!(entry(statement, limits).codes("faults"), ["invalid_manifest"]);
        assert_has(&entry(statement, limits).run(&["check"]).stderr, &[words]);
    }
    assert_eq!(entry("select 1 where a like '%{name}%'", "").codes("faults"), ["unused_parameter"]);
    for (statement, faults) in [
        ("select 1 from t order by {a} desc", 1),
        ("select 1 from t where id IN ( {a} )", 1),
        ("select 1 from t where id = any({a}) order by {a} <-> place", 0),
    ] {
        let project = entry(statement, "");
        project.replace("tools.yaml", r#""a":{}"#, r#""a":{"type":"array","items":{}}"#);
        assert_eq!(project.codes("faults"), vec!["doubtful_placeholder"; faults], "{statement}");
    }
}

#[test]
fn the_guides_example_serves_and_passes_its_policy_test() {
    let guide = std::fs::read_to_string(repository().join("manual/tasks/offer-sql.md")).unwrap();
    let block = |language: &str, number| {
        guide.split(&format!("```{language}\n")).nth(number).unwrap().split("```").next().unwrap()
    };
    let store = Store::sqlite();
    store.execute(block("sql", 1));
    let project = Project::of("platform")
        .with("tools.yaml", block("yaml", 1))
        .with("policy.yaml", block("yaml", 2))
        .with("platform.toml", block("toml", 1));
    assert_has(&project.run(&["test", "policy.yaml"]).success(), &["2 passed"]);
    project.run(&["lock"]).success();
    assert_has(&project.read("platform.lock"), &["${CRM_URL}", "from customers"]);

    let project = project.env("CRM_URL", &format!("sqlite:{}", store.address()));
    project.run(&["check", "--deny-warnings"]).success();
    assert_eq!(
        ok(project.call("find_customer", json!({ "name": "Ann" }))),
        block("json", 1).trim()
    );
    assert_eq!(ok(project.call("set_notes", json!({ "id": 1, "notes": "" }))), r#"{"affected":1}"#);
}

#[test]
fn writes_that_touch_a_full_text_index_wait_for_each_other() {
    let store = Store::sqlite();
    store.execute("PRAGMA journal_mode = WAL; CREATE VIRTUAL TABLE words USING fts5(text)");
    let project = with_tools(&store, &[tool("t", "insert into words values ({text})", "", "")]);
    let server = project.serve();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let mut client = server.client();
            scope.spawn(move || {
                for _ in 0..10 {
                    ok(client.call("t", json!({ "text": "a" })));
                }
            });
        }
    });
    assert_eq!(store.count("words"), 40);
}

#[test]
fn sqlite_has_its_mathematics_and_takes_an_old_view() {
    let store = Store::sqlite();
    store.execute(r#"CREATE TABLE t (n real); CREATE VIEW old AS SELECT "yes" AS said"#);
    let statement = r#"select "said", sqrt(16) a, floor(-1.5) b, ceil('7') c, log(2, 8) d, log(100) e,
        mod(7, 2.5) f, pow(2, 10) g, round(degrees(pi())) h, sqrt(-1) i, ln(0) j, exp('inf') k from old"#;
    let project = with_tools(&store, &[tool("t", statement, "", READS)]);
    assert_eq!(
        text(&project.call("t", json!({}))),
        r#"{"rows":[{"said":"yes","a":4.0,"b":-2.0,"c":7,"d":3.0,"e":2.0,"f":2.0,"g":1024.0,"h":180.0,"i":null,"j":null,"k":null}],"truncated":false}"#
    );
    project.replace("tools.yaml", "said", "sayd");
    assert_has(&project.run(&["call", "t"]).stderr, &["no such column: sayd"]);
}

#[test]
fn on_sqlite_a_number_divides_with_its_fraction_and_an_integer_without() {
    let schemas = json!({ "x": { "type": "number" }, "n": { "type": "integer" } });
    let tool = typed_tool(
        "t",
        "select 2 / {x} as a, 2 / {n} as b, 'p' || -- a timestamp\n {x} as c",
        schemas,
        "",
        READS,
    );
    let store = Store::sqlite();
    let project = with_tools(&store, &[tool]);
    let rows = &structured(project.call("t", json!({ "x": 4, "n": 4 })))["rows"];
    assert_eq!(*rows, json!([{ "a": 0.5, "b": 0, "c": "p4" }]));
    project.replace("tools.yaml", "2 / {n}", "interval {n}");
    assert_has(&project.run(&["check"]).stderr, &["write `{n}::interval`"]);
}
