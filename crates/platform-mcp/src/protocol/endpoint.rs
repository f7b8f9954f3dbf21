//! Streamable HTTP at `/mcp` or at a view: the limits first, and then the direct route or the SDK's.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, request::Parts};
use platform_hosting::{Principal, web::Body};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::{
    sdk::{Handled, SdkHttp, questions_as_json},
    server::Server,
    wire::{self, Era, Listing, Reply, Reservation, batch},
};
use crate::{
    ToolKind, ToolResult,
    pipeline::{self, Ending},
    policy::Selection,
    protocol::transport::{
        direct::Direct,
        headers::{self, SESSION},
        progress,
        receive::{Received, receive},
    },
    rpc::{RequestId, RpcError},
};

pub(crate) struct HttpEndpoint {
    pub(super) server: Arc<Server>,
    sdk: SdkHttp,
}

impl HttpEndpoint {
    pub(crate) fn new(server: Arc<Server>) -> Self {
        Self { sdk: SdkHttp::new(server.clone()), server }
    }

    pub(crate) async fn answer(&self, caller: Principal, request: Request<Body>) -> Response<Body> {
        self.server.clients.outbox.room_for(&caller).await;
        let response = self.route(caller.clone(), request).await;
        // Any answer can be large, if only for the id that it repeats.
        response.map(|body| self.server.clients.outbox.deliver(&caller, body))
    }

    async fn route(&self, caller: Principal, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Box::pin(self.through_sdk(caller, head, Received::default())).await;
        }
        let received =
            match receive(&self.server.clients.intake, &caller, &head.headers, body).await {
                Ok(received) => received,
                Err(refusal) => return *refusal,
            };
        let catalogue = &self.server.pipeline.gate.catalogue;
        match Direct::recognise(&head.headers, &received.message, catalogue) {
            Some(direct) => {
                drop(received.message);
                self.directly(caller, &head.headers, direct, received.reservation).await
            }
            None if batch::is_batch(&received.message) && headers::may_batch(&head.headers) => {
                Box::pin(self.batch(caller, head, received)).await
            }
            // Boxed, so that the direct route does not pay for the size of this future.
            None => Box::pin(self.through_sdk(caller, head, received)).await,
        }
    }

    async fn directly(
        &self,
        caller: Principal,
        headers: &HeaderMap,
        direct: Direct,
        reservation: Option<Reservation>,
    ) -> Response<Body> {
        let Direct { id, era, call, mut envelope } = direct;
        envelope.view.clone_from(&self.server.view);
        let Some(call) = call else {
            return match self.server.pipeline.list(&caller, envelope).await {
                Ok(tools) => {
                    wire::as_json(self.listing(wire::list_envelope(&id, era).into(), tools))
                }
                Err(error) => Reply::of_error(&id, error.into()).into_response(),
            };
        };
        let cancellation = CancellationToken::new();
        let mut cancellable = None;
        if era == Era::Handshake {
            let client = self.server.clients.cancellations.client(&caller, headers);
            cancellable = Some(client.register(id.clone(), &cancellation));
        }
        let (progress, reports) = call.progress_token.map(progress::channel).unzip();
        let running = self.server.pipeline.call(pipeline::Request {
            caller,
            target: pipeline::Target::Named(ToolKind::Tool, call.name),
            arguments: call.arguments.into(),
            cancellation,
            progress,
            span: Span::current(),
            undecided: false,
            envelope,
            dialogue: call.dialogue,
        });
        let replying = async move {
            let _held = (reservation, cancellable);
            reply_to(&id, era, running.await)
        };
        match reports {
            Some(reports) => reports.respond(Box::pin(replying)).await,
            None => replying.await.into_response(),
        }
    }

    pub(super) async fn through_sdk(
        &self,
        caller: Principal,
        mut head: Parts,
        received: Received,
    ) -> Response<Body> {
        headers::respell(&mut head.headers);
        let client = self.server.clients.cancellations.client(&caller, &head.headers);
        let Received { message, reservation } = received;
        let message = wire::respelt(&message).map_or(message, Bytes::from);
        match self.sdk.answer(caller, client, head, message, reservation).await {
            Handled::Listing(response, tools) => response.map(|empty| self.listing(empty, tools)),
            Handled::Handshake(mut response, revision) => {
                response.headers_mut().insert(SESSION, headers::new_session(revision));
                response
            }
            Handled::Other(response) => response,
        }
    }

    fn listing(&self, envelope: Bytes, tools: Selection) -> Body {
        match Listing::new(envelope.clone(), tools, self.server.clients.intake.limits.write_timeout)
        {
            Some(listing) => Body::new(listing),
            None => envelope.into(),
        }
    }
}

fn reply_to(id: &RequestId, era: Era, ended: Result<ToolResult, Ending>) -> Reply {
    let ending = match ended {
        Ok(result) => return Reply::of_result(id, era, &result),
        Err(Ending::Asking(asking) | Ending::NoAccount { asking: Some(asking), .. }) => {
            return Reply::of_questions(id, &questions_as_json(*asking));
        }
        Err(Ending::Unanswered(words)) if era == Era::Stateless => {
            return Reply::needs_forms(id, words);
        }
        Err(ending) => ending,
    };
    let (outcome, code) = (ending.outcome(), ending.rpc_code(ToolKind::Tool));
    match (ending.into_answer(), code) {
        (Ok(result), None) => Reply::of_result(id, era, &result),
        (Ok(result), Some(code)) => {
            Reply::of_refusal(id, RpcError::new(code, result.to_text()), &outcome)
        }
        (Err(unknown), _) => Reply::of_error(id, unknown.into()),
    }
}
