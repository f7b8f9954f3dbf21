//! Where the store is, among the databases that this build has.

use platform_config::{
    FilesRead, Finding,
    diagnostics::{Diagnostic, Location},
};

#[cfg(feature = "postgres")]
use crate::PostgresUrl;

/// A SQLite file or a PostgreSQL database. `Debug` shows no password.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Address {
    /// An absolute path.
    #[cfg(feature = "sqlite")]
    Sqlite(std::path::PathBuf),
    /// A server, or a pooler in front of one.
    #[cfg(feature = "postgres")]
    Postgres(PostgresUrl),
}

impl Address {
    /// Reads `store`, which messages call `setting`. A relative path is taken from `dir`.
    #[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
    pub fn parse(store: &str, dir: &std::path::Path, setting: &str) -> Result<Self, Diagnostic> {
        #[cfg(feature = "postgres")]
        if PostgresUrl::is_meant_by(store) {
            return PostgresUrl::parse(store, setting).map(Self::Postgres);
        }
        // A mistyped URL must not become a file that is named after its password.
        #[cfg(feature = "sqlite")]
        if !store.is_empty()
            && !store.contains(['@', '='])
            && !store.contains("://")
            && store != ":memory:"
            && let Ok(path) = std::path::absolute(resolved(dir).join(store))
        {
            return Ok(Self::Sqlite(path));
        }
        let help = if cfg!(not(feature = "postgres")) {
            "this build has no PostgreSQL; give the path of a SQLite file (with no `@` or `=`), or \"log\""
        } else if cfg!(not(feature = "sqlite")) {
            "this build has no SQLite; give a postgres:// URL, or \"log\""
        } else {
            "give the path of a SQLite file (with no `@` or `=`), a postgres:// URL, or \"log\""
        };
        Err(Diagnostic::new(format!("`{setting}` is not a store")).help(help))
    }

    /// Keeps the programs that the gate starts from it, and from the files that open it.
    pub fn protect(&self, files: &FilesRead) {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => url.protect(files),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => files.protect(path, platform_config::Protection::Secret),
        }
    }

    /// What a check has to say of it. It is written at `at`.
    pub fn findings(&self, at: Location) -> Vec<Finding> {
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

/// A link to the folder of the configuration may be swapped for a reload, and the store must stay.
#[cfg(feature = "sqlite")]
fn resolved(dir: &std::path::Path) -> std::path::PathBuf {
    dir.canonicalize().unwrap_or_else(|_| dir.to_owned())
}
