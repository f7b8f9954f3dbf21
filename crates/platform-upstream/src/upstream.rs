use std::{collections::HashMap, sync::Arc, time::Duration};

use http::StatusCode;
use parking_lot::Mutex;
use platform_hosting::{
    BoxError,
    observe::{Attribute, Operation, OperationKind},
};
use platform_mcp::{Backend, BackendStart, ToolCall, ToolResult};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Endpoint, Pin, UpstreamError,
    failure::Failure,
    inbox::Answer,
    request::{Reports, Request},
    result,
    session::Session,
    supervisor::Supervisor,
};

const STARTUP_WAIT: Duration = Duration::from_secs(10);
/// So long before its deadline a call gives up waiting to be sent, and can still say that it did not run.
const BEFORE_DEADLINE: Duration = Duration::from_millis(100);
/// Between the rounds of a call that the server has not finished.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What a tool of ours makes of one of the server's.
#[derive(Clone, Debug)]
#[must_use]
pub struct Forwarded {
    tool: String,
    replaced: Vec<String>,
}

impl Forwarded {
    /// The tool that the server calls so.
    pub fn new(tool: impl Into<String>) -> Self {
        Self { tool: tool.into(), replaced: Vec::new() }
    }

    /// The model is not shown this text of the definition, so a change of it holds no call back.
    /// `pointer` is a JSON pointer, such as `/description`.
    pub fn replacing(mut self, pointer: impl Into<String>) -> Self {
        self.replaced.push(pointer.into());
        self
    }

    /// The server's name for it.
    pub fn tool(&self) -> &str {
        &self.tool
    }
}

/// One supervised child, or one connection, which all callers share. It runs as the [`Backend`] of
/// the tools that call it.
pub struct Upstream {
    supervisor: Arc<Supervisor>,
    /// The pinned tools of which the server takes no call until then.
    held_back: Mutex<HashMap<String, Instant>>,
    /// While it runs: its supervisor's task, and what tells that to stop.
    task: Mutex<Option<(AbortOnDropHandle<()>, CancellationToken)>>,
}

impl Upstream {
    /// `name` is what messages, metrics and the log call it. Nothing is started yet.
    pub fn new(name: impl Into<String>, endpoint: Endpoint, pin: Pin) -> Self {
        let supervisor = Arc::new(Supervisor::new(name.into(), endpoint, pin));
        Self { supervisor, held_back: Mutex::default(), task: Mutex::new(None) }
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
        let unscreened = |message: &str| Some(message.to_owned());
        self.call_screened(call, &Forwarded::new(tool), arguments, unscreened).await
    }

    /// Like [`call`](Self::call). Each message of progress is what `screen` makes of it.
    pub async fn call_screened(
        &self,
        call: &ToolCall,
        forwarded: &Forwarded,
        arguments: Map<String, Value>,
        screen: impl Fn(&str) -> Option<String> + Sync,
    ) -> Result<ToolResult, UpstreamError> {
        let server = &self.supervisor.name;
        let tool = forwarded.tool();
        let id = self.supervisor.endpoint.next_id();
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
            ..Request::new(id, "tools/call", params)
        };
        let latest = call.deadline().map(|deadline| Instant::from(deadline) - BEFORE_DEADLINE);
        let ended = self.forward(forwarded, request, latest).await;
        let failure = match &ended {
            Ok(result) => result.is_error().then_some("tool_error"),
            Err(failure) => Some(failure.status()),
        };
        observed.end(failure.unwrap_or("succeeded"), failure);
        ended.map_err(|failure| UpstreamError::new(server, failure))
    }

    async fn forward(
        &self,
        Forwarded { tool, replaced }: &Forwarded,
        request: Request<'_>,
        latest: Option<Instant>,
    ) -> Result<ToolResult, Failure> {
        let until = self.held_back.lock().get(tool).copied();
        if let Some(wait) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Failure::Busy(Some(wait)));
        }
        let compared = self.supervisor.condition.compared(latest).await?;
        let mut changes = compared.changed.get(tool).into_iter().flatten();
        let is_changed = changes.any(|pointer| !replaced.contains(pointer));
        let pinned = self.pin().tool(tool).filter(|_| !is_changed).ok_or(Failure::Changed)?;
        let request = Request { schema: Some(&pinned["inputSchema"]), ..request };
        match run_to_its_end(&compared.session, request).await {
            Err(failure) => result::read(Err(self.heed(failure, tool, &compared.session).await)),
            answer => result::read(answer),
        }
    }

    /// Draws from a failed call what follows for the next, and gives what its caller is to be told.
    async fn heed(&self, failure: Failure, tool: &str, session: &Arc<Session>) -> Failure {
        let condition = &self.supervisor.condition;
        match &failure {
            Failure::Busy(Some(wait)) => {
                let until = Instant::now() + *wait;
                self.held_back.lock().insert(tool.to_owned(), until);
                condition.keep_quiet_until(until);
            }
            // Many servers say so of a session that they have forgotten, as they do of one bad call.
            Failure::Rejected(StatusCode::BAD_REQUEST) => {
                if !condition.outlasts_a_look(session).await {
                    return Failure::NotRun(failure.to_string());
                }
            }
            Failure::Rejected(StatusCode::PAYLOAD_TOO_LARGE) => {}
            _ if failure.is_explained() || !session.link.is_http() => {}
            _ => session.link.inbox.doubt.notify_one(),
        }
        failure
    }
}

/// A server may answer that it needs another round. The call's timeout bounds how many.
async fn run_to_its_end(session: &Session, mut request: Request<'_>) -> Answer {
    let _running = session.calls.token();
    let mut answer = session.request(&mut request).await;
    let mut pause = Duration::ZERO;
    while let Some(state) = result::state_to_go_on_with(&answer) {
        request.params["requestState"] = state.clone();
        request.id = session.link.next_id();
        sleep(pause).await;
        pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        // Whatever becomes of this round, an earlier one has run.
        answer = session.request(&mut request).await.map_err(|failure| match failure {
            Failure::Refused { .. } => failure,
            other => Failure::NoAnswer(other.to_string()),
        });
    }
    answer
}

impl Backend for Upstream {
    /// Waits up to ten seconds for the server, and never fails.
    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        let stopping = CancellationToken::new();
        let task =
            AbortOnDropHandle::new(tokio::spawn(self.supervisor.clone().run(stopping.clone())));
        *self.task.lock() = Some((task, stopping));
        if timeout(STARTUP_WAIT, self.supervisor.condition.first_attempt()).await.is_err() {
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
