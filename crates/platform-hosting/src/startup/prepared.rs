use std::sync::Arc;

use platform_config::Findings;
use platform_permissions::Authorizer;

use crate::{
    AuditSearch, AuditTrail, Finding, Host, HostStartupError, Start, StartupFailure,
    diagnostics::{Diagnostic, causes},
    hold::Holds,
    host::{SideListeners, SideRoute},
    module::DynModule,
    observe::Observers,
    web::{OwnUrl, router::Router},
};

/// A host that passed every check and has opened nothing.
pub struct PreparedHost {
    pub(super) modules: Vec<Box<dyn DynModule>>,
    pub(super) findings: Findings,
    pub(super) warnings: Vec<Finding>,
    pub(super) advice: Vec<Finding>,
    pub(super) on_success: Vec<Box<dyn FnOnce() + Send>>,
    pub(super) authorizer: Authorizer,
    pub(super) audit: AuditTrail,
    pub(super) search: Option<AuditSearch>,
    pub(super) holds: Option<Holds>,
    pub(super) own_url: OwnUrl,
    pub(super) observers: Observers,
    pub(super) side_routes: Vec<SideRoute>,
    pub(super) router: Router,
}

impl PreparedHost {
    /// What the checks found that does not stop startup, ordered by file and line.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// What the checks found worth saying that is no warning. Many of one kind are folded into one.
    pub fn advice(&self) -> &[Finding] {
        &self.advice
    }

    /// Starts the modules in order. If one fails, those before it are stopped again.
    pub async fn start(self) -> Result<Host, StartupFailure> {
        let mut findings = self.findings;
        findings.require_variables();
        findings.into_result()?;
        for publish in self.on_success {
            publish();
        }
        let mut host = Host {
            modules: Vec::new(),
            audit: self.audit,
            router: Arc::new(self.router),
            own_url: self.own_url,
            side_listeners: SideListeners::new(self.side_routes),
            warnings: self.warnings,
            advice: self.advice,
        };
        for mut module in self.modules {
            let mut start = Start {
                authorizer: &self.authorizer,
                audit: &host.audit,
                search: self.search.as_ref(),
                holds: self.holds.as_ref(),
                observers: &self.observers,
            };
            if let Err(error) = module.start(&mut start).await {
                let error = causes(&*error);
                let diagnostic =
                    Diagnostic::new(format!("module `{}` could not start: {error}", module.name()));
                host.shutdown().await;
                return Err(HostStartupError::start_failed(diagnostic).into());
            }
            host.modules.push(module);
        }
        Ok(host)
    }
}

impl std::fmt::Debug for PreparedHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedHost").finish_non_exhaustive()
    }
}
