//! What a module is given in each phase after the first.

use std::{collections::BTreeSet, marker::PhantomData, time::Duration};

use platform_config::Findings;
use platform_permissions::{Authorizer, Callers, Grants, Permission, PermissionCatalogue};
use tokio_util::sync::CancellationToken;

use crate::{
    AuditSearch, AuditTrail, Finding, HostStartupError, Principal, Rules, SecretMarkers, StateKey,
    authenticator::DynAuthenticator, declared::declared_permission, diagnostics::Location,
    hold::Holds, observe::Observers, sign_in::SignIns,
};

/// What modules have said that they will ask of the host.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) holds: bool,
    /// How long running work may take to end by itself.
    pub(crate) drain: Duration,
}

/// The second phase: check, against registries that no longer change.
pub struct Prepare<'a> {
    pub(crate) permissions: &'a PermissionCatalogue,
    pub(crate) rules: &'a Rules,
    pub(crate) rules_are_whole: bool,
    pub(crate) authorizer: &'a Authorizer,
    pub(crate) authenticators: &'a [Box<dyn DynAuthenticator>],
    /// The grants, if they are the only provider.
    pub(crate) sole_grants: Option<&'a Grants>,
    pub(crate) markers: &'a SecretMarkers,
    pub(crate) findings: &'a mut Findings,
    pub(crate) needs: &'a mut Needs,
    pub(crate) unmatched: BTreeSet<Callers>,
    pub(crate) has_hold_store: bool,
    pub(crate) has_hold_page: bool,
    pub(crate) sign_ins: &'a SignIns,
    pub(crate) state_key: &'a StateKey,
    /// Where `[host]` is written.
    pub(crate) host_at: Location,
    pub(crate) on_success: &'a mut Vec<Box<dyn FnOnce() + Send>>,
}

