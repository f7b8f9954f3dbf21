//! The second phase.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use http::Extensions;
use platform_config::{
    Finding, Findings, HostStartupError, SecretMarkers,
    diagnostics::{Diagnostic, Location},
};
use platform_permissions::{
    Authorizer, Callers, Grants, Permission, PermissionCatalogue, Principal,
};

use crate::{KnownCallers, Rules, StateKey, declared::declared_permission, sign_in::SignIns};

/// What modules have said that they will ask of the host.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) holds: bool,
    pub(crate) state: bool,
    pub(crate) notices: bool,
    /// The longest window of a rule that remembers.
    pub(crate) memory: Option<Duration>,
    /// How long running work may take to end by itself.
    pub(crate) drain: Duration,
}

impl Needs {
    pub(crate) fn with(self, other: Self) -> Self {
        Self {
            holds: self.holds || other.holds,
            state: self.state || other.state,
            notices: self.notices || other.notices,
            memory: self.memory.max(other.memory),
            drain: self.drain.max(other.drain),
        }
    }
}

pub(crate) type Publication = Box<dyn FnOnce() + Send>;

/// The second phase: check, against registries that no longer change.
pub struct Prepare<'a> {
    pub(crate) permissions: &'a PermissionCatalogue,
    pub(crate) rules: &'a Rules,
    pub(crate) rules_are_whole: bool,
    /// Whether the module has asked for the rules, and so may keep them.
    pub(crate) has_seen_rules: AtomicBool,
    pub(crate) authorizer: &'a Authorizer,
    pub(crate) callers: &'a KnownCallers,
    /// The grants, if they are the only provider.
    pub(crate) sole_grants: Option<&'a Grants>,
    pub(crate) markers: &'a SecretMarkers,
    pub(crate) findings: &'a mut Findings,
    pub(crate) needs: Needs,
    pub(crate) unmatched: &'a BTreeSet<Callers>,
    pub(crate) has_hold_store: bool,
    pub(crate) has_hold_page: bool,
    pub(crate) has_state_store: bool,
    pub(crate) has_ledger: bool,
    pub(crate) has_accounts_page: bool,
    pub(crate) sign_ins: &'a SignIns,
    pub(crate) state_key: &'a StateKey,
    /// Where `[host]` is written.
    pub(crate) host_at: Location,
    pub(crate) on_success: &'a mut Vec<Publication>,
    pub(crate) shared: &'a mut Extensions,
}

impl Prepare<'_> {
    /// Every declared permission.
    pub fn permissions(&self) -> &PermissionCatalogue {
        self.permissions
    }

    /// The roles, grants and `never` rules of this generation. If a module that has no
    /// [successor](crate::Module::successor) asks for them, a change of them needs a restart.
    pub fn rules(&self) -> &Rules {
        self.has_seen_rules.store(true, Ordering::Relaxed);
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
        self.callers.list()
    }

    /// The way to the same, as it stands at any later moment.
    pub fn callers(&self) -> &KnownCallers {
        self.callers
    }

    /// False if a configured grant names these callers, and it is certain that there is none.
    pub fn may_be_matched(&self, callers: &Callers) -> bool {
        !self.unmatched.contains(callers)
    }

    /// False if it is certain that no authenticator gives a caller this attribute.
    pub fn may_give_attribute(&self, name: &str) -> bool {
        self.callers.authenticators().iter().any(|one| one.may_give_attribute(name))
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

    /// Says that calls will be [held](crate::Start::holds). False if there is nowhere to keep them.
    #[must_use]
    pub fn will_hold_calls(&mut self) -> bool {
        self.needs.holds = true;
        self.need_state_key();
        self.has_hold_store
    }

    /// Says that marks and charges will be [remembered](crate::Start::memory) for up to this long. False if
    /// there is nowhere to keep them.
    #[must_use]
    pub fn will_remember(&mut self, longest: Duration) -> bool {
        self.needs.memory = self.needs.memory.max(Some(longest));
        self.has_ledger
    }

    /// Says that `who`, which is written at `at`, keeps [state](crate::Start::state). It is a fault if
    /// there is no store for that, or no `state_key`.
    pub fn will_keep_state(&mut self, who: &str, at: &Location) {
        self.needs.state = true;
        self.need_state_key();
        let mut lacks = |what: &str, help: &str| {
            let lacking = Diagnostic::new(format!("{who} needs {what}")).at(at.clone()).help(help);
            self.findings.fault(HostStartupError::invalid_configuration(lacking));
        };
        if !self.has_state_store {
            lacks("a store", "set `[audit] store` to a file or a PostgreSQL URL");
        }
        if !self.state_key.is_configured() {
            lacks(
                "`[host] state_key`, with which people's tokens are encrypted",
                "set `state_key = \"${file:state.key}\"`, and make that file with `openssl rand -hex 32`",
            );
        }
    }

    /// Says that a [subscriber](crate::Declare::subscriber) keeps [notices](crate::Start::notices). False if there is
    /// nowhere to keep them.
    #[must_use]
    pub fn will_notify(&mut self) -> bool {
        self.needs.notices = true;
        self.has_state_store
    }

    fn need_state_key(&mut self) {
        self.need_variables(self.host_at.child("state_key"));
        self.need_variables(self.host_at.child("previous_state_keys"));
    }

    /// Whether a [page](crate::Declare::accounts_page) is declared on which people connect accounts.
    #[doc(hidden)]
    pub fn has_accounts_page(&self) -> bool {
        self.has_accounts_page
    }

    /// Says that callers will be sent [links](crate::hold::Holds::page_of) to the host.
    #[doc(hidden)]
    pub fn will_give_links(&mut self) {
        self.need_variables(self.host_at.child("public_url"));
    }

    /// Says that the variables in the value at `at` must be set, though they are
    /// [on demand](crate::Declare::variables_on_demand).
    pub fn need_variables(&mut self, at: Location) {
        self.findings.need_variables(at);
    }

    /// Says how long running work may go on. Shutdown waits that long, unless `shutdown_timeout` is set.
    #[doc(hidden)]
    pub fn need_time_to_drain(&mut self, time: Duration) {
        self.needs.drain = self.needs.drain.max(time);
    }

    /// Whether a [page](crate::Declare::hold_page) is declared on which people decide held calls.
    pub fn has_hold_page(&self) -> bool {
        self.has_hold_page
    }

    /// Whether HTTP callers need a credential.
    pub fn authenticates(&self) -> bool {
        !self.callers.authenticators().is_empty()
    }

    /// The ways in which people can sign in. They may not work until every module has started.
    pub fn sign_ins(&self) -> &SignIns {
        self.sign_ins
    }

    /// The key for what clients must bring back unchanged.
    pub fn state_key(&self) -> &StateKey {
        self.state_key
    }

    /// Leaves a value for the modules of this generation to [find](crate::Start::shared) when they start.
    pub fn share<T: Clone + Send + Sync + 'static>(&mut self, value: T) {
        self.shared.insert(value);
    }

    /// Runs `publish` at the end of this phase, but only if no module found a fault. At a reload it
    /// waits until every module has started too.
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

    /// Reports a warning about this machine, which is a fault if the host is to start on it.
    #[doc(hidden)]
    pub fn fault_at_start(&mut self, warning: Finding) {
        self.findings.fault_at_start(warning);
    }

    /// Reports a fault, a warning or advice under a code of the module's own.
    pub fn report(&mut self, finding: Finding) {
        self.findings.report(finding);
    }
}
