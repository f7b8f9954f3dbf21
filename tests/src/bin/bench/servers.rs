//! The servers that this program can be: the product under test, and the floor.

use axum::{Json, Router, routing::post, serve::ListenerExt};
use platform_audit::AuditModule;
use platform_hosting::{AuditRecord, AuditSink, BoxError, Config, Host};
use platform_identity::IdentityModule;
use platform_mcp::{McpModule, Progress, Tool, ToolCall, ToolTable};
use platform_oauth::OAuthModule;
use platform_telemetry::TelemetryModule;
use serde_json::Value;

use crate::{Result, subjects::USUAL_TOOLS};

pub(crate) const PERMISSIONS: usize = 10;
pub(crate) const DESCRIPTION: &str = "Add two whole numbers, and give their sum as text.";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Terms {
    /// The first term.
    a: i64,
    /// The second term.
    b: i64,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct TermsOfAccount {
    a: i64,
    b: i64,
    #[serde(rename = "account")]
    _account: String,
}

struct Discard;

impl AuditSink for Discard {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        std::hint::black_box(record);
        Ok(())
    }
}

/// `which` is `echo`, `ruled`, `reporting`, `writing`, `recording`, or the number of tools of a product that reads `platform.toml`.
#[tokio::main]
pub(crate) async fn serve(which: &str) -> Result<()> {
    if which == "echo" {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("http://{}/mcp", listener.local_addr()?);
        let echo = Router::new().route("/mcp", post(async |message: Json<Value>| message));
        return Ok(
            axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), echo).await?
        );
    }
    let add = |index: usize| {
        Tool::builder(format!("add_{index}"), DESCRIPTION)
            .permission(format!("p{}", index % PERMISSIONS))
            .read_only(true)
    };
    let mut tools = ToolTable::new("sums");
    if which == "ruled" {
        tools = tools.tool(add(0).handler(
            async |_: ToolCall, TermsOfAccount { a, b, .. }: TermsOfAccount| {
                Ok((a + b).to_string())
            },
        ));
    } else if which == "reporting" {
        tools = tools.tool(add(0).handler(async |call: ToolCall, Terms { a, b }: Terms| {
            call.report(Progress::new(1).of(2)).await;
            Ok((a + b).to_string())
        }));
    } else if which == "writing" {
        let tool = add(0).read_only(false).reads(&["private"]).writes(&["outside"]);
        tools = tools
            .tool(tool.handler(async |_: ToolCall, Terms { a, b }: Terms| Ok((a + b).to_string())));
    } else {
        let (count, recorded) =
            if which == "recording" { (USUAL_TOOLS, Some("a")) } else { (which.parse()?, None) };
        for index in 0..count {
            let tool = add(index).record(recorded);
            tools = tools.tool(
                tool.handler(async |_: ToolCall, Terms { a, b }: Terms| Ok((a + b).to_string())),
            );
        }
    }
    let config = Config::load("platform.toml")?;
    platform_hosting::init_logging_for(&config);
    let host = (0..PERMISSIONS)
        .fold(Host::builder(config), |host, index| host.permission(format!("p{index}"), "Add"));
    let host = ["untrusted", "private", "outside"]
        .into_iter()
        .fold(host, |host, label| host.label(label, "A label"));
    let host = host.audit_sink(Discard).module(AuditModule::new());
    let host = host.module(OAuthModule::new()).module(IdentityModule::new());
    let host = host.module(TelemetryModule::new());
    let listening = host.module(McpModule::new().producer(tools)).start().await?.bind().await?;
    println!("http://{}/mcp", listening.local_addr());
    listening.serve().await;
    Ok(())
}
