//! Only configuration exposes a tool, and nothing leads from a catalogue to one that it does not.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use platform_hosting::{Config, Host, HostBuilder, Principal};
use platform_mcp::{CallError, McpHandle, McpModule, Tool, ToolBuilder, ToolCall, ToolTable};
use serde_json::{Value, json};

use crate::tool;

const GRANT: &str = "[[permissions.grants]]\nissuer = 'local'\npermissions = ['use']";

/// One of each kind, and a tool that claims to be exposed in every way that its author can write.
fn hidden() -> [ToolBuilder; 4] {
    let claims = json!({ "type": "object", "exposed": true, "x-exposed": true, "default": { "exposed": true } });
    [
        tool("secluded").title("exposed").read_only(true).idempotent(true).open_world(false),
        tool("secluded.exposed").foreign_input_schema(claims),
        Tool::resource("secluded", "a://secluded", "exposed").permission("use"),
        Tool::prompt("secluded", "exposed").permission("use"),
    ]
}

/// With the tool `t` beside those. The number counts the runs of any of them.
fn host(settings: &str) -> (HostBuilder, McpHandle, Arc<AtomicUsize>) {
    let runs = Arc::new(AtomicUsize::new(0));
    let mut table = ToolTable::new("tests")
        .tool(tool("t").handler(async |_: ToolCall, _: platform_mcp::NoArguments| Ok("")));
    for builder in hidden() {
        table = table.tool(builder.handler_with(
            runs.clone(),
            async |runs, _: ToolCall, _: platform_mcp::NoArguments| {
                Ok(runs.fetch_add(1, Ordering::SeqCst).to_string())
            },
        ));
    }
    let module = McpModule::new().producer(table);
    let handle = module.handle();
    let config = Config::parse(&format!("{settings}\n{GRANT}")).unwrap();
    (Host::builder(config).permission("use", "Use").module(module), handle, runs)
}

#[tokio::test]
async fn nothing_that_an_author_writes_exposes_a_tool() {
    for (settings, exposed) in [
        ("", &[][..]),
        ("mcp.exposed = []", &[]),
        ("mcp.exposed = ['secluded']", &["secluded"]),
        ("mcp.exposed_prompts = ['secluded']", &["prompt:secluded"]),
        ("mcp.exposed_resources = ['secluded']", &["resource:secluded"]),
    ] {
        let (host, mcp, _) = host(settings);
        host.prepare().await.unwrap();
        assert_eq!(Vec::from_iter(mcp.catalogue().all().map(|one| one.qualified_name())), exposed);
        assert_eq!(mcp.unexposed().len(), 5 - exposed.len());
    }
}

#[tokio::test]
async fn nothing_leads_to_an_unexposed_tool_before_or_after_a_reload() {
    let (host, mcp, runs) = host("mcp.exposed = ['t']");
    let host = host.start().await.unwrap();
    let local = Principal::local();
    for _ in 0..2 {
        let (catalogue, review) = (mcp.catalogue(), mcp.review().unwrap());
        for name in ["secluded", "secluded.exposed", "prompt:secluded", "resource:secluded"] {
            assert!(
                catalogue.get(name).is_none()
                    && review.dry_run(&local, name, json!({})).await.looks_unknown()
            );
            assert_eq!(
                mcp.call(&local, name, Value::Null).await.err(),
                Some(CallError::UnknownTool)
            );
        }
        assert_eq!(mcp.read(&local, "a://secluded").await.err(), Some(CallError::UnknownTool));
        let shown = [
            json!(Vec::from_iter(catalogue.all())).to_string(),
            json!(mcp.list(&local).await.unwrap()).to_string(),
            json!(review.list(&local).await.unwrap()).to_string(),
            review.lock(None).unwrap().text().to_owned(),
            format!("{catalogue:?} {review:?} {mcp:?}"),
        ];
        assert!(
            shown.iter().all(|text| text.contains("\"t\"") && !text.contains("secluded")),
            "{shown:?}"
        );
        host.reloader().reload().await.unwrap();
    }
    assert_eq!(runs.load(Ordering::SeqCst), 0);
}
