//! A connection to a SQLite file.

use std::{
    fs::OpenOptions,
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteLockingMode, SqliteSynchronous},
};
use tokio::time::{Instant, sleep};

use crate::{Access, Cause, Parameters, StoreError, Transaction, access::CONNECT_TIMEOUT};

/// How long another process may hold the write lock before a write fails.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Sqlite {
    connection: SqliteConnection,
    path: PathBuf,
    identity: u64,
    access: Access,
    /// For a file that is read without locks, how it was when it was opened.
    unlocked: Option<Stamp>,
}

/// The size of a file, and when it was last written.
type Stamp = (u64, SystemTime);

/// SQLite would let everybody read a new file. Its log takes the mode of the file.
fn create_private(path: &Path) -> io::Result<()> {
    // Closing a file that this process has open elsewhere would end its locks on it.
    if !path.exists() {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(path)?;
    }
    Ok(())
}

impl Sqlite {
    pub(crate) async fn connect(path: &Path, access: Access) -> Result<Self, StoreError> {
        Self::try_connect(path, access).await.map_err(|error| {
            let error = match error {
                sqlx::Error::Io(error)
                    if access == Access::Read && error.kind() == io::ErrorKind::NotFound =>
                {
                    "there is no such file; check `[audit] store`, or start a server, which creates it"
                        .to_owned()
                }
                sqlx::Error::Io(error) => error.to_string(),
                other => other.to_string(),
            };
            StoreError::new(format!("cannot open the audit trail {}: {error}", path.display()))
        })
    }

    async fn try_connect(path: &Path, access: Access) -> Result<Self, sqlx::Error> {
        if access != Access::Create {
            file_identity(path)?;
        }
        // A new file would discard the log of the old one.
        let log = beside(path, "-wal");
        if log.metadata().is_ok_and(|log| log.len() > 0) && !path.exists() {
            let remedy =
                "put the file back, or move the log beside it; delete the log to give them up";
            let orphaned = format!(
                "it is gone, and its latest records are still in {}; {remedy}",
                log.display()
            );
            return Err(io::Error::other(orphaned).into());
        }
        if access == Access::Create {
            create_private(path)?;
        }
        let (options, is_locked) = options(path, access);
        let unlocked = if is_locked { None } else { Some(stamp(path)?) };
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        let connection = loop {
            match options.connect().await {
                // Two processes that turn a new file to WAL at once fail without waiting for each other.
                Err(error) if is_busy(&error) && Instant::now() < deadline => {
                    sleep(Duration::from_millis(20)).await;
                }
                connected => break connected?,
            }
        };
        let identity = file_identity(path)?;
        Ok(Self { connection, path: path.to_owned(), identity, access, unlocked })
    }

