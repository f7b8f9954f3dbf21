//! What is served at which path.

use std::{net::SocketAddr, sync::Arc};

use futures_util::future::BoxFuture;
use http::{Request, Response};
use platform_config::diagnostics::Location;
use platform_permissions::Principal;

use super::{Body, Site};

type Answer = BoxFuture<'static, Response<Body>>;

pub(crate) type PublicHandler = Arc<dyn Fn(Request<Body>) -> Answer + Send + Sync>;

pub(super) type PagesHandler = Arc<dyn Fn(Site, Request<Body>) -> Answer + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Route {
    Public(PublicHandler),
    Protected {
        handler: Arc<dyn Fn(Principal, Request<Body>) -> Answer + Send + Sync>,
        /// It is a part of the route that is one segment above it.
        is_part: bool,
    },
    /// For every path below it too.
    Pages(PagesHandler),
    /// It is added when its module starts.
    Reserved,
    Liveness,
    Readiness,
}

pub(crate) struct SideRoute {
    pub(crate) address: SocketAddr,
    pub(crate) at: Location,
    pub(crate) path: String,
    pub(crate) handler: PublicHandler,
}

impl Route {
    pub(crate) fn public<F>(handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        Self::Public(Arc::new(move |request| Box::pin(handler(request))))
    }

    pub(crate) fn protected<F>(
        is_part: bool,
        handler: impl Fn(Principal, Request<Body>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        Self::Protected {
            handler: Arc::new(move |caller, request| Box::pin(handler(caller, request))),
            is_part,
        }
    }

    pub(crate) fn pages<F>(
        handler: impl Fn(Site, Request<Body>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        Self::Pages(Arc::new(move |site, request| Box::pin(handler(site, request))))
    }
}
