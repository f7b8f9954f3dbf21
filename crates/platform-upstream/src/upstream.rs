use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use platform_hosting::{
    BoxError,
    observe::{Attribute, Operation, OperationKind},
};
use platform_mcp::{Backend, BackendStart, Content, ToolCall, ToolResult};
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Endpoint, Forwarded, Identity, Pin, PinKind, UpstreamError,
    conversation::Conversation,
    failure::Failure,
    inbox::{Answer, Audience},
    instance::Instance,
    own::OwnInstances,
    parked::Parked,
    request::Request,
    result::{self, Read},
    session::Session,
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
    parked: Arc<Parked>,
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
        Self { shared, own: None, parked: Arc::default(), task: Mutex::new(None) }
            .bounded(Self::USUAL_IDLE, Self::USUAL_INSTANCES)
    }

    /// A caller's own ends after `idle` with no call. Past `max` of them, the one that has been idle
    /// for longest gives way.
    #[must_use]
    pub fn bounded(self, idle: Duration, max: usize) -> Self {
        Self { own: Some(Arc::new(OwnInstances::new(idle, max, self.parked.clone()))), ..self }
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
    /// the future cancels the call upstream. A question of the server's is declined, unless the calling
    /// tool [relays questions](platform_mcp::ToolBuilder::relays_questions).
    pub async fn call(
        &self,
        call: &ToolCall,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult, UpstreamError> {
        let unscreened = |message: &str| Some(message.to_owned());
        self.forward(
            &Identity::default(),
            call,
            &Forwarded::new(PinKind::Tool, tool),
            arguments,
            unscreened,
        )
        .await
    }

    /// Like [`call`](Self::call), for anything that is pinned, and as the holder of `identity`. The text of
    /// progress and of questions is what `screen` makes of it.
    pub async fn forward(
        &self,
        identity: &Identity,
        call: &ToolCall,
        forwarded: &Forwarded,
        arguments: Map<String, Value>,
        screen: impl Fn(&str) -> Option<String> + Sync,
    ) -> Result<ToolResult, UpstreamError> {
        let server = &self.shared.supervisor.name;
        let id = self.shared.supervisor.endpoint.next_id();
        let id_as_text = id.to_string();
        let named_by = match forwarded.kind {
            PinKind::Tool => "gen_ai.tool.name",
            PinKind::Prompt => "gen_ai.prompt.name",
            // A template, and so no argument.
            PinKind::Resource | PinKind::Template => "mcp.resource.uri",
        };
        let attributes = [
            (named_by, Attribute::Text(&forwarded.key)),
            ("jsonrpc.request.id", Attribute::Text(&id_as_text)),
        ];
        let operation = Operation::new(OperationKind::Forwarded, forwarded.method());
        let observed = call.observe(operation.with_target(server).with_attributes(&attributes));

        let forwarding = async {
            let request = Request {
                // A host that traces nothing itself still keeps the client's trace together.
                trace: observed.trace().or(call.client_trace()).cloned(),
                audience: Some(Audience {
                    takes_progress: call.wants_progress(),
                    takes_questions: self.shared.supervisor.endpoint.may_ask
                        && call.relay().is_some_and(|relay| relay.can_be_asked()),
                    is_among_others: self.own.is_none(),
                    events: None,
                }),
                credential: identity.credential.clone(),
                ..Request::new(id, forwarded.method(), forwarded.params(arguments)?)
            };
            let pinned = self.pin().get(forwarded.kind, &forwarded.key).unwrap_or(&Value::Null);
            let read =
                Read { uri: request.params["uri"].clone(), media_type: pinned["mimeType"].clone() };
            let conversation = Conversation {
                server,
                call,
                screen: &screen,
                parked: &self.parked,
                is_shared: self.own.is_none(),
            };
            let (session, answer) = self.send(identity, forwarded, request, &conversation).await?;
            Ok(self.explained(result::read(answer, forwarded, &read)?, &session))
        };
        let ended: Result<ToolResult, Failure> = forwarding.await;
        match &ended {
            Ok(result) if result.is_error() => observed.end("tool_error", Some("tool_error")),
            Ok(_) => observed.end("succeeded", None),
            Err(failure @ Failure::Asks) => observed.end(failure.status(), None),
            Err(failure) => observed.end(failure.status(), Some(failure.status())),
        }
        ended.map_err(|failure| UpstreamError::new(server, failure, identity.credential.is_some()))
    }

    /// Through the caller's instance, or to the call of theirs that waits for this one's answer.
    async fn send(
        &self,
        identity: &Identity,
        forwarded: &Forwarded,
        request: Request,
        conversation: &Conversation<'_>,
    ) -> Result<(Arc<Session>, Answer), Failure> {
        let caller = conversation.call.caller().id();
        if let Some(exchange) = conversation.unpark() {
            let exchange = exchange?;
            // While it was parked it kept nobody from a place.
            let _in_call = self.own.as_ref().map(|own| own.enter_again(caller, identity));
            return Ok((exchange.session.clone(), Box::pin(conversation.go_on(exchange)).await));
        }
        let latest =
            conversation.call.deadline().map(|deadline| Instant::from(deadline) - BEFORE_DEADLINE);
        let in_call;
        let instance = match &self.own {
            Some(own) => {
                in_call = own.of(caller, identity, &self.shared.supervisor, latest).await?;
                in_call.instance()
            }
            None if identity.is_empty() => &self.shared,
            None => {
                return Err(Failure::NotRun("a shared server cannot be told who calls".to_owned()));
            }
        };
        instance.forward(forwarded, request, conversation, latest).await
    }

    /// Says so, to the caller and in the log, if it has failed for its sandbox.
    fn explained(&self, result: ToolResult, session: &Session) -> ToolResult {
        if !result.is_error() {
            return result;
        }
        let Some(refusal) = session.link.refusal(&result.to_text()) else { return result };
        let server = &self.shared.supervisor.name;
        tracing::warn!(server, cause = refusal.for_log(), "a program has failed for its sandbox");
        result.with(Content::text(refusal.for_caller()))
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
        self.parked.cancel_all();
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
