use std::sync::Arc;

use arc_swap::ArcSwapOption;
use platform_hosting::{Host, Principal, Start};
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Span;

use crate::{
    Approvals, CallError, Review, ToolCatalogue, ToolDefinition, ToolResult, UnexposedTool,
    approval::Desk,
    pipeline::{Dialogue, Ending, Envelope, Request, Target},
    protocol::{CurrentServer, Server, sdk},
    review::lock,
};

/// The way to an [`McpModule`](crate::McpModule) after the host has taken it. Each use is served by
/// the generation that is then in force. Cheap to clone.
#[derive(Clone)]
pub struct McpHandle(pub(crate) Arc<ArcSwapOption<Published>>);

/// One generation, whole. The first is published when it has passed its checks, and again when it has started.
pub(crate) struct Published {
    pub(crate) review: Review,
    pub(crate) unexposed: Vec<UnexposedTool>,
    pub(crate) server: Option<Arc<Server>>,
}

/// What the module leaves for the other modules of its generation.
#[derive(Clone)]
pub(crate) struct Starting {
    pub(crate) handle: McpHandle,
    pub(crate) review: Review,
}

impl McpHandle {
    /// The exposed tools: none until startup has passed its checks, then all. A reload makes another
    /// catalogue, and changes nothing in this one.
    pub fn catalogue(&self) -> ToolCatalogue {
        self.review().map(|review| review.catalogue().clone()).unwrap_or_default()
    }

    /// What is registered and not exposed, sorted by kind and name. It is for the operator: to a
    /// caller, such a tool must stay as one that does not exist.
    pub fn unexposed(&self) -> Vec<UnexposedTool> {
        self.0.load().as_ref().map(|published| published.unexposed.clone()).unwrap_or_default()
    }

    /// The way to ask about rules and calls without starting. `None` until startup has passed its checks.
    pub fn review(&self) -> Option<Review> {
        Some(self.0.load().as_ref()?.review.clone())
    }

    /// For a module that has a [successor](platform_hosting::Module::successor), such as one with pages:
    /// the rules and the held calls as its own generation has them, whichever is in force later.
    ///
    /// `None` if this handle's module is not in that host.
    #[doc(hidden)]
    pub fn of_generation(&self, start: &Start<'_>) -> Option<(Review, Approvals)> {
        let Starting { handle, review } = start.shared()?;
        if !Arc::ptr_eq(&handle.0, &self.0) {
            return None;
        }
        let desk = Arc::new(Desk::new(review.gate.clone(), lock::digest(review), start));
        Some((review.clone(), Approvals::at(move || desk.clone())))
    }

    /// What `tools/list` gives this caller.
    pub async fn list(&self, caller: &Principal) -> Result<Vec<ToolDefinition>, CallError> {
        let server = self.server()?;
        let tools = server.pipeline.gate.tools_of(caller, None).await;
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
        let current = self.current()?;
        Ok(Approvals::at(move || current().pipeline.approvals.clone()))
    }

    /// Serves one client on standard input and output, as [`Principal::local`], until the input
    /// ends or a signal comes. Then it shuts `host` down. SIGHUP reloads.
    pub async fn serve_stdio(&self, host: Host) -> Result<(), CallError> {
        sdk::serve_stdio(self.current()?, host).await;
        Ok(())
    }

    pub(crate) fn server(&self) -> Result<Arc<Server>, CallError> {
        let published = self.0.load();
        published
            .as_ref()
            .and_then(|published| published.server.clone())
            .ok_or(CallError::NotStarted)
    }

    fn current(&self) -> Result<CurrentServer, CallError> {
        self.server()?;
        let handle = self.clone();
        Ok(Arc::new(move || {
            handle.server().expect("only a started generation follows a started one")
        }))
    }
}

impl std::fmt::Debug for McpHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("McpHandle").field(&self.catalogue()).finish()
    }
}
