//! Prunes by itself, beside a server's calls.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use platform_hosting::{AuditOutcome, Principal};
use platform_store::{Address, Cause, StoreError};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use crate::{SigningKey, database::Database, prune, row::NewRow, writer::Queue};

/// A single `platform call` is over by then.
const FIRST_AFTER: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// So that a connection which is lost in silence does not end retention. The next run goes on.
const LONGEST_RUN: Duration = Duration::from_secs(60 * 60);
const LONGEST_LOOK: Duration = Duration::from_secs(60);

pub(crate) struct Retention {
    pub(crate) period: Duration,
    pub(crate) address: Address,
    pub(crate) key: Option<Arc<SigningKey>>,
    /// Its own records go into the server's chain.
    pub(crate) queue: Queue,
}

impl Retention {
    /// Finds out at the start, and not a year later, that it could drop nothing.
    pub(crate) async fn check(&self, database: &mut Database) -> Result<(), StoreError> {
        prune::expect_key(database, self.key.as_deref()).await?;
        let mut nothing = "DELETE FROM audit_records WHERE false".to_owned();
        if self.key.is_some() {
            nothing += "; DELETE FROM audit_seals WHERE false; DELETE FROM audit_marks WHERE false;
                INSERT INTO audit_marks SELECT * FROM audit_marks WHERE false";
        }
        match database.write(&nothing, &[]).await {
            Err(error) if error.cause != Cause::Contention => Err(StoreError::new(format!(
                "`retention` cannot drop records: {error}; grant DELETE on audit_records and run \
                `platform audit migrate`, or leave pruning to `audit prune` under another role"
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) async fn run(self, mut stop: oneshot::Receiver<()>) {
        let clock = Clock { set_at: Instant::now(), read: SystemTime::now() };
        let mut pause = FIRST_AFTER;
        loop {
            let due = async {
                sleep(pause).await;
                let before = clock.now().checked_sub(self.period).unwrap_or(SystemTime::UNIX_EPOCH);
                let late = |_| StoreError::new("the store did not answer in time");
                let looked = timeout(LONGEST_LOOK, self.open_if_due(before)).await.map_err(late)?;
                looked.map(|database| database.map(|database| (database, before)))
            };
            let due = tokio::select! {
                _ = &mut stop => return,
                due = due => due,
            };
            let ended = match due {
                Ok(Some((database, before))) => self.prune(database, before, &mut stop).await,
                other => other.map(drop),
            };
            if let Err(error) = ended {
                tracing::error!(%error, "old audit records were not dropped; `retention` will try again");
            }
            if stop.is_terminated() {
                return;
            }
            pause = (self.period / 10).clamp(FIRST_AFTER, LONGEST_INTERVAL);
        }
    }

    /// A run that would drop nothing leaves no record.
    async fn open_if_due(&self, before: SystemTime) -> Result<Option<Database>, StoreError> {
        let mut database = Database::open_to_write(&self.address).await?;
        if prune::has_any(&mut database, before).await? {
            return Ok(Some(database));
        }
        database.close().await;
        Ok(None)
    }

    async fn prune(
        &self,
        mut database: Database,
        before: SystemTime,
        stop: &mut oneshot::Receiver<()>,
    ) -> Result<(), StoreError> {
        let intent = prune::intent(&Principal::new("local", "retention"), before);
        let began = Instant::now();
        self.queue.commit(Some(NewRow::of(&intent))).await?;
        let (outcome, ended) = tokio::select! {
            _ = stop => (AuditOutcome::CANCELLED, Ok(())),
            () = sleep(LONGEST_RUN) => (AuditOutcome::TIMED_OUT, Ok(())),
            ended = prune::run(&mut database, self.key.as_deref(), before, &drop) => match ended {
                Ok(_) => (AuditOutcome::SUCCEEDED, Ok(())),
                Err(error) => (AuditOutcome::FAILED, Err(error)),
            },
        };
        // This rolls back a batch that was under way, and frees its lock.
        let _ = timeout(FIRST_AFTER, database.close()).await;
        let outcome = intent.followed_by(outcome).with_duration(began.elapsed());
        ended.and(self.queue.commit(Some(NewRow::of(&outcome))).await)
    }
}

/// The system's clock, except that a jump forward must not empty the trail.
struct Clock {
    set_at: Instant,
    read: SystemTime,
}

impl Clock {
    fn now(&self) -> SystemTime {
        SystemTime::now().min(self.read + self.set_at.elapsed())
    }
}
