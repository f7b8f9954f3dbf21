//! Searches for a server's pages, a few at a time.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use platform_hosting::{AuditQuery, AuditReader, AuditRecord, AuditTally, BoxError};
use platform_store::{Address, StoreError};
use tokio::{sync::Semaphore, time::timeout};

use crate::{AuditFilter, AuditRecords, database::Database, tally::tally};

const AT_ONCE: usize = 4;
/// Nobody waits for longer.
const LONGEST: Duration = Duration::from_secs(15);

pub(crate) struct Search {
    address: Address,
    places: Arc<Semaphore>,
}

impl Search {
    pub(crate) fn new(address: Address) -> Self {
        Self { address, places: Arc::new(Semaphore::new(AT_ONCE)) }
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Database) -> BoxFuture<'_, Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, BoxError> {
        let place = self.places.clone().acquire_owned().await?;
        let address = self.address.clone();
        let searching = async move {
            let _place = place;
            let mut database = Database::open_to_read(&address).await?;
            database.read_for_at_most(LONGEST).await?;
            let found = read(&mut database).await;
            database.close().await;
            found
        };
        // The database goes on with a query that nobody waits for, so that keeps its place.
        Ok(tokio::spawn(timeout(LONGEST, searching)).await???)
    }
}

impl AuditReader for Search {
    async fn latest(&self, query: &AuditQuery, count: usize) -> Result<Vec<AuditRecord>, BoxError> {
        let filter = AuditFilter::of_query(query);
        self.read(move |database| Box::pin(AuditRecords::latest(database, filter, count))).await
    }

    async fn tally(&self, query: &AuditQuery, step: Duration) -> Result<Vec<AuditTally>, BoxError> {
        let filter = AuditFilter::of_query(query);
        self.read(move |database| Box::pin(tally(database, filter, step))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn sqlite_ends_a_query_that_reads_for_too_long() {
        let folder = tempfile::TempDir::new().unwrap();
        let address = Address::Sqlite(folder.path().join("audit.db"));
        let mut database = Database::open_or_create(&address).await.unwrap();
        database.read_for_at_most(Duration::from_millis(10)).await.unwrap();
        let endless = "(WITH RECURSIVE rows (n) AS (SELECT 1 UNION ALL SELECT n FROM rows) SELECT n FROM rows)";
        let error = database.count(endless, &[]).await.unwrap_err();
        assert!(error.to_string().contains("interrupted"), "{error}");
    }
}
