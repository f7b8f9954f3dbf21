//! Listeners beside the host's own, for what its clients should not reach.

use std::sync::Arc;

use http::{Request, Response, StatusCode, header::HOST, uri::Authority};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::connections::{Connections, Site, accept, listen};
use crate::{
    HostStartupError, StartupFailure,
    diagnostics::Diagnostic,
    web::{self, Body, SideRoute},
};

const MAX_CONNECTIONS: usize = 16;

/// They close when this is dropped, so they answer for as long as the host drains.
pub(crate) struct SideListeners {
    routes: Vec<Arc<SideRoute>>,
    /// One for each of the first so many routes.
    serving: Mutex<Vec<AbortOnDropHandle<()>>>,
    /// [`Host::service`](super::Host::service) may be called outside it.
    runtime: Option<Handle>,
}

impl SideListeners {
    pub(crate) fn new(routes: Vec<Arc<SideRoute>>) -> Self {
        Self { routes, serving: Mutex::default(), runtime: Handle::try_current().ok() }
    }

    /// Opens those that are not open yet.
    pub(super) fn open(&self) -> Result<(), StartupFailure> {
        let _runtime = self.runtime.as_ref().map(Handle::enter);
        let mut serving = self.serving.lock();
        for route in &self.routes[serving.len()..] {
            let (address, listener) = listen(route.address).map_err(|error| {
                let diagnostic =
                    Diagnostic::new(format!("cannot listen on {}: {error}", route.address))
                        .at(route.at.clone())
                        .help("choose another address; each server on a machine needs its own");
                HostStartupError::start_failed(diagnostic)
            })?;
            tracing::info!("also serving http://{address}{}", route.path);
            let mut connections = Connections::new(route.clone(), MAX_CONNECTIONS);
            serving.push(AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    let stream = accept(&listener, &mut connections).await;
                    connections.serve(stream);
                }
            })));
        }
        Ok(())
    }
}

impl Site for SideRoute {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        // A web page could otherwise read a loopback listener through a name of its own.
        if self.address.ip().is_loopback() && !names_loopback(&request) {
            let remedy = "The Host header must be localhost or a loopback address.";
            return web::refusal(StatusCode::FORBIDDEN, "forbidden", remedy);
        }
        if request.uri().path() != self.path {
            return web::not_found();
        }
        (self.handler)(request).await
    }
}

fn names_loopback(request: &Request<Body>) -> bool {
    let host =
        request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| web::is_loopback(host.host()))
}
