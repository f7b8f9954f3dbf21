//! Rules, providers and a tool's own check, from code.

use platform_hosting::{
    BoxError, Principal,
    permissions::{
        Authorizer, Grant, Grants, Never, Permission, PermissionProvider, PermissionRequest,
        Verdict,
    },
};
use platform_mcp::{CallError, McpHandle, Tool, ToolBuilder, ToolCall, ToolError};
use serde_json::{Value, json};

use crate::{host, tool};

fn echo(builder: ToolBuilder) -> Tool {
    builder
        .input_schema(json!({ "properties": { "n": { "type": "integer" } } }))
        .handler(async |_: ToolCall, _: Value| Ok("ran".to_owned()))
}

fn permission() -> Permission {
    Permission::new("use").unwrap()
}

fn up_to_five() -> Grant {
    Grant::everyone_from("corp")
        .group("limited")
        .permission(permission())
        .when("n", json!({ "maximum": 5 }))
}

fn limited() -> Principal {
    Principal::new("corp", "sam").with_groups(["limited"])
}

async fn answer(mcp: &McpHandle, caller: &Principal, n: u32) -> String {
    match mcp.call(caller, "t", json!({ "n": n })).await {
        Ok(result) => result.content()[0].as_text().unwrap().to_owned(),
        Err(error) => error.to_string(),
    }
}

struct Generous;

impl PermissionProvider for Generous {
    fn name(&self) -> &str {
        "generous"
    }

    async fn decide(&self, _: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        Ok(Verdict::allow("always"))
    }
}

#[tokio::test]
async fn a_providers_allowance_gets_past_neither_a_grants_conditions_nor_a_never() {
    let (builder, mcp) = host(echo(tool("t")));
    let never = Never::new("not thirteen").tool("t").when("n", 13).overriding_grants();
    let _host = builder
        .permission_provider(Generous)
        .grant(up_to_five())
        .never(never)
        .start()
        .await
        .unwrap();
    let ungranted = Principal::new("corp", "bo");
    assert_eq!(answer(&mcp, &limited(), 5).await, "ran");
    assert!(answer(&mcp, &limited(), 6).await.contains("You may send `n` at most 5."));
    assert_eq!(answer(&mcp, &ungranted, 6).await, "ran");
    assert!(answer(&mcp, &ungranted, 13).await.contains("`not thirteen` forbids this `n`"));
}

#[tokio::test]
async fn a_condition_that_nobody_enforces_allows_nothing() {
    let grants = Grants::from_iter([up_to_five()]);
    let authorizer = Authorizer::new().provider(Generous).provider(grants.clone());
    let decision =
        authorizer.decide(&PermissionRequest::new(&limited(), &permission())).await.unwrap();
    assert_eq!((decision.is_allowed(), decision.conditional_grants().len()), (false, 1));

    let (builder, mcp) = host(echo(tool("t")));
    let _host = builder.permission_provider(grants).start().await.unwrap();
    assert!(answer(&mcp, &limited(), 1).await.contains("no grant admits this call"));
}

struct NoSevens;

impl PermissionProvider for NoSevens {
    fn name(&self) -> &str {
        "no sevens"
    }

    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        Ok(match (request.tool(), request.arguments()) {
            (Some("t"), Some(arguments)) if arguments["n"].as_u64().unwrap() == 7 => {
                Verdict::deny("REASON")
            }
            (Some("t"), _) => Verdict::allow("the tool"),
            _ => Verdict::abstain(),
        })
    }
}

#[tokio::test]
async fn a_provider_sees_the_tool_and_then_the_valid_arguments() {
    let (builder, mcp) = host(echo(tool("t")));
    let _host = builder.permission_provider(NoSevens).start().await.unwrap();
    assert_eq!(mcp.list(&limited()).await.unwrap().len(), 1);
    assert_eq!(answer(&mcp, &limited(), 6).await, "ran");
    let refusal = answer(&mcp, &limited(), 7).await;
    assert!(refusal.starts_with("Denied") && !refusal.contains("REASON"), "{refusal}");
    let invalid = mcp.call(&limited(), "t", json!({ "n": "x" })).await.unwrap();
    assert!(invalid.content()[0].as_text().unwrap().starts_with("Invalid arguments"));
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_check_can_only_refuse_and_fails_closed() {
    let checked =
        tool("t").authorize(async |_: ToolCall, arguments: Value| match arguments["n"].as_u64() {
            Some(1) => Ok(Verdict::deny("REASON")),
            Some(2) => Err(ToolError::denied("Not yours.")),
            Some(3) => panic!("the check is broken"),
            Some(4) => std::future::pending().await,
            _ => Ok(Verdict::allow("fine")),
        });
    let (builder, mcp) = host(echo(checked));
    let _host = builder.grant(up_to_five()).start().await.unwrap();
    for (n, start) in [
        (0, "ran"),
        (1, "Denied"),
        (2, "Not yours."),
        (3, "Permissions are"),
        (4, "Permissions are"),
        (6, "Denied"),
    ] {
        let answer = answer(&mcp, &limited(), n).await;
        assert!(answer.starts_with(start) && !answer.contains("REASON"), "{n}: {answer}");
    }
    assert_eq!(
        mcp.call(&Principal::new("corp", "bo"), "t", json!({})).await.err(),
        Some(CallError::UnknownTool)
    );
}
