//! The `[audit]` section.

use std::path::PathBuf;

use platform_hosting::{HostStartupError, Section, diagnostics::Diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

/// Where the audit trail is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuditOptions {
    /// A SQLite file, a "postgres://" URL, or "log". The default is "platform-audit.db".
    store: Option<String>,
}

/// It has no `Debug`, since a URL holds a password.
#[derive(Clone)]
pub(crate) enum Address {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Address {
    /// `None` is the log.
    pub(crate) fn read(section: &Section<AuditOptions>) -> Result<Option<Self>, HostStartupError> {
        let store = section.store.as_deref().unwrap_or("platform-audit.db");
        if store == "log" {
            return Ok(None);
        }
        if store.starts_with("postgres://") || store.starts_with("postgresql://") {
            return Ok(Some(Self::Postgres(store.to_owned())));
        }
        // A mistyped URL must not become a file that is named after its password.
        let plausible = !store.is_empty()
            && !store.contains(['@', '='])
            && !store.contains("://")
            && store != ":memory:";
        match std::path::absolute(section.path(store)) {
            Ok(path) if plausible => Ok(Some(Self::Sqlite(path))),
            _ => Err(HostStartupError::invalid_configuration(
                Diagnostic::new("`audit.store` is not a store")
                    .at(section.location().child("store"))
                    .help("give the path of a SQLite file (with no `@` or `=`), a postgres:// URL, or \"log\""),
            )),
        }
    }
}
