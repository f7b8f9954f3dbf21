use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use platform_hosting::{
    BoxError,
    observe::{Attribute, Operation, OperationKind},
};
use platform_mcp::{Backend, BackendStart, ToolCall, ToolResult};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Endpoint, Forwarded, Identity, Pin, UpstreamError,
    failure::Failure,
    instance::Instance,
    own::OwnInstances,
    request::{Reports, Request},
};

const STARTUP_WAIT: Duration = Duration::from_secs(10);
/// So long before its deadline a call gives up waiting to be sent, and can still say that it did not run.
const BEFORE_DEADLINE: Duration = Duration::from_millis(100);

/// A supervised child or session for each caller, or one that all share. It runs as the
/// [`Backend`] of the tools that call it.
pub struct Upstream {
    /// With `own`, it is never started, and those are made like it.
    shared: Instance,
    own: Option<Arc<OwnInstances>>,
    /// While it runs: its supervisor's task, and what tells that to stop.
    task: Mutex<Option<(AbortOnDropHandle<()>, CancellationToken)>>,
}

impl Upstream {
    /// How long a caller's own child or session lasts with no call, unless it is [bounded](Self::bounded) otherwise.
    pub const USUAL_IDLE: Duration = Duration::from_secs(600);
    /// How many of those there may be, likewise.
    pub const USUAL_INSTANCES: usize = 32;

    /// `name` is what messages, metrics and the log call it. Each caller gets a child or a session
    /// of their own, at their first call.
    pub fn new(name: impl Into<String>, endpoint: Endpoint, pin: Pin) -> Self {
        let shared = Instance::new(name.into(), endpoint, Arc::new(pin));
        Self { shared, own: None, task: Mutex::new(None) }
            .bounded(Self::USUAL_IDLE, Self::USUAL_INSTANCES)
    }

    /// A caller's own ends after `idle` with no call. Past `max` of them, the one that has been idle
    /// for longest gives way.
    #[must_use]
    pub fn bounded(self, idle: Duration, max: usize) -> Self {
        Self { own: Some(Arc::new(OwnInstances::new(idle, max))), ..self }
    }

    /// For a server that remembers nothing: all callers use one child or session, which starts with the host.
    #[must_use]
    pub fn shared(self) -> Self {
        Self { own: None, ..self }
    }

    /// What it is held to.
    pub fn pin(&self) -> &Pin {
        &self.shared.supervisor.pin
    }

    /// Calls one of its tools, at most once, and passes its progress on to the caller. Dropping
    /// the future cancels the call upstream.
    pub async fn call(
        &self,
        call: &ToolCall,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult, UpstreamError> {
        let unscreened = |message: &str| Some(message.to_owned());
        self.forward(&Identity::default(), call, &Forwarded::new(tool), arguments, unscreened).await
    }

    /// Like [`call`](Self::call), as the holder of `identity`. Each message of progress is what `screen` makes of it.
    pub async fn forward(
        &self,
        identity: &Identity,
        call: &ToolCall,
        forwarded: &Forwarded,
        arguments: Map<String, Value>,
        screen: impl Fn(&str) -> Option<String> + Sync,
    ) -> Result<ToolResult, UpstreamError> {
        let server = &self.shared.supervisor.name;
        let tool = forwarded.tool();
        let id = self.shared.supervisor.endpoint.next_id();
        let id_as_text = id.to_string();
        let attributes = [
            ("gen_ai.tool.name", Attribute::Text(tool)),
            ("jsonrpc.request.id", Attribute::Text(&id_as_text)),
        ];
        let operation = Operation::new(OperationKind::Forwarded, "tools/call");
        let observed = call.observe(operation.with_target(server).with_attributes(&attributes));

        let mut params = json!({ "name": tool });
        params["arguments"] = arguments.into();
        let request = Request {
            // A host that traces nothing itself still keeps the client's trace together.
            trace: observed.trace().or(call.client_trace()),
            reports: call.wants_progress().then_some(Reports { call, screen: &screen }),
            credential: identity.credential.as_ref(),
            ..Request::new(id, "tools/call", params)
        };
        let latest = call.deadline().map(|deadline| Instant::from(deadline) - BEFORE_DEADLINE);
        let ended = match &self.own {
            None if identity.is_empty() => self.shared.forward(forwarded, request, latest).await,
            None => Err(Failure::NotRun("a shared server cannot be told who calls".to_owned())),
            Some(own) => {
                let forwarding = async {
                    let own = own
                        .of(call.caller().id(), identity, &self.shared.supervisor, latest)
                        .await?;
                    own.instance().forward(forwarded, request, latest).await
                };
                Box::pin(forwarding).await
            }
        };
        let failure = match &ended {
            Ok(result) => result.is_error().then_some("tool_error"),
            Err(failure) => Some(failure.status()),
        };
        observed.end(failure.unwrap_or("succeeded"), failure);
        ended.map_err(|failure| UpstreamError::new(server, failure, identity.credential.is_some()))
    }
}

impl Backend for Upstream {
    /// Waits up to ten seconds for a shared server, and never fails.
    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        if let Some(own) = &self.own {
            own.start();
            return Ok(());
        }
        let stopping = CancellationToken::new();
        let task = AbortOnDropHandle::new(tokio::spawn(
            self.shared.supervisor.clone().run(stopping.clone()),
        ));
        *self.task.lock() = Some((task, stopping));
        if timeout(STARTUP_WAIT, self.shared.supervisor.condition.first_attempt()).await.is_err() {
            let server = &self.shared.supervisor.name;
            tracing::warn!(server, "a server has not started yet, and its tools are unavailable");
        }
        Ok(())
    }

    async fn stop(&self) {
        if let Some(own) = &self.own {
            own.stop().await;
        }
        let task = self.task.lock().take();
        if let Some((task, stopping)) = task {
            stopping.cancel();
            let _ = task.await;
        }
    }
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Upstream").field(&self.shared.supervisor.name).finish()
    }
}
