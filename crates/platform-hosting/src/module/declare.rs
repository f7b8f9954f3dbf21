use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    path::Path,
    sync::Arc,
};

use http::{Request, Response};
use platform_config::Findings;
use platform_permissions::{
    Authorizer, Grant, Never, Permission, PermissionCatalogueBuilder, PermissionProvider,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    AuditReader, AuditSearch, AuditSink, Authenticator, BoxError, Config, Finding,
    HostStartupError, Principal, Rules, SecretMarkers, Section, Written,
    audit::DynSink,
    authenticator::DynAuthenticator,
    diagnostics::{Decoder, Diagnostic, Location},
    health::HealthCheck,
    hold::{DeclaredStore, HoldStore},
    host::SideRoute,
    observe::Observer,
    options::HostSettings,
    sign_in::{DynSignIn, SignIn},
    web::{Body, Site, router::Route},
};

pub(crate) type SchemaOf = fn() -> serde_json::Value;

/// What modules have contributed so far.
#[derive(Default)]
pub(crate) struct Registries {
    pub(crate) permissions: PermissionCatalogueBuilder,
    /// The name, the description and the subject of each.
    pub(crate) shared_permissions: BTreeSet<[String; 3]>,
    pub(crate) authorizer: Authorizer,
    pub(crate) has_providers: bool,
    /// Those from code.
    pub(crate) rules: Rules,
    pub(crate) authenticators: Vec<Box<dyn DynAuthenticator>>,
    pub(crate) sinks: Vec<Box<dyn DynSink>>,
    pub(crate) reader: Option<AuditSearch>,
    pub(crate) hold_store: Option<DeclaredStore>,
    pub(crate) hold_page: Option<String>,
    pub(crate) sign_ins: Vec<Box<dyn DynSignIn>>,
    pub(crate) observers: Vec<Box<dyn Observer>>,
    pub(crate) routes: BTreeMap<String, Route>,
    pub(crate) side_routes: Vec<SideRoute>,
    pub(crate) health_checks: Vec<HealthCheck>,
    /// Those that are claimed, each with the way to its schema.
    pub(crate) sections: BTreeMap<String, SchemaOf>,
    pub(crate) required_issuers: Vec<(String, Location)>,
}

/// The first phase: contribute to the registries, which freeze when it ends.
pub struct Declare<'a> {
    pub(crate) config: &'a Config,
    pub(crate) settings: &'a HostSettings,
    pub(crate) markers: &'a SecretMarkers,
    pub(crate) registries: &'a mut Registries,
    pub(crate) findings: &'a mut Findings,
}

