//! The second step: every check runs, and nothing is opened.

use std::sync::{Arc, atomic::AtomicBool};

use http::Extensions;
use platform_config::Findings;
use serde_json::Value;

use super::{Declared, Member, Wiring, checks, policy::Policy};
use crate::{
    Config, Prepare,
    module::{Needs, ProcessRegistries, Publication, Registries},
    options::HostSettings,
    services::Services,
    sign_in::SignIns,
};

/// What a generation has from the first one.
#[derive(Clone)]
pub(crate) struct Inheritance {
    pub(crate) services: Arc<Services>,
    pub(super) first_settings: Arc<HostSettings>,
    /// `[host]`, with its variables expanded.
    pub(super) first_values: Arc<Value>,
    /// Those of the modules that last as long as the process, and the longest drain so far.
    pub(super) needs: Needs,
}

pub(crate) struct Checked {
    pub(crate) findings: Findings,
    pub(super) config: Config,
    pub(super) settings: HostSettings,
    pub(super) registries: Registries,
    pub(super) policy: Policy,
    pub(super) sign_ins: SignIns,
    pub(super) members: Vec<Member>,
    pub(super) needs: Needs,
    pub(super) shared: Extensions,
    pub(super) on_success: Vec<Publication>,
    pub(super) inheritance: Inheritance,
}

impl Checked {
    pub(crate) async fn first(
        wiring: Wiring,
        config: Config,
        serves_http: bool,
        findings: Findings,
    ) -> Self {
        let mut of_process = ProcessRegistries::default();
        let declared = Declared::by(wiring, config, serves_http, Some(&mut of_process), findings);
        let inheritance = Inheritance {
            services: Arc::new(Services::new(of_process, &declared.settings)),
            first_settings: Arc::new(declared.settings.clone()),
            first_values: Arc::new(declared.config.values_of("host")),
            needs: Needs::default(),
        };
        Self::of(declared, inheritance, true).await
    }

    pub(crate) async fn next(wiring: Wiring, config: Config, inheritance: Inheritance) -> Self {
        let Inheritance { first_settings, first_values, .. } = &inheritance;
        let mut declared =
            Declared::by(wiring, config, first_settings.serves_http, None, Findings::default());
        let Declared { config, settings, findings, .. } = &mut declared;
        checks::same_process(config, settings, first_settings, first_values, findings);
        Self::of(declared, inheritance, false).await
    }

    async fn of(declared: Declared, mut inheritance: Inheritance, is_first: bool) -> Self {
        let Declared {
            config,
            settings,
            markers,
            mut registries,
            granted,
            mut members,
            mut findings,
        } = declared;
        let services = inheritance.services.clone();
        checks::sections(&config, &registries, &mut findings);
        checks::reach(&settings, &registries, services.has_durable_sink, &mut findings);
        checks::public_url(&config, &settings, &registries, &mut findings);
        let policy = Policy::resolve(&mut registries, granted.as_ref(), &mut findings);
        let sign_ins = SignIns::new(
            std::mem::take(&mut registries.sign_ins),
            policy.scopes.clone(),
            services.observers.clone(),
            services.refusals.clone(),
            services.suspensions.clone(),
        );
        if is_first {
            services.put_in_force(&policy.authorizer, &sign_ins, &policy.callers);
        }
        let in_force = services.authorizer();
        let mut needs = inheritance.needs;
        let mut shared = Extensions::new();
        let mut on_success = Vec::new();
        for member in &mut members {
            let lasts = matches!(member, Member::OfProcess(..));
            let Some(module) = member.module() else { continue };
            let mut prepare = Prepare {
                permissions: &policy.permissions,
                rules: &policy.rules,
                rules_are_whole: policy.rules_are_whole,
                has_seen_rules: AtomicBool::new(false),
                authorizer: if lasts { &in_force } else { &policy.authorizer },
                sign_ins: if lasts { &services.sign_ins } else { &sign_ins },
                callers: if lasts { &services.callers } else { &policy.callers },
                sole_grants: policy.sole_grants.as_ref(),
                unmatched: &policy.unmatched,
                markers: &markers,
                has_hold_store: services.hold_store.is_some(),
                has_hold_page: registries.hold_page.is_some(),
                has_state_store: services.state.is_some(),
                has_ledger: services.memory.is_some(),
                has_accounts_page: registries.accounts_page.is_some(),
                state_key: &services.state_key,
                host_at: config.source().root().child("host"),
                needs: Needs::default(),
                findings: &mut findings,
                on_success: &mut on_success,
                shared: &mut shared,
            };
            module.prepare(&mut prepare).await;
            needs = needs.with(prepare.needs);
            if let Member::OfProcess(_, declared) = member {
                inheritance.needs = inheritance.needs.with(prepare.needs);
                if prepare.has_seen_rules.into_inner() {
                    declared.freeze_section("permissions", &config);
                }
            }
        }
        // A call of this generation may still run when a later one shuts down.
        inheritance.needs.drain = needs.drain;
        Self {
            findings,
            config,
            settings,
            registries,
            policy,
            sign_ins,
            members,
            needs,
            shared,
            on_success,
            inheritance,
        }
    }

    /// Runs what modules have left for the end of the checks.
    pub(crate) fn publish(&mut self) {
        for publish in self.on_success.drain(..) {
            publish();
        }
    }

    pub(crate) fn authenticates(&self) -> bool {
        !self.registries.authenticators.is_empty()
    }
}
