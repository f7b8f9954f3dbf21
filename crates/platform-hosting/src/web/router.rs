//! What happens to every request: `Host`, `Origin`, route, credential.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use arc_swap::ArcSwap;
use http::{
    Method, Request, Response, StatusCode, Uri,
    header::{ACCESS_CONTROL_REQUEST_HEADERS, AUTHORIZATION},
    request::Parts,
};
use tokio_util::sync::DropGuard;

use super::{
    Body, HealthCheck, Route, Site, health, not_found,
    origin::{self, Addressed, Origin},
    protection::{METADATA, Protection},
    refusal,
    routes::PagesHandler,
};
use crate::{AuthenticationRequest, options::HostSettings, urls::web_url};

/// The generation that serves. A request loads it once, so it meets nothing of another.
pub(crate) type CurrentRouter = Arc<ArcSwap<Router>>;

/// All of one generation that a request can reach. It never changes.
pub(crate) struct Router {
    settings: HostSettings,
    public: Option<Uri>,
    routes: BTreeMap<String, Route>,
    /// Those of the routes that are pages, with their paths.
    pages: Vec<(String, PagesHandler)>,
    protection: Protection,
    health_checks: Vec<HealthCheck>,
    /// It belongs to the process.
    draining: Arc<AtomicBool>,
    /// Tells when the last request of a generation that was replaced is answered.
    _in_use: DropGuard,
}

impl Router {
    pub(crate) fn new(
        settings: HostSettings,
        routes: BTreeMap<String, Route>,
        protection: Protection,
        health_checks: Vec<HealthCheck>,
        draining: Arc<AtomicBool>,
        in_use: DropGuard,
    ) -> Self {
        let public = settings.public_url.as_deref().and_then(web_url);
        let mut pages = Vec::new();
        for (path, route) in &routes {
            if let Route::Pages(handler) = route {
                pages.push((path.clone(), handler.clone()));
            }
        }
        Self {
            settings,
            public,
            routes,
            pages,
            protection,
            health_checks,
            draining,
            _in_use: in_use,
        }
    }

    pub(crate) fn settings(&self) -> &HostSettings {
        &self.settings
    }

    pub(crate) fn authenticates(&self) -> bool {
        !self.protection.authenticators.is_empty()
    }

    /// Whether anything but "not found" is at this path.
    pub(crate) fn serves(&self, path: &str) -> bool {
        let usual = self.usual_path(path);
        self.routes.contains_key(&*usual)
            || self.described_by(&usual).is_some()
            || self.page_at(path).is_some()
    }

    pub(crate) async fn handle(&self, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let Some(addressed) = origin::addressed(&head, &self.settings, self.public.as_ref()) else {
            let remedy = "The Host header does not name this server. Its operator can set `[host] public_url` or `allowed_hosts`.";
            return refusal(StatusCode::FORBIDDEN, "forbidden", remedy);
        };
        if let Some((handler, below)) = self.page_at(head.uri.path()) {
            let site = Site { url: self.resource("", &addressed), path: below.to_owned() };
            if !head.method.is_safe() && !origin::is_own(&head, &addressed, &site.url) {
                let remedy = "A form is taken only from this server's own pages, as its `Origin` header shows. Behind a proxy, its operator must set `[host] public_url`.";
                return refusal(StatusCode::FORBIDDEN, "forbidden", remedy);
            }
            return handler(site, Request::from_parts(head, body)).await;
        }
        match origin::origin(&head, &self.settings) {
            Origin::Near => self.route(head, body, &addressed).await,
            Origin::Listed(listed) => {
                let asked = head.headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
                let mut response = match head.method {
                    Method::OPTIONS => Response::default(),
                    _ => self.route(head, body, &addressed).await,
                };
                origin::share(listed, asked, response.headers_mut());
                response
            }
            Origin::Foreign => {
                let remedy = "This origin is not allowed. The operator can list it in `[host] allowed_origins`.";
                refusal(StatusCode::FORBIDDEN, "forbidden", remedy)
            }
        }
    }

    /// With the part of the path that is below the handler's own.
    fn page_at<'p>(&self, path: &'p str) -> Option<(&PagesHandler, &'p str)> {
        self.pages.iter().find_map(|(own, handler)| {
            let rest = path.strip_prefix(own)?;
            let is_below = rest.starts_with('/') && !self.routes.contains_key(path);
            (rest.is_empty() || is_below).then_some((handler, rest))
        })
    }

    async fn route(&self, mut head: Parts, body: Body, addressed: &Addressed) -> Response<Body> {
        let path = &*self.usual_path(head.uri.path());
        match self.routes.get(path) {
            Some(Route::Protected { handler, is_part }) => {
                let part = path.rfind('/').filter(|_| *is_part).map_or("", |slash| &path[slash..]);
                let resource = self.resource(path, addressed);
                let public =
                    self.settings.public_url.as_ref().filter(|_| addressed.subdomain.is_some());
                let public = public.map(|public| [public, path].concat());
                let request = AuthenticationRequest::new(&head.headers, &resource)
                    .with_extensions(&head.extensions)
                    .also_named(public.as_deref(), part);
                match self.protection.identify(&request).await {
                    Ok(caller) => {
                        head.headers.remove(AUTHORIZATION);
                        handler(caller, Request::from_parts(head, body)).await
                    }
                    Err(response) => *response,
                }
            }
            Some(Route::Public(handler)) => handler(Request::from_parts(head, body)).await,
            Some(Route::Liveness) => health::report(&[], false).await,
            Some(Route::Readiness) => {
                health::report(&self.health_checks, self.draining.load(Ordering::Relaxed)).await
            }
            Some(Route::Pages(_) | Route::Reserved) | None => match self.described_by(path) {
                Some(protected) => self.protection.metadata(&self.resource(protected, addressed)),
                None => not_found(),
            },
        }
    }

    /// People end a URL with a slash, and programs join one that does to a path that begins with one.
    fn usual_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        if self.routes.contains_key(path) {
            return path.into();
        }
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        segments.flat_map(|segment| ["/", segment]).collect()
    }

    /// Clients refuse metadata for another resource than the one that they asked (RFC 9728 section
    /// 3.3), so each subdomain is a resource of its own.
    fn resource(&self, path: &str, addressed: &Addressed) -> String {
        let Some(public) = &self.settings.public_url else {
            return [self.settings.scheme(), "://", addressed.authority.as_str(), path].concat();
        };
        match (&addressed.subdomain, self.public.as_ref().and_then(Uri::host)) {
            (Some(subdomain), Some(host)) => {
                public.replacen(&format!("://{host}"), &format!("://{subdomain}"), 1) + path
            }
            _ => [public, path].concat(),
        }
    }

    /// The protected route whose metadata is at `path`, with or without the public URL's prefix.
    /// Some clients ask with no path at all, which names a host's only protected route that is no part of another.
    fn described_by(&self, path: &str) -> Option<&str> {
        let resource = path.strip_prefix(METADATA).filter(|_| self.authenticates())?;
        let prefix = self.public.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
        let is_whole = |route: &Route| matches!(route, Route::Protected { is_part: false, .. });
        let wholes = self.routes.values().filter(|route| is_whole(route)).count();
        let is_meant = |(path, route): &(&String, &Route)| match resource {
            _ if !matches!(route, Route::Protected { .. }) => false,
            "" => is_whole(route) && (wholes == 1 || *path == "/"),
            _ => *path == resource || Some(path.as_str()) == resource.strip_prefix(prefix),
        };
        self.routes.iter().find(is_meant).map(|(path, _)| path.as_str())
    }
}