impl Declare<'_> {
    /// Claims and decodes a section of the configuration. An absent one reads as empty.
    ///
    /// What is wrong with it is reported for you; `None` means that nothing usable was left. A key that
    /// `T` lacks is a fault at any depth.
    pub fn section<T: DeserializeOwned + JsonSchema>(&mut self, name: &str) -> Option<Section<T>> {
        let schema: SchemaOf = || Decoder::<T>::closed().schema().clone();
        if self.registries.sections.insert(name.to_owned(), schema).is_some() {
            self.claimed_twice(&format!("section `[{name}]`"));
        }
        self.config.checked_section(name, self.findings)
    }

    /// Declares a permission.
    #[track_caller]
    pub fn permission(&mut self, name: &str, description: &str) {
        self.permission_at(name, description, Location::caller());
    }

    /// Declares a permission that is written in a file.
    pub fn permission_at(&mut self, name: &str, description: &str, at: Location) {
        let fault = match Permission::new(name) {
            Err(invalid) => {
                HostStartupError::invalid_configuration(Diagnostic::new(invalid.to_string()).at(at))
            }
            Ok(permission) => {
                match self.registries.permissions.declare(permission, description, at.file()) {
                    Ok(()) => return,
                    Err(clash) => HostStartupError::duplicate_permission(
                        name,
                        Diagnostic::new(clash.to_string()).at(at).help(
                            "keep one: any tool may use a permission that another source declares",
                        ),
                    ),
                }
            }
        };
        self.fault(fault);
    }

    /// Declares a permission that several files may declare, if all do so in the same words and for
    /// the same `subject`, such as one API. Any other second declaration is still a fault.
    pub fn shared_permission_at(
        &mut self,
        name: &str,
        description: &str,
        subject: &str,
        at: Location,
    ) {
        let declaration = [name, description, subject].map(str::to_owned);
        if self.registries.shared_permissions.insert(declaration) {
            self.permission_at(name, description, at);
        }
    }

    /// Adds a grant, which is checked, enforced and locked as a configured one is.
    pub fn grant(&mut self, grant: Grant, at: Location) {
        self.registries.rules.grants.push(Written::new(grant, at));
    }

    /// Adds a `never` rule, likewise.
    pub fn never(&mut self, never: Never, at: Location) {
        self.registries.rules.never.push(Written::new(never, at));
    }

    /// Adds a source of permission decisions beside the configured grants.
    pub fn permission_provider(&mut self, provider: impl PermissionProvider) {
        self.registries.authorizer =
            std::mem::take(&mut self.registries.authorizer).provider(provider);
        self.registries.has_providers = true;
    }

    /// Adds a way to identify HTTP callers. With any at all, nobody is anonymous.
    pub fn authenticator(&mut self, authenticator: impl Authenticator) {
        self.registries.authenticators.push(Box::new(authenticator));
    }

    /// Adds a place for audit records. A record counts as stored once every sink has it.
    pub fn audit_sink(&mut self, sink: impl AuditSink) {
        self.registries.sinks.push(Box::new(sink));
    }

    /// Adds the way to search the trail. There is one at most.
    pub fn audit_reader(&mut self, reader: impl AuditReader) {
        if self.registries.reader.replace(AuditSearch(Arc::new(reader))).is_some() {
            self.claimed_twice("reading the audit trail");
        }
    }

    /// Adds an [audit sink](Self::audit_sink) that also keeps held calls. There is one at most.
    pub fn hold_store(&mut self, store: impl HoldStore) {
        let declared = DeclaredStore::among(&mut self.registries.sinks, store);
        if self.registries.hold_store.replace(declared).is_some() {
            self.claimed_twice("keeping held calls");
        }
    }

    /// Says where a person decides a held call: at this path of the host, or this URL, followed by the
    /// hold's id. So it ends in `/` or `=`. If several are declared, the first counts.
    pub fn hold_page(&mut self, path_or_url: &str) {
        self.registries.hold_page.get_or_insert_with(|| path_or_url.to_owned());
    }

    /// Adds a way for people to sign in to pages. There is one of each type at most.
    pub fn sign_in(&mut self, way: impl SignIn) {
        if self.registries.sign_ins.iter().any(|other| other.kind() == way.kind()) {
            self.claimed_twice(&format!("signing in with `{}`", way.kind()));
        }
        self.registries.sign_ins.push(Box::new(way));
    }

    /// Adds something that counts or traces what the host does.
    pub fn observer(&mut self, observer: impl Observer) {
        self.registries.observers.push(Box::new(observer));
    }

    /// Adds a check to `/health/ready`. Its error goes to the log, and not to whoever asks.
    pub fn health_check<F>(&mut self, name: &str, check: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let check = Box::new(move || Box::pin(check()) as _);
        self.registries.health_checks.push(HealthCheck { name: name.to_owned(), check });
    }

    /// Serves exactly this path, for every method, to anyone.
    pub fn public_route<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.add_route(path, Route::Public(Arc::new(move |request| Box::pin(handler(request)))));
    }

    /// Serves exactly this path to authenticated callers. The handler gets the request with its
    /// body unread and its `Authorization` header removed.
    pub fn protected_route<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Principal, Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let handler = Arc::new(move |caller, request| Box::pin(handler(caller, request)) as _);
        self.add_route(path, Route::Protected(handler));
    }

    /// Serves this path and all below it to browsers, and leaves signing in to the handler. No CORS
    /// header is sent, and a request that may change something must come from the host's own origin.
    pub fn pages<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Site, Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let handler = Arc::new(move |site, request| Box::pin(handler(site, request)) as _);
        self.add_route(path, Route::Pages(handler));
    }

    /// Serves exactly this path to anyone, on a listener of its own whose address is written at `at`.
    /// That is opened only when the host serves HTTP, by itself or mounted.
    pub fn side_route<F>(
        &mut self,
        address: SocketAddr,
        at: Location,
        path: &str,
        handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let handler = Arc::new(move |request| Box::pin(handler(request)) as _);
        self.registries.side_routes.push(SideRoute { address, at, path: path.to_owned(), handler });
    }

    fn add_route(&mut self, path: &str, route: Route) {
        if self.registries.routes.insert(path.to_owned(), route).is_some() {
            self.claimed_twice(&format!("route `{path}`"));
        }
    }

    fn claimed_twice(&mut self, what: &str) {
        let clash =
            Diagnostic::new(format!("{what} is claimed twice")).help("add each module once");
        self.fault(HostStartupError::invalid_configuration(clash));
    }

    /// Expands `${NAME}` and `${file:PATH}` in text from a manifest. A path is relative to the file
    /// of `at`. Each value passes through `insert` with the name of its variable. That is
    /// `file:PATH` for a file, which counts as a secret, and empty for the `${` that `$${` stands for.
    ///
    /// `None` means that it was reported: an unset variable is a warning to `check` and a fault
    /// to `start`.
    pub fn expand(
        &mut self,
        text: &str,
        at: &Location,
        insert: impl FnMut(&str, &str) -> String,
    ) -> Option<String> {
        self.config.expand(text, at, insert, self.findings)
    }

    /// Reads a secret from a file that a manifest names at `at`, as `${file:PATH}` would.
    pub fn secret_file(&mut self, path: &Path, at: &Location) -> Option<String> {
        self.config.secret_file(path, at, self.findings)
    }

    /// Lets the variables in the value at `at` stay unset, unless a module
    /// [needs](crate::Prepare::need_variables) them. That value must not be used otherwise.
    pub fn variables_on_demand(&mut self, at: Location) {
        self.findings.variables_on_demand(at);
    }

    /// False for a host that is built [without HTTP](crate::HostBuilder::without_http).
    pub fn serves_http(&self) -> bool {
        self.settings.serves_http
    }

    /// Fails startup unless some authenticator's callers can come from the issuer named at `at`.
    pub fn require_issuer(&mut self, name: &str, at: Location) {
        self.registries.required_issuers.push((name.to_owned(), at));
    }

    /// `[host] public_url`, with no trailing slash.
    pub fn public_url(&self) -> Option<&str> {
        self.settings.public_url.as_deref()
    }

    /// The built-in markers and the configured ones.
    pub fn secret_markers(&self) -> &SecretMarkers {
        self.markers
    }

    /// Fails startup, once every other check has run too.
    pub fn fault(&mut self, fault: HostStartupError) {
        self.findings.fault(fault);
    }

    /// Fails startup because a source of declarations is unreadable. Grants and exposed names that
    /// then match nothing are not reported, since they would bury the cause.
    pub fn unreadable(&mut self, fault: HostStartupError) {
        self.findings.mark_incomplete();
        self.findings.fault(fault);
    }

    /// Says that a fault which is reported elsewhere keeps this tool from being what its author
    /// wrote, so that it is not also compared with the lock file.
    pub fn tool_is_incomplete(&mut self, tool: &str) {
        self.findings.mark_faulty(tool);
    }

    /// Reports a fault, a warning or advice under a code of the module's own.
    pub fn report(&mut self, finding: Finding) {
        self.findings.report(finding);
    }
}
