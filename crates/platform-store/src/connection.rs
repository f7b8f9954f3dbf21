//! One connection to either database, on which a commit means that the data is synced.

use std::time::Duration;

#[cfg(feature = "postgres")]
use crate::postgres::store::Postgres;
#[cfg(feature = "sqlite")]
use crate::sqlite::Sqlite;
use crate::{Access, Parameters, StoreError, Transaction, address::Address, sql::Dialect};

/// An open connection.
pub struct Connection {
    driver: Driver,
}

enum Driver {
    #[cfg(feature = "sqlite")]
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Connection {
    /// Connects. Only [`Access::Create`] makes a SQLite file.
    #[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
    pub async fn open(address: &Address, access: Access) -> Result<Self, StoreError> {
        let driver = match address {
            #[cfg(feature = "sqlite")]
            Address::Sqlite(path) => Driver::Sqlite(Sqlite::connect(path, access).await?),
            #[cfg(feature = "postgres")]
            Address::Postgres(url) => Driver::Postgres(Postgres::connect(url).await?),
        };
        Ok(Self { driver })
    }

    /// The SQL that it takes.
    pub fn dialect(&self) -> Dialect {
        match self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(_) => Dialect::Sqlite,
            #[cfg(feature = "postgres")]
            Driver::Postgres(_) => Dialect::Postgres,
        }
    }

    /// Runs statements as one transaction, in one round trip.
    pub async fn write(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<(), StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.write(sql, parameters).await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.write(sql, parameters).await,
        }
    }

    /// Runs statements, and gives the first column of what they return.
    pub async fn rows(
        &mut self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<String>, StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.rows(sql, parameters).await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.rows(sql, parameters).await,
        }
    }

    /// How many rows follow from these words after `FROM`.
    pub async fn count(
        &mut self,
        from: &str,
        parameters: Parameters<'_>,
    ) -> Result<u64, StoreError> {
        let sql = format!("SELECT CAST(COUNT(*) AS TEXT) FROM {from}");
        self.rows(&sql, parameters).await?.concat().parse().map_err(StoreError::new)
    }

    /// Begins a transaction of several round trips.
    pub async fn begin(&mut self, transaction: Transaction) -> Result<(), StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.begin(transaction).await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.begin(transaction).await,
        }
    }

    /// Ends it, and returns once that is synced.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        self.rows("COMMIT", &[]).await.map(drop)
    }

    /// Makes the database itself end a query that reads for longer than this. It is the last use
    /// of this connection.
    #[doc(hidden)]
    pub async fn read_for_at_most(&mut self, time: Duration) -> Result<(), StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.read_for_at_most(time).await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.read_for_at_most(time).await,
        }
    }

    /// From here on, what this connection deletes is overwritten, as far as the database can.
    #[doc(hidden)]
    pub async fn erase_thoroughly(&mut self) -> Result<(), StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.erase_thoroughly().await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(_) => Ok(()),
        }
    }

    /// Drops the earlier versions of pages that SQLite keeps in its log. False if a reader needs them.
    #[doc(hidden)]
    pub async fn empty_log(&mut self) -> Result<bool, StoreError> {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.empty_log().await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(_) => Ok(true),
        }
    }

    /// False for a connection that the network has dropped in silence while it was idle.
    #[doc(hidden)]
    pub async fn is_alive(&mut self) -> bool {
        match &mut self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(_) => true,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.is_alive().await,
        }
    }

    /// Closes it, which lets SQLite tidy its side files away.
    pub async fn close(self) {
        match self.driver {
            #[cfg(feature = "sqlite")]
            Driver::Sqlite(sqlite) => sqlite.close().await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(postgres) => postgres.close().await,
        }
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Connection").field(&self.dialect()).finish()
    }
}
