//! Streamable HTTP: the SDK's transport, without sessions and behind our limits.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Bytes, BytesMut};
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use platform_hosting::{
    Principal,
    web::{Body, json_response},
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use tokio::{sync::SemaphorePermit, time::timeout};

use super::{
    Server, errors,
    handler::{Handled, Handler, to_sdk_tool},
    intake::{Intake, Refusal, SMALL},
};
use crate::{McpHandle, pipeline::Undecided};

/// How long the rest of a refused body is discarded, so that its sender gets to read the refusal.
const LINGER: Duration = Duration::from_secs(5);

tokio::task_local! {
    /// The SDK's service factory takes no argument, but runs on the request's task.
    static HANDLER: Arc<Handler>;
}

pub(crate) struct HttpEndpoint {
    handle: McpHandle,
    transport: StreamableHttpService<Arc<Handler>, NeverSessionManager>,
}

impl HttpEndpoint {
    pub(crate) fn new(handle: McpHandle) -> Self {
        // The host has checked `Host` and `Origin`, and `answer` bounds the body.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX);
        let factory = || HANDLER.try_with(Arc::clone).map_err(std::io::Error::other);
        Self { handle, transport: StreamableHttpService::new(factory, Arc::default(), config) }
    }

    pub(crate) async fn answer(
        self: Arc<Self>,
        caller: Principal,
        request: Request<Body>,
    ) -> Response<Body> {
        let server = self.handle.0.server.get().expect("routes are served only by a started host");
        let (mut head, mut body) = request.into_parts();
        let (mut message, mut raw_share) = (BytesMut::new(), None);
        if head.method == Method::POST {
            let admitted = async {
                let reading =
                    read(&head.headers, &mut body, &server.intake, &mut message, &mut raw_share);
                timeout(server.intake.limits.read_timeout, reading)
                    .await
                    .map_err(|_| Refusal::TooSlow)??;
                server.intake.admit(&message).await
            };
            match admitted.await {
                Ok(None) => {}
                Ok(Some(reservation)) => drop(head.extensions.insert(reservation)),
                Err(refusal) => {
                    return refuse(&refusal, &server.intake, &message, &head.headers, body);
                }
            }
        }
        drop(raw_share);

        let header_tool = header_tool(server, &caller, &head.headers).await;
        let handler = Arc::new(Handler {
            server: server.clone(),
            caller,
            header_tool,
            handled: Some(OnceLock::new()),
        });
        let request = Request::from_parts(head, Full::new(message.freeze()));
        let response =
            HANDLER.scope(handler.clone(), Box::pin(self.transport.handle(request))).await;
        let response = response.map(Body::new);
        match handler.handled.as_ref().and_then(OnceLock::get) {
            Some(Handled::Call) => response,
            Some(Handled::Listing(tools)) => {
                rewritten(response, |reply| with_tools(reply, tools)).await
            }
            None => rewritten(response, without_values).await,
        }
    }
}

async fn read<'a>(
    headers: &HeaderMap,
    body: &mut Body,
    intake: &'a Intake,
    message: &mut BytesMut,
    share: &mut Option<SemaphorePermit<'a>>,
) -> Result<(), Refusal> {
    let limit = intake.limits.message_bytes;
    let announced =
        headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    match announced {
        Some(length) if length > limit => return Err(Refusal::TooLarge),
        length => message.reserve(length.unwrap_or(0)),
    }
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| Refusal::NotJson)?.into_data() else { continue };
        if message.len() + data.len() > limit {
            return Err(Refusal::TooLarge);
        }
        if message.len() + data.len() > SMALL {
            let more = intake.raw.try_acquire_many(data.len() as u32).map_err(|_| Refusal::Busy)?;
            match share {
                Some(share) => share.merge(more),
                None => *share = Some(more),
            }
        }
        message.extend_from_slice(&data);
    }
    Ok(())
}

fn refuse(
    refusal: &Refusal,
    intake: &Intake,
    arrived: &[u8],
    headers: &HeaderMap,
    mut rest: Body,
) -> Response<Body> {
    let status = match refusal {
        Refusal::TooLarge | Refusal::TooManyValues => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
        Refusal::NotJson | Refusal::ReservedKey => StatusCode::BAD_REQUEST,
        Refusal::Busy => StatusCode::SERVICE_UNAVAILABLE,
    };
    // A client that waits for `100 Continue` has sent nothing, and reading would invite it to.
    let invited = !arrived.is_empty() || !headers.contains_key(header::EXPECT);
    if matches!(refusal, Refusal::TooLarge | Refusal::Busy) && invited {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = rest.frame().await {} }));
    }
    json_response(status, &intake.error(refusal, arrived))
}

/// The SDK refuses a request whose body names another tool than `Mcp-Name` does.
async fn header_tool(
    server: &Server,
    caller: &Principal,
    headers: &HeaderMap,
) -> Result<Option<rmcp::model::Tool>, Undecided> {
    let entry = named_tool(headers).and_then(|name| server.pipeline.catalogue.entry(&name));
    let Some(entry) = entry.filter(|entry| entry.has_header_parameters) else { return Ok(None) };
    let held = Box::pin(server.pipeline.holds(caller, entry.definition.permission())).await?;
    Ok(held.then(|| to_sdk_tool(entry)))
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

/// Only a call streams, so any other body is whole and small. `None` leaves it as it is.
async fn rewritten(
    response: Response<Body>,
    rewrite: impl FnOnce(&str) -> Option<String>,
) -> Response<Body> {
    let (head, body) = response.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let rewritten = str::from_utf8(&body).ok().and_then(rewrite);
    Response::from_parts(head, rewritten.map_or(body, Bytes::from).into())
}

/// Fills the SDK's empty listing. Serialising the tools anew was most of the cost of `tools/list`.
fn with_tools(reply: &str, tools: &str) -> Option<String> {
    // Inside a JSON string the quotes would be escaped, so a caller's id cannot look like this.
    let (before, after) = reply.rsplit_once("\"tools\":[]")?;
    Some([before, "\"tools\":[", tools, "]", after].concat())
}

fn without_values(reply: &str) -> Option<String> {
    let mut reply = serde_json::from_str(reply).ok()?;
    errors::remove_values(&mut reply);
    Some(reply.to_string())
}
