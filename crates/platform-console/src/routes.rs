//! Which page answers a request, and for whom.

use http::{Method, Request, StatusCode};
use platform_hosting::web::{Body, Site};

use crate::{
    access, approvals, callers,
    context::{Console, Viewer},
    layout,
    names::{ACCESS, TRAIL},
    own,
    response::{self, Answer, Problem, Response},
    sign_in,
    tab::Tab,
    trail,
    visit::{Visit, page_with},
};

const STYLE: &str = concat!(
    include_str!("../assets/style/base.css"),
    include_str!("../assets/style/frame.css"),
    include_str!("../assets/style/tables.css"),
    include_str!("../assets/style/request.css"),
    include_str!("../assets/style/trail.css"),
    include_str!("../assets/style/accounts.css"),
    include_str!("../assets/style/callers.css"),
    include_str!("../assets/style/phone.css"),
);
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

impl Console {
    pub(crate) async fn answer(&self, site: Site, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        let visit = Visit::new(site, head);
        let answered = self.route(&visit, body).await;
        let mut response =
            answered.unwrap_or_else(|problem| layout::problem(&visit, None, &problem));
        response::protect(&mut response);
        response
    }

    async fn route(&self, visit: &Visit, body: Body) -> Answer {
        let path = visit.site.path().strip_prefix('/').unwrap_or_default();
        let is_post = match visit.head.method {
            Method::GET => false,
            Method::POST => true,
            _ => {
                let remedy = "The console takes GET and POST.";
                return Err(Problem::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "That method is not used here",
                    remedy,
                ));
            }
        };
        if let Some((_, media_type, text)) = ASSETS.iter().find(|(name, ..)| *name == path) {
            return Ok(response::of_type(media_type, (*text).to_owned()));
        }
        match (path, is_post) {
            ("sign-in", false) => return sign_in::page(self, visit).await,
            ("sign-in", true) => return sign_in::with_key(self, visit, body).await,
            ("authorize", false) => return sign_in::go_to_issuer(self, visit).await,
            ("callback", false) => return sign_in::come_back(self, visit).await,
            ("sign-out", true) => return sign_in::sign_out(self, visit).await,
            _ => {}
        }
        #[cfg(feature = "oauth")]
        if let Some(document) = crate::accounts::client_document(self, visit, path) {
            return Ok(document);
        }
        let Some(person) = sign_in::person(self, visit).await? else {
            if is_post && path.starts_with("approvals/") {
                return sign_in::after_lost_decision(self, visit, body).await;
            }
            let page = if path.is_empty() {
                "sign-in".to_owned()
            } else if path.starts_with("accounts/") {
                // Its query may have a code.
                page_with("sign-in", "next", "accounts")
            } else {
                page_with("sign-in", "next", &visit.page())
            };
            return response::redirect(&visit.link(&page));
        };
        let tenancy = self.approvals.tenancy_of(&person).await?;
        let tabs = self.tabs_of(&person).await?;
        let viewer = Viewer { console: self, visit, person, tenancy, tabs };
        let answered = viewer.route(path.trim_end_matches('/'), is_post.then_some(body)).await;
        Ok(answered.unwrap_or_else(|problem| layout::problem(visit, Some(&viewer), &problem)))
    }
}

impl Viewer<'_> {
    /// `form` is the body of a POST.
    async fn route(&self, path: &str, form: Option<Body>) -> Answer {
        match (&Vec::from_iter(path.split('/'))[..], form) {
            ([""], None) => {
                let first = self.tabs.first().unwrap_or(&Tab::Own);
                response::redirect(&self.visit.link(first.page()))
            }
            (["approvals"], None) => approvals::list(self).await,
            (["waiting"], None) => approvals::waiting(self).await,
            (["approvals", id], None) => approvals::one(self, id).await,
            (["approvals", id], Some(form)) => approvals::decide(self, id, form).await,
            (["callers"], None) => callers::list(self).await,
            (["callers"], Some(form)) => callers::clear(self, form).await,
            (["access"], None) => {
                self.need(Tab::Access, ACCESS)?;
                access::page(self).await
            }
            (["access"], Some(form)) => {
                self.need(Tab::Access, ACCESS)?;
                access::suspend_or_resume(self, form).await
            }
            (["me"], None) => own::page(self).await,
            (["trail"], None) => {
                self.need(Tab::Trail, TRAIL)?;
                trail::page(self).await
            }
            #[cfg(feature = "oauth")]
            (["accounts", below @ ..], form) => crate::accounts::route(self, below, form).await,
            _ => Err(Problem::no_page()),
        }
    }
}
