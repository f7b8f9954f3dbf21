//! Streamable HTTP at `/mcp` or at a view: the limits first, and then the direct route or the SDK's.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header, request::Parts};
use platform_hosting::{Principal, web::Body};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::{
    sdk::{Handled, SdkHttp},
    server::Server,
    wire::{self, Era, Listing, batch},
};
use crate::{
    ToolKind, pipeline,
    policy::Selection,
    protocol::transport::{
        direct::{Ask, Direct},
        headers::{self, SESSION},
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
        let gate = &self.server.pipeline.gate;
        let direct = Direct::recognise(&head.headers, &received.message, &gate.catalogue);
        // Only the SDK's route puts a question.
        let may_be_asked = |direct: &Direct| match &direct.ask {
            Ask::Call { name, .. } => direct.can_elicit && self.server.may_ask_about(name),
            Ask::List => false,
        };
        match direct.filter(|direct| !may_be_asked(direct)) {
            Some(direct) => {
                drop(received.message);
                self.directly(caller, &head.headers, direct).await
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
    ) -> Response<Body> {
        let Direct { id, era, ask, mut envelope, .. } = direct;
        envelope.view.clone_from(&self.server.view);
        let answered = match ask {
            Ask::List => self.list(&caller, &id, era, envelope).await,
            Ask::Call { name, arguments } => {
                let request = pipeline::Request {
                    caller,
                    target: pipeline::Target::Named(ToolKind::Tool, name),
                    arguments: arguments.into(),
                    cancellation: CancellationToken::new(),
                    progress: None,
                    span: Span::current(),
                    undecided: false,
                    envelope,
                    dialogue: pipeline::Dialogue::default(),
                };
                self.call(request, headers, &id, era).await
            }
        };
        let body = answered.unwrap_or_else(|error| error.reply_to(&id).to_string().into());
        let mut response = Response::new(body);
        let json = HeaderValue::from_static("application/json");
        response.headers_mut().insert(header::CONTENT_TYPE, json);
        response
    }

    async fn list(
        &self,
        caller: &Principal,
        id: &RequestId,
        era: Era,
        envelope: pipeline::Envelope,
    ) -> Result<Body, RpcError> {
        let tools = self.server.pipeline.list(caller, envelope).await?;
        Ok(self.listing(wire::list_envelope(id, era).into(), tools))
    }

    async fn call(
        &self,
        request: pipeline::Request,
        headers: &HeaderMap,
        id: &RequestId,
        era: Era,
    ) -> Result<Body, RpcError> {
        let _cancellable = (era == Era::Handshake).then(|| {
            self.server
                .clients
                .cancellations
                .client(&request.caller, headers)
                .register(id.clone(), &request.cancellation)
        });
        let result =
            self.server.pipeline.call(request).await.or_else(pipeline::Ending::into_answer)?;
        Ok(Bytes::from(wire::call_reply(id, era, &result)).into())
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
