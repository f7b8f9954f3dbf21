//! Which page answers a request, and for whom.

use http::{Method, Request, StatusCode};
use maud::Markup;
use platform_hosting::{
    Principal, Tenancy,
    permissions::{Authorizer, Permission, PermissionRequest},
    sign_in::{CodeFlow, SignIns},
    web::{Body, Site},
};
use platform_mcp::{Approvals, McpHandle, Review};

use crate::{
    OneTimeLink, access, approvals,
    layout::{self, Tab},
    module::{ACCESS, TRAIL},
    response::{self, Answer, Problem, Response},
    session::Sessions,
    sign_in,
    sign_outs::SignOuts,
    trail,
    visit::{Visit, page_with},
};

const STYLE: &str = concat!(
    include_str!("../assets/style/base.css"),
    include_str!("../assets/style/frame.css"),
    include_str!("../assets/style/tables.css"),
    include_str!("../assets/style/request.css"),
    include_str!("../assets/style/trail.css"),
    include_str!("../assets/style/phone.css"),
);
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];
const PROVIDER_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub(crate) struct Console {
    pub(crate) mcp: McpHandle,
    pub(crate) review: Review,
    pub(crate) authorizer: Authorizer,
    pub(crate) search: Option<trail::Searches>,
    pub(crate) client: Option<CodeFlow>,
    /// Whether any caller may have one.
    pub(crate) has_tenants: bool,
    pub(crate) link: OneTimeLink,
    pub(crate) sessions: Sessions,
    pub(crate) sign_ins: SignIns,
    pub(crate) sign_outs: SignOuts,
}

/// A visit by somebody who has signed in.
pub(crate) struct Viewer<'a> {
    pub(crate) console: &'a Console,
    pub(crate) visit: &'a Visit,
    pub(crate) person: Principal,
    /// Whose requests, records and grants they see.
    pub(crate) tenancy: Tenancy,
    /// The pages that they may use.
    pub(crate) tabs: Vec<Tab>,
}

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
        let Some(person) = sign_in::person(self, visit).await? else {
            let page = if path.is_empty() {
                "sign-in".to_owned()
            } else {
                page_with("sign-in", "next", &visit.page())
            };
            return response::redirect(&visit.link(&page));
        };
        let tenancy = self.approvals()?.tenancy_of(&person).await?;
        let tabs = self.tabs_of(&person).await?;
        let viewer = Viewer { console: self, visit, person, tenancy, tabs };
        let answered = viewer.route(path.trim_end_matches('/'), is_post.then_some(body)).await;
        Ok(answered.unwrap_or_else(|problem| layout::problem(visit, Some(&viewer), &problem)))
    }

    async fn tabs_of(&self, person: &Principal) -> Result<Vec<Tab>, Problem> {
        let mut tabs = Vec::new();
        if self.approvals()?.may_concern(person).await? {
            tabs.push(Tab::Approvals);
        }
        for (tab, name) in [(Tab::Access, ACCESS), (Tab::Trail, TRAIL)] {
            let permission = Permission::new(name).expect("it was declared");
            let request = PermissionRequest::new(person, &permission);
            let undecided = |error: &dyn std::fmt::Display| {
                tracing::error!(%person, %permission, %error, "cannot authorise");
                Problem::unavailable("Your permissions cannot be checked")
            };
            let ended =
                tokio::time::timeout(PROVIDER_TIMEOUT, self.authorizer.decide(&request)).await;
            let decision =
                ended.map_err(|late| undecided(&late))?.map_err(|error| undecided(&error))?;
            tabs.extend(decision.is_allowed().then_some(tab));
        }
        Ok(tabs)
    }

    pub(crate) fn approvals(&self) -> Result<Approvals, Problem> {
        self.mcp.approvals().map_err(|_| Problem::unavailable("The server is starting"))
    }
}

impl Viewer<'_> {
    /// `form` is the body of a POST.
    async fn route(&self, path: &str, form: Option<Body>) -> Answer {
        match (&Vec::from_iter(path.split('/'))[..], form) {
            ([""], None) => {
                let first = self.tabs.first().unwrap_or(&Tab::Approvals);
                response::redirect(&self.visit.link(first.page()))
            }
            (["approvals"], None) => approvals::list(self).await,
            (["waiting"], None) => approvals::waiting(self).await,
            (["approvals", id], None) => approvals::one(self, id).await,
            (["approvals", id], Some(form)) => approvals::decide(self, id, form).await,
            (["access"], None) => {
                self.need(Tab::Access, ACCESS)?;
                access::page(self).await
            }
            (["trail"], None) => {
                self.need(Tab::Trail, TRAIL)?;
                trail::page(self).await
            }
            _ => Err(Problem::no_page()),
        }
    }

    fn need(&self, tab: Tab, permission: &str) -> Result<(), Problem> {
        if self.tabs.contains(&tab) {
            return Ok(());
        }
        let remedy = format!(
            "It needs the permission `{permission}`. An operator can grant that to you in the configuration."
        );
        Err(Problem::new(StatusCode::FORBIDDEN, "This page is not open to you", remedy))
    }

    pub(crate) fn link(&self, page: &str) -> String {
        self.visit.link(page)
    }

    pub(crate) fn show(&self, tab: Tab, title: &str, content: Markup) -> Response {
        response::page(
            StatusCode::OK,
            layout::frame(self.visit, Some(self), Some(tab), title, content),
        )
    }
}
