//! Statements on PostgreSQL, each in a transaction that brings its own settings.

mod arguments;
mod columns;
mod idle;
mod pool;
mod prepare;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use platform_hosting::Slot;
use platform_store::PostgresUrl;
use serde_json::Value;
use sqlx::{Either, Executor, PgConnection};
use tokio::time::timeout;

use super::{Statement, Trouble};
use crate::reply::Rows;
use pool::{Lease, Pool};
use prepare::Prepared;

/// For a statement that no call waits for.
const AT_STARTUP: Duration = Duration::from_secs(5);
/// The server's own timeout comes this much after the call's, which therefore decides the outcome.
const AFTER_DEADLINE: Duration = Duration::from_millis(200);

/// What the server last said of one statement.
pub(super) type Described = Mutex<Option<Arc<Prepared>>>;

pub(super) struct Postgres {
    pool: Pool,
}

impl Postgres {
    pub(super) fn new(url: PostgresUrl) -> Self {
        Self { pool: Pool::new(url) }
    }

    /// With no `slot`, calls have every connection. A reload does not wait for them, and keeps no further one.
    pub(super) async fn prepare(
        &self,
        statement: &Statement,
        described: &Described,
        slot: Option<Slot>,
    ) -> Result<(), Trouble> {
        let preparing = async {
            let is_extra = slot.is_none();
            let mut lease = self.pool.begin(slot, true, AT_STARTUP).await?;
            lease.is_spent = is_extra;
            let prepared = prepared(statement, described, lease.connection()).await;
            lease.roll_back().await;
            prepared.map(drop)
        };
        match timeout(2 * AT_STARTUP, preparing).await {
            Ok(Err(Trouble::Failed { code, .. })) if code.ends_with(" 57014") => {
                Err(Trouble::Down("a table is locked".to_owned()))
            }
            Ok(prepared) => prepared,
            Err(_) => Err(Trouble::Down("it does not answer".to_owned())),
        }
    }

    pub(super) async fn run(
        &self,
        statement: &Statement,
        described: &Described,
        values: &[Value],
        mut rows: Rows,
        slot: Slot,
        deadline: Option<Instant>,
    ) -> Result<Rows, Trouble> {
        let left = deadline.map_or(AT_STARTUP, |at| at.saturating_duration_since(Instant::now()));
        let mut lease =
            self.pool.begin(Some(slot), statement.read_only, left + AFTER_DEADLINE).await?;
        // Such a statement, as `PREPARE` or `LOAD`, may leave what nothing resets.
        lease.is_spent = !statement.lexed.reads() && !statement.lexed.writes();
        match self.execute(statement, described, values, &mut rows, &mut lease).await {
            Ok(()) if statement.read_only => lease.end_read().await,
            Ok(()) => lease.commit().await?,
            Err(trouble) => {
                if may_be_stale(&trouble) {
                    *described.lock() = None;
                }
                lease.roll_back().await;
                return Err(trouble);
            }
        }
        Ok(rows)
    }

    async fn execute(
        &self,
        statement: &Statement,
        described: &Described,
        values: &[Value],
        rows: &mut Rows,
        lease: &mut Lease<'_>,
    ) -> Result<(), Trouble> {
        let prepared = prepared(statement, described, lease.connection()).await?;
        let mut query =
            sqlx::query(prepared.text(rows.room())).persistent(self.pool.keeps_statements());
        for text in prepared.arguments(statement, values)? {
            query = query.bind(text);
        }
        let mut affected = 0;
        let mut results = lease.connection().fetch_many(query);
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Left(done) => affected = done.rows_affected(),
                Either::Right(row) => rows.push(|| prepared.row_text(&row))?,
            }
        }
        rows.has_rows = prepared.has_rows();
        rows.affected = statement.counts(rows.has_rows).then_some(affected);
        statement.allow(affected)
    }

    pub(super) async fn close(&self) {
        self.pool.close().await;
    }
}

/// What is known of it already, or else what the server says now.
async fn prepared(
    statement: &Statement,
    described: &Described,
    connection: &mut PgConnection,
) -> Result<Arc<Prepared>, Trouble> {
    let known = || described.lock();
    if let Some(prepared) = known().clone().filter(|prepared| prepared.is_fresh()) {
        return Ok(prepared);
    }
    let prepared = Arc::new(Prepared::of(statement, connection).await?);
    *known() = Some(prepared.clone());
    Ok(prepared)
}

/// Whether a change to the tables could have caused it.
fn may_be_stale(trouble: &Trouble) -> bool {
    match trouble {
        Trouble::Failed { code, .. } => ["SQLSTATE 42", "SQLSTATE 22", "SQLSTATE 0A000"]
            .iter()
            .any(|class| code.starts_with(class)),
        other => matches!(other, Trouble::Unusable(_)),
    }
}

impl From<sqlx::Error> for Trouble {
    fn from(error: sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else { return Self::Down(error.to_string()) };
        let code = refusal.code().unwrap_or_default();
        // The connection has failed, or the server is shutting down or has no room for it.
        if ["08", "57P", "53300"].iter().any(|class| code.starts_with(class)) {
            return Self::Down(format!("SQLSTATE {code}"));
        }
        Self::Failed { code: format!("SQLSTATE {code}"), message: refusal.message().to_owned() }
    }
}
