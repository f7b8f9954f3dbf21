//! All that a page has to work with. It is built whole, once for each generation.

use std::sync::Arc;

use http::StatusCode;
use platform_hosting::{
    KnownCallers, Principal, Tenancy,
    permissions::{Authorizer, Permission, PermissionRequest},
    sign_in::{CodeFlow, SignIns},
    state::State,
    suspension::{SuspensionList, Suspensions},
};
use platform_mcp::{Approvals, Review};

use crate::{
    OneTimeLink,
    names::{ACCESS, TRAIL},
    response::Problem,
    searches::Searches,
    session::Sessions,
    sign_outs::SignOuts,
    tab::Tab,
    visit::Visit,
};

const PROVIDER_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub(crate) struct Console {
    pub(crate) approvals: Approvals,
    pub(crate) review: Review,
    pub(crate) authorizer: Authorizer,
    pub(crate) search: Option<Arc<Searches>>,
    /// What all flows through each issuer have in common.
    pub(crate) clients: Vec<CodeFlow>,
    /// `None` if nothing keeps sign-ins or accounts.
    pub(crate) state: Option<State>,
    #[cfg(feature = "oauth")]
    pub(crate) accounts: Vec<Arc<platform_oauth::Account>>,
    pub(crate) callers: KnownCallers,
    pub(crate) suspensions: Suspensions,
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
    pub(crate) async fn tabs_of(&self, person: &Principal) -> Result<Vec<Tab>, Problem> {
        let mut tabs = Vec::new();
        if self.approvals.may_concern(person).await? {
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
        if self.approvals.memories().is_in_use() {
            tabs.push(Tab::Callers);
        }
        if cfg!(feature = "oauth") && self.state.is_some() {
            tabs.push(Tab::Accounts);
        }
        tabs.push(Tab::Own);
        Ok(tabs)
    }

    pub(crate) async fn suspensions(&self) -> Result<Arc<SuspensionList>, Problem> {
        self.suspensions
            .current()
            .await
            .map_err(|_| Problem::unavailable("The store did not answer"))
    }
}

impl Viewer<'_> {
    pub(crate) fn need(&self, tab: Tab, permission: &str) -> Result<(), Problem> {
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
}
