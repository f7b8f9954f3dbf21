//! Metrics, spans and the JSON log, against mocks of a collector and an API.

use rustix::process::Signal;
use serde_json::{Map, Value, json};

use crate::harness::*;

pub(crate) const METRICS: &str = "metrics = '127.0.0.1:0'";
const TRACE: &str = "0123456789abcdef0123456789abcdef";
const PARENT: &str = "00000000000000a1";

/// Answers with the status at the end of the path.
pub(crate) fn api() -> Api {
    Api::new(|request| match request.line.rsplit('/').next().unwrap() {
        "never" => Reply::Never,
        status => Reply::empty(status.parse().unwrap()),
    })
}

/// With the tools `fetch` and `offline`, which call APIs, and these lines under `[telemetry]`.
pub(crate) fn project(api: &Api, telemetry: &str) -> Project {
    let manifest = "version: 1
apis: { up: { base_url: '${API}' }, down: { base_url: 'http://127.0.0.1:1' } }
tools:
  - { name: fetch, description: d, permission: read, input_schema: { properties: { status: {} } }, http: { api: up, path: '/{status}' } }
  - { name: offline, description: d, permission: read, http: { api: down, path: / } }";
    let more = "limits.calls_per_second = 0\n[manifest]\nfiles = ['tools.yaml']";
    Project::fixture(&["fetch", "offline", "whoami", "ungranted", "hang", "chatter", "fail"], more)
        .configured(&format!("[telemetry]\n{telemetry}\n"))
        .with("tools.yaml", manifest)
        .env("API", &api.url)
}

/// A collector that is sent JSON.
pub(crate) struct Collector(pub(crate) Api);

impl Collector {
    pub(crate) fn new() -> Self {
        Self(Api::new(|_| Reply::json(&json!({}))))
    }

    pub(crate) fn receiving(&self, project: Project) -> Project {
        project
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.0.url)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
            .env("OTEL_BSP_SCHEDULE_DELAY", "20")
    }

    /// In the order of their ends, each with its attributes as an object.
    pub(crate) fn spans(&self, count: usize) -> Vec<Value> {
        let of = |request: &Received| {
            request.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
        };
        let all = || Vec::from_iter(self.0.received().iter().flat_map(of));
        eventually(|| all().len() >= count);
        let mut spans = all();
        for span in &mut spans {
            span["attributes"] = attributes(span);
        }
        spans
    }
}

fn attributes(holder: &Value) -> Value {
    let pairs = holder["attributes"].as_array().unwrap().iter().map(|pair| {
        let value = pair["value"].as_object().unwrap().values().next().unwrap();
        (pair["key"].as_str().unwrap().to_owned(), value.clone())
    });
    Map::from_iter(pairs).into()
}

#[test]
fn one_trace_runs_from_the_client_through_us_to_the_api() {
    let traceparent = format!("00-{TRACE}-{PARENT}-01");
    let in_meta = json!({ "traceparent": traceparent, "tracestate": "vendor=1" });
    let mut by_the_sdk = in_meta.clone();
    by_the_sdk["progressToken"] = 1.into();
    for (transport, meta) in
        [("tcp", &in_meta), ("tcp", &by_the_sdk), ("pipe", &in_meta), ("tcp", &json!({}))]
    {
        let (api, collector) = (api(), Collector::new());
        let project = collector.receiving(project(&api, ""));
        let (server, mut pipe) = (project.serve(), project.stdio(LATEST));
        // `_meta` goes before the header, which a proxy may have written.
        let other = format!("00-{}-{PARENT}-01", "f".repeat(32));
        let header = if meta["traceparent"].is_null() { &traceparent } else { &other };
        let mut client =
            server.client().header("traceparent", header).header("tracestate", "vendor=1");
        let wire: &mut dyn Wire = if transport == "tcp" { &mut client } else { &mut pipe };
        wire.rpc(
            "tools/call",
            json!({ "name": "fetch", "arguments": { "status": 204 }, "_meta": meta }),
        );

        let [request, call] = &collector.spans(2)[..] else { panic!("there are more spans") };
        let brief = |span: &Value| {
            json!([span["name"], span["kind"], span["traceId"], span["parentSpanId"]])
        };
        assert_eq!(brief(call), json!(["tools/call fetch", 2, TRACE, PARENT]));
        assert_eq!(brief(request), json!(["GET", 3, TRACE, call["spanId"]]));
        let sent = api.last().headers;
        assert_eq!(
            sent["traceparent"],
            format!("00-{TRACE}-{}-01", request["spanId"].as_str().unwrap())
        );
        assert_eq!(sent["tracestate"], "vendor=1");

        let record = &project.records(&[])[0];
        assert_eq!(record["trace"], TRACE);
        for (name, value) in [
            ("mcp.method.name", "tools/call"),
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.tool.name", "fetch"),
            ("mcp.protocol.version", LATEST),
            ("jsonrpc.request.id", "1"),
            ("network.transport", transport),
            ("platform.outcome", "succeeded"),
            ("platform.correlation", record["correlation"].as_str().unwrap()),
        ] {
            assert_eq!(call["attributes"][name], value, "{name}");
        }
        assert_eq!(request["attributes"]["http.response.status_code"], "204");
        assert_eq!(collector.0.last().line, "POST /v1/traces");
    }
}

