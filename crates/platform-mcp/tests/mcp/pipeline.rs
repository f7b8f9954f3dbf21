use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use platform_hosting::{
    AuditRecord, AuditSink, BoxError, Principal,
    permissions::{PermissionProvider, PermissionRequest, Verdict},
};
use platform_mcp::*;
use serde_json::json;

use crate::{host, tool};

#[derive(Clone, Default)]
struct Trail {
    outcomes: Arc<Mutex<Vec<String>>>,
    hangs: Arc<AtomicBool>,
}

impl AuditSink for Trail {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        if self.hangs.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        self.outcomes.lock().unwrap().push(record.outcome().to_string());
        Ok(())
    }
}

/// Does what the caller's subject says.
struct Obedient;

impl PermissionProvider for Obedient {
    fn name(&self) -> &str {
        "obedient"
    }

    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        match request.principal().subject() {
            "allow" => Ok(Verdict::allow("asked")),
            "deny" => Ok(Verdict::deny("asked")),
            "fail" => Err("asked".into()),
            "hang" => std::future::pending().await,
            _ => panic!("asked"),
        }
    }
}

fn counting() -> (Tool, Arc<AtomicUsize>) {
    let runs = Arc::<AtomicUsize>::default();
    let seen = runs.clone();
    (
        tool("t").handler(move |_: ToolCall, _: NoArguments| {
            std::future::ready(Ok(runs.fetch_add(1, SeqCst).to_string()))
        }),
        seen,
    )
}

#[tokio::test(start_paused = true)]
async fn a_provider_can_allow_deny_or_fail_the_call_closed() {
    let ((t, runs), trail) = (counting(), Trail::default());
    let (host, mcp) = host(t);
    let _host = host.permission_provider(Obedient).audit_sink(trail.clone()).start().await.unwrap();
    assert_eq!(
        mcp.call(&Principal::new("local", "deny"), "t", json!({})).await,
        Err(CallError::UnknownTool)
    );
    for subject in ["fail", "hang", "panic"] {
        let caller = Principal::new("local", subject);
        assert!(mcp.call(&caller, "t", json!({})).await.unwrap().to_text().contains("Retry"));
        assert_eq!(mcp.list(&caller).await, Err(CallError::Unavailable));
    }
    assert_eq!(runs.load(SeqCst), 0);
    assert!(
        !mcp.call(&Principal::new("ungranted", "allow"), "t", json!({})).await.unwrap().is_error()
    );
    assert_eq!(
        trail.outcomes.lock().unwrap().join(" "),
        "denied unavailable unavailable unavailable started succeeded"
    );
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_hangs_fails_the_call_closed_and_is_owed_the_record() {
    let ((t, runs), trail) = (counting(), Trail::default());
    let (host, mcp) = host(t);
    let host = host.audit_sink(trail.clone()).start().await.unwrap();
    trail.hangs.store(true, SeqCst);
    assert!(mcp.call(&Principal::local(), "t", json!({})).await.unwrap().is_error());
    trail.hangs.store(false, SeqCst);
    host.shutdown().await;
    assert_eq!(
        (runs.load(SeqCst), trail.outcomes.lock().unwrap().join(" ")),
        (0, "unavailable".to_owned())
    );
}

#[tokio::test(start_paused = true)]
async fn a_handler_is_told_when_its_caller_leaves_or_its_time_is_up() {
    let (told, trail) = (Arc::<AtomicUsize>::default(), Trail::default());
    let counter = told.clone();
    let (host, mcp) = host(tool("t").timeout(Duration::from_secs(5)).handler(
        move |call: ToolCall, _: NoArguments| {
            let counter = counter.clone();
            async move {
                call.cancelled().await;
                counter.fetch_add(1, SeqCst);
                std::future::pending::<Result<(), ToolError>>().await
            }
        },
    ));
    let (host, caller) =
        (host.audit_sink(trail.clone()).start().await.unwrap(), Principal::local());
    tokio::time::timeout(Duration::from_secs(1), mcp.call(&caller, "t", json!({})))
        .await
        .unwrap_err();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(
        mcp.call(&caller, "t", json!({})).await.unwrap().to_text().contains("timed out after 5s")
    );
    host.shutdown().await;
    assert_eq!(
        (told.load(SeqCst), trail.outcomes.lock().unwrap().join(" ")),
        (2, "started cancelled started timed_out".to_owned())
    );
    assert!(mcp.call(&caller, "t", json!({})).await.unwrap().to_text().contains("shutting down"));
}

#[tokio::test]
async fn internal_detail_stays_out_of_the_result() {
    let (host, mcp) = host(tool("t").handler(async |_: ToolCall, _: NoArguments| {
        Ok(std::fs::read_to_string("/no/such/file")?)
    }));
    let _host = host.start().await.unwrap();
    let result = mcp.call(&Principal::local(), "t", json!({})).await.unwrap();
    assert!(result.is_error() && !result.to_text().contains("No such file"), "{result:?}");
}
