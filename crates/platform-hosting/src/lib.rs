#![doc = include_str!("../README.md")]

mod audit;
mod authenticator;
mod declared;
mod entry;
mod generation;
mod grants;
mod guarded;
pub mod hold;
mod host;
mod known_callers;
mod lazy_timeout;
mod logging;
pub mod memory;
mod module;
pub mod notice;
pub mod observe;
mod options;
mod own_url;
mod reload;
mod remembering;
mod rule_parts;
mod rules;
mod services;
pub mod sign_in;
mod slots;
pub mod state;
mod state_key;
pub mod suspension;
mod tenancy;
mod tls;
mod urls;
pub mod web;
mod written;

pub use audit::{
    AuditBacklog, AuditCounter, AuditError, AuditOutcome, AuditQuery, AuditReader, AuditRecord,
    AuditSearch, AuditSink, AuditTally, AuditTrail, MemorySink,
};
pub use authenticator::{AuthenticationError, AuthenticationRequest, Authenticator};
pub use guarded::guarded_within;
pub use host::{Host, HostBuilder, ListeningHost, PreparedHost, Stopping};
pub use known_callers::{KeyLimit, KnownCallers};
pub use lazy_timeout::{TooLate, lazy_timeout};
pub use logging::{LogPermit, LogThrottle, init_logging_for};
pub use module::{Declarations, Declare, Drain, Module, Prepare, Start, Stop, restart_required};
pub use own_url::PageLink;
pub use platform_config::{
    Config, FilesRead, Finding, HostStartupError, LogFormat, Protection, SecretMarkers, Section,
    Severity, StartupFailure, ValueShape, diagnostics, report_of,
};
pub use platform_permissions::{self as permissions, BoxError, Principal};
pub use reload::{Reloaded, Reloader};
pub use rules::Rules;
pub use slots::{Slot, Slots};
pub use state_key::StateKey;
pub use tenancy::Tenancy;
pub use written::Written;
