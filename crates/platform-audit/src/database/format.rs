//! The tables, and their versions. A released statement never changes: add another.
//!
//! `audit_migrations` has the version of the first nine columns of `audit_records`. All else is an
//! addition, with a name and a version of its own. A release refuses a newer version of either.

use platform_store::{
    Addition, Connection, StoreError, Transaction, is_current, latest_version, sql::Dialect,
};

const VERSION: u32 = 1;
pub(super) const SEALS: Addition =
    Addition { name: "seals", noun: "seal", version: 1, statements: seals };

pub(super) const REASONS: Addition = Addition {
    name: "reasons",
    noun: "reason",
    version: 1,
    statements: |_| "ALTER TABLE audit_records ADD COLUMN reason TEXT".to_owned(),
};

pub(super) const GROUPS: Addition = Addition {
    name: "groups",
    noun: "group",
    version: 1,
    statements: |_| r#"ALTER TABLE audit_records ADD COLUMN "groups" TEXT"#.to_owned(),
};

pub(super) const STATE: Addition =
    Addition { name: "state", noun: "state", version: 1, statements: state };

pub(super) const MEMORY: Addition =
    Addition { name: "memory", noun: "memory", version: 1, statements: memory };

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
fn seals(dialect: Dialect) -> String {
    let sorted = sorted_text(dialect);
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
        CREATE INDEX audit_holds_open ON audit_holds (id) WHERE fingerprint IS NOT NULL"#
    )
}

fn state(dialect: Dialect) -> String {
    let sorted = sorted_text(dialect);
    format!(
        "CREATE TABLE audit_state (
            kind {sorted} NOT NULL, id {sorted} NOT NULL, owner TEXT NOT NULL, expires {sorted} NOT NULL,
            version TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (kind, id)
        );
        CREATE INDEX audit_state_by_owner ON audit_state (kind, owner, id);
        CREATE INDEX audit_state_by_age ON audit_state (expires)"
    )
}

/// Only the key has an index, since each call changes a row, and a sweep is rare.
fn memory(dialect: Dialect) -> String {
    let sorted = sorted_text(dialect);
    format!(
        "CREATE TABLE audit_memory (
            id {sorted} PRIMARY KEY, tenant TEXT, latest {sorted} NOT NULL, expires {sorted} NOT NULL,
            content TEXT NOT NULL
        )"
    )
}

fn sorted_text(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Postgres { r#"TEXT COLLATE "C""# } else { "TEXT" }
}

/// Each role gets the rights on seals and marks that it has on records. One that may add records gets
/// all rights on held calls, sign-ins and accounts, and what rules remember.
pub(super) const POSTGRES_SHARE_RIGHTS: &str = "GRANT SELECT ON audit_additions TO PUBLIC;
    DO $$ DECLARE held record; BEGIN
        FOR held IN SELECT privilege_type,
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS holder
            FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner)))
            WHERE oid = 'audit_records'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'DELETE')
        LOOP
            EXECUTE format('GRANT %s ON audit_seals, audit_marks TO %s', held.privilege_type, held.holder);
            IF held.privilege_type = 'INSERT' THEN
                EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON audit_holds, audit_state, audit_memory TO %s', held.holder);
            END IF;
        END LOOP;
    END $$";

/// Fails unless the store is of format 1.
pub(super) async fn expect(database: &mut Connection) -> Result<(), StoreError> {
    let unreadable = |why: &dyn std::fmt::Display| {
        StoreError::new(format!("no audit trail can be read there: {why}"))
    };
    let found =
        latest_version(database, "audit_migrations").await.map_err(|error| unreadable(&error))?;
    if !is_current("format", found, VERSION)? {
        return Err(unreadable(&"it has no format yet; start a server on it first"));
    }
    Ok(())
}

/// Brings a store to format 1.
pub(super) async fn create(database: &mut Connection) -> Result<(), StoreError> {
    // A role that may only insert can still use a store that is there.
    if latest_version(database, "audit_migrations").await.ok() == Some(VERSION) {
        return Ok(());
    }
    database.begin(Transaction::Migration).await?;
    let versions = "CREATE TABLE IF NOT EXISTS audit_migrations (version INTEGER PRIMARY KEY)";
    database.rows(versions, &[]).await?;
    if !is_current("format", latest_version(database, "audit_migrations").await?, VERSION)? {
        let records = match database.dialect() {
            Dialect::Sqlite => SQLITE_RECORDS,
            Dialect::Postgres => POSTGRES_RECORDS,
        };
        database.rows(&format!("{records}; INSERT INTO audit_migrations VALUES (1)"), &[]).await?;
    }
    database.commit().await
}
