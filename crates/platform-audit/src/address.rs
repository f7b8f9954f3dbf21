//! Where the store is, among the databases that this build has.

use platform_hosting::{Finding, HostStartupError, Section, diagnostics::Diagnostic};
#[cfg(feature = "postgres")]
use platform_postgres_url::PostgresUrl;

use crate::options::{AuditOptions, fault_at};

/// It has no `Debug`, since a URL holds a password.
#[derive(Clone)]
pub(crate) enum Address {
    #[cfg(feature = "sqlite")]
    Sqlite(std::path::PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(PostgresUrl),
}

impl Address {
    /// `None` is the log.
    pub(crate) fn read(section: &Section<AuditOptions>) -> Result<Option<Self>, HostStartupError> {
        let store = section.store.as_deref().unwrap_or("platform-audit.db");
        if store == "log" {
            return Ok(None);
        }
        let fault = |problem| fault_at(section, "store", problem);
        #[cfg(feature = "postgres")]
        if PostgresUrl::is_meant_by(store) {
            let url = PostgresUrl::parse(store, "audit.store").map_err(fault)?;
            return Ok(Some(Self::Postgres(url)));
        }
        // A mistyped URL must not become a file that is named after its password.
        #[cfg(feature = "sqlite")]
        if !store.is_empty()
            && !store.contains(['@', '='])
            && !store.contains("://")
            && store != ":memory:"
            && let Ok(path) = std::path::absolute(section.path(store))
        {
            return Ok(Some(Self::Sqlite(path)));
        }
        let help = if cfg!(not(feature = "postgres")) {
            "this build has no PostgreSQL; give the path of a SQLite file (with no `@` or `=`), or \"log\""
        } else if cfg!(not(feature = "sqlite")) {
            "this build has no SQLite; give a postgres:// URL, or \"log\""
        } else {
            "give the path of a SQLite file (with no `@` or `=`), a postgres:// URL, or \"log\""
        };
        Err(fault(Diagnostic::new("`audit.store` is not a store").help(help)))
    }

    pub(crate) fn advice(&self, section: &Section<AuditOptions>) -> Vec<Finding> {
        let at = section.location().child("store");
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => url.findings(&at),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => {
                if path.parent().is_none_or(|folder| folder.is_dir()) {
                    return Vec::new();
                }
                let missing =
                    Diagnostic::new("the folder of `audit.store` does not exist on this machine")
                        .help("make it before serving: only the file is created");
                vec![Finding::advice("missing_path", missing.at(at))]
            }
        }
    }
}
