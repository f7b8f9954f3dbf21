//! Statements on PostgreSQL, each in a transaction that brings its own settings.

mod arguments;
mod columns;
mod describe;
mod kept;
mod lease;
mod pool;
mod prepare;
mod shared;
mod types;
mod uses;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use platform_hosting::Slot;
use platform_store::{
    PostgresUrl,
    postgres::{Column, Event, Session},
};
use serde_json::Value;
use tokio::time::timeout;

use super::{Statement, Trouble};
use crate::reply::Rows;
use describe::has_code;
use lease::{Lease, Opening};
use pool::Pool;
use prepare::Prepared;

/// For a statement that no call waits for.
const AT_STARTUP: Duration = Duration::from_secs(5);
/// The server's own timeout comes this much after the call's, which therefore decides the outcome.
const AFTER_DEADLINE: Duration = Duration::from_millis(200);
/// Beside reads and writes, these leave no more in a session than a function can.
const PLAIN_VERBS: [&str; 3] = ["CALL", "EXPLAIN", "SHOW"];

/// A kept statement is gone, or its columns have other types now.
const OUTDATED: [&str; 2] = ["SQLSTATE 26000", "SQLSTATE 0A000"];

/// What the server last said of one statement.
pub(super) type Described = Mutex<Option<Arc<Prepared>>>;

/// A call's right to a connection.
pub(super) struct Turn {
    pub(super) slot: Slot,
    pub(super) has_waited: bool,
}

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
        let is_extra = slot.is_none();
        let mut lease = Lease::new(&self.pool, slot);
        lease.is_spent = is_extra;
        match timeout(2 * AT_STARTUP, prepared(statement, described, &mut lease, AT_STARTUP)).await
        {
            Ok(Err(Trouble::Failed { code, .. })) if code.ends_with(" 57014") => {
                Err(Trouble::Down("a table is locked".to_owned()))
            }
            Ok(prepared) => prepared.map(drop),
            Err(_) => Err(Trouble::Down("it does not answer".to_owned())),
        }
    }

    pub(super) async fn run(
        &self,
        statement: &Statement,
        described: &Described,
        values: &[Value],
        mut rows: Rows,
        Turn { slot, has_waited }: Turn,
        deadline: Option<Instant>,
    ) -> Result<Rows, Trouble> {
        let limit = || {
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            left.unwrap_or(AT_STARTUP) + AFTER_DEADLINE
        };
        let mut lease = Lease::new(&self.pool, Some(slot));
        let mut is_first_attempt = true;
        loop {
            let prepared = prepared(statement, described, &mut lease, limit()).await?;
            let arguments = prepared.arguments(statement, values, rows.room())?;
            lease.is_spent = may_leave_anything(statement);
            let opening = Opening {
                read_only: statement.read_only,
                limit: limit(),
                statement: Some(prepared.step(&arguments)),
                has_waited,
                look: prepared.look.as_ref(),
            };
            lease.begin(&opening).await?;
            let first = lease.session().next().await.map_err(Trouble::from);
            // It has not begun to run, and may once it is parsed anew.
            let is_outdated = first.as_ref().is_err_and(|trouble| has_code(trouble, &OUTDATED));
            let read = match first {
                Ok(Some(Event::Columns(columns))) => {
                    read_result(statement, &prepared, &columns, &mut rows, lease.session()).await
                }
                Ok(_) => Err(broken_off()),
                Err(trouble) => Err(trouble),
            };
            let Err(trouble) = read else {
                if statement.read_only {
                    lease.end_read().await;
                } else {
                    lease.commit(opening.look).await?;
                }
                return Ok(rows);
            };
            if is_outdated || may_be_stale(&trouble) {
                *described.lock() = None;
            }
            lease.roll_back(false).await;
            if !is_outdated || !std::mem::take(&mut is_first_attempt) {
                return Err(trouble);
            }
        }
    }

    pub(super) async fn close(&self) {
        self.pool.close().await;
    }
}

/// What is known of it already, or else what the server says now.
async fn prepared(
    statement: &Statement,
    described: &Described,
    lease: &mut Lease<'_>,
    limit: Duration,
) -> Result<Arc<Prepared>, Trouble> {
    let known = described.lock().clone();
    if let Some(prepared) = known.filter(|prepared| prepared.is_fresh()) {
        return Ok(prepared);
    }
    lease
        .begin(&Opening { read_only: true, limit, statement: None, has_waited: false, look: None })
        .await?;
    let is_shared = lease.is_shared();
    let prepared = Prepared::of(statement, is_shared, lease.session()).await;
    lease.roll_back(true).await;
    let prepared = Arc::new(prepared?);
    *described.lock() = Some(prepared.clone());
    Ok(prepared)
}

async fn read_result(
    statement: &Statement,
    prepared: &Prepared,
    columns: &[Column],
    rows: &mut Rows,
    session: &mut Session,
) -> Result<(), Trouble> {
    let heading = prepared.heading(columns)?;
    loop {
        match session.next().await? {
            Some(Event::Row(row)) => rows.push(|| heading.row_text(&row))?,
            Some(Event::Done { rows: affected }) => {
                rows.has_rows = prepared.has_rows();
                rows.affected = statement.counts(rows.has_rows).then_some(affected);
                return statement.allow(affected);
            }
            _ => return Err(broken_off()),
        }
    }
}

fn broken_off() -> Trouble {
    Trouble::Down("its answer broke off".to_owned())
}

/// Such a statement, as `PREPARE` or `LOAD`, may leave what nothing resets.
fn may_leave_anything(Statement { lexed, .. }: &Statement) -> bool {
    !lexed.reads() && !lexed.writes() && !PLAIN_VERBS.contains(&&*lexed.verb)
}

/// Whether a change to the tables could have caused it.
fn may_be_stale(trouble: &Trouble) -> bool {
    has_code(trouble, &["SQLSTATE 42", "SQLSTATE 22"]) || matches!(trouble, Trouble::Unusable(_))
}