impl Prepare<'_> {
    /// Every declared permission.
    pub fn permissions(&self) -> &PermissionCatalogue {
        self.permissions
    }

    /// The roles, grants and `never` rules.
    pub fn rules(&self) -> &Rules {
        self.rules
    }

    /// False if a fault that is already reported has left something out of the [rules](Self::rules).
    pub fn rules_are_whole(&self) -> bool {
        self.rules_are_whole
    }

    /// The same as in the next phase, to keep for questions that are asked without starting.
    pub fn authorizer(&self) -> &Authorizer {
        self.authorizer
    }

    /// The callers that authenticators know in advance, such as the holders of API keys.
    pub fn known_callers(&self) -> Vec<Principal> {
        self.authenticators.iter().filter_map(|one| one.known_callers()).flatten().collect()
    }

    /// False if a configured grant names these callers, and it is certain that there is none.
    pub fn may_be_matched(&self, callers: &Callers) -> bool {
        !self.unmatched.contains(callers)
    }

    /// False if it is certain that no authenticator gives a caller this attribute.
    pub fn may_give_attribute(&self, name: &str) -> bool {
        self.authenticators.iter().any(|one| one.may_give_attribute(name))
    }

    /// False if it is certain that no caller, of those who are known now or could come later from
    /// an issuer, has a tenant.
    pub fn may_have_tenants(&self) -> bool {
        self.authenticators.iter().any(|one| match one.known_callers() {
            Some(known) => known.iter().any(|caller| caller.tenant().is_some()),
            None => one.may_give_attribute(Principal::TENANT),
        })
    }

    /// The declared permission that a tool needs. If there is none, that is reported as a fault.
    pub fn tool_permission(&mut self, tool: &str, name: &str, at: Location) -> Option<Permission> {
        declared_permission(
            self.findings,
            self.permissions,
            name,
            &format!("tool `{tool}`"),
            Some(tool),
            at,
        )
    }

    /// False if grants are the only provider and none gives this permission.
    pub fn can_be_held(&self, permission: &Permission) -> bool {
        self.sole_grants.is_none_or(|grants| grants.reaches(permission))
    }

    /// Whether anything but a grant may give a permission.
    pub fn has_permission_providers(&self) -> bool {
        self.sole_grants.is_none()
    }

    /// Whether a fault already reported explains why no tool of this name is registered.
    pub fn explains_missing_tool(&self, tool: &str) -> bool {
        self.findings.explains_missing_tool(tool)
    }

    /// Says that calls will be [held](Start::holds). False if there is nowhere to keep them.
    #[must_use]
    pub fn will_hold_calls(&mut self) -> bool {
        self.needs.holds = true;
        self.need_variables(self.host_at.child("state_key"));
        self.has_hold_store
    }

    /// Says that callers will be sent [links](Holds::page_of) to the host.
    pub fn will_give_links(&mut self) {
        self.need_variables(self.host_at.child("public_url"));
    }

    /// Says that the variables in the value at `at` must be set, though they are
    /// [on demand](crate::Declare::variables_on_demand).
    pub fn need_variables(&mut self, at: Location) {
        self.findings.need_variables(at);
    }

    /// Says how long running work may go on. Shutdown waits that long, unless `shutdown_timeout` is set.
    pub fn need_time_to_drain(&mut self, time: Duration) {
        self.needs.drain = self.needs.drain.max(time);
    }

    /// Whether a [page](crate::Declare::hold_page) is declared on which people decide held calls.
    pub fn has_hold_page(&self) -> bool {
        self.has_hold_page
    }

    /// Whether HTTP callers need a credential.
    pub fn authenticates(&self) -> bool {
        !self.authenticators.is_empty()
    }

    /// The ways in which people can sign in. They may not work until every module has started.
    pub fn sign_ins(&self) -> &SignIns {
        self.sign_ins
    }

    /// The key for what clients must bring back unchanged.
    pub fn state_key(&self) -> &StateKey {
        self.state_key
    }

    /// Runs `publish` at the end of this phase, but only if no module found a fault.
    pub fn on_success(&mut self, publish: impl FnOnce() + Send + 'static) {
        self.on_success.push(Box::new(publish));
    }

    /// The built-in markers and the configured ones.
    pub fn secret_markers(&self) -> &SecretMarkers {
        self.markers
    }

    /// Fails startup, once every other check has run too.
    pub fn fault(&mut self, fault: HostStartupError) {
        self.findings.fault(fault);
    }

    /// Reports a fault, a warning or advice under a code of the module's own.
    pub fn report(&mut self, finding: Finding) {
        self.findings.report(finding);
    }
}

/// The third phase, reached only when no module found a fault.
pub struct Start<'a> {
    pub(crate) authorizer: &'a Authorizer,
    pub(crate) audit: &'a AuditTrail,
    pub(crate) search: Option<&'a AuditSearch>,
    pub(crate) holds: Option<&'a Holds>,
    pub(crate) observers: &'a Observers,
}

impl Start<'_> {
    /// Decides with the configured grants and every declared provider.
    pub fn authorizer(&self) -> &Authorizer {
        self.authorizer
    }

    /// Writes to every declared sink. A sink may not be open until every module has started.
    pub fn audit_trail(&self) -> &AuditTrail {
        self.audit
    }

    /// Searches the trail, if a reader is declared. It may not be open until every module has started.
    pub fn audit_search(&self) -> Option<&AuditSearch> {
        self.search
    }

    /// The store of held calls, if some module [will hold calls](Prepare::will_hold_calls). Likewise.
    pub fn holds(&self) -> Option<&Holds> {
        self.holds
    }

    /// Tells every declared observer.
    pub fn observers(&self) -> &Observers {
        self.observers
    }
}

/// The first step of shutdown.
pub struct Drain {
    pub(crate) overdue: CancellationToken,
}

impl Drain {
    /// Completes when `shutdown_timeout` has passed or a second signal came. Cancel what still runs.
    pub async fn overdue(&self) {
        self.overdue.cancelled().await;
    }
}

/// The last step of shutdown.
pub struct Stop(pub(crate) PhantomData<()>);
