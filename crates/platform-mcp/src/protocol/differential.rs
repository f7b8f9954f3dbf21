//! Sends the same generated requests down the direct route and the SDK's, which must agree.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, request::Parts};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use platform_hosting::{
    AuditRecord, AuditSink, BoxError, Config, Host, Principal,
    permissions::{PermissionProvider, PermissionRequest, Verdict},
    web::Body,
};
use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::{
    Answer, Content, McpHandle, McpModule, Progress, Question, Tool, ToolCall, ToolError,
    ToolResult, ToolTable,
    protocol::transport::{direct::Direct, receive::receive},
};

const CASES: usize = 6000;
const REVISIONS: [&str; 3] = ["2025-06-18", "2025-11-25", "2026-07-28"];
const TOOLS: [&str; 10] =
    ["echo", "write", "media", "fail", "report", "ask", "regional", "hidden", "unexposed", "nope"];
/// What a good client may add, each to `_meta` or to `params`.
const EXTRAS: [(usize, &str, &str); 7] = [
    (0, "progressToken", "7"),
    (0, "progressToken", r#""a\nb""#),
    (0, "io.modelcontextprotocol/clientCapabilities", r#"{"elicitation":{}}"#),
    (0, "io.modelcontextprotocol/clientCapabilities", r#"{"elicitation":{"url":{}}}"#),
    (0, "io.modelcontextprotocol/clientCapabilities", r#"{"elicitation":{"form":{},"url":{}}}"#),
    (2, "requestState", r#""altered""#),
    (2, "inputResponses", r#"{"why":{"action":"decline"}}"#),
];
const PROTOCOL: &str = "io.modelcontextprotocol/";

/// Values as they are written, so that they can be what `serde_json` would never write.
const ODD_VALUES: [&str; 30] = [
    "null",
    "true",
    "0",
    "-0",
    "-7",
    "1.0",
    "1.5",
    "1e2",
    "1e999",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775809",
    r#""""#,
    r#""1""#,
    r#""é\n\"tools\":[]""#,
    r#""\ud800""#,
    r#""2\u002e0""#,
    r#""2025-11-25""#,
    r#""2026-07-28""#,
    r#""tools/list""#,
    r#""tools\/call""#,
    r#""echo""#,
    r#""not a name""#,
    "[]",
    r#"["echo",{}]"#,
    "{}",
    r#"{"a":1,"a":2.0}"#,
    r#"{"roots":7}"#,
    r#"{"sampling":{},"x":1}"#,
    r#"{"name":"client","version":"1"}"#,
];
const ODD_KEYS: [&str; 20] = [
    "jsonrpc",
    "id",
    r"\u0069d",
    "method",
    "params",
    "result",
    "error",
    "name",
    "arguments",
    "_meta",
    "cursor",
    "task",
    "requestState",
    "a",
    "progressToken",
    "traceparent",
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientCapabilities",
    "io.modelcontextprotocol/clientInfo",
    "io.modelcontextprotocol/logLevel",
];
const ODD_HEADERS: [(&str, &str); 26] = [
    ("accept", "*/*"),
    ("accept", "application/json"),
    ("accept", "text/event-stream,application/json, */*"),
    ("accept", "application/json;q=0, text/event-stream"),
    ("accept", "application/json, text/event-stream, text/event-stream;q=0"),
    ("content-type", "application/json; charset=utf-8"),
    ("content-type", "text/plain"),
    ("mcp-protocol-version", "2024-11-05"),
    ("mcp-protocol-version", "2025-03-26"),
    ("mcp-protocol-version", "2025-06-18"),
    ("mcp-protocol-version", "2026-07-28"),
    ("mcp-protocol-version", "2099-01-01"),
    ("mcp-method", "tools/call"),
    ("mcp-method", "tools/list"),
    ("mcp-method", "Tools/Call"),
    ("mcp-name", "echo"),
    ("mcp-name", "=?base64?ZWNobw==?="),
    ("mcp-name", "not a name"),
    ("mcp-param-region", "eu"),
    ("mcp-param-region", "=?base64?!?="),
    ("mcp-session-id", "abc"),
    ("mcp-session-id", ""),
    ("mcp-session-id", "é"),
    ("last-event-id", "1"),
    ("origin", "http://localhost"),
    ("content-encoding", "gzip"),
];

/// Keys and values as written, in order, with any repeats.
type Members = Vec<(String, String)>;

#[derive(Clone, Debug)]
struct Sent {
    subject: &'static str,
    headers: Vec<(&'static str, &'static str)>,
    /// `_meta`, `arguments`, `params` and the message. `@0` in a value stands for the first.
    objects: [Members; 4],
    after: &'static str,
}

#[derive(Clone, Debug)]
enum Oddity {
    Remove { object: usize, member: usize },
    Repeat { object: usize, member: usize },
    Replace { object: usize, member: usize, value: &'static str },
    Add { object: usize, key: &'static str, value: &'static str },
    Reverse { object: usize },
    RemoveHeader(usize),
    AddHeader((&'static str, &'static str)),
    SetHeader((&'static str, &'static str)),
    After(&'static str),
}

fn members(pairs: &[(&str, &str)]) -> Members {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}

impl Sent {
    /// A call of `tool`, or else a listing, as a good client sends it.
    fn usual(subject: &'static str, revision: &'static str, tool: Option<&'static str>) -> Self {
        let method = if tool.is_some() { "tools/call" } else { "tools/list" };
        let mut headers = vec![
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", revision),
        ];
        let mut meta = Members::new();
        let mut params = members(&[("_meta", "@0")]);
        if let Some(tool) = tool {
            params.extend(members(&[("name", &format!("{tool:?}")), ("arguments", "@1")]));
        }
        if revision == REVISIONS[2] {
            headers.push(("mcp-method", method));
            headers.extend(tool.map(|tool| ("mcp-name", tool)));
            meta.push((format!("{PROTOCOL}protocolVersion"), format!("{revision:?}")));
            meta.push((format!("{PROTOCOL}clientCapabilities"), "{}".to_owned()));
        }
        let method = format!("{method:?}");
        let message =
            members(&[("jsonrpc", "\"2.0\""), ("id", "1"), ("method", &method), ("params", "@2")]);
        let arguments = members(&[("value", "\"text\""), ("count", "2")]);
        Self { subject, headers, objects: [meta, arguments, params, message], after: "" }
    }

    fn apply(&mut self, oddity: Oddity) {
        match oddity {
            Oddity::Remove { object, member } if member < self.objects[object].len() => {
                self.objects[object].remove(member);
            }
            Oddity::Repeat { object, member } if member < self.objects[object].len() => {
                self.objects[object].extend_from_within(member..=member);
            }
            Oddity::Replace { object, member, value } if member < self.objects[object].len() => {
                value.clone_into(&mut self.objects[object][member].1);
            }
            Oddity::Add { object, key, value } => {
                self.objects[object].extend(members(&[(key, value)]))
            }
            Oddity::Reverse { object } => self.objects[object].reverse(),
            Oddity::RemoveHeader(index) if index < self.headers.len() => {
                self.headers.remove(index);
            }
            Oddity::AddHeader(header) => self.headers.push(header),
            Oddity::SetHeader(header) => {
                self.headers.retain(|(name, _)| *name != header.0);
                self.headers.push(header);
            }
            Oddity::After(text) => self.after = text,
            _ => {}
        }
    }

    fn parts(&self) -> (Parts, Bytes) {
        let mut body = "@3".to_owned();
        for (index, members) in self.objects.iter().enumerate().rev() {
            let written =
                Vec::from_iter(members.iter().map(|(key, value)| format!("\"{key}\":{value}")));
            body = body.replace(&format!("@{index}"), &format!("{{{}}}", written.join(",")));
        }
        let mut request = Request::post("/mcp").header("host", "localhost");
        for (name, value) in &self.headers {
            request = request.header(*name, value.as_bytes());
        }
        (request.body(()).unwrap().into_parts().0, Bytes::from(body + self.after))
    }
}

fn any_request() -> impl Strategy<Value = Sent> {
    let place = || (0..4_usize, 0..4_usize);
    let value = || select(&ODD_VALUES[..]);
    let oddity = prop_oneof![
            2 => place().prop_map(|(object, member)| Oddity::Remove { object, member }),
            1 => place().prop_map(|(object, member)| Oddity::Repeat { object, member }),
            6 => (place(), value()).prop_map(|((object, member), value)| Oddity::Replace { object, member, value }),
            3 => (0..4_usize, select(&ODD_KEYS[..]), value()).prop_map(|(object, key, value)| Oddity::Add { object, key, value }),
            3 => (select(&ODD_KEYS[14..]), value()).prop_map(|(key, value)| Oddity::Add { object: 0, key, value }),
            8 => select(&EXTRAS[..]).prop_map(|(object, key, value)| Oddity::Add { object, key, value }),
    1 => (0..4_usize).prop_map(|object| Oddity::Reverse { object }),
            1 => (0..5_usize).prop_map(Oddity::RemoveHeader),
            2 => select(&ODD_HEADERS[..]).prop_map(Oddity::AddHeader),
            2 => select(&ODD_HEADERS[..]).prop_map(Oddity::SetHeader),
            1 => select(&[" \r\n", "{}", ","][..]).prop_map(Oddity::After),
        ];
    let subject = prop_oneof![8 => Just("granted"), 1 => Just("nobody"), 1 => Just("undecided")];
    let tool = prop::option::weighted(0.75, select(&TOOLS[..]));
    (subject, select(&REVISIONS[..]), tool, prop::collection::vec(oddity, 0..4)).prop_map(
        |(subject, revision, tool, oddities)| {
            let mut sent = Sent::usual(subject, revision, tool);
            for oddity in oddities {
                sent.apply(oddity);
            }
            sent
        },
    )
}

/// The records so far, without their ids and times.
#[derive(Clone, Default)]
struct Trail(Arc<Mutex<Vec<Value>>>);

impl AuditSink for Trail {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        let kept = json!([record.subject(), record.action(), record.target(), record.outcome()]);
        self.0.lock().push(kept);
        Ok(())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Why {
    #[serde(rename = "text")]
    _text: String,
}

const WHY: Question<Why> = Question::new("why");

struct BySubject;

impl PermissionProvider for BySubject {
    fn name(&self) -> &str {
        "by-subject"
    }

    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        match (request.principal().subject(), request.permission().as_str()) {
            ("undecided", _) => Err("away".into()),
            ("granted", "use") => Ok(Verdict::allow("granted")),
            _ => Ok(Verdict::abstain()),
        }
    }
}

async fn start(trail: Trail) -> (Host, McpHandle) {
    let tool = |name: &str| {
        let region = if name == "regional" {
            json!({ "type": "string", "x-mcp-header": "Region" })
        } else {
            json!({})
        };
        Tool::builder(name, "A \"tool\"")
            .permission(if name == "hidden" { "other" } else { "use" })
            .read_only(name != "write")
            .input_schema(
                json!({ "properties": { "value": region, "count": { "type": "integer" } } }),
            )
    };
    let mut tools = ToolTable::new("tests");
    for name in ["echo", "write", "regional", "hidden", "unexposed"] {
        tools = tools.tool(tool(name).handler(async |_: ToolCall, arguments: Value| Ok(arguments)));
    }
    let fail = async |_: ToolCall, _: Value| Err::<(), _>(ToolError::new("No"));
    let media = async |_: ToolCall, _: Value| {
        Ok(ToolResult::new()
            .with(Content::image([1], "image/png"))
            .with(Content::audio([2], "audio/wav"))
            .with(Content::text_resource("a:b", "c", "text/plain"))
            .with(Content::binary_resource("a:b", [3], "x/y"))
            .with(Content::resource_link("a:b", "c")))
    };
    let report = async |call: ToolCall, _: Value| {
        for progress in
            [Progress::new(1), Progress::new(1), Progress::new(2.5).of(3).message("a\nb")]
        {
            call.report(progress).await;
        }
        Ok("done")
    };
    let ask = async |call: ToolCall, _: Value| {
        Ok(matches!(call.ask(WHY, "Why?").await?, Answer::Declined).to_string())
    };
    tools = tools.tool(tool("report").handler(report)).tool(tool("ask").asks(WHY).handler(ask));
    let module = McpModule::new()
        .producer(tools.tool(tool("fail").handler(fail)).tool(tool("media").handler(media)));
    let handle = module.handle();
    let config = format!(
        "mcp.exposed = {:?}\nmcp.limits = {{ calls_per_second = 0, lists_per_second = 0 }}",
        &TOOLS[..8]
    );
    let host = Host::builder(Config::parse(&config).unwrap())
        .permission("use", "Use")
        .permission("other", "Use the other")
        .permission_provider(BySubject)
        .audit_sink(trail)
        .module(module);
    (host.start().await.unwrap(), handle)
}

#[derive(Debug, PartialEq)]
struct Seen {
    status: StatusCode,
    headers: HeaderMap,
    length_is_known: bool,
    body: Value,
    records: Vec<Value>,
}

async fn seen(response: Response<Body>, trail: &Trail) -> Seen {
    let (head, body) = response.into_parts();
    let length_is_known = http_body::Body::size_hint(&body).exact().is_some();
    let body = body.collect().await.unwrap().to_bytes();
    let text = String::from_utf8_lossy(&body);
    let read = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let mut body = match text.strip_prefix("data: ") {
        Some(events) => events.split("\n\ndata: ").map(read).collect(),
        None => read(&text),
    };
    // Each has an expiry and a nonce of its own.
    if let Some(state) = body.pointer_mut("/result/requestState") {
        *state = state.is_string().into();
    }
    let records = std::mem::take(&mut *trail.0.lock());
    Seen { status: head.status, headers: head.headers, length_is_known, body, records }
}

#[tokio::test]
async fn both_routes_give_the_same_answers_and_records() {
    let trail = Trail::default();
    let (_host, mcp) = start(trail.clone()).await;
    let endpoint = &super::HttpEndpoint::new(mcp.server().unwrap());
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    let mut runner = TestRunner::new(config);
    let requests = any_request();
    let (mut direct, mut streams, mut questions) = (0, 0, 0);
    for _ in 0..CASES {
        let sent = requests.new_tree(&mut runner).unwrap().current();
        let caller = Principal::new("tests", sent.subject);
        let (head, body) = sent.parts();
        let is_direct = Direct::recognise(&head.headers, &body, &mcp.catalogue()).is_some();

        let request = Request::from_parts(head.clone(), body.clone().into());
        let ours = seen(endpoint.answer(caller.clone(), request).await, &trail).await;
        if is_direct {
            direct += 1;
            streams += usize::from(ours.body.is_array());
            questions += usize::from(ours.body["result"]["requestState"] == true);
        }
        let response = match receive(
            &endpoint.server.clients.intake,
            &caller,
            &head.headers,
            body.clone().into(),
        )
        .await
        {
            Ok(received) => endpoint.through_sdk(caller, head.clone(), received).await,
            Err(refusal) => *refusal,
        };
        assert_eq!(ours, seen(response, &trail).await, "{:?}\n{body:?}", head.headers);
    }
    // Agreement would mean little if either route were seldom taken.
    assert!((CASES / 3..CASES * 2 / 3).contains(&direct), "{direct} of {CASES} were direct");
    assert!(streams >= 10 && questions >= 5, "{streams} streams, {questions} questions");
}

#[tokio::test]
async fn what_a_good_client_sends_goes_the_direct_way() {
    let (_host, mcp) = start(Trail::default()).await;
    for revision in REVISIONS {
        for tool in [None, Some("echo"), Some("ask"), Some("nope")] {
            let mut sent = Sent::usual("granted", revision, tool);
            sent.apply(Oddity::Add { object: 0, key: "progressToken", value: "1" });
            let (head, body) = sent.parts();
            assert!(
                Direct::recognise(&head.headers, &body, &mcp.catalogue()).is_some(),
                "{body:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_long_token_of_progress_gets_no_report_on_either_route() {
    let trail = Trail::default();
    let (_host, mcp) = start(trail.clone()).await;
    let endpoint = super::HttpEndpoint::new(mcp.server().unwrap());
    for (length, is_streamed) in [(256, true), (257, false)] {
        // A key that the direct route does not know sends it to the SDK.
        for other_key in ["a", "io.modelcontextprotocol/a"] {
            let mut sent = Sent::usual("granted", REVISIONS[1], Some("report"));
            let token = format!("{:?}", "t".repeat(length));
            sent.objects[0].extend(members(&[("progressToken", &token), (other_key, "1")]));
            let (head, body) = sent.parts();
            let request = Request::from_parts(head, body.into());
            let response = endpoint.answer(Principal::new("tests", "granted"), request).await;
            assert_eq!(seen(response, &trail).await.body.is_array(), is_streamed, "{other_key}");
        }
    }
}
