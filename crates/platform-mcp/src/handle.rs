use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use platform_hosting::{Host, Principal};
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Span;

use crate::{
    Approvals, CallError, Review, ToolCatalogue, ToolDefinition, ToolResult, UnexposedTool,
    pipeline::{Dialogue, Ending, Envelope, Request, Target},
    protocol::{HttpEndpoint, Server, sdk},
};

/// The way to an [`McpModule`](crate::McpModule) after the host has taken it. Cheap to clone.
#[derive(Clone)]
pub struct McpHandle(pub(crate) Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    /// Stored once, when every module has passed its checks.
    pub(crate) catalogue: ArcSwap<ToolCatalogue>,
    pub(crate) unexposed: OnceLock<Vec<UnexposedTool>>,
    pub(crate) review: OnceLock<Review>,
    pub(crate) server: OnceLock<Arc<Server>>,
    pub(crate) endpoint: OnceLock<HttpEndpoint>,
}

impl McpHandle {
    /// The exposed tools: none until startup has passed its checks, then all.
    pub fn catalogue(&self) -> ToolCatalogue {
        ToolCatalogue::clone(&self.0.catalogue.load())
    }

    /// What is registered and not exposed, sorted by kind and name. It is for the operator: to a
    /// caller, such a tool must stay as one that does not exist.
    pub fn unexposed(&self) -> &[UnexposedTool] {
        self.0.unexposed.get().map_or(&[], Vec::as_slice)
    }

    /// The way to ask about rules and calls without starting. `None` until startup has passed its checks.
    pub fn review(&self) -> Option<Review> {
        self.0.review.get().cloned()
    }

    /// What `tools/list` gives this caller.
    pub async fn list(&self, caller: &Principal) -> Result<Vec<ToolDefinition>, CallError> {
        let tools = self.server()?.pipeline.gate.tools_of(caller).await;
        Ok(tools.map_err(|_| CallError::Unavailable)?.definitions().collect())
    }

    /// Calls a tool as `caller`, through the same pipeline as a client's call: rate limited,
    /// authorised, validated and audited. Dropping the future cancels the call, whose outcome is
    /// still recorded before the host has shut down.
    ///
    /// `name` may be the [qualified name](crate::ToolKind) of a resource or a prompt. Nobody can be
    /// asked a question, so a tool that needs an answer fails.
    pub async fn call(
        &self,
        caller: &Principal,
        name: &str,
        arguments: Value,
    ) -> Result<ToolResult, CallError> {
        self.request(caller, Target::qualified(name), arguments).await
    }

    /// Reads the resource at `uri`, likewise.
    pub async fn read(&self, caller: &Principal, uri: &str) -> Result<ToolResult, CallError> {
        self.request(caller, Target::Uri(uri.to_owned()), Value::Null).await
    }

    async fn request(
        &self,
        caller: &Principal,
        target: Target,
        arguments: Value,
    ) -> Result<ToolResult, CallError> {
        let call = self.server()?.pipeline.call(Request {
            caller: caller.clone(),
            target,
            arguments,
            cancellation: CancellationToken::new(),
            progress: None,
            span: Span::current(),
            undecided: false,
            envelope: Envelope::default(),
            dialogue: Dialogue::default(),
        });
        // On a task, so that a future which is kept and not polled holds up no timeout or shutdown.
        let call = AbortOnDropHandle::new(tokio::spawn(call));
        let answer = call.await.map_err(|_| CallError::Unavailable)?;
        answer.or_else(Ending::into_answer).map_err(|_| CallError::UnknownTool)
    }

    /// The way to list and decide the calls that are held for a person's approval.
    pub fn approvals(&self) -> Result<Approvals, CallError> {
        Ok(self.server()?.pipeline.approvals.clone())
    }

    /// Serves one client on standard input and output, as [`Principal::local`], until the input
    /// ends or a signal comes. Then it shuts `host` down.
    pub async fn serve_stdio(&self, host: Host) -> Result<(), CallError> {
        sdk::serve_stdio(self.server()?.clone(), host).await;
        Ok(())
    }

    fn server(&self) -> Result<&Arc<Server>, CallError> {
        self.0.server.get().ok_or(CallError::NotStarted)
    }
}

impl std::fmt::Debug for McpHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("McpHandle").field(&self.catalogue()).finish()
    }
}
