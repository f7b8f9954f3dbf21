use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use platform_hosting::{
    BoxError,
    observe::{Attribute, Operation, OperationKind},
};
use platform_mcp::{Backend, BackendStart, ToolCall, ToolResult};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Endpoint, Pin, UpstreamError,
    failure::Failure,
    request::{Reports, Request},
    result,
    supervisor::Supervisor,
};

const STARTUP_WAIT: Duration = Duration::from_secs(10);

/// One supervised child, or one connection, which all callers share. It runs as the [`Backend`] of
/// the tools that call it.
pub struct Upstream {
    supervisor: Arc<Supervisor>,
    /// While it runs: its supervisor's task, and what tells that to stop.
    task: Mutex<Option<(AbortOnDropHandle<()>, CancellationToken)>>,
}

impl Upstream {
    /// `name` is what messages, metrics and the log call it. Nothing is started yet.
    pub fn new(name: impl Into<String>, endpoint: Endpoint, pin: Pin) -> Self {
        let supervisor = Arc::new(Supervisor::new(name.into(), endpoint, pin));
        Self { supervisor, task: Mutex::new(None) }
    }

    /// What it is held to.
    pub fn pin(&self) -> &Pin {
        &self.supervisor.pin
    }

    /// Calls one of its tools, at most once, and passes its progress on to the caller. Dropping
    /// the future cancels the call upstream.
    pub async fn call(
        &self,
        call: &ToolCall,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult, UpstreamError> {
        self.call_screened(call, tool, arguments, |message| Some(message.to_owned())).await
    }

    /// Like [`call`](Self::call). Each message of progress is what `screen` makes of it.
    pub async fn call_screened(
        &self,
        call: &ToolCall,
        tool: &str,
        arguments: Map<String, Value>,
        screen: impl Fn(&str) -> Option<String> + Sync,
    ) -> Result<ToolResult, UpstreamError> {
        let server = &self.supervisor.name;
        let attributes = [("gen_ai.tool.name", Attribute::Text(tool))];
        let operation = Operation::new(OperationKind::Forwarded, "tools/call");
        let observed = call.observe(operation.with_target(server).with_attributes(&attributes));

        let mut params = json!({ "name": tool });
        params["arguments"] = arguments.into();
        let request = Request {
            // A host that traces nothing itself still keeps the client's trace together.
            trace: observed.trace().or(call.client_trace()),
            reports: call.wants_progress().then_some(Reports { call, screen: &screen }),
            ..Request::new("tools/call", params)
        };
        let ended = self.forward(tool, request).await;
        let failure = match &ended {
            Ok(result) => result.is_error().then_some("tool_error"),
            Err(failure) => Some(failure.status()),
        };
        observed.end(failure.unwrap_or("succeeded"), failure);
        ended.map_err(|failure| UpstreamError::new(server, failure))
    }

    async fn forward(&self, tool: &str, request: Request<'_>) -> Result<ToolResult, Failure> {
        let compared = self.supervisor.compared().await?;
        let pinned = self.pin().tool(tool).filter(|_| !compared.changed.contains(tool));
        let schema = &pinned.ok_or(Failure::Changed)?["inputSchema"];
        let _running = compared.session.calls.token();
        result::read(compared.session.request(Request { schema: Some(schema), ..request }).await)
    }
}

impl Backend for Upstream {
    /// Waits up to ten seconds for the server, and never fails.
    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        let stopping = CancellationToken::new();
        let task =
            AbortOnDropHandle::new(tokio::spawn(self.supervisor.clone().run(stopping.clone())));
        *self.task.lock() = Some((task, stopping));
        if timeout(STARTUP_WAIT, self.supervisor.first_attempt()).await.is_err() {
            let server = &self.supervisor.name;
            tracing::warn!(server, "a server has not started yet, and its tools are unavailable");
        }
        Ok(())
    }

    async fn stop(&self) {
        let task = self.task.lock().take();
        if let Some((task, stopping)) = task {
            stopping.cancel();
            let _ = task.await;
        }
    }
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Upstream").field(&self.supervisor.name).finish()
    }
}
