//! The `[audit]` section.

use std::{sync::Arc, time::Duration};

use platform_hosting::{Finding, HostStartupError, Section, diagnostics::Diagnostic};
use platform_store::Address;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::SigningKey;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Where the audit trail is kept. The same store has held calls, marks, charges, sign-ins and accounts.
///
/// A SQLite file needs no set-up, and must be on a local disk. Replicas on several machines need PostgreSQL, with a
/// database in UTF-8. Add `?sslmode=verify-full` to its URL when it is across a network. `"log"` is not durable,
/// and suits a gate on loopback.
///
/// | In a PostgreSQL URL | Meaning |
/// |---|---|
/// | `sslmode`, `sslcert`, `sslkey` | As for libpq, but `allow` acts as `prefer`. `ssl=true` is `sslmode=require` |
/// | `sslrootcert` | A file of the only authorities to trust, or `system`. It is a fault where plain text is allowed, and so is `verify-ca` without it |
/// | `host`, `hostaddr`, `port`, `dbname`, `user`, `password`, `application_name`, `options` | As for libpq, with one host |
/// | Any other key | A fault if it is about TLS or authentication, and otherwise a warning |
///
/// Variables such as `PGPASSWORD`, and `~/.pgpass`, fill in what the URL leaves out. Each server keeps two
/// connections, two more if it holds calls or has a console, and one for each search there. PgBouncer works at its
/// defaults.
///
/// A server creates the tables that it lacks. If its role may not, give the role the rights below, and run `audit
/// migrate` as the owner of the tables. That grants the matching rights on the other tables.
///
/// | A role for | Needs on `audit_records` |
/// |---|---|
/// | `audit list`, `verify` and `checkpoint` | `SELECT` |
/// | A server | `SELECT`, `INSERT` |
/// | `audit prune`, or a server with `retention` | `SELECT`, `INSERT`, `DELETE` |
/// | `audit adopt` | `SELECT`, `INSERT`, `UPDATE` |
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuditOptions {
    /// A SQLite file, a "postgres://" URL, or "log". The default is "platform-audit.db".
    pub(crate) store: Option<String>,
    /// The private key that seals the trail, such as "${file:audit.key}". `audit keygen` makes one.
    signing_key: Option<String>,
    /// How long records are kept, such as "400d" or "6months". The default is for ever. A server prunes when it
    /// starts, and then at least every hour.
    retention: Option<String>,
}

impl AuditOptions {
    /// Whether a variable in it may be unset. That has been reported, and stops a server.
    pub(crate) fn awaits_a_variable(&self) -> bool {
        let is_unexpanded = |text: &String| text.starts_with("${");
        self.signing_key.iter().chain(&self.retention).any(is_unexpanded)
    }
}

/// `None` is the log.
pub(crate) fn address(
    section: &Section<AuditOptions>,
) -> Result<Option<Address>, HostStartupError> {
    let store = section.store.as_deref().unwrap_or("platform-audit.db");
    if store == "log" {
        return Ok(None);
    }
    let address = Address::parse(store, &section.path(""), "audit.store");
    address.map(Some).map_err(|problem| fault_at(section, "store", problem))
}

pub(crate) fn signing_key(
    section: &Section<AuditOptions>,
) -> Result<Option<Arc<SigningKey>>, HostStartupError> {
    let Some(text) = &section.signing_key else { return Ok(None) };
    let key = SigningKey::from_pem(text).map_err(|why| {
        let problem = Diagnostic::new(format!("`audit.signing_key` cannot sign: {why}"))
            .help("write \"${file:audit.key}\", and make that file with `platform audit keygen audit.key`");
        fault_at(section, "signing_key", problem)
    })?;
    Ok(Some(Arc::new(key)))
}

pub(crate) fn retention(
    section: &Section<AuditOptions>,
) -> Result<Option<Duration>, HostStartupError> {
    let Some(text) = &section.retention else { return Ok(None) };
    if text.split(|character: char| !character.is_alphabetic()).any(|unit| unit == "m") {
        let problem = Diagnostic::new("in `audit.retention`, `m` could mean months or minutes")
            .help("write the unit out, such as \"6months\", or write days, such as \"180d\"");
        return Err(fault_at(section, "retention", problem));
    }
    match humantime::parse_duration(text) {
        Ok(retention) if retention >= Duration::from_secs(1) => Ok(Some(retention)),
        _ => {
            let problem =
                Diagnostic::new("`audit.retention` is not a duration of a second or more")
                    .help("write it like \"400d\", or remove it to keep records for ever");
            Err(fault_at(section, "retention", problem))
        }
    }
}

pub(crate) fn doubt_about_retention(section: &Section<AuditOptions>) -> Option<Finding> {
    retention(section).ok()?.filter(|retention| *retention < DAY)?;
    let short = Diagnostic::new("`audit.retention` drops records that are less than a day old")
        .at(section.location().child("retention"))
        .help("write days, such as \"400d\"");
    Some(Finding::warning("short_retention", short))
}

/// For the keys that mean nothing while records go to the log.
pub(crate) fn faults_without_a_store(section: &Section<AuditOptions>) -> Vec<HostStartupError> {
    let mut faults = Vec::new();
    for (key, value) in [("signing_key", &section.signing_key), ("retention", &section.retention)] {
        if value.is_some() {
            let problem =
                Diagnostic::new(format!("`audit.{key}` needs a store, and that is \"log\""))
                    .help("set `store` to a SQLite file or a postgres:// URL");
            faults.push(fault_at(section, key, problem));
        }
    }
    faults
}

pub(crate) fn fault_at(
    section: &Section<AuditOptions>,
    key: &str,
    problem: Diagnostic,
) -> HostStartupError {
    HostStartupError::invalid_configuration(problem.at(section.location().child(key)))
}
