//! The SDK's Streamable HTTP transport, without sessions, for a message that is already admitted.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
    request::Parts,
};
use http_body_util::{BodyExt, Full};
use platform_hosting::{
    Principal,
    observe::TraceContext,
    web::{Body, json_response},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientNotification, ProtocolVersion},
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::Value;
use tracing::Span;

use super::{
    caller::{Exchange, Handler, Reached, from_sdk_id},
    errors,
    handler::to_sdk_tool,
    listener::Listener,
};
use crate::{
    IdScan,
    catalogue::is_in,
    policy::{Selection, Undecided},
    protocol::{
        server::Server,
        transport::{Accepts, Client, old_revision},
        wire::{OldRevision, Reservation, SMALL},
    },
};

tokio::task_local! {
    /// The SDK's service factory takes no argument, but runs on the request's task.
    static HANDLER: Arc<Handler>;
}

pub(crate) struct SdkHttp {
    server: Arc<Server>,
    transport: StreamableHttpService<Arc<Handler>, NeverSessionManager>,
}

/// The SDK's response, by what is still to be done with it.
pub(crate) enum Handled {
    /// Its list is empty, and these tools belong in it.
    Listing(Response<Bytes>, Selection),
    /// It accepts an `initialize`, perhaps for an old revision.
    Handshake(Response<Body>, Option<OldRevision>),
    Other(Response<Body>),
}

impl SdkHttp {
    pub(crate) fn new(server: Arc<Server>) -> Self {
        let factory = || HANDLER.try_with(Arc::clone).map_err(std::io::Error::other);
        Self {
            server,
            transport: StreamableHttpService::new(factory, Arc::default(), configuration()),
        }
    }

    pub(crate) async fn answer(
        &self,
        caller: Principal,
        client: Client,
        mut head: Parts,
        message: Bytes,
        reservation: Option<Reservation>,
    ) -> Handled {
        let header_tool = self.header_tool(&caller, &head.headers).await;
        let accepts = Accepts::of(&head.headers);
        if head.method == Method::POST && accepts != Accepts::NoJson {
            // The SDK insists on both, and streams only if it is given progress to send.
            let both = HeaderValue::from_static("application/json, text/event-stream");
            head.headers.insert(ACCEPT, both);
        }
        let may_stream = accepts == Accepts::JsonOrStream;
        let may_listen = head
            .headers
            .get("mcp-protocol-version")
            .is_some_and(|stated| stated == ProtocolVersion::V_2026_07_28.as_str());
        // The SDK refuses a request whose body has another method than this header.
        if may_listen
            && may_stream
            && head.headers.get("mcp-method").is_some_and(|method| method == "subscriptions/listen")
        {
            return self.listen(&caller, head, message).await;
        }
        let exchange = Arc::new(Exchange {
            client,
            may_stream,
            may_listen,
            old_revision: old_revision(&head.headers),
            parent: TraceContext::from_headers(&head.headers),
            reached: OnceLock::new(),
        });
        let handler = Arc::new(Handler {
            server: self.server.clone(),
            caller,
            current: None,
            span: Span::current(),
            header_tool,
            exchange: Some(exchange.clone()),
        });
        // The SDK keeps the head for as long as it keeps the parsed message.
        head.extensions.insert(reservation);
        let perhaps_notification = (message.len() <= SMALL).then(|| message.clone());
        let request = Request::from_parts(head, Full::new(message));
        let response = HANDLER.scope(handler, self.transport.handle(request)).await.map(Body::new);

        match exchange.reached.get() {
            Some(Reached::Call) => Handled::Other(response),
            Some(Reached::Listing(tools)) => Handled::Listing(whole(response).await, tools.clone()),
            None => {
                if response.status() == StatusCode::ACCEPTED
                    && let Some(notification) = perhaps_notification
                {
                    cancel_if_asked(&exchange.client, &notification);
                }
                reworded(whole(response).await)
            }
        }
    }

    async fn listen(&self, caller: &Principal, head: Parts, message: Bytes) -> Handled {
        let listener = match Listener::new(&self.server, caller, message.len() > SMALL) {
            Ok(listener) => Arc::new(listener),
            Err(error) => {
                return Handled::Other(json_response(
                    StatusCode::OK,
                    &error.reply_to(IdScan::of(&message)),
                ));
            }
        };
        let transport: StreamableHttpService<_, NeverSessionManager> = StreamableHttpService::new(
            move || Ok(listener.clone()),
            Arc::default(),
            configuration(),
        );
        let response =
            transport.handle(Request::from_parts(head, Full::new(message))).await.map(Body::new);
        if response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|declared| declared == "text/event-stream")
        {
            return Handled::Other(response);
        }
        reworded(whole(response).await)
    }

    /// The SDK refuses a request whose body names another tool than `Mcp-Name` does.
    async fn header_tool(
        &self,
        caller: &Principal,
        headers: &HeaderMap,
    ) -> Result<Option<rmcp::model::Tool>, Undecided> {
        let gate = &self.server.pipeline.gate;
        let entry = named_tool(headers).and_then(|name| gate.catalogue.entry(&name));
        let Some(entry) = entry.filter(|entry| {
            entry.has_header_parameters && is_in(self.server.view.as_deref(), &entry.definition)
        }) else {
            return Ok(None);
        };
        let held = gate.holds(caller, entry).await?;
        Ok(held.then(|| to_sdk_tool(&entry.definition)))
    }
}

/// The host has checked `Host` and `Origin`, and the body is bounded.
fn configuration() -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX)
}

fn named_tool(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    let sent = headers.get("mcp-name")?.to_str().ok()?;
    match sent.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::from)
        }
        None => Some(sent.into()),
    }
}

/// Without sessions, the SDK accepts a notification and drops it.
fn cancel_if_asked(client: &Client, accepted: &[u8]) {
    if let Ok(ClientJsonRpcMessage::Notification(message)) = serde_json::from_slice(accepted)
        && let ClientNotification::CancelledNotification(cancelled) = message.notification
        && let Some(id) = &cancelled.params.request_id
    {
        client.cancel(from_sdk_id(id));
    }
}

/// Only a call streams, so any other body is already whole.
async fn whole(response: Response<Body>) -> Response<Bytes> {
    let (head, body) = response.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    Response::from_parts(head, body)
}

/// For what the SDK answered by itself.
fn reworded(response: Response<Bytes>) -> Handled {
    if response.status() == StatusCode::NOT_ACCEPTABLE {
        return Handled::Other(response.map(|_| {
            Body::from(Bytes::from_static(b"Not Acceptable: `Accept` must admit application/json"))
        }));
    }
    let Ok(mut reply) = serde_json::from_slice::<Value>(response.body()) else {
        return Handled::Other(response.map(Body::from));
    };
    errors::remove_values(&mut reply);
    let response = response.map(|_| Body::from(reply.to_string()));
    match reply["result"]["protocolVersion"].as_str() {
        Some(revision) => Handled::Handshake(response, OldRevision::named(revision)),
        None => Handled::Other(response),
    }
}