#[test]
fn a_failure_is_an_error_of_its_span_and_an_unknown_name_is_in_none() {
    let (api, collector) = (api(), Collector::new());
    let project =
        collector.receiving(project(&api, "")).env("OTEL_RESOURCE_ATTRIBUTES", "service.version=7");
    let server = project.serve();
    let mut client = server.client();
    refused(client.call("offline", json!({})));
    client.reply_to_call("made_up", json!({}));
    client.names();
    let brief = |span: &Value| {
        let said = &span["attributes"];
        json!([
            span["name"],
            span["status"]["code"] == 2,
            said["error.type"],
            said["rpc.response.status_code"]
        ])
    };
    assert_eq!(
        Value::from_iter(collector.spans(4).iter().map(brief)),
        json!([
            ["GET", true, "unreachable", null],
            ["tools/call offline", true, "tool_error", null],
            ["tools/call", true, "-32602", "-32602"],
            ["tools/list", false, null, null],
        ])
    );
    let resource = attributes(&collector.0.last().json()["resourceSpans"][0]["resource"]);
    assert_eq!([&resource["service.name"], &resource["service.version"]], ["fixture", "7"]);
}

#[test]
fn nothing_is_traced_or_passed_on_until_it_is_configured() {
    let (api, collector) = (api(), Collector::new());
    let project = collector.receiving(project(&api, ""));
    let unsampled = project.run_by(binary("fixture")).env("OTEL_TRACES_SAMPLER", "always_off");
    ok(unsampled.call("fetch", json!({ "status": 204 })));
    assert!(api.last().headers["traceparent"].ends_with("-00"));
    ok(project
        .run_by(binary("fixture"))
        .env("OTEL_SDK_DISABLED", "true")
        .call("fetch", json!({ "status": 204 })));

    project.replace("platform.toml", "[telemetry]", "");
    assert_eq!(project.codes("advice"), ["unused_variable"]);
    let server = project.serve();
    let mut client = server.client().header("traceparent", &format!("00-{TRACE}-{PARENT}-01"));
    ok(client.call("fetch", json!({ "status": 204 })));
    assert!(api.received()[1..].iter().all(|request| !request.headers.contains_key("traceparent")));
    assert_eq!(project.records(&["--last", "1"])[0]["trace"], TRACE);
    assert_eq!(collector.0.received().len(), 0);
}

#[test]
fn a_single_call_sends_its_spans_before_it_exits_and_opens_no_listener() {
    let (api, collector) = (api(), Api::silent());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings =
        format!("otlp = '{}'\nmetrics = '{}'", collector.url, taken.local_addr().unwrap());
    let project = project(&api, &settings).env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b");
    ok(project.call("whoami", json!({})));
    eventually(|| !collector.received().is_empty());
    let sent = collector.last();
    assert_eq!(
        [&sent.headers["content-type"], &sent.headers["x-team"]],
        ["application/x-protobuf", "a b"]
    );
    assert_has(&sent.body, &["tools/call whoami"]);

    ok(project.stdio(LATEST).call("whoami", json!({})));
    let ran = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_has(&ran.stderr, &["cannot listen on", "metrics ="]);
}

