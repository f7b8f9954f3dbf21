//! SQL tools against psql with the same URL, which has each argument as a literal.

use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use crate::{
    harness::*,
    sql::{READS, typed_tool, with_tools},
};

const ROUNDS: usize = 6;

/// A database's encoding, time zone, date style and interval style.
const DATABASES: [[&str; 4]; 4] = [
    ["UTF8", "Asia/Shanghai", "SQL, DMY", "postgres"],
    ["LATIN1", "America/St_Johns", "German, DMY", "iso_8601"],
    ["WIN1252", "Australia/Lord_Howe", "Postgres, MDY", "postgres_verbose"],
    ["SQL_ASCII", "UTC", "ISO, YMD", "postgres"],
];

/// Each placeholder is named for the kind of its values.
const EXPRESSIONS: [&str; 30] = [
    "{moment}::timestamptz",
    "{moment}::timestamptz::date",
    "{local}::timestamptz",
    "{local}::timestamp",
    "{local}::timestamptz::timetz",
    "date_trunc('day', {moment}::timestamptz)",
    "{slashed}::date",
    "{local}::timestamptz + {days} * interval '1 day'",
    "{local}::timestamptz - {moment}::timestamptz",
    "date '2026-01-10' - {days}",
    "(select n * {rate} from one)",
    "(select n + {big} from one)",
    "(select count(*) from one where n < {big})",
    "(select count(*) from one where n < {rate})",
    "(select count(*) from generate_series(1, 40) i where i = any({ids}))",
    "(select sum(i) from unnest({ids}) i)",
    "{days} < {big}",
    "{days} / 7",
    "{rate}::float8 / 3",
    "{rate}::real",
    "{rate}::integer",
    "{days}",
    "not {flag}",
    "left({word}, {days})",
    "upper({word}) || octet_length({word})",
    "convert_to({word}, current_setting('server_encoding'))",
    "'[10, 20, 30]'::jsonb -> ({days} % 3)",
    "jsonb_build_object('n', {days}, 'r', {rate}, 'f', {flag})",
    "array[{days}, null, {big}]",
    "current_setting('TimeZone') || current_setting('DateStyle')",
];
const INSERT: &str =
    "insert into TABLE values ({local}, {moment}, {slashed}, {word}, {rate}, {big})";

fn schemas() -> Value {
    let [text, integer] = ["string", "integer"].map(|name| json!({ "type": name }));
    json!({
        "moment": text, "local": text, "slashed": text, "word": text, "days": integer, "big": integer,
        "rate": { "type": "number" }, "flag": { "type": "boolean" }, "ids": { "type": "array", "items": integer },
    })
}

fn arguments(random: &mut TestRng) -> Value {
    let mut up_to = |most: i64| random.random_range(1..=most);
    let mut local = || format!("2026-{:02}-{:02} {:02}:30", up_to(12), up_to(28), up_to(23));
    let (moment, local) = (local() + "+08", local());
    let words = ["café", "Ärger'\\", "naïve ÿ", "plain", "€ 5", "日本"];
    json!({
        "moment": moment,
        "local": local,
        "slashed": format!("{:02}/{:02}/2026", up_to(13), up_to(13)),
        "word": words[up_to(6) as usize - 1],
        "days": up_to(400) - 100,
        "big": up_to(1000) << (up_to(5) * 10 - 10),
        "rate": up_to(99) as f64 + up_to(7) as f64 / 8.0,
        "flag": up_to(2) == 1,
        "ids": [up_to(40), up_to(40), up_to(40) << (up_to(2) * 32 - 32)],
    })
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Array(_) => format!("array{value}"),
        _ => format!("({value})"),
    }
}

fn filled(statement: &str, arguments: &Value) -> String {
    let mut filled = statement.to_owned();
    for (name, value) in arguments.as_object().unwrap() {
        filled = filled.replace(&format!("{{{name}}}"), &literal(value));
    }
    filled
}

/// The members of `all` that `statement` has a placeholder for.
fn used_by(statement: &str, all: &Value) -> Value {
    let all = all.as_object().unwrap().clone().into_iter();
    all.filter(|(name, _)| statement.contains(&format!("{{{name}}}"))).collect()
}

