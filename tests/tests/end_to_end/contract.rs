//! The invariants of `design/contract.md` that need more than one crate.

use platform_hosting::{Config, Host, HostStartupError, Principal};
use platform_mcp::{McpHandle, McpModule, Tool, ToolCall, ToolResult, ToolTable};
use platform_mcp_manifest::Manifest;
use serde_json::{Value, json};

use crate::{
    harness::*,
    telemetry::{Collector, METRICS},
};

struct Spec {
    name: &'static str,
    permission: &'static str,
    schema: Value,
}

/// The same tools twice: in code, and in a manifest. Both answer with their arguments.
fn twins(specs: &[Spec]) -> (ToolTable, Manifest) {
    let table =
        specs.iter().fold(ToolTable::new("code"), |table, Spec { name, permission, schema }| {
            let tool = Tool::builder(*name, "Echo")
                .permission(*permission)
                .title("Echo")
                .idempotent(true)
                .input_schema(schema.clone());
            table.tool(tool.handler(async |_: ToolCall, arguments: Value| {
                Ok(ToolResult::text(format!("{arguments}\n")))
            }))
        });
    let tools = specs.iter().map(|Spec { name, permission, schema }| {
        json!({ "name": name, "title": "Echo", "description": "Echo", "permission": permission, "input_schema": schema,
                "annotations": { "idempotent": true }, "command": { "program": "cat", "stdin": "json" } })
    });
    (
        table,
        Manifest::embedded(
            "tools.json",
            json!({ "version": 1, "tools": Vec::from_iter(tools) }).to_string(),
        ),
    )
}

/// Each way to register `specs`: from either source, with the other source before it or after it.
async fn each_way(
    specs: &[Spec],
    exposed: &str,
) -> Vec<(Result<Host, Vec<HostStartupError>>, McpHandle)> {
    let mut started = Vec::new();
    for (from_code, code_first) in [(true, true), (true, false), (false, true), (false, false)] {
        let (table, manifest) =
            if from_code { (twins(specs).0, twins(&[]).1) } else { (twins(&[]).0, twins(specs).1) };
        let module = match code_first {
            true => McpModule::new().producer(table).producer(manifest),
            false => McpModule::new().producer(manifest).producer(table),
        };
        let config =
            format!("[mcp]\nexposed = [{exposed}]\n{}", grant("issuer = 'local'", &["use"]));
        let handle = module.handle();
        let host = Host::builder(Config::parse(&config).unwrap())
            .module(module)
            .permission("use", "Use")
            .start()
            .await;
        started.push((host.map_err(|failure| failure.faults().to_vec()), handle));
    }
    started
}

#[tokio::test]
async fn a_tool_lists_and_answers_the_same_from_a_manifest_and_from_code() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "allOf": [{ "properties": { "m": {} } }] });
    let mut seen = Vec::new();
    for (host, mcp) in each_way(&[Spec { name: "echo", permission: "use", schema }], "'echo'").await
    {
        let mut answers = vec![json!(mcp.list(&Principal::local()).await.unwrap())];
        for arguments in [json!({ "n": 1, "m": 2 }), json!({ "n": "one" }), json!({ "other": 1 })] {
            answers.push(json!(mcp.call(&Principal::local(), "echo", arguments).await.unwrap()));
        }
        seen.push(answers);
        host.unwrap().shutdown().await;
    }
    assert_eq!(ok(seen[0][1].clone()), "{\"n\":1,\"m\":2}\n");
    assert_has(&refused(seen[0][3].clone()), &["`other` is not allowed"]);
    assert!(seen.iter().all(|answers| *answers == seen[0]), "{seen:#?}");
}

#[tokio::test]
async fn a_tool_has_the_same_faults_from_a_manifest_and_from_code() {
    let specs = [
        Spec {
            name: "login",
            permission: "use",
            schema: json!({ "properties": { "password": { "type": "string" } } }),
        },
        Spec { name: "orphan", permission: "nobody.declares", schema: json!({}) },
        Spec { name: "bad name", permission: "use", schema: json!({}) },
        Spec { name: "list", permission: "use", schema: json!({ "type": "array" }) },
    ];
    let seen = Vec::from_iter(each_way(&specs, "").await.into_iter().map(|(host, _)| {
        let mut faults = Vec::from_iter(
            host.unwrap_err()
                .iter()
                .map(|fault| (fault.code(), fault.diagnostic().message().to_owned())),
        );
        faults.sort();
        faults
    }));
    let codes = Vec::from_iter(seen[0].iter().map(|(code, _)| *code));
    assert_eq!(
        codes,
        [
            "invalid_tool_name",
            "invalid_tool_schema",
            "sensitive_tool_parameter",
            "unregistered_permission"
        ]
    );
    assert!(seen.iter().all(|faults| *faults == seen[0]), "{seen:#?}");
}

