//! What the server says that it can do, and `subscriptions/listen`.

use std::borrow::Cow;

use parking_lot::Mutex;
use platform_hosting::{Principal, Slot, permissions::CallerId};
use rmcp::{
    ErrorData, ServerHandler,
    model::{
        Implementation, ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
    },
    service::SubscriptionContext,
};

use super::caller::REVISIONS;
use crate::{
    ToolKind,
    protocol::{listeners::Listening, server::Server, wire::SMALL},
    rpc::RpcError,
};

/// `tells_of_changes` is whether this client has a way to be told that a list has changed.
pub(super) fn introduce(server: &Server, tells_of_changes: bool) -> ServerConfig {
    let list_changed = tells_of_changes.then_some(true);
    let mut capabilities = ServerCapabilities::default();
    capabilities.tools.get_or_insert_default().list_changed = list_changed;
    if server.clients.know_of(ToolKind::Resource) {
        capabilities.resources.get_or_insert_default().list_changed = list_changed;
    }
    if server.clients.know_of(ToolKind::Prompt) {
        capabilities.prompts.get_or_insert_default().list_changed = list_changed;
    }
    capabilities.completions = server.clients.completes.then(Default::default);
    let mut info = ServerConfig::new(capabilities);
    info.server_info = Implementation::new(&server.introduction.name, &server.introduction.version);
    info.instructions = server.instructions.as_deref().map(str::to_owned);
    info
}

/// Serves one subscription. That may last for days, so it holds nothing of a generation.
pub(super) struct Listener {
    info: ServerConfig,
    caller: CallerId,
    /// It begins before the acknowledgement is sent, so that no later reload is missed.
    listening: Mutex<Option<Listening>>,
    _slot: Slot,
}

impl Listener {
    /// A request that `is_large` would hold its share of the memory for large messages all that time.
    pub(super) fn new(
        server: &Server,
        caller: &Principal,
        is_large: bool,
    ) -> Result<Self, RpcError> {
        if is_large {
            let limit = format!("A request to listen may be at most {SMALL} bytes. Send less.");
            return Err(RpcError::new(RpcError::INVALID_REQUEST, limit));
        }
        let listeners = &server.clients.listeners;
        Ok(Self {
            _slot: listeners.take_slot(caller)?,
            listening: Mutex::new(Some(listeners.listen())),
            info: introduce(server, true),
            caller: caller.id().clone(),
        })
    }
}

impl ServerHandler for Listener {
    fn get_info(&self) -> ServerConfig {
        self.info.clone()
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(REVISIONS)
    }

    /// The SDK narrows it to what [`introduce`] says.
    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let Some(mut listening) = self.listening.lock().take() else { return Ok(()) };
        let telling = async {
            while listening.next_change().await {
                // The sink refuses what the client has not asked for.
                let _ = context.sink().notify_tool_list_changed().await;
                let _ = context.sink().notify_prompt_list_changed().await;
                let _ = context.sink().notify_resource_list_changed().await;
                if listening.has_lost_key(&self.caller) {
                    return;
                }
            }
        };
        tokio::select! {
            () = telling => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }
}
