//! Group commit: whatever arrives while one commit is syncing goes into the next.

use std::{sync::Arc, time::Duration};

use platform_store::{Address, Cause, StoreError};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout},
};

use crate::{SigningKey, appender::Appender, database::Database, row::NewRow};

/// When this many records wait, their callers wait to join the queue.
const QUEUE: usize = 1024;
/// Above the limits that the databases are given, so that only a lost connection reaches it.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a failure to store records answers for the store. They are offered again well within it.
const FAILURE_STANDS: Duration = Duration::from_secs(5);

struct Waiting {
    /// `None` only asks whether a commit would succeed.
    record: Option<NewRow>,
    stored: oneshot::Sender<Result<(), StoreError>>,
}

#[derive(Clone)]
pub(crate) struct Queue(mpsc::Sender<Waiting>);

/// The other end of a [`Queue`], until a writer takes it.
pub(crate) struct Backlog(mpsc::Receiver<Waiting>);

pub(crate) struct Writer {
    waiting: mpsc::Receiver<Waiting>,
    address: Address,
    key: Option<Arc<SigningKey>>,
    appender: Option<Appender>,
    /// Set while the latest attempt to store records is one that failed.
    failure: Option<(Instant, StoreError)>,
}

pub(crate) fn queue() -> (Queue, Backlog) {
    let (sender, waiting) = mpsc::channel(QUEUE);
    (Queue(sender), Backlog(waiting))
}

impl Queue {
    /// Returns once the record is synced.
    pub(crate) async fn commit(&self, record: Option<NewRow>) -> Result<(), StoreError> {
        let closed = || StoreError::new("the audit trail is closed");
        let (stored, answer) = oneshot::channel();
        self.0.send(Waiting { record, stored }).await.map_err(|_| closed())?;
        answer.await.map_err(|_| closed())?
    }
}

impl Writer {
    /// `database` is a connection to `address`.
    pub(crate) async fn start(
        Backlog(waiting): Backlog,
        address: Address,
        database: Database,
        key: Option<Arc<SigningKey>>,
    ) -> Result<Self, StoreError> {
        let mut appender = Appender::new(database, key.clone());
        if key.is_some()
            && let Err(error) = appender.append(&[]).await
            && error.cause != Cause::Contention
        {
            return Err(StoreError::new(format!(
                "seals cannot be stored: {error}; run `platform audit migrate` as the owner of the tables"
            )));
        }
        Ok(Self { waiting, address, key, appender: Some(appender), failure: None })
    }

    /// Commits until `stop` completes and the queue is empty.
    pub(crate) async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                taken = self.waiting.recv_many(&mut batch, QUEUE) => if taken == 0 { break },
                _ = &mut stop, if !self.waiting.is_closed() => self.waiting.close(),
            }
            // Calls that are ready to run join this commit. On an idle server that costs no time.
            tokio::task::yield_now().await;
            batch.extend(std::iter::from_fn(|| self.waiting.try_recv().ok()).take(QUEUE));
            // Whoever gave up waiting has failed their call closed, and offers its record again.
            batch.retain(|waiting| !waiting.stored.is_closed());
            if !batch.is_empty() {
                let records =
                    Vec::from_iter(batch.iter().filter_map(|waiting| waiting.record.as_ref()));
                let committed = self.attempt(&records).await;
                for waiting in batch.drain(..) {
                    let _ = waiting.stored.send(committed.clone());
                }
            }
        }
        if let Some(appender) = self.appender {
            let _ = timeout(COMMIT_TIMEOUT, appender.database.close()).await;
        }
    }

    async fn attempt(&mut self, records: &[&NewRow]) -> Result<(), StoreError> {
        let committed = self.commit(records).await;
        if !records.is_empty() {
            self.failure = committed.clone().err().map(|error| (Instant::now(), error));
        }
        // A full disk still takes a commit of nothing.
        match &self.failure {
            Some((at, error)) if at.elapsed() < FAILURE_STANDS => Err(error.clone()),
            _ => committed,
        }
    }

    /// The old connection may have died since it was last used, so its failure earns one try on a
    /// new one. That is safe even if the first did commit, since a record is stored only once.
    async fn commit(&mut self, records: &[&NewRow]) -> Result<(), StoreError> {
        if let Some(mut appender) = self.appender.take()
            && appender.database.is_alive().await
        {
            let committed = in_time(self.append(appender, records)).await;
            if self.appender.is_some() {
                return committed;
            }
        }
        in_time(async {
            let database = Database::open_to_write(&self.address).await?;
            if !database.is_up_to_date() {
                let replaced = "the store is now of an older format; run `platform audit migrate`";
                return Err(StoreError::new(replaced));
            }
            self.append(Appender::new(database, self.key.clone()), records).await
        })
        .await
    }

    /// Keeps the connection if it has shown itself sound.
    async fn append(
        &mut self,
        mut appender: Appender,
        records: &[&NewRow],
    ) -> Result<(), StoreError> {
        let appended = appender.append(records).await;
        if appended.as_ref().err().is_none_or(|error| error.cause == Cause::Contention) {
            self.appender = Some(appender);
        }
        appended
    }
}

async fn in_time(commit: impl Future<Output = Result<(), StoreError>>) -> Result<(), StoreError> {
    let ended = timeout(COMMIT_TIMEOUT, commit).await;
    ended.map_err(|_| StoreError::new("the store did not answer in time"))?
}
