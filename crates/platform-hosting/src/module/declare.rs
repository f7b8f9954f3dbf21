use std::{net::SocketAddr, path::Path, sync::Arc};

use http::{Request, Response};
use platform_config::{FilesRead, Findings};
use platform_permissions::{
    Authorizer, Budget, Flow, Grant, Never, Permission, PermissionProvider,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{ProcessRegistries, Registries, SchemaOf, changed_keys, restart_required};
use crate::{
    AuditReader, AuditSearch, AuditSink, Authenticator, BoxError, Config, Finding,
    HostStartupError, Principal, SecretMarkers, Section, Written,
    diagnostics::{Decoder, Diagnostic, Location},
    hold::{DeclaredStore, HoldStore},
    memory::Ledger,
    notice::Subscriber,
    observe::Observer,
    options::HostSettings,
    sign_in::{DynSignIn, SignIn},
    state::StateStore,
    web::{Body, HealthCheck, Route, SideRoute, Site},
};

/// The first phase: contribute to the registries, which freeze when it ends.
///
/// Sinks, the reader, the stores, observers and side routes belong to the process. So
/// only what has no [successor](crate::Module::successor) may declare one.
pub struct Declare<'a> {
    pub(crate) config: &'a Config,
    pub(crate) settings: &'a HostSettings,
    pub(crate) markers: &'a SecretMarkers,
    pub(crate) registries: &'a mut Registries,
    /// `None` at a reload.
    pub(crate) of_process: Option<&'a mut ProcessRegistries>,
    pub(crate) findings: &'a mut Findings,
    /// Set while what is declared is to stand in later generations too.
    pub(crate) recording: Option<Declarations>,
}

/// What was [declared once](Declare::once), for later generations.
#[derive(Clone, Default)]
pub struct Declarations(Vec<Declaration>);

type Declaration = Arc<dyn Fn(&mut Declare<'_>) + Send + Sync>;

impl Declarations {
    /// Declares it all again. A section that it claimed must not have changed, or the reload is
    /// refused with `restart_required`.
    pub fn repeat(&self, declare: &mut Declare<'_>) {
        for declaration in &self.0 {
            declaration(declare);
        }
    }

    /// Adds the handler of a path that is reserved.
    pub(crate) fn fill_route(&mut self, path: String, route: Route) {
        self.0.push(Arc::new(move |declare| {
            declare.registries.routes.insert(path.clone(), route.clone());
        }));
    }

    /// Refuses a reload at which this section is no longer as `config` has it.
    pub(crate) fn freeze_section(&mut self, name: &str, config: &Config) {
        let (name, before) = (name.to_owned(), config.values_of(name));
        self.0.push(Arc::new(move |declare| {
            let at = declare.config.source().root().child(&name);
            for key in changed_keys(&before, &declare.config.values_of(&name), at) {
                declare.findings.certain_fault(restart_required(key));
            }
        }));
    }
}

impl std::fmt::Debug for Declarations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Declarations").finish_non_exhaustive()
    }
}

