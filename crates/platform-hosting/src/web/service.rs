use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response};

use super::{Body, router::CurrentRouter};
use crate::BoxError;

/// All routes of a host as a tower service, from [`Host::service`](crate::Host::service). It follows
/// the host's reloads.
///
/// It checks `Host` and `Origin` and authenticates exactly as the host's own listener does. Give it
/// whole paths: in axum, `Router::fallback_service`.
#[derive(Clone)]
pub struct HostService(pub(crate) CurrentRouter);

impl<B> tower_service::Service<Request<B>> for HostService
where
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (router, request) = (self.0.load_full(), request.map(Body::new));
        Box::pin(async move { Ok(router.handle(request).await) })
    }
}

impl std::fmt::Debug for HostService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HostService").finish_non_exhaustive()
    }
}