/// A statement that is true if `shown`, which the gate gave, is the value of `expression`.
fn is_shown_as(expression: &str, shown: &Value) -> String {
    let as_json = literal(&shown.to_string().into());
    match shown {
        Value::String(_) if expression.starts_with("convert_to") => {
            format!("select encode({expression}, 'base64') = {}", literal(shown))
        }
        Value::String(_) => format!("select ({expression}) = {}", literal(shown)),
        _ => format!("select coalesce(to_jsonb({expression}), 'null') = {as_json}"),
    }
}

/// Gives how many results it has compared, and how many failures.
fn compare(store: &Store, url: &str, random: &mut TestRng) -> [usize; 2] {
    let mut tools = Vec::new();
    for (index, expression) in EXPRESSIONS.iter().enumerate() {
        let statement = format!("select {expression} as shown, ({expression})::text as printed");
        let properties = used_by(expression, &schemas());
        tools.push(typed_tool(&format!("t{index}"), &statement, properties, "", READS));
    }
    let insert = INSERT.replace("TABLE", "ours");
    tools.push(typed_tool("put", &insert, used_by(INSERT, &schemas()), "", ""));
    let project =
        with_tools(store, &tools).env("DB", url).configured("[mcp.limits]\ncalls_per_second = 0\n");
    let server = project.serve();
    let mut client = server.client();

    let (mut statements, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let arguments = arguments(random);
        let put = client.call("put", used_by(INSERT, &arguments));
        statements.push(filled(&INSERT.replace("TABLE", "theirs"), &arguments));
        ours.push((put["isError"] == false).then(String::new));
        for (index, expression) in EXPRESSIONS.iter().enumerate() {
            let result = client.call(&format!("t{index}"), used_by(expression, &arguments));
            let row = &result["structuredContent"]["rows"][0];
            let expression = filled(expression, &arguments);
            statements.push(format!("select ({expression})::text"));
            if result["isError"] == true {
                ours.push(None);
                continue;
            }
            ours.push(Some(row["printed"].as_str().unwrap_or_default().to_owned()));
            statements.push(is_shown_as(&expression, &row["shown"]));
            ours.push(Some("t".to_owned()));
        }
    }
    let differing =
        "(table ours except all table theirs) union all (table theirs except all table ours)";
    statements.push(differing.to_owned());
    ours.push(Some(String::new()));

    for ((statement, ours), theirs) in statements.iter().zip(&ours).zip(psql(url, &statements)) {
        assert_eq!(*ours, theirs, "{statement} at {url}");
    }
    let failures = ours.iter().filter(|answer| answer.is_none()).count();
    [ours.len() - failures, failures]
}

#[test]
#[ignore = "needs PostgreSQL, psql and PgBouncer: see tests/README.md"]
fn results_are_those_of_psql_directly_and_through_a_pooler() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[24; 32]);
    let [mut results, mut failures] = [0, 0];
    for [encoding, zone, dates, intervals] in DATABASES {
        let store =
            Store::postgres_with(&format!("ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"));
        let database = &store.texts("current_database()", "(SELECT) AS one")[0];
        store.execute(&format!(
            "ALTER DATABASE {database} SET TimeZone = '{zone}'; ALTER DATABASE {database} SET DateStyle = '{dates}';
             ALTER DATABASE {database} SET IntervalStyle = '{intervals}';
             CREATE TABLE one AS SELECT 7 AS n;
             CREATE TABLE ours (a timestamptz, b timestamp, c date, d text, e numeric, f bigint);
             CREATE TABLE theirs (LIKE ours)"
        ));
        let pooler = Pooler::start(&store, "pool_mode = transaction\ndefault_pool_size = 1");
        let with_options = format!("{}?options=-c%20TimeZone%3DEtc/GMT+5", store.address());
        for url in [&pooler.url, &store.address(), &with_options] {
            let compared = compare(&store, url, &mut random);
            results += compared[0];
            failures += compared[1];
        }
    }
    println!("{results} answers and {failures} refusals were psql's");
    assert!(failures > 0 && results > 20 * failures);
}