    pub(crate) async fn write(
        &mut self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<(), StoreError> {
        self.ensure_unmoved().await?;
        let written = self.rows(&format!("BEGIN IMMEDIATE; {sql}; COMMIT"), parameters).await;
        if written.is_err() {
            // It fails in turn if the transaction never began.
            let _ = self.rows("ROLLBACK", &[]).await;
        }
        written.map(drop)
    }

    pub(crate) async fn rows(
        &mut self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<String>, StoreError> {
        let mut query = sqlx::query_scalar(AssertSqlSafe(sql));
        for parameter in parameters {
            query = query.bind(*parameter);
        }
        let rows = query.fetch_all(&mut self.connection).await;
        // What was read may then be part old and part new, which would look like tampering.
        if self.unlocked.is_some() && stamp(&self.path).ok() != self.unlocked {
            return Err(StoreError::new(format!(
                "the audit trail {} was written to while it was read; try again, or read a copy",
                self.path.display()
            )));
        }
        rows.map_err(|error| StoreError::new(&error).caused_by(cause_of(&error)))
    }

    pub(crate) async fn begin(&mut self, transaction: Transaction) -> Result<(), StoreError> {
        if let Transaction::Snapshot = transaction {
            return self.rows("BEGIN", &[]).await.map(drop);
        }
        self.ensure_unmoved().await?;
        self.rows("BEGIN IMMEDIATE", &[]).await.map(drop)
    }

    pub(crate) async fn read_for_at_most(&mut self, time: Duration) -> Result<(), StoreError> {
        const STEPS_BETWEEN_CHECKS: i32 = 100_000;
        let began = std::time::Instant::now();
        let mut handle = self.connection.lock_handle().await.map_err(StoreError::new)?;
        handle.set_progress_handler(STEPS_BETWEEN_CHECKS, move || began.elapsed() < time);
        Ok(())
    }

    pub(crate) async fn erase_thoroughly(&mut self) -> Result<(), StoreError> {
        self.first_number("PRAGMA secure_delete = on").await.map(drop)
    }

    /// It waits only briefly for readers, since writers wait behind it.
    pub(crate) async fn empty_log(&mut self) -> Result<bool, StoreError> {
        self.first_number("PRAGMA busy_timeout = 20").await?;
        let was_blocked = self.first_number("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        self.first_number(&format!("PRAGMA busy_timeout = {}", BUSY_TIMEOUT.as_millis())).await?;
        Ok(was_blocked == 0)
    }

    async fn first_number(&mut self, sql: &str) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar(AssertSqlSafe(sql));
        query.fetch_one(&mut self.connection).await.map_err(StoreError::new)
    }

    /// SQLite would go on writing to a file that has been moved or deleted, and report success. It
    /// would also leave that file's latest records behind, in the write-ahead log.
    async fn ensure_unmoved(&mut self) -> Result<(), StoreError> {
        if file_identity(&self.path).ok() == Some(self.identity) {
            return Ok(());
        }
        let checkpoint = sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)");
        checkpoint.execute(&mut self.connection).await.map_err(StoreError::new)?;
        Err(StoreError::new(format!(
            "the audit trail {} was moved or deleted",
            self.path.display()
        )))
    }

    pub(crate) async fn close(mut self) {
        if self.access != Access::Read {
            let _ = self.ensure_unmoved().await;
        }
        let _ = self.connection.close().await;
    }
}

/// Also says whether the connection shares locks with writers.
fn options(path: &Path, access: Access) -> (SqliteConnectOptions, bool) {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT)
        .disable_statement_logging();
    if access != Access::Read {
        let writing = options
            .create_if_missing(access == Access::Create)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "on");
        return (writing, true);
    }
    let may_make_side_files = may_write(path) && path.parent().is_some_and(may_write);
    if !beside(path, "-wal").exists() {
        return if may_make_side_files {
            // Reading makes side files, which only a connection that could write removes again.
            (options.pragma("query_only", "on"), true)
        } else {
            // They cannot be made, or would be ones that a server could not write to.
            (options.read_only(true).immutable(true), false)
        };
    }
    let options = options.read_only(true);
    if cfg!(unix) && !may_make_side_files && !beside(path, "-shm").exists() {
        // A copy, with its log. With no locks to share, SQLite keeps the log's index in memory.
        return (options.vfs("unix-none").locking_mode(SqliteLockingMode::Exclusive), false);
    }
    // A server has the file open, or had when it died. Its log is read, and left as it is.
    (options, true)
}

fn stamp(path: &Path) -> io::Result<Stamp> {
    let file = path.metadata()?;
    Ok((file.len(), file.modified()?))
}

/// The write-ahead log, or its index. SQLite keeps them beside the file that a link leads to.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut side_file = path.canonicalize().unwrap_or(path.to_owned()).into_os_string();
    side_file.push(suffix);
    side_file.into()
}

fn cause_of(error: &sqlx::Error) -> Cause {
    match error.as_database_error() {
        _ if is_busy(error) => Cause::Contention,
        Some(error) if error.is_unique_violation() => Cause::Duplicate,
        _ => Cause::Other,
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: i32 = 5;
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    code.is_some_and(|extended| extended & 0xff == SQLITE_BUSY)
}

fn may_write(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    #[cfg(not(unix))]
    path.metadata().is_ok_and(|file| !file.permissions().readonly())
}

/// Only on Unix can an open file be deleted or replaced.
fn file_identity(path: &Path) -> io::Result<u64> {
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::ino(&path.metadata()?));
    #[cfg(not(unix))]
    path.metadata().map(|_| 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_that_changes_while_it_is_read_without_locks_gives_no_rows() {
        let folder = tempfile::TempDir::new().unwrap();
        let path = folder.path().join("audit.db");
        Sqlite::connect(&path, Access::Create).await.unwrap().close().await;
        let mut reader = Sqlite::connect(&path, Access::Read).await.unwrap();
        // Permissions would bring this about, except for root.
        reader.unlocked = Some(stamp(&path).unwrap());
        assert_eq!(reader.rows("SELECT 'a'", &[]).await.unwrap(), ["a"]);

        let file = std::fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let error = reader.rows("SELECT 'a'", &[]).await.unwrap_err();
        assert!(error.to_string().contains("was written to while it was read"), "{error}");
    }
}
