//! One connection to either database, on which a commit means that the data is synced.

mod format;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::time::Duration;

use crate::{address::Address, sql::Dialect};
#[cfg(feature = "postgres")]
use postgres::Postgres;
#[cfg(feature = "sqlite")]
use sqlite::Sqlite;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why the store could not be opened, read or written. It never holds the store's URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    pub(crate) cause: Cause,
}

/// After the first two, nothing was stored and the connection is sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The database itself gave up waiting, so another connection would wait too.
    Contention,
    /// A row with that key is there.
    Duplicate,
    Other,
}

impl StoreError {
    pub(crate) fn new(error: impl std::fmt::Display) -> Self {
        Self { message: error.to_string(), cause: Cause::Other }
    }

    fn of_driver(error: &sqlx::Error, is_contention: bool) -> Self {
        let cause = match error.as_database_error() {
            _ if is_contention => Cause::Contention,
            Some(error) if error.is_unique_violation() => Cause::Duplicate,
            _ => Cause::Other,
        };
        Self { message: error.to_string(), cause }
    }
}

/// What a connection is for.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    Create,
}

/// A transaction of several round trips. After an error its connection must be closed.
#[derive(Clone, Copy)]
pub(crate) enum Transaction {
    /// It changes the holds of the caller that has this number. No two of one caller overlap.
    Holding(#[cfg_attr(not(feature = "postgres"), expect(dead_code))] i32),
    /// It sees the store as it was at its first read, and holds no writer up.
    Snapshot,
    /// Pruning or adopting. No two overlap.
    Upkeep,
    /// No two overlap.
    Migration,
}

/// The values of `$1`, `$2` and so on.
pub(crate) type Parameters<'a> = &'a [&'a str];

pub(crate) struct Database {
    connection: Connection,
    has_additions: bool,
}

enum Connection {
    #[cfg(feature = "sqlite")]
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Database {
    /// Creates the store if need be. Only a starting server and `audit migrate` do.
    pub(crate) async fn open_or_create(address: &Address) -> Result<Self, StoreError> {
        let mut database = Self::connect(address, Access::Create).await?;
        format::create(&mut database).await?;
        database.look_for_additions().await?;
        Ok(database)
    }

    /// Opens a store that must already be there.
    pub(crate) async fn open_to_write(address: &Address) -> Result<Self, StoreError> {
        Self::open(address, Access::Write).await
    }

    /// Opens a store that must already be there, and changes nothing in it.
    pub(crate) async fn open_to_read(address: &Address) -> Result<Self, StoreError> {
        Self::open(address, Access::Read).await
    }

    async fn open(address: &Address, access: Access) -> Result<Self, StoreError> {
        let mut database = Self::connect(address, access).await?;
        format::expect(&mut database).await?;
        database.look_for_additions().await?;
        Ok(database)
    }

    #[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
    async fn connect(address: &Address, access: Access) -> Result<Self, StoreError> {
        let connection = match address {
            #[cfg(feature = "sqlite")]
            Address::Sqlite(path) => Connection::Sqlite(Sqlite::connect(path, access).await?),
            #[cfg(feature = "postgres")]
            Address::Postgres(url) => Connection::Postgres(Postgres::connect(url).await?),
        };
        Ok(Self { connection, has_additions: false })
    }

    /// Whether the store has the columns and tables that format 1 lacks.
    pub(crate) fn has_additions(&self) -> bool {
        self.has_additions
    }

    /// Another process may add them at any time.
    pub(crate) async fn look_for_additions(&mut self) -> Result<(), StoreError> {
        if !self.has_additions {
            self.has_additions = format::has_additions(self).await?;
        }
        Ok(())
    }

    /// Adds them. After a failure the connection serves as before.
    pub(crate) async fn migrate(&mut self) -> Result<(), StoreError> {
        let added = format::add(self).await;
        match added {
            Ok(()) => self.has_additions = true,
            Err(_) => drop(self.rows("ROLLBACK", &[]).await),
        }
        added
    }

    /// Nothing is written to a store that lacks them.
    pub(crate) async fn bring_up_to_date(&mut self) -> Result<(), StoreError> {
        if self.has_additions {
            return Ok(());
        }
        self.migrate().await.map_err(|error| {
        StoreError::new(format!(
            "the store is of an older format, and cannot be extended: {error}; run `platform audit migrate` as the owner of the tables"
        ))
    })
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => Dialect::Sqlite,
            #[cfg(feature = "postgres")]
            Connection::Postgres(_) => Dialect::Postgres,
        }
    }

    /// Runs statements as one transaction, in one round trip.
    pub(crate) async fn write(
        &mut self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<(), StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.write(sql, parameters).await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.write(sql, parameters).await,
        }
    }

    /// Runs statements, and gives the first column of what they return.
    pub(crate) async fn rows(
        &mut self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<String>, StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.rows(sql, parameters).await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.rows(sql, parameters).await,
        }
    }

    /// How many rows follow from these words after `FROM`.
    pub(crate) async fn count(
        &mut self,
        from: &str,
        parameters: Parameters<'_>,
    ) -> Result<u64, StoreError> {
        let sql = format!("SELECT CAST(COUNT(*) AS TEXT) FROM {from}");
        self.rows(&sql, parameters).await?.concat().parse().map_err(StoreError::new)
    }

    pub(crate) async fn begin(&mut self, transaction: Transaction) -> Result<(), StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.begin(transaction).await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.begin(transaction).await,
        }
    }

    pub(crate) async fn commit(&mut self) -> Result<(), StoreError> {
        self.rows("COMMIT", &[]).await.map(drop)
    }

    /// Makes the database itself end a query that reads for longer than this. It is the last use
    /// of this connection.
    pub(crate) async fn read_for_at_most(&mut self, time: Duration) -> Result<(), StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.read_for_at_most(time).await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.read_for_at_most(time).await,
        }
    }

    /// From here on, what this connection deletes is overwritten, as far as the database can.
    pub(crate) async fn erase_thoroughly(&mut self) -> Result<(), StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.erase_thoroughly().await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(_) => Ok(()),
        }
    }

    /// Drops the earlier versions of pages that SQLite keeps in its log. False if a reader needs them.
    pub(crate) async fn empty_log(&mut self) -> Result<bool, StoreError> {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.empty_log().await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(_) => Ok(true),
        }
    }

    /// False for a connection that the network has dropped in silence while it was idle.
    pub(crate) async fn is_alive(&mut self) -> bool {
        match &mut self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => true,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.is_alive().await,
        }
    }

    pub(crate) async fn close(self) {
        match self.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(sqlite) => sqlite.close().await,
            #[cfg(feature = "postgres")]
            Connection::Postgres(postgres) => postgres.close().await,
        }
    }
}
