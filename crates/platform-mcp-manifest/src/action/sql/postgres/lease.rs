//! One call's hold on a connection, and the transactions that begin and end on it.
//!
//! A connection that is in doubt is closed, which the server notices and takes for a cancellation.

use std::time::Duration;

use platform_hosting::Slot;
use platform_store::postgres::{Argument, Error, Event, Pipeline, Session};
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    kept::{Keeping, Step},
    pool::{Connection, Pool, WATCH_CONNECTION, promptly},
    shared::Look,
    types::INFERRED,
};
use crate::action::sql::Trouble;

/// How long the server may take to notice that a connection is closed.
const NOTICING: Duration = Duration::from_millis(200);
/// A connection that has answered so shortly before, and that a call has waited for, is taken to be alive.
const JUST_NOW: Duration = Duration::from_millis(5);
/// The rest of `DISCARD ALL`, but for prepared statements and their plans.
const RESET: &str =
    "CLOSE ALL; RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; UNLISTEN *; DISCARD TEMP";
/// No rollback undoes an advisory lock, or the seed of `random()`.
const AFTER_ANY: &str = "SELECT pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed($1)";

/// What is sent in the round trip that begins a transaction.
pub(super) struct Opening<'a> {
    pub(super) read_only: bool,
    /// No statement of the transaction may take longer.
    pub(super) limit: Duration,
    /// If it only reads, the transaction is ended in that round trip too.
    pub(super) statement: Option<Step<'a>>,
    /// The call has had to wait for a connection.
    pub(super) has_waited: bool,
    /// For a write, if the session turns out to be shared.
    pub(super) look: Option<&'a Look>,
}

pub(super) struct Lease<'a> {
    pool: &'a Pool,
    /// `None` between transactions.
    connection: Option<Connection>,
    slot: Option<Slot>,
    /// What a shared session looked like before the write.
    before: Option<Vec<String>>,
    /// The session is not to be used again. It is left in a transaction, so that a pooler closes it too.
    pub(super) is_spent: bool,
}

impl<'a> Lease<'a> {
    pub(super) fn new(pool: &'a Pool, slot: Option<Slot>) -> Self {
        Self { pool, connection: None, slot, before: None, is_spent: false }
    }

    pub(super) fn session(&mut self) -> &mut Session {
        &mut self.connection.as_mut().expect("it has one until its transaction ends").session
    }

