#![doc = include_str!("../README.md")]

mod audit;
mod authenticator;
mod declared;
mod grants;
mod guarded;
mod health;
pub mod hold;
mod host;
mod logging;
mod module;
pub mod observe;
mod options;
mod rules;
pub mod sign_in;
mod slots;
mod startup;
mod state_key;
mod tenancy;
pub mod web;

pub use audit::{
    AuditBacklog, AuditError, AuditOutcome, AuditQuery, AuditReader, AuditRecord, AuditSearch,
    AuditSink, AuditTrail, MemorySink,
};
pub use authenticator::{AuthenticationError, AuthenticationRequest, Authenticator};
pub use host::{Host, ListeningHost, Stopping};
pub use logging::{LogPermit, LogThrottle, init_logging_for};
pub use module::{Declare, Drain, Module, Prepare, Start, Stop};
pub use platform_config::{
    Config, Finding, HostStartupError, LogFormat, SecretMarkers, Section, Severity, StartupFailure,
    ValueShape, diagnostics, report_of,
};
pub use platform_permissions::{self as permissions, BoxError, Principal};
pub use rules::{Rules, Written};
pub use slots::{Slot, Slots};
pub use startup::{HostBuilder, PreparedHost};
pub use state_key::StateKey;
pub use tenancy::Tenancy;
