//! Connections, and the transactions that begin and end on them.
//!
//! The driver's own pool pings at each release, and would hand on a connection whose statement is
//! still running. Here no statement runs on a connection until its last transaction has ended and its
//! session is reset. One that is in doubt is closed, which the server notices and takes for a cancellation.

use std::{sync::OnceLock, time::Duration};

use futures_util::{TryStreamExt, future::join_all};
use platform_hosting::Slot;
use platform_store::PostgresUrl;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::idle::{Idle, Kept};
use crate::action::sql::Trouble;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For what any server that is there answers at once.
const PROMPTLY: Duration = Duration::from_secs(3);
/// Has the server look, while a statement runs, whether we have closed the connection.
const WATCH_CONNECTION: &str = "SET LOCAL client_connection_check_interval = 100";
/// How long the server may then take to notice.
const NOTICING: Duration = Duration::from_millis(200);

/// The rest of `DISCARD ALL`, but for prepared statements and their plans.
const AFTER_WRITING: &str = "CLOSE ALL; RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; UNLISTEN *; \
    DISCARD TEMP; DISCARD SEQUENCES;";

pub(super) struct Pool {
    url: PostgresUrl,
    idle: Idle<PgConnection>,
    /// Whether the server takes [`WATCH_CONNECTION`].
    can_watch: OnceLock<bool>,
}

/// A connection with an open transaction.
pub(super) struct Lease<'a> {
    pool: &'a Pool,
    /// `None` once it is back in the pool.
    connection: Option<PgConnection>,
    slot: Option<Slot>,
    read_only: bool,
    /// The connection is not to be used again.
    pub(super) is_spent: bool,
}

impl Pool {
    pub(super) fn new(url: PostgresUrl) -> Self {
        Self { url, idle: Idle::new(), can_watch: OnceLock::new() }
    }

    /// False for a pooler that does not follow prepared statements.
    pub(super) fn keeps_statements(&self) -> bool {
        !self.url.expose_url().contains("statement-cache-capacity=0&")
    }

    /// No statement of the transaction may take longer than `limit`.
    pub(super) async fn begin(
        &self,
        slot: Option<Slot>,
        read_only: bool,
        limit: Duration,
    ) -> Result<Lease<'_>, Trouble> {
        let mut lease = Lease { pool: self, connection: None, slot, read_only, is_spent: false };
        if let Some(Kept { connection, is_in_a_read }) = self.idle.take() {
            lease.connection = Some(connection);
            if lease.begin(is_in_a_read, limit).await.is_ok() {
                return Ok(lease);
            }
            // What has broken one has probably broken them all.
            lease.connection = None;
            self.idle.take_all();
        }
        let connected = timeout(CONNECT_TIMEOUT, self.connect()).await;
        lease.connection = Some(connected.unwrap_or_else(|_| Err(silent()))?);
        lease.begin(false, limit).await?;
        Ok(lease)
    }

    async fn connect(&self) -> Result<PgConnection, Trouble> {
        let mut connection = self.url.connect().await.map_err(|error| match error {
            sqlx::Error::Tls(why) => Trouble::Closed(why.to_string()),
            other => match other.into() {
                Trouble::Failed { message, .. } => Trouble::Closed(message),
                trouble => trouble,
            },
        })?;
        if self.can_watch.get().is_none() {
            let can_watch = match connection.execute(WATCH_CONNECTION).await.map_err(Trouble::from)
            {
                Ok(_) => true,
                Err(Trouble::Failed { .. }) => false,
                Err(other) => return Err(other),
            };
            if self.can_watch.set(can_watch).is_ok() && !can_watch {
                tracing::warn!(
                    "a PostgreSQL server cannot notice a cancelled call, whose statement runs on to its timeout"
                );
            }
        }
        Ok(connection)
    }

    pub(super) async fn close(&self) {
        let all = self.idle.take_all();
        let _ = timeout(PROMPTLY, join_all(all.into_iter().map(Connection::close))).await;
    }
}

fn silent() -> Trouble {
    Trouble::Down("it does not answer".to_owned())
}

impl Lease<'_> {
    pub(super) fn connection(&mut self) -> &mut PgConnection {
        self.connection.as_mut().expect("it has one until its transaction ends")
    }

    async fn begin(&mut self, is_in_a_read: bool, limit: Duration) -> Result<(), Trouble> {
        let limit = limit.as_millis().min(i32::MAX as u128);
        let mut begin = match self.read_only {
            true => format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {limit}"),
            // If we are cut off, its locks must not stay.
            false => format!(
                "BEGIN; SET LOCAL statement_timeout = {limit}; SET LOCAL idle_in_transaction_session_timeout = {limit}"
            ),
        };
        if self.pool.can_watch.get() == Some(&true) {
            begin = format!("{begin}; {WATCH_CONNECTION}");
        }
        if is_in_a_read {
            begin = format!("ROLLBACK; {}; {begin}", reset(true));
        }
        self.promptly(begin).await
    }

    async fn promptly(&mut self, script: String) -> Result<(), Trouble> {
        let running = self.connection().execute(sqlx::raw_sql(AssertSqlSafe(script)));
        timeout(PROMPTLY, running).await.map_err(|_| silent())??;
        Ok(())
    }

    /// Ends a read that went well. If a call waits for the connection, that call does so as it
    /// begins, which saves one of three round trips.
    pub(super) async fn end_read(mut self) {
        if self.is_spent || !self.slot.as_ref().is_some_and(Slot::is_awaited) {
            return self.roll_back().await;
        }
        self.release(true);
    }

    pub(super) async fn roll_back(mut self) {
        if self.promptly(format!("ROLLBACK; {}", reset(self.read_only))).await.is_ok() {
            self.release(false);
        }
    }

    pub(super) async fn commit(mut self) -> Result<(), Trouble> {
        // One message, so that a pooler gives the reset to the same session.
        let script = sqlx::raw_sql(AssertSqlSafe(format!("COMMIT; {}", reset(self.read_only))));
        let mut results = self.connection().fetch_many(script);
        if let Err(error) = results.try_next().await {
            return Err(match error.into() {
                Trouble::Down(cause) => Trouble::Unconfirmed(cause),
                refusal => refusal,
            });
        }
        if results.try_for_each(async |_| Ok(())).await.is_ok() {
            self.release(false);
        }
        Ok(())
    }

    fn release(&mut self, is_in_a_read: bool) {
        if let Some(connection) = self.connection.take().filter(|_| !self.is_spent) {
            self.pool.idle.put(Kept { connection, is_in_a_read });
        }
    }
}

/// What follows a transaction. No rollback undoes an advisory lock, or the seed of `random()`.
fn reset(was_read_only: bool) -> String {
    let seed = Uuid::new_v4().as_u64_pair().1 as i64 as f64 / i64::MAX as f64;
    let of_writes = if was_read_only { "" } else { AFTER_WRITING };
    format!("{of_writes} SELECT pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed({seed})")
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // Until the server has noticed, the connection still counts there.
        if self.connection.take().is_some()
            && let Some(slot) = self.slot.take()
        {
            tokio::spawn(async move {
                sleep(NOTICING).await;
                drop(slot);
            });
        }
    }
}
