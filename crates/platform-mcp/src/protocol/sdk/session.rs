//! The one client on standard input. Its session outlasts generations, and each request gets the one in force.

use std::borrow::Cow;

use platform_hosting::Principal;
use rmcp::{
    ErrorData, Peer, RoleServer, Service,
    model::{
        ClientNotification, ClientRequest, ErrorCode, ProtocolVersion, ServerConfig, ServerResult,
    },
    service::{NotificationContext, RequestContext},
};
use tracing::Span;

use super::{
    caller::{Handler, REVISIONS},
    listener::{Listener, introduce},
};
use crate::{
    ToolKind,
    protocol::{listeners::Listening, server::CurrentServer, wire::Reservation},
};

pub(super) struct Session {
    pub(super) current: CurrentServer,
    pub(super) span: Span,
}

impl Session {
    fn handler(&self) -> Handler {
        Handler {
            server: (self.current)(),
            current: Some(self.current.clone()),
            caller: Principal::local(),
            span: self.span.clone(),
            header_tool: Ok(None),
            exchange: None,
        }
    }
}

impl Service<RoleServer> for Session {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        if !matches!(request, ClientRequest::SubscriptionsListenRequest(_)) {
            return self.handler().handle_request(request, context).await;
        }
        let is_large = matches!(context.extensions.get::<Option<Reservation>>(), Some(Some(_)));
        let listener = Listener::new(&(self.current)(), &Principal::local(), is_large);
        let listener =
            listener.map_err(|error| ErrorData::new(ErrorCode(error.code), error.message, None))?;
        listener.handle_request(request, context).await
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.handler().handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        introduce(&(self.current)(), true)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(REVISIONS)
    }
}

/// A client that began with a handshake is told unasked. A later revision asks, by `subscriptions/listen`.
pub(super) async fn tell_of_changes(
    client: Peer<RoleServer>,
    current: CurrentServer,
    mut listening: Listening,
) {
    while listening.next_change().await {
        if client
            .peer_info()
            .is_none_or(|hello| hello.protocol_version == ProtocolVersion::V_2026_07_28)
        {
            continue;
        }
        let clients = current().clients.clone();
        let _ = client.notify_tool_list_changed().await;
        if clients.know_of(ToolKind::Prompt) {
            let _ = client.notify_prompt_list_changed().await;
        }
        if clients.know_of(ToolKind::Resource) {
            let _ = client.notify_resource_list_changed().await;
        }
    }
}
