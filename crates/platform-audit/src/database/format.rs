//! The tables, and their versions. A released statement never changes: add another.
//!
//! `audit_migrations` has the version of the first nine columns of `audit_records`. All else is an
//! addition, with a name and a version of its own. A release refuses a newer version of either.

use super::{Database, StoreError, Transaction};
use crate::sql::Dialect;

const VERSION: u32 = 1;
const SEALS_VERSION: u32 = 1;

const SQLITE_RECORDS: &str = "CREATE TABLE audit_records (
        id TEXT PRIMARY KEY, time TEXT NOT NULL, correlation TEXT NOT NULL,
        issuer TEXT NOT NULL, subject TEXT NOT NULL, action TEXT NOT NULL,
        target TEXT, outcome TEXT NOT NULL, duration_ms INTEGER
    ) WITHOUT ROWID";
const POSTGRES_RECORDS: &str = r#"CREATE TABLE audit_records (
        id TEXT COLLATE "C" PRIMARY KEY, time TIMESTAMPTZ NOT NULL, correlation TEXT NOT NULL,
        issuer TEXT NOT NULL, subject TEXT NOT NULL, action TEXT NOT NULL,
        target TEXT, outcome TEXT NOT NULL, duration_ms BIGINT
    )"#;

/// No row is rewritten, so this is as quick on a large trail as on an empty one.
fn additions(dialect: Dialect) -> String {
    let sorted = if dialect == Dialect::Postgres { r#"TEXT COLLATE "C""# } else { "TEXT" };
    format!(
        r#"ALTER TABLE audit_records ADD COLUMN arguments TEXT;
        ALTER TABLE audit_records ADD COLUMN tenant TEXT;
        ALTER TABLE audit_records ADD COLUMN trace TEXT;
        ALTER TABLE audit_records ADD COLUMN "grant" TEXT;
        ALTER TABLE audit_records ADD COLUMN policy TEXT;
        ALTER TABLE audit_records ADD COLUMN approval TEXT;
        ALTER TABLE audit_records ADD COLUMN approver TEXT;
        ALTER TABLE audit_records ADD COLUMN chain {sorted};
        ALTER TABLE audit_records ADD COLUMN seal BIGINT;
        CREATE TABLE audit_seals (
            chain {sorted} NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, latest {sorted} NOT NULL,
            previous TEXT NOT NULL, key TEXT NOT NULL, signature TEXT NOT NULL, records TEXT NOT NULL,
            PRIMARY KEY (chain, number)
        );
        CREATE INDEX audit_seals_by_age ON audit_seals (latest, number);
        CREATE TABLE audit_marks (
            chain {sorted} NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, last_seal TEXT NOT NULL,
            older_than {sorted} NOT NULL, key TEXT NOT NULL, signature TEXT NOT NULL,
            PRIMARY KEY (chain, number, kind, older_than)
        );
        CREATE TABLE audit_holds (
            id {sorted} PRIMARY KEY, caller TEXT NOT NULL, tenant TEXT, state TEXT NOT NULL,
            expires {sorted} NOT NULL, fingerprint TEXT UNIQUE, arguments TEXT, details TEXT NOT NULL
        );
        CREATE INDEX audit_holds_by_age ON audit_holds (expires);
        CREATE INDEX audit_holds_by_caller ON audit_holds (caller) WHERE fingerprint IS NOT NULL;
        CREATE INDEX audit_holds_open ON audit_holds (id) WHERE fingerprint IS NOT NULL;
        INSERT INTO audit_additions VALUES ('seals', 1)"#
    )
}

/// New tables go beside the old ones, whoever migrates. Writers queue behind a waiting `ALTER`, so it
/// gives up before they would.
const POSTGRES_BEFORE_ADDING: &str = "SET LOCAL lock_timeout = 2000;
    SELECT set_config('search_path', relnamespace::regnamespace::text, true)
        FROM pg_class WHERE oid = 'audit_records'::regclass";

/// Each role gets the rights on seals and marks that it has on records. One that may add records gets
/// all rights on held calls.
const POSTGRES_SHARE_RIGHTS: &str = "GRANT SELECT ON audit_additions TO PUBLIC;
    DO $$ DECLARE held record; BEGIN
        FOR held IN SELECT privilege_type,
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS holder
            FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner)))
            WHERE oid = 'audit_records'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'DELETE')
        LOOP
            EXECUTE format('GRANT %s ON audit_seals, audit_marks TO %s', held.privilege_type, held.holder);
            IF held.privilege_type = 'INSERT' THEN
                EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON audit_holds TO %s', held.holder);
            END IF;
        END LOOP;
    END $$";