#[test]
fn only_an_exact_name_in_the_configuration_exposes_a_tool() {
    assert_eq!(Project::fixture(&[], "").serve().client().names(), [""; 0]);
    for pattern in ["*", "ech*", "ECHO", "behaviour"] {
        assert_eq!(Project::fixture(&[pattern], "").codes("faults"), ["unknown_exposed_tool"]);
    }
    let selfish = Project::manifest(
        "tools: [{ name: t, description: d, permission: use, exposed: true, command: { program: 'true' } }]",
    );
    assert_eq!(selfish.codes("faults"), ["invalid_manifest"]);
}

#[test]
fn unknown_unexposed_and_unlisted_tools_get_the_same_whole_reply() {
    let project = Project::fixture(&["echo", "effect"], "");
    project.replace("platform.toml", r#"["read","write"]"#, r#"["read"]"#);
    let server = project.serve();
    let expected = json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": -32602, "message": "Unknown tool" } });
    for revision in ERAS {
        let (mut pipe, client) = (project.stdio(revision), server.client().era(revision));
        let over_http = ["no_such_tool", "never_exposed", "effect"].map(|name| {
            // Invalid arguments must not give a hidden tool away either.
            let arguments = json!({ "unknown": 1 });
            assert_eq!(pipe.reply_to_call(name, arguments.clone()), expected);
            let mut response = client
                .post("tools/call", json!({ "name": name, "arguments": arguments }))
                .send()
                .unwrap();
            response.headers_mut().remove("date");
            (response.status(), response.headers().clone(), response.text().unwrap())
        });
        assert!(over_http.iter().all(|reply| *reply == over_http[0]), "{over_http:?}");
        assert_eq!(serde_json::from_str::<Value>(&over_http[0].2).unwrap(), expected);
        assert_eq!(pipe.names(), ["echo"]);
    }
}

#[test]
fn a_secret_and_an_undeclared_permission_on_unexposed_tools_fail_one_startup() {
    let project = Project::manifest(
        "tools:
          - { name: login, description: d, permission: use, command: { program: 'true' }, input_schema: { properties: { db: { properties: { apiKey: {} } } } } }
          - { name: orphan, description: d, permission: usr, command: { program: 'true' } }",
    );
    project.replace("platform.toml", r#"["login","orphan"]"#, "[]");
    let ran = project.run(&["serve", "--stdio"]);
    assert_eq!(ran.code, 1);
    assert_has(
        &ran.stderr,
        &[
            "[sensitive_tool_parameter]",
            "`login`",
            "`db.apiKey`",
            "[unregistered_permission]",
            "`orphan`",
            "did you mean `use`?",
        ],
    );
    assert_eq!(project.check()["faults"][0]["parameter"], "db.apiKey");
}

#[test]
fn no_tool_code_runs_before_authentication_authorisation_and_validation() {
    let project = Project::fixture(&["effect"], "")
        .configured(&(api_key("reader", &["read"]) + &api_key("writer", &["write"])));
    let server = project.serve();
    for stranger in [server.client(), server.client().bearer("key-of-nobody")] {
        assert_eq!(
            stranger.post("tools/call", json!({ "name": "effect" })).send().unwrap().status(),
            401
        );
    }
    assert_eq!(
        server.client().bearer("key-of-reader").reply_to_call("effect", json!({}))["error"]["code"],
        -32602
    );
    let mut writer = server.client().bearer("key-of-writer");
    refused(writer.call("effect", json!({ "then_wait_ms": "soon" })));
    assert_eq!(project.read("effects"), "");
    assert_eq!(ok(writer.call("effect", json!({}))) + "\n", project.read("effects"));
    let outcomes = project.outcomes(&[]);
    assert_eq!(outcomes, ["denied", "denied", "invalid_arguments", "started", "succeeded"]);
}

#[test]
fn marked_secrets_appear_in_no_record_log_line_metric_span_or_message() {
    for log_format in ["text", "json"] {
        no_marked_secret_appears(log_format);
    }
}

fn no_marked_secret_appears(log_format: &str) {
    let api = Api::new(|request| {
        Reply::typed(
            403,
            "text/plain",
            format!("{:?} {}", request.headers, request.line.replace("q=MARK-argument", "")),
        )
    });
    let manifest = "version: 1
apis:
  up: { base_url: '${API}', headers: { Authorization: 'Bearer ${API_TOKEN}' }, query: { key: MARK-query } }
  down: { base_url: 'http://user:MARK-url@127.0.0.1:1', query: { api_key: MARK-query } }
tools:
  - { name: up, description: d, permission: read, input_schema: &q { properties: { q: {} } }, http: { api: up, path: /x } }
  - { name: down, description: d, permission: read, input_schema: *q, http: { api: down, path: '/{q}' } }";
    let collector = Collector::new();
    let exposed = ["echo", "panic", "named", "up", "down"];
    let project = Project::fixture(&exposed, "[manifest]\nfiles = ['tools.yaml']")
        .configured(&api_key("MARK-key", &["read"]).replace("'MARK-key'", "'ci'"))
        .configured(&format!(
            "[host]\nlog_format = '{log_format}'\n[telemetry]\n{METRICS}\n[audit]\n"
        ))
        .with("tools.yaml", manifest)
        .env("API", &api.url)
        .env("API_TOKEN", "MARK-variable")
        .env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=MARK-collector")
        .env("RUST_LOG", "trace,rmcp=trace,hyper_util=trace,sqlx=trace");
    let project = collector.receiving(project).sealed();
    let (server, mut pipe) = (project.serve(), project.stdio(LATEST));
    let mut client = server.client().bearer("key-of-MARK-key").header("x-private", "MARK-header");
    let mut said = String::new();
    for wire in [&mut client as &mut dyn Wire, &mut pipe] {
        ok(wire.call("echo", json!({ "value": "MARK-valid" })));
        said += &refused(wire.call("echo", json!({ "count": "MARK-invalid", "MARK in a key": 1 })));
        ok(wire.call("named", json!({ "name": "ticket-42", "note": "MARK-unrecorded" })));
        said += &refused(wire.call("named", json!({ "name": ["MARK-no-scalar"] })));
        said += &refused(wire.call("panic", json!({ "value": "MARK-panic" })));
        said += &refused(wire.call("up", json!({ "q": "MARK-argument" })));
        said += &refused(wire.call("down", json!({ "q": "MARK-argument" })));
        said += &wire.reply_to_call("MARK as a name", json!({})).to_string();
        said += &wire.reply_to_call("echo", json!("MARK-malformed")).to_string();
    }
    said += &server
        .client()
        .bearer("MARK-wrong.MARK.MARK")
        .post("tools/list", json!({}))
        .send()
        .unwrap()
        .text()
        .unwrap();
    let records = project.records(&[]);
    assert_eq!(records.iter().filter(|record| record["outcome"] != "started").count(), 17);
    let observed = server.metrics() + &json!(collector.spans(20)).to_string();
    assert_has(&observed, &["tool=\"named\"", "tools/call named"]);
    assert!(!observed.contains("ticket-42"));
    let unreachable =
        Project::fixture(&[], "[audit]\nstore = 'postgres://user:MARK-database@127.0.0.1:1/db'")
            .env("RUST_LOG", "trace");
    let failed = unreachable.run(&["serve", "--stdio"]);

    let everything = [
        said,
        server.process.log(),
        pipe.process.log(),
        json!(records).to_string(),
        observed,
        failed.stderr,
    ]
    .concat();
    assert_has(
        &everything,
        &["DEBUG", "panicked", "[redacted]", "cannot connect to PostgreSQL", "ticket-42"],
    );
    assert!(!everything.contains(project.read("audit.key").lines().nth(1).unwrap()));
    assert_eq!(Vec::from_iter(everything.lines().filter(|line| line.contains("MARK"))), [""; 0]);
    assert_eq!(api.last().headers["authorization"], "Bearer MARK-variable");
    assert!(api.received().iter().all(|request| !format!("{request:?}").contains("MARK-key")
        && !request.headers.contains_key("x-private")));
}