#[test]
fn a_collector_that_hangs_or_fails_holds_up_no_call_and_no_shutdown() {
    let (hanging, failing) = (Api::new(|_| Reply::Never), Api::new(|_| Reply::empty(503)));
    for (url, is_logged) in
        [(&*hanging.url, false), (&failing.url, true), ("http://127.0.0.1:1", true)]
    {
        let project = project(&api(), &format!("otlp = '{url}'"))
            .configured("[audit]\nstore = 'log'\n")
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
            .env("OTEL_BSP_MAX_QUEUE_SIZE", "8")
            .env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2");
        let mut server = project.serve();
        let mut client = server.client();
        for _ in 0..50 {
            ok(client.call("whoami", json!({})));
        }
        let complaints =
            |server: &Server| server.process.log().matches("do not reach the collector").count();
        eventually(|| {
            !hanging.received().is_empty() && complaints(&server) == usize::from(is_logged)
        });
        server.process.signal(Signal::TERM);
        assert_eq!(server.process.exit_code(), Some(0));
        assert!(complaints(&server) <= 1);
    }
}

#[test]
fn faulty_settings_stop_startup_and_quote_no_password() {
    let api = api();
    for (settings, variable, says) in [
        ("metrics = '9464'", ["A", "a"], "127.0.0.1:9464"),
        ("otlp = 'collector:4318'", ["A", "a"], "not an http or https URL"),
        ("otlp = 'http://u:MARK@collector.invalid'", ["A", "a"], "OTEL_EXPORTER_OTLP_HEADERS"),
        ("", ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "MARK"], "TRACES_ENDPOINT is not an http"),
        (
            "otlp = 'http://collector.invalid'",
            ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
            "http/protobuf",
        ),
        (
            "otlp = 'https://collector.invalid'",
            ["OTEL_EXPORTER_OTLP_CERTIFICATE", "tools.yaml"],
            "PEM",
        ),
        ("otlp = 'https://collector.invalid'", ["OTEL_EXPORTER_OTLP_CLIENT_KEY", "k"], "set alone"),
    ] {
        let ran = project(&api, settings).env(variable[0], variable[1]).run(&["check"]);
        assert_has(&ran.stderr, &["invalid_configuration", says]);
        assert!(ran.code == 1 && !ran.stderr.contains("MARK"), "{}", ran.stderr);
    }
    let waiting = project(&api, "metrics = '${UNSET_A}'\notlp = '${UNSET_B}'");
    waiting.run(&["check"]).success();
    assert_has(&waiting.run(&["serve"]).stderr, &["UNSET_A", "UNSET_B"]);
}

