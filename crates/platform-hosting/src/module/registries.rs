//! What modules contribute.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use platform_permissions::{Authorizer, PermissionCatalogueBuilder};

use crate::{
    AuditSearch, Rules,
    audit::DynSink,
    authenticator::DynAuthenticator,
    diagnostics::Location,
    hold::DeclaredStore,
    memory::DynLedger,
    notice::Subscriber,
    observe::Observer,
    sign_in::DynSignIn,
    state::DynStateStore,
    web::{Route, SideRoute, health::HealthCheck},
};

pub(crate) type SchemaOf = fn() -> serde_json::Value;

/// What is declared anew for each generation.
#[derive(Default)]
pub(crate) struct Registries {
    pub(crate) permissions: PermissionCatalogueBuilder,
    /// The name, the description and the subject of each.
    pub(crate) shared_permissions: BTreeSet<[String; 3]>,
    pub(crate) authorizer: Authorizer,
    pub(crate) has_providers: bool,
    /// Those from code.
    pub(crate) rules: Rules,
    pub(crate) authenticators: Vec<Arc<dyn DynAuthenticator>>,
    pub(crate) hold_page: Option<String>,
    pub(crate) accounts_page: Option<String>,
    pub(crate) record_page: Option<String>,
    pub(crate) subscribers: Vec<Arc<dyn Subscriber>>,
    pub(crate) sign_ins: Vec<Arc<dyn DynSignIn>>,
    pub(crate) routes: BTreeMap<String, Route>,
    pub(crate) health_checks: Vec<HealthCheck>,
    /// Those that are claimed, each with the way to its schema.
    pub(crate) sections: BTreeMap<String, SchemaOf>,
    pub(crate) required_issuers: Vec<(String, Location)>,
}

/// What is declared once, and belongs to the process.
#[derive(Default)]
pub(crate) struct ProcessRegistries {
    pub(crate) sinks: Vec<Box<dyn DynSink>>,
    pub(crate) reader: Option<AuditSearch>,
    pub(crate) hold_store: Option<DeclaredStore>,
    pub(crate) ledger: Option<Arc<dyn DynLedger>>,
    pub(crate) state_store: Option<Arc<dyn DynStateStore>>,
    pub(crate) observers: Vec<Box<dyn Observer>>,
    pub(crate) side_routes: Vec<SideRoute>,
}
