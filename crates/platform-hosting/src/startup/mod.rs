//! Declare, prepare, start: each step takes the result of the one before.

mod callers;
mod checks;
mod prepared;
mod schema;

use std::collections::BTreeMap;

use platform_permissions::{Grant, Never, PermissionProvider};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    AuditSink, AuditTrail, Authenticator, Config, Declare, Host, Module, Prepare, Rules,
    SecretMarkers, Section, StartupFailure,
    audit::Refusals,
    diagnostics::{Decoder, Location},
    grants::{self, PermissionOptions},
    health,
    hold::{Holds, Page},
    module::{
        DynModule, Needs,
        declare::{Registries, SchemaOf},
    },
    observe::{Observer, Observers},
    options::{HostOptions, HostSettings},
    sign_in::SignIns,
    web::{OwnUrl, router::Router},
};
use platform_config::Findings;
pub use prepared::PreparedHost;

type Declaration = Box<dyn FnOnce(&mut Declare<'_>) + Send>;

/// A host that has not checked its configuration yet.
#[must_use]
pub struct HostBuilder {
    config: Config,
    declarations: Vec<Declaration>,
    modules: Vec<Box<dyn DynModule>>,
    /// The product's own sections, and what was found in them.
    sections: BTreeMap<String, SchemaOf>,
    findings: Findings,
    serves_http: bool,
}

/// What there is once everybody has declared.
struct Declared {
    config: Config,
    settings: HostSettings,
    markers: SecretMarkers,
    registries: Registries,
    granted: Option<Section<PermissionOptions>>,
    modules: Vec<Box<dyn DynModule>>,
    findings: Findings,
}

impl HostBuilder {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            declarations: Vec::new(),
            modules: Vec::new(),
            sections: BTreeMap::new(),
            findings: Findings::default(),
            serves_http: true,
        }
    }

    /// Reads and claims a section of the product's own. An absent one reads as empty, and a key that
    /// `T` lacks is a fault at any depth.
    ///
    /// A variable that is not set stays as it is written. It is a warning to [`prepare`](Self::prepare),
    /// and stops [`start`](Self::start), as does an error that you pass over.
    ///
    /// ```
    /// use platform_hosting::{Config, Host};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Helpdesk {
    ///     page_size: usize,
    /// }
    ///
    /// let mut host = Host::builder(Config::parse("helpdesk.page_size = 20")?);
    /// assert_eq!(host.section::<Helpdesk>("helpdesk")?.page_size, 20);
    /// # Ok::<_, platform_hosting::StartupFailure>(())
    /// ```
    pub fn section<T: DeserializeOwned + JsonSchema>(
        &mut self,
        name: &str,
    ) -> Result<Section<T>, StartupFailure> {
        self.sections.insert(name.to_owned(), || Decoder::<T>::closed().schema().clone());
        self.config.source().redact(&self.config.secret_markers());
        let section = self.config.checked_section::<T>(name, &mut self.findings);
        section.filter(Section::is_whole).ok_or_else(|| {
            self.findings.mark_incomplete();
            let mut findings = self.findings.clone();
            findings.require_variables();
            findings.into_result().expect_err("a section that cannot be decoded leaves a fault")
        })
    }

    /// The JSON Schema of its configuration file, with every section that it or a module claims. Modules
    /// declare, and nothing else happens.
    pub fn into_json_schema(self) -> Value {
        let sections = self.declare_all().registries.sections;
        schema::of_configuration(sections.iter().map(|(name, schema)| (name.as_str(), schema())))
    }

    /// For a host that only serves stdio, or runs one command. It needs no variable that only HTTP
    /// uses, and refuses to listen or to be mounted.
    pub fn without_http(self) -> Self {
        Self { serves_http: false, ..self }
    }

    /// Adds a module. Modules start in the order they are added.
    pub fn module(mut self, module: impl Module) -> Self {
        self.modules.push(Box::new(module));
        self
    }

    /// Declares a permission.
    #[track_caller]
    pub fn permission(self, name: impl Into<String>, description: impl Into<String>) -> Self {
        let (name, description, at) = (name.into(), description.into(), Location::caller());
        self.declare(move |declare| declare.permission_at(&name, &description, at))
    }

    /// Adds a grant, which is checked, enforced and locked as a configured one is.
    #[track_caller]
    pub fn grant(self, grant: Grant) -> Self {
        let at = Location::caller();
        self.declare(|declare| declare.grant(grant, at))
    }

    /// Adds a `never` rule, likewise.
    #[track_caller]
    pub fn never(self, never: Never) -> Self {
        let at = Location::caller();
        self.declare(|declare| declare.never(never, at))
    }

    /// Adds a source of permission decisions beside the configured grants.
    pub fn permission_provider(self, provider: impl PermissionProvider) -> Self {
        self.declare(|declare| declare.permission_provider(provider))
    }

    /// Adds a way to identify HTTP callers.
    pub fn authenticator(self, authenticator: impl Authenticator) -> Self {
        self.declare(|declare| declare.authenticator(authenticator))
    }

    /// Adds a place for audit records.
    pub fn audit_sink(self, sink: impl AuditSink) -> Self {
        self.declare(|declare| declare.audit_sink(sink))
    }

    /// Adds something that counts or traces what the host does.
    pub fn observer(self, observer: impl Observer) -> Self {
        self.declare(|declare| declare.observer(observer))
    }

    /// Declares anything else that needs no module of its own, such as a route or a health check.
    pub fn declare(mut self, declaration: impl FnOnce(&mut Declare<'_>) + Send + 'static) -> Self {
        self.declarations.push(Box::new(declaration));
        self
    }

    /// Declares and prepares: every check runs, and nothing is opened or written.
    pub async fn prepare(self) -> Result<PreparedHost, StartupFailure> {
        let mut host = self.check().await;
        host.findings = host.findings.into_result()?;
        host.on_success.drain(..).for_each(|publish| publish());
        Ok(host)
    }

    /// Declares, prepares and starts. Nothing listens until [`Host::serve`] or [`Host::bind`].
    pub async fn start(self) -> Result<Host, StartupFailure> {
        self.check().await.start().await
    }

    fn declare_all(self) -> Declared {
        let Self { config, declarations, mut modules, sections, mut findings, serves_http } = self;
        let markers = config.secret_markers();
        config.source().redact(&markers);
        let settings = HostSettings::read(&config, serves_http, &mut findings);

        let mut registries = Registries { sections, ..Registries::default() };
        registries
            .sections
            .insert("host".to_owned(), || Decoder::<HostOptions>::closed().schema().clone());
        registries.routes.extend(health::routes());
        let mut declare = Declare {
            config: &config,
            settings: &settings,
            markers: &markers,
            registries: &mut registries,
            findings: &mut findings,
        };
        let granted = declare.section::<PermissionOptions>("permissions");
        declarations.into_iter().for_each(|declaration| declaration(&mut declare));
        modules.iter_mut().for_each(|module| module.declare(&mut declare));
        Declared { config, settings, markers, registries, granted, modules, findings }
    }

    async fn check(self) -> PreparedHost {
        let Declared {
            config,
            mut settings,
            markers,
            mut registries,
            granted,
            mut modules,
            mut findings,
        } = self.declare_all();
        checks::sections(&config, &registries, &mut findings);
        checks::reach(&settings, &registries, &mut findings);
        checks::public_url(&config, &settings, &registries, &mut findings);

        let is_only_logged = registries.sinks.is_empty();
        let audit = AuditTrail::new(registries.sinks);
        if is_only_logged {
            registries.health_checks.push(health::of_the_log(audit.clone()));
        }

        let permissions = registries.permissions.freeze();
        let issuers = registries
            .authenticators
            .iter()
            .map(|one| Some(one.issuers()).filter(|names| !names.is_empty()));
        let issuers = issuers.collect::<Option<Vec<_>>>().map(|names| names.concat());
        let grants_alone = !registries.has_providers && registries.rules.grants.is_empty();
        let faults_before = findings.fault_count();
        let mut rules = granted.as_ref().map_or_else(Rules::default, |section| {
            grants::resolve(section, &permissions, issuers.as_deref(), &mut findings)
        });
        rules.add(registries.rules, &permissions, &mut findings);
        let rules_are_whole = findings.fault_count() == faults_before
            && !findings.is_incomplete()
            && granted.as_ref().is_some_and(|section| section.is_whole());
        let grants = rules.provider();
        let authorizer = registries.authorizer.provider(grants.clone());
        checks::required_issuers(&registries.required_issuers, issuers.as_deref(), &mut findings);
        // While a key or a grant is faulty, who matches what proves nothing.
        let sound = granted.as_ref().filter(|_| !findings.has_faulty_configuration());
        let unmatched = sound.map(|section| {
            callers::check(section, &registries.authenticators, grants_alone, &mut findings)
        });
        let mut on_success = Vec::new();
        let mut needs = Needs::default();
        let scopes = grants::scopes(&rules, &registries.authenticators);
        let observers = Observers::new(registries.observers);
        let refusals = Refusals::new(audit.clone());
        let sign_ins =
            SignIns::new(registries.sign_ins, scopes.clone(), observers.clone(), refusals.clone());
        let mut prepare = Prepare {
            needs: &mut needs,
            unmatched: unmatched.unwrap_or_default(),
            has_hold_store: registries.hold_store.is_some(),
            has_hold_page: registries.hold_page.is_some(),
            sign_ins: &sign_ins,
            state_key: &settings.state_key,
            host_at: config.source().root().child("host"),
            on_success: &mut on_success,
            permissions: &permissions,
            rules: &rules,
            rules_are_whole,
            authorizer: &authorizer,
            authenticators: &registries.authenticators,
            sole_grants: (granted.is_some() && !registries.has_providers).then_some(&grants),
            markers: &markers,
            findings: &mut findings,
        };
        for module in &mut modules {
            module.prepare(&mut prepare).await;
        }

        if settings.waits_for_calls {
            settings.shutdown_timeout = settings.shutdown_timeout.max(needs.drain);
        }
        let own_url = OwnUrl::of(&settings);
        let page = registries.hold_page.map(|path| Page { host: own_url.clone(), path });
        let hold_store = registries.hold_store.filter(|_| needs.holds);
        PreparedHost {
            modules,
            warnings: findings.warnings(),
            advice: findings.advice(),
            findings,
            on_success,
            authorizer,
            holds: hold_store
                .map(|store| Holds::new(store, audit.clone(), page, &settings.state_key)),
            audit,
            search: registries.reader,
            own_url,
            observers: observers.clone(),
            side_routes: registries.side_routes,
            router: Router::new(
                settings,
                registries.routes,
                registries.authenticators,
                registries.health_checks,
                scopes,
                observers,
                refusals,
            ),
        }
    }
}