impl Declare<'_> {
    /// For a module that has a successor, and a part that cannot run again: it runs that part, and
    /// gives what the successor must [repeat](Declarations::repeat) in its place.
    pub fn once(&mut self, part: impl FnOnce(&mut Self)) -> Declarations {
        let outer = self.recording.replace(Declarations::default());
        part(self);
        let recorded = std::mem::replace(&mut self.recording, outer).unwrap_or_default();
        if let Some(outer) = &mut self.recording {
            outer.0.extend_from_slice(&recorded.0);
        }
        recorded
    }

    fn contribute(&mut self, declaration: impl Fn(&mut Declare<'_>) + Send + Sync + 'static) {
        declaration(self);
        if let Some(recording) = &mut self.recording {
            recording.0.push(Arc::new(declaration));
        }
    }

    /// `None` is reported.
    fn of_process(&mut self, what: &str) -> Option<&mut ProcessRegistries> {
        if self.recording.is_none() || self.of_process.is_none() {
            let misplaced = Diagnostic::new(format!("{what} lasts as long as the process, and is declared by a part that a reload replaces"))
                .help("declare it on the host, or in a module that has no `successor`");
            self.fault(HostStartupError::invalid_configuration(misplaced));
            return None;
        }
        self.of_process.as_deref_mut()
    }

    /// Claims and decodes a section of the configuration. An absent one reads as empty.
    ///
    /// What is wrong with it is reported for you; `None` means that nothing usable was left. A key that
    /// `T` lacks is a fault at any depth.
    pub fn section<T: DeserializeOwned + JsonSchema>(&mut self, name: &str) -> Option<Section<T>> {
        self.claim(name, || Decoder::<T>::closed().schema().clone());
        self.config.checked_section(name, self.findings)
    }

    /// A section as it stands in the file, with no variable expanded.
    pub fn written(&self, section: &str) -> Option<&serde_json::Value> {
        self.config.written_section(section)
    }

    pub(crate) fn claim(&mut self, section: &str, schema: SchemaOf) {
        let name = section.to_owned();
        self.contribute(move |declare| {
            if declare.registries.sections.insert(name.clone(), schema).is_some() {
                declare.claimed_twice(&format!("section `[{name}]`"));
            }
        });
        if let Some(recording) = &mut self.recording {
            recording.freeze_section(section, self.config);
        }
    }

    /// Declares a permission.
    #[track_caller]
    pub fn permission(&mut self, name: &str, description: &str) {
        self.permission_at(name, description, Location::caller());
    }

    /// Declares a permission that is written in a file.
    pub fn permission_at(&mut self, name: &str, description: &str, at: Location) {
        let (name, description) = (name.to_owned(), description.to_owned());
        self.contribute(move |declare| declare.add_permission(&name, &description, at.clone()));
    }

    fn add_permission(&mut self, name: &str, description: &str, at: Location) {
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
        self.contribute(move |declare| {
            if declare.registries.shared_permissions.insert(declaration.clone()) {
                let [name, description, _] = &declaration;
                declare.add_permission(name, description, at.clone());
            }
        });
    }

    /// Adds a grant, which is checked, enforced and locked as a configured one is.
    pub fn grant(&mut self, grant: Grant, at: Location) {
        let grant = Written::new(grant, at);
        self.contribute(move |declare| declare.registries.rules.grants.push(grant.clone()));
    }

    /// Adds a `never` rule, likewise.
    pub fn never(&mut self, never: Never, at: Location) {
        let never = Written::new(never, at);
        self.contribute(move |declare| declare.registries.rules.never.push(never.clone()));
    }

    /// Declares a label, for tools to read and write. Several sources may declare the same one.
    pub fn label(&mut self, name: &str, meaning: &str, at: Location) {
        if Permission::new(name).is_err() {
            let invalid = Diagnostic::new(format!("`{name}` cannot be the name of a label"))
                .at(at)
                .help("use only letters, digits, `_`, `.` and `-`");
            return self.fault(HostStartupError::invalid_configuration(invalid));
        }
        let (name, meaning) = (name.to_owned(), meaning.to_owned());
        self.contribute(move |declare| {
            declare
                .registries
                .rules
                .labels
                .entry(name.clone())
                .or_default()
                .insert(meaning.clone());
        });
    }

    /// Adds a flow rule, which is checked, enforced and locked as a configured one is.
    pub fn flow(&mut self, flow: Flow, at: Location) {
        let flow = Written::new(flow, at);
        self.contribute(move |declare| declare.registries.rules.flows.push(flow.clone()));
    }

    /// Adds a budget, likewise.
    pub fn budget(&mut self, budget: Budget, at: Location) {
        let budget = Written::new(budget, at);
        self.contribute(move |declare| declare.registries.rules.budgets.push(budget.clone()));
    }

    /// Adds a source of permission decisions beside the configured grants.
    pub fn permission_provider(&mut self, provider: impl PermissionProvider) {
        let added = Authorizer::new().provider(provider);
        self.contribute(move |Declare { registries, .. }| {
            registries.authorizer = std::mem::take(&mut registries.authorizer).and(&added);
            registries.has_providers = true;
        });
    }

    /// Adds a way to identify HTTP callers. With any at all, nobody is anonymous.
    pub fn authenticator(&mut self, authenticator: impl Authenticator) {
        let authenticator = Arc::new(authenticator);
        self.contribute(move |declare| {
            declare.registries.authenticators.push(authenticator.clone())
        });
    }

    /// Adds a place for audit records. A record counts as stored once every sink has it.
    pub fn audit_sink(&mut self, sink: impl AuditSink) {
        let Some(process) = self.of_process("an audit sink") else { return };
        process.sinks.push(Box::new(sink));
    }

    /// Adds the way to search the trail. There is one at most.
    pub fn audit_reader(&mut self, reader: impl AuditReader) {
        let Some(process) = self.of_process("a reader of the trail") else { return };
        if process.reader.replace(AuditSearch(Arc::new(reader))).is_some() {
            self.claimed_twice("reading the audit trail");
        }
    }

    /// Adds an [audit sink](Self::audit_sink) that also keeps held calls. There is one at most.
    pub fn hold_store(&mut self, store: impl HoldStore) {
        let Some(process) = self.of_process("a store of held calls") else { return };
        let declared = DeclaredStore::among(&mut process.sinks, store);
        if process.hold_store.replace(declared).is_some() {
            self.claimed_twice("keeping held calls");
        }
    }

    /// Adds the store of marks and charges, beside that of [held calls](Self::hold_store). There is one at most.
    pub fn ledger(&mut self, ledger: impl Ledger) {
        let Some(process) = self.of_process("a ledger") else { return };
        if process.ledger.replace(Arc::new(ledger)).is_some() {
            self.claimed_twice("keeping marks and charges");
        }
    }

    /// Says where a person decides a held call: at this path of the host, or this URL, followed by the
    /// hold's id. So it ends in `/` or `=`. If several are declared, the first counts.
    pub fn hold_page(&mut self, path_or_url: &str) {
        let page = path_or_url.to_owned();
        self.contribute(move |declare| {
            declare.registries.hold_page.get_or_insert_with(|| page.clone());
        });
    }

    /// Says where a person reads the records of one action: likewise, followed by their correlation.
    pub fn record_page(&mut self, path_or_url: &str) {
        let page = path_or_url.to_owned();
        self.contribute(move |declare| {
            declare.registries.record_page.get_or_insert_with(|| page.clone());
        });
    }

    /// Adds something that is told of events. Its module must also say that it [will notify](crate::Prepare::will_notify).
    pub fn subscriber(&mut self, subscriber: impl Subscriber) {
        let subscriber = Arc::new(subscriber);
        self.contribute(move |declare| declare.registries.subscribers.push(subscriber.clone()));
    }

    /// Adds the store of sign-ins, accounts, suspensions and notices. There is one at most.
    pub fn state_store(&mut self, store: impl StateStore) {
        let Some(process) = self.of_process("a store of state") else { return };
        if process.state_store.replace(Arc::new(store)).is_some() {
            self.claimed_twice("keeping state");
        }
    }

    /// Says where a person connects their accounts: at this path of the host, or this URL. If several
    /// are declared, the first counts.
    pub fn accounts_page(&mut self, path_or_url: &str) {
        let page = path_or_url.to_owned();
        self.contribute(move |declare| {
            declare.registries.accounts_page.get_or_insert_with(|| page.clone());
        });
    }

    /// Adds a way for people to sign in to pages. There is one of each type at most.
    pub fn sign_in(&mut self, way: impl SignIn) {
        let way = Arc::new(way);
        self.contribute(move |declare| {
            if declare.registries.sign_ins.iter().any(|other| other.kind() == way.kind()) {
                declare.claimed_twice(&format!("signing in with `{}`", way.kind()));
            }
            declare.registries.sign_ins.push(way.clone());
        });
    }

    /// Adds something that counts or traces what the host does.
    pub fn observer(&mut self, observer: impl Observer) {
        let Some(process) = self.of_process("an observer") else { return };
        process.observers.push(Box::new(observer));
    }

    /// Adds a check to `/health/ready`. Its error goes to the log, and not to whoever asks.
    pub fn health_check<F>(&mut self, name: &str, check: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let check = Arc::new(move || Box::pin(check()) as _);
        let check = HealthCheck { name: name.to_owned(), check };
        self.contribute(move |declare| declare.registries.health_checks.push(check.clone()));
    }

    /// Serves exactly this path, for every method, to anyone.
    pub fn public_route<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.add_route(path, Route::public(handler));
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
        self.add_route(path, Route::protected(false, handler));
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
        self.add_route(path, Route::pages(handler));
    }

    /// Claims a path for a handler that cannot be built before the module starts, and is then given to
    /// [`Start::protected_route`](crate::Start::protected_route) or one of its like.
    pub fn reserve_route(&mut self, path: &str) {
        self.add_route(path, Route::Reserved);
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
        let Some(process) = self.of_process("a side route") else { return };
        process.side_routes.push(SideRoute { address, at, path: path.to_owned(), handler });
    }

    fn add_route(&mut self, path: &str, route: Route) {
        let path = path.to_owned();
        self.contribute(move |declare| {
            if declare.registries.routes.insert(path.clone(), route.clone()).is_some() {
                declare.claimed_twice(&format!("route `{path}`"));
            }
        });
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

    /// Where to note each file before reading it, so that a host which watches its files sees it change.
    /// Those that variables and [`secret_file`](Self::secret_file) name are noted for you.
    #[doc(hidden)]
    pub fn files_read(&self) -> &FilesRead {
        self.config.files_read()
    }

    /// Lets the variables in the value at `at` stay unset, unless a module
    /// [needs](crate::Prepare::need_variables) them. That value must not be used otherwise.
    pub fn variables_on_demand(&mut self, at: Location) {
        self.findings.variables_on_demand(at);
    }

    /// False for a host that is built [without HTTP](crate::HostBuilder::without_http).
    #[doc(hidden)]
    pub fn serves_http(&self) -> bool {
        self.settings.serves_http
    }

    /// Fails startup unless some authenticator's callers can come from the issuer named at `at`.
    pub fn require_issuer(&mut self, name: &str, at: Location) {
        let required = (name.to_owned(), at);
        self.contribute(move |declare| declare.registries.required_issuers.push(required.clone()));
    }

    /// `[host] public_url`, with no trailing slash.
    pub fn public_url(&self) -> Option<&str> {
        self.settings.public_url.as_deref()
    }

    /// `[host] allowed_hosts`, in lower case.
    pub fn allowed_hosts(&self) -> &[String] {
        &self.settings.allowed_hosts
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