async fn latest(database: &mut Database, from: &str) -> Result<u32, StoreError> {
    let sql = format!("SELECT CAST(COALESCE(MAX(version), 0) AS TEXT) FROM {from}");
    database.rows(&sql, &[]).await?.concat().parse().map_err(StoreError::new)
}

/// Whether `found` is the version that this release writes, and not 0.
fn is_current(what: &str, found: u32, known: u32) -> Result<bool, StoreError> {
    if found > known {
        return Err(StoreError::new(format!(
            "the audit trail has {what} version {found}, and this release knows {known}; use a newer release"
        )));
    }
    Ok(found == known)
}

/// Fails unless the store is of format 1.
pub(super) async fn expect(database: &mut Database) -> Result<(), StoreError> {
    let unreadable = |why: &dyn std::fmt::Display| {
        StoreError::new(format!("no audit trail can be read there: {why}"))
    };
    let found = latest(database, "audit_migrations").await.map_err(|error| unreadable(&error))?;
    if !is_current("format", found, VERSION)? {
        return Err(unreadable(&"it has no format yet; start a server on it first"));
    }
    Ok(())
}

/// Brings a store to format 1.
pub(super) async fn create(database: &mut Database) -> Result<(), StoreError> {
    // A role that may only insert can still use a store that is there.
    if latest(database, "audit_migrations").await.ok() == Some(VERSION) {
        return Ok(());
    }
    database.begin(Transaction::Migration).await?;
    let versions = "CREATE TABLE IF NOT EXISTS audit_migrations (version INTEGER PRIMARY KEY)";
    database.rows(versions, &[]).await?;
    if !is_current("format", latest(database, "audit_migrations").await?, VERSION)? {
        let records = match database.dialect() {
            Dialect::Sqlite => SQLITE_RECORDS,
            Dialect::Postgres => POSTGRES_RECORDS,
        };
        database.rows(&format!("{records}; INSERT INTO audit_migrations VALUES (1)"), &[]).await?;
    }
    database.commit().await
}

pub(super) async fn has_additions(database: &mut Database) -> Result<bool, StoreError> {
    let table = match database.dialect() {
        Dialect::Sqlite => "sqlite_master WHERE name = 'audit_additions'",
        Dialect::Postgres => "pg_class WHERE oid = to_regclass('audit_additions')",
    };
    Ok(database.count(table, &[]).await? > 0 && has_seals(database).await?)
}

async fn has_seals(database: &mut Database) -> Result<bool, StoreError> {
    is_current(
        "seal",
        latest(database, "audit_additions WHERE name = 'seals'").await?,
        SEALS_VERSION,
    )
}

pub(super) async fn add(database: &mut Database) -> Result<(), StoreError> {
    let dialect = database.dialect();
    database.begin(Transaction::Migration).await?;
    if dialect == Dialect::Postgres {
        database.rows(POSTGRES_BEFORE_ADDING, &[]).await?;
    }
    let versions = "CREATE TABLE IF NOT EXISTS audit_additions (
        name TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (name, version))";
    database.rows(versions, &[]).await?;
    if !has_seals(database).await? {
        database.rows(&additions(dialect), &[]).await?;
    }
    if dialect == Dialect::Postgres {
        database.rows(POSTGRES_SHARE_RIGHTS, &[]).await?;
    }
    database.commit().await
}
