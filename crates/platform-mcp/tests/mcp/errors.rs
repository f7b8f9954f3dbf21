//! What the model is told of a product's own errors, and of arguments inside arguments.

use platform_hosting::{Config, Host, Principal};
use platform_mcp::{Items, McpModule, Tool, ToolCall, ToolError, ToolTable};
use platform_permissions::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{host, tool};

async fn said(tool: Tool, arguments: Value) -> String {
    let (host, mcp) = host(tool);
    let _host = host.start().await.unwrap();
    mcp.call(&Principal::local(), "t", arguments).await.unwrap().to_text()
}

#[derive(Debug, thiserror::Error)]
enum DeskError {
    #[error("no ticket 9")]
    NoTicket,
    #[error("the disk is full")]
    Disk,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot close it")]
struct Closing(#[source] DeskError);

#[derive(Deserialize, JsonSchema)]
struct How {
    how: String,
}

#[tokio::test]
async fn an_error_is_explained_once_for_every_handler_and_check_of_a_table() {
    let failing = tool("t")
        .authorize(async |_: ToolCall, How { how }: How| match how.as_str() {
            "in the check" => Err(DeskError::NoTicket.into()),
            _ => Ok(Verdict::abstain()),
        })
        .handler(async |_: ToolCall, How { how }: How| -> Result<(), ToolError> {
            Err(match how.as_str() {
                "plainly" => DeskError::NoTicket.into(),
                "as a cause" => Closing(DeskError::NoTicket).into(),
                "in its own words" => ToolError::new("Try later.").with_cause(DeskError::NoTicket),
                _ => DeskError::Disk.into(),
            })
        });
    let table = ToolTable::new("desk").tool(failing).explain(|error: &DeskError| match error {
        DeskError::NoTicket => Some(ToolError::not_found(error.to_string())),
        DeskError::Disk => None,
    });
    let module = McpModule::new().producer(table);
    let mcp = module.handle();
    let config =
        "mcp.exposed = ['t']\npermissions.grants = [{ issuer = 'local', permissions = ['use'] }]";
    let host =
        Host::builder(Config::parse(config).unwrap()).permission("use", "Use").module(module);
    let _host = host.start().await.unwrap();
    for (how, said) in [
        ("plainly", "no ticket 9"),
        ("as a cause", "no ticket 9"),
        ("in the check", "no ticket 9"),
        ("in its own words", "Try later."),
        ("otherwise", "The tool failed with an internal error."),
    ] {
        let result = mcp.call(&Principal::local(), "t", json!({ "how": how })).await.unwrap();
        assert!(result.is_error() && result.to_text().starts_with(said), "{how}: {result:?}");
    }
}

#[derive(Default, Deserialize, JsonSchema, Serialize)]
#[serde(default)]
struct Filter {
    open: bool,
    any: Vec<Filter>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(tag = "kind")]
enum Change {
    Close { reason: String },
    Assign { to: String },
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Step {
    note: String,
    #[serde(flatten)]
    change: Change,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "String")]
struct Code(String);

impl TryFrom<String> for Code {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with("T-") { Ok(Self(text)) } else { Err("a ticket begins with T-") }
    }
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Work {
    filter: Option<Filter>,
    change: Option<Change>,
    steps: Option<Vec<Step>>,
    labels: Option<std::collections::BTreeMap<String, String>>,
    ticket: Option<Code>,
}

async fn work(_: ToolCall, _: Work) -> Result<&'static str, ToolError> {
    Ok("ran")
}

#[tokio::test]
async fn a_strict_tool_refuses_a_misspelt_key_at_any_depth_and_another_gets_advice() {
    for (arguments, path) in [
        (json!({ "filter": { "opn": true } }), "`filter.opn`"),
        (
            json!({ "filter": { "any": [{ "any": [{ "opn": true }] }] } }),
            "`filter.any[0].any[0].opn`",
        ),
        (json!({ "change": { "kind": "Assign", "to": "a", "too": "b" } }), "`change.too`"),
        (
            json!({ "steps": [{ "note": "n", "kind": "Assign", "to": "a", "too": "b" }] }),
            "`steps[0].too`",
        ),
    ] {
        let refusal = said(tool("t").handler(work), arguments).await;
        assert!(refusal.contains(&format!("{path} is not allowed")), "{refusal}");
    }
    let valid = json!({
        "filter": { "open": true, "any": [{ "open": false }] },
        "steps": [{ "note": "n", "kind": "Close", "reason": "r" }],
        "labels": { "anything": "goes" },
    });
    assert_eq!(said(tool("t").handler(work), valid).await, "ran");
}

#[tokio::test]
async fn a_wrong_tag_is_named_and_a_types_own_refusal_is_passed_on() {
    for (arguments, expected) in [
        (
            json!({ "change": { "kind": "Zap" } }),
            r#"`change.kind` must be one of "Close", "Assign""#,
        ),
        (json!({ "change": { "to": "a" } }), "`change.kind` is required"),
        (json!({ "change": { "kind": "Assign" } }), "`change.to` is required"),
        (json!({ "ticket": "9" }), "`ticket` is refused: a ticket begins with T-"),
    ] {
        assert_eq!(
            said(tool("t").handler(work), arguments).await,
            format!("Invalid arguments: {expected}")
        );
    }
}

#[tokio::test]
async fn a_list_of_items_has_an_output_schema() {
    let (host, mcp) = host(tool("t").handler(async |_: ToolCall, _: Value| Ok(Items(vec![true]))));
    let _host = host.start().await.unwrap();
    let schema = mcp.catalogue().get("t").unwrap().output_schema().cloned().unwrap();
    assert_eq!(
        schema["properties"]["items"],
        json!({ "type": "array", "items": { "type": "boolean" } })
    );
    let result = mcp.call(&Principal::local(), "t", json!({})).await.unwrap();
    assert_eq!(result.structured_content(), Some(&json!({ "items": [true] })));
}
