//! Tables and columns that are added to a store, each under a name and a version of its own.

use crate::{Connection, StoreError, Transaction, sql::Dialect};

/// New tables go beside the old ones, whoever migrates. Writers queue behind a waiting `ALTER`, so it
/// gives up before they would.
const POSTGRES_BEFORE_ADDING: &str = "SET LOCAL lock_timeout = 2000;
    SELECT set_config('search_path', relnamespace::regnamespace::text, true)
        FROM pg_class WHERE oid = 'audit_records'::regclass";

/// One part of a store that has an audit trail. The table `audit_additions` lists those that are there.
#[derive(Clone, Copy, Debug)]
pub struct Addition {
    /// What that table calls it.
    pub name: &'static str,
    /// What a message calls it.
    pub noun: &'static str,
    /// The one that this release writes. A store that has a later one is refused.
    pub version: u32,
    /// What adds it. A released statement never changes.
    pub statements: fn(Dialect) -> String,
}

impl Addition {
    /// Whether the store has it.
    #[doc(hidden)]
    pub async fn is_in(&self, store: &mut Connection) -> Result<bool, StoreError> {
        let table = match store.dialect() {
            Dialect::Sqlite => "sqlite_master WHERE name = 'audit_additions'",
            Dialect::Postgres => "pg_class WHERE oid = to_regclass('audit_additions')",
        };
        Ok(store.count(table, &[]).await? > 0 && self.is_listed(store).await?)
    }

    async fn is_listed(&self, store: &mut Connection) -> Result<bool, StoreError> {
        let versions = format!("audit_additions WHERE name = '{}'", self.name);
        is_current(self.noun, latest_version(store, &versions).await?, self.version)
    }
}

/// In one transaction, makes those of the `additions` that the store lacks, and on PostgreSQL then
/// runs `grants`. After a failure the connection serves as before.
pub async fn migrate(
    store: &mut Connection,
    additions: &[Addition],
    grants: &str,
) -> Result<(), StoreError> {
    let added = add(store, additions, grants).await;
    if added.is_err() {
        let _ = store.rows("ROLLBACK", &[]).await;
    }
    added
}

async fn add(
    store: &mut Connection,
    additions: &[Addition],
    grants: &str,
) -> Result<(), StoreError> {
    let dialect = store.dialect();
    store.begin(Transaction::Migration).await?;
    if dialect == Dialect::Postgres {
        store.rows(POSTGRES_BEFORE_ADDING, &[]).await?;
    }
    let versions = "CREATE TABLE IF NOT EXISTS audit_additions (
        name TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (name, version))";
    store.rows(versions, &[]).await?;
    for addition in additions {
        if !addition.is_listed(store).await? {
            let Addition { name, version, statements, .. } = addition;
            let listing = format!("INSERT INTO audit_additions VALUES ('{name}', {version})");
            store.rows(&format!("{}; {listing}", statements(dialect)), &[]).await?;
        }
    }
    if dialect == Dialect::Postgres {
        store.rows(grants, &[]).await?;
    }
    store.commit().await
}

/// The highest `version` of the rows that follow from these words after `FROM`, or else 0.
#[doc(hidden)]
pub async fn latest_version(store: &mut Connection, from: &str) -> Result<u32, StoreError> {
    let sql = format!("SELECT CAST(COALESCE(MAX(version), 0) AS TEXT) FROM {from}");
    store.rows(&sql, &[]).await?.concat().parse().map_err(StoreError::new)
}

/// Whether `found` is the version that this release writes. A later one is an error.
#[doc(hidden)]
pub fn is_current(what: &str, found: u32, known: u32) -> Result<bool, StoreError> {
    if found > known {
        return Err(StoreError::new(format!(
            "the audit trail has {what} version {found}, and this release knows {known}; use a newer release"
        )));
    }
    Ok(found == known)
}
