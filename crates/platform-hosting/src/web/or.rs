use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response};
use tower_service::Service;

use super::{Body, HostService};
use crate::BoxError;

/// The host's routes, and another service for all other paths. From [`HostService::or`].
#[derive(Clone, Debug)]
pub struct HostOr<S> {
    pub(super) host: HostService,
    pub(super) rest: S,
}

impl<S, In, Out> Service<Request<In>> for HostOr<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    In: http_body::Body<Data = Bytes> + Send + 'static,
    In::Error: Into<BoxError>,
    Out: http_body::Body<Data = Bytes> + Send + 'static,
    Out::Error: Into<BoxError>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, S::Error>> + Send>>;

    /// Only a request for the other service waits for it to be ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let router = self.host.0.load_full();
        if router.serves(request.uri().path()) {
            return Box::pin(async move { Ok(router.handle(request.map(Body::new)).await) });
        }
        let mut rest = self.rest.clone();
        Box::pin(async move {
            poll_fn(|context| rest.poll_ready(context)).await?;
            Ok(rest.call(request).await?.map(Body::new))
        })
    }
}

impl HostService {
    /// Leaves every path that is not the host's to `rest`, such as the product's own fallback. The
    /// host makes no check of such a request.
    ///
    /// In axum: `router.fallback_service(host.service()?.or(not_found.into_service()))`.
    pub fn or<S>(self, rest: S) -> HostOr<S> {
        HostOr { host: self, rest }
    }
}