    pub(super) fn is_shared(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.is_shared)
    }

    /// The session's next events are then those of the statement.
    pub(super) async fn begin(&mut self, opening: &Opening<'_>) -> Result<(), Trouble> {
        self.connection = self.pool.take();
        if let Some(connection) = &self.connection {
            if opening.has_waited && connection.idle_since.elapsed() < JUST_NOW {
                let guards = self.send(opening, false).await?;
                return Ok(self.read_guards(guards).await?);
            }
            // A second attempt is safe, since nothing is committed in this round trip.
            if promptly(self.open(opening)).await.is_ok() {
                return Ok(());
            }
            // What has broken one has probably broken them all.
            self.connection = None;
            self.pool.take_all();
        }
        self.connection = Some(self.pool.connect().await?);
        promptly(self.open(opening)).await
    }

    /// The guards are answered apart, or a dead connection could not be told from a slow statement.
    async fn open(&mut self, opening: &Opening<'_>) -> Result<(), Error> {
        let guards = self.send(opening, true).await?;
        self.read_guards(guards).await
    }

    /// Gives the number of guards that were sent.
    async fn send(&mut self, opening: &Opening<'_>, flushes: bool) -> Result<usize, Error> {
        let guards = self.guards(opening);
        let ends_at_once = opening.read_only && !self.is_spent;
        let connection = self.connection.as_mut().expect("it has one");
        let mut add = |step: &Step<'_>, pipeline: &mut Pipeline| {
            let keeping = if connection.is_shared { Keeping::Not } else { step.keeping };
            connection.kept.add(&Step { keeping, ..*step }, pipeline)
        };
        let mut pipeline = Pipeline::default();
        for guard in &guards {
            add(&Step::own(guard, &[]), &mut pipeline)?;
        }
        if let Some(statement) = &opening.statement {
            if flushes {
                pipeline.flush();
            }
            add(statement, &mut pipeline)?;
            if ends_at_once {
                let seed = [Argument { type_oid: INFERRED, text: Some(random_seed()) }];
                add(&Step::own(AFTER_ANY, &seed), &mut pipeline)?;
                add(&Step::own("ROLLBACK", &[]), &mut pipeline)?;
            }
        }
        connection.session.send(pipeline).await?;
        Ok(guards.len())
    }

    async fn read_guards(&mut self, mut unanswered: usize) -> Result<(), Error> {
        self.before = None;
        while unanswered > 0
            && let Some(event) = self.session().next().await?
        {
            match event {
                Event::Row(row) => self.before = Some(row.texts()?),
                Event::Done { .. } => unanswered -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    fn guards(&self, Opening { read_only, limit, look, .. }: &Opening<'_>) -> Vec<String> {
        // In whole seconds, so that most calls of a tool send the same text.
        let limit = (limit.as_millis().div_ceil(1000) * 1000).min(i32::MAX as u128);
        let mut guards = vec![if *read_only { "BEGIN READ ONLY" } else { "BEGIN" }.to_owned()];
        if let Some(look) = look
            && self.is_shared()
        {
            guards.push(look.query().to_owned());
        }
        guards.push(format!("SET LOCAL statement_timeout = {limit}"));
        if !read_only {
            // If we are cut off, its locks must not stay.
            guards.push(format!("SET LOCAL idle_in_transaction_session_timeout = {limit}"));
        }
        if self.pool.can_watch() {
            guards.push(WATCH_CONNECTION.to_owned());
        }
        guards
    }

    /// After a statement that only reads has gone well.
    pub(super) async fn end_read(&mut self) {
        if promptly(read_to_end(self.session())).await.is_ok() {
            self.release(true);
        }
    }

    /// That undoes settings, cursors and temporary tables too. `has_run` is false if the pipeline has failed.
    pub(super) async fn roll_back(&mut self, has_run: bool) {
        let script = format!("ROLLBACK; {}", cleaning());
        if !self.is_spent && promptly(self.session().script(&script)).await.is_ok() {
            self.release(has_run);
        }
    }

    pub(super) async fn commit(&mut self, look: Option<&Look>) -> Result<(), Trouble> {
        let cleaning = cleaning();
        // One message, so that a pooler gives all of it to the same session.
        let script = match look {
            _ if !self.is_shared() => format!("COMMIT; {RESET}; {cleaning}"),
            Some(look) => format!("COMMIT; BEGIN; {cleaning}; {}", look.query()),
            None => "COMMIT; BEGIN".to_owned(),
        };
        let committing = async {
            self.session().send_script(&script).await?;
            self.session().next().await
        };
        committing.await.map_err(|error| match error.into() {
            Trouble::Down(cause) => Trouble::Unconfirmed(cause),
            refusal => refusal,
        })?;

        let Ok(after) = promptly(read_to_end(self.session())).await else { return Ok(()) };
        self.is_spent |= self.is_shared() && self.before != Some(after);
        if self.is_shared() && !self.is_spent {
            self.roll_back(true).await;
        } else {
            self.release(true);
        }
        Ok(())
    }

    fn release(&mut self, has_run: bool) {
        let Some(mut connection) = self.connection.take() else { return };
        connection.kept.settle(has_run);
        if !self.is_spent && !connection.kept.is_full() {
            self.pool.put(connection);
        }
    }
}

/// Gives the last row.
async fn read_to_end(session: &mut Session) -> Result<Vec<String>, Error> {
    let mut last = None;
    while let Some(event) = session.next().await? {
        if let Event::Row(row) = event {
            last = Some(row);
        }
    }
    last.map_or(Ok(Vec::new()), |row| row.texts())
}

/// What follows a transaction, as a script.
fn cleaning() -> String {
    format!("DISCARD SEQUENCES; {}", AFTER_ANY.replace("$1", &random_seed()))
}

fn random_seed() -> String {
    (Uuid::new_v4().as_u64_pair().1 as i64 as f64 / i64::MAX as f64).to_string()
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