#[test]
fn metrics_count_calls_credentials_requests_and_the_backlog() {
    let (api, store) = (api(), Store::sqlite());
    let project = project(&api, METRICS)
        .configured(&api_key("a", &["read"]))
        .configured(&format!("[audit]\nstore = '{}'\n", store.address()));
    project.replace("tools.yaml", "name: fetch,", "name: fetch, timeout: 2s,");
    let server = project.serve();
    let mut client = server.client().bearer("key-of-a");
    for status in [json!(204), json!(204), json!(500), json!("never")] {
        client.call("fetch", json!({ "status": status }));
    }
    for tool in ["offline", "ungranted", "never_exposed", "made_up", "not a name"] {
        client.reply_to_call(tool, json!({}));
    }
    client.names();
    assert_eq!([server.client().status(), server.client().bearer("guess").status()], [401, 401]);
    let body = request("2025-11-25", "tools/call", json!({ "name": "hang" })).to_string();
    let running =
        server.begin_with("Authorization: Bearer key-of-a\r\n", body.len(), body.as_bytes());
    let shows = |line: &str| eventually(|| server.metrics().lines().any(|shown| shown == line));
    for line in [
        "platform_calls_running 1",
        r#"platform_calls_total{tool="fetch",outcome="succeeded"} 2"#,
        r#"platform_calls_total{tool="fetch",outcome="failed"} 1"#,
        r#"platform_calls_total{tool="fetch",outcome="timed_out"} 1"#,
        r#"platform_calls_total{tool="ungranted",outcome="denied"} 1"#,
        r#"platform_calls_total{tool="",outcome="unknown_tool"} 3"#,
        r#"platform_upstream_requests_total{upstream="up",status="204"} 2"#,
        r#"platform_upstream_requests_total{upstream="up",status="500"} 1"#,
        r#"platform_upstream_requests_total{upstream="up",status="timed_out"} 1"#,
        r#"platform_upstream_requests_total{upstream="down",status="unreachable"} 1"#,
        r#"platform_refused_credentials_total{reason="missing"} 1"#,
        r#"platform_refused_credentials_total{reason="invalid"} 1"#,
        r#"mcp_server_operation_duration_seconds_count{mcp_method_name="tools/list"} 1"#,
        r#"mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",gen_ai_operation_name="execute_tool",gen_ai_tool_name="fetch"} 2"#,
    ] {
        shows(line);
    }
    drop(running);
    shows(r#"platform_calls_total{tool="hang",outcome="cancelled"} 1"#);
    shows("platform_calls_running 0");

    store.set_reachable(false);
    refused(client.call("whoami", json!({})));
    shows("platform_audit_owed 1");
    store.set_reachable(true);
    shows("platform_audit_owed 0");

    // Each listener serves only its own, and no web page reads this one under a name of its own.
    assert_eq!(server.get("/metrics").0, 404);
    let get = |path: &str| client.http.get(format!("http://{}{path}", server.metrics_address()));
    assert_eq!(get("/mcp").send().unwrap().status(), 404);
    assert_eq!(get("/metrics").header("host", "rebound.example").send().unwrap().status(), 403);
}

#[test]
fn every_line_of_a_json_log_is_an_object_and_a_calls_lines_name_it() {
    let project =
        project(&api(), "").configured("[host]\nlog_format = 'json'\n[audit]\nstore = 'log'\n");
    // This earns advice, and a tool that nobody is granted earns a warning.
    project.replace("platform.toml", "[telemetry]", "");
    let project = project.env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.invalid");
    let mut server = project.serve();
    ok(server.client().call("chatter", json!({ "bytes": 1 })));
    refused(server.client().call("fail", json!({})));
    refused(server.client().call("offline", json!({})));
    server.process.signal(Signal::TERM);
    server.process.exit_code();

    let log = server.process.log();
    let lines =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(lines.iter().any(|line| line["code"] == "unused_variable"), "{log}");
    for (tool, says) in
        [("chatter", "chatter says x"), ("fail", "cannot reach the archive"), ("offline", "down")]
    {
        let record = lines.iter().find(|line| line["target"] == tool).unwrap();
        let own = lines.iter().find(|line| line.to_string().contains(says) && line["tool"] == tool);
        assert_eq!(own.expect(&log)["correlation"], record["correlation"]);
    }
}

mod heavy {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    #[ignore = "heavy: `.ci/run` runs it"]
    fn unknown_names_add_no_series_and_unsent_spans_no_memory() {
        let calls =
            std::env::var("PLATFORM_TEST_CALLS").map_or(20_000, |calls| calls.parse().unwrap());
        let hanging = Api::new(|_| Reply::Never);
        let project = project(&api(), &format!("{METRICS}\notlp = '{}'", hanging.url));
        let server = project.serve();
        let call = |numbers: std::ops::Range<usize>| {
            std::thread::scope(|scope| {
                for first in 0..16 {
                    let mut client = server.client();
                    let numbers = numbers.clone().skip(first).step_by(16);
                    scope.spawn(move || {
                        for number in numbers {
                            client.reply_to_call(&format!("tool_{number}"), json!({}));
                        }
                    });
                }
            });
            (server.metrics().lines().count(), server.process.peak_mib())
        };
        // By then the queue of spans is full.
        let (lines, mib) = call(0..4000);
        let (lines_after, mib_after) = call(4000..calls);
        println!("{calls} names: {lines} and {lines_after} lines, {mib} and {mib_after} MiB");
        assert_has(&server.metrics(), &[&format!("outcome=\"unknown_tool\"}} {calls}\n")]);
        assert_eq!(lines_after, lines);
        assert!(mib_after < mib + 14);
    }
}

#[test]
fn a_callers_404_is_counted_apart_from_the_tools_own_failures() {
    let api = api();
    let project = project(&api, METRICS);
    let server = project.serve();
    for status in [404, 422, 401, 500] {
        refused(server.client().call("fetch", json!({ "status": status })));
    }
    let counted = [
        r#"{tool="fetch",outcome="failed"} 4"#,
        r#"platform_calls_mistaken_total{tool="fetch"} 2"#,
    ];
    assert_has(&server.metrics(), &counted);
}

#[test]
fn the_span_of_a_forwarded_call_names_the_tool_and_the_request() {
    let (api, collector) = (Api::mcp(|_| None), Collector::new());
    let project = Project::in_front_of(&api.url, "", &["t"]).configured("[telemetry]\n");
    ok(collector.receiving(project).call("t", json!({})));
    let span = &collector.spans(2)[0];
    let id = api.asked("tools/call")[0].json()["id"].to_string();
    assert_eq!(
        [
            &span["name"],
            &span["attributes"]["platform.upstream"],
            &span["attributes"]["jsonrpc.request.id"]
        ],
        ["tools/call t", "s", &id]
    );
}
