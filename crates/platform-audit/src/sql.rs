//! All that differs between the two databases. Parameters are text, and rows are one text each.

pub(crate) struct Dialect {
    /// Starts a transaction that no other process's migration can overlap.
    pub(crate) begin_migration: &'static str,
    /// One for each version of the format. A released one never changes: add another.
    pub(crate) migrations: &'static [&'static str],
    /// Takes a JSON array of records. One that is already there is skipped, so a retry is safe.
    pub(crate) insert: &'static str,
    /// Takes an id to start after, issuer, subject, target, outcome, since and until.
    pub(crate) page: &'static str,
    /// Takes a time, and deletes some of the records before it.
    pub(crate) prune: &'static str,
}

pub(crate) const CREATE_VERSIONS: &str =
    "CREATE TABLE IF NOT EXISTS audit_migrations (version INTEGER PRIMARY KEY)";
pub(crate) const VERSION: &str =
    "SELECT CAST(COALESCE(MAX(version), 0) AS TEXT) FROM audit_migrations";
pub(crate) const SET_VERSION: &str = "INSERT INTO audit_migrations VALUES (CAST($1 AS INTEGER))";

pub(crate) const SQLITE: Dialect = Dialect {
    begin_migration: "BEGIN IMMEDIATE",
    migrations: &["CREATE TABLE audit_records (
        id TEXT PRIMARY KEY, time TEXT NOT NULL, correlation TEXT NOT NULL,
        issuer TEXT NOT NULL, subject TEXT NOT NULL, action TEXT NOT NULL,
        target TEXT, outcome TEXT NOT NULL, duration_ms INTEGER
    ) WITHOUT ROWID"],
    insert: "INSERT INTO audit_records (id, time, correlation, issuer, subject, action, target, outcome, duration_ms)
        SELECT value ->> 'id', value ->> 'time', value ->> 'correlation', value ->> 'issuer', value ->> 'subject',
            value ->> 'action', value ->> 'target', value ->> 'outcome', value ->> 'duration_ms'
        FROM json_each($1) WHERE true ON CONFLICT (id) DO NOTHING",
    page: "SELECT json_object('id', id, 'time', time, 'correlation', correlation, 'issuer', issuer,
            'subject', subject, 'action', action, 'target', target, 'outcome', outcome, 'duration_ms', duration_ms)
        FROM audit_records
        WHERE id > $1 AND ($2 IS NULL OR issuer = $2) AND ($3 IS NULL OR subject = $3)
            AND ($4 IS NULL OR target = $4) AND ($5 IS NULL OR outcome = $5)
            AND ($6 IS NULL OR time >= $6) AND ($7 IS NULL OR time < $7)
        ORDER BY id LIMIT 1000",
    prune: "DELETE FROM audit_records WHERE id IN (SELECT id FROM audit_records WHERE time < $1 ORDER BY id LIMIT 5000)",
};

pub(crate) const POSTGRES: Dialect = Dialect {
    // The number is "platform" in ASCII.
    begin_migration: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(8100956982295360109)",
    migrations: &[r#"CREATE TABLE audit_records (
        id TEXT COLLATE "C" PRIMARY KEY, time TIMESTAMPTZ NOT NULL, correlation TEXT NOT NULL,
        issuer TEXT NOT NULL, subject TEXT NOT NULL, action TEXT NOT NULL,
        target TEXT, outcome TEXT NOT NULL, duration_ms BIGINT
    )"#],
    insert: "INSERT INTO audit_records SELECT * FROM json_populate_recordset(NULL::audit_records, $1::json)
        ON CONFLICT (id) DO NOTHING",
    page: r#"SELECT json_build_object('id', id,
            'time', to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
            'correlation', correlation, 'issuer', issuer, 'subject', subject, 'action', action,
            'target', target, 'outcome', outcome, 'duration_ms', duration_ms)::text
        FROM audit_records
        WHERE id > $1 AND ($2 IS NULL OR issuer = $2) AND ($3 IS NULL OR subject = $3)
            AND ($4 IS NULL OR target = $4) AND ($5 IS NULL OR outcome = $5)
            AND ($6 IS NULL OR time >= $6::timestamptz) AND ($7 IS NULL OR time < $7::timestamptz)
        ORDER BY id LIMIT 1000"#,
    prune: "DELETE FROM audit_records
        WHERE id IN (SELECT id FROM audit_records WHERE time < $1::timestamptz ORDER BY id LIMIT 5000)",
};

pub(crate) const POSTGRES_ENCODING: &str = "SELECT current_setting('server_encoding')";

/// Moves SQLite's latest commits from its write-ahead log into the file itself.
pub(crate) const SQLITE_CHECKPOINT: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

/// A server may be set to acknowledge a commit before it is on disk. Stricter settings are kept.
pub(crate) const POSTGRES_SESSION: &str = "SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
