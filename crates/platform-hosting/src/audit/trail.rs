use std::{
    collections::VecDeque,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::time::sleep;

use super::DynSink;
use crate::{
    AuditRecord, BoxError, guarded_within,
    logging::{self, Receipt},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_BATCH: usize = 500;
const MAX_OWED: usize = 100_000;

/// The declared sinks as one, or the log if there is none. Cheap to clone.
#[derive(Clone)]
pub struct AuditTrail(Arc<Trail>);

#[derive(Default)]
struct Trail {
    sinks: Vec<Box<dyn DynSink>>,
    owed: Mutex<VecDeque<AuditRecord>>,
    retrying: tokio::sync::Mutex<()>,
    waiting: AtomicU64,
    given_up: AtomicU64,
}

/// How far a trail is behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditBacklog {
    /// Records that are being stored.
    pub waiting: u64,
    /// Records that could not be stored, and are offered again.
    pub owed: u64,
    /// Records that only the log has, because too many were owed. It never falls.
    pub given_up: u64,
}

/// Counts one record as waiting, until it is dropped.
struct Waiting<'a>(&'a AtomicU64);

impl<'a> Waiting<'a> {
    fn among(count: &'a AtomicU64) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A record that is not known to be stored.
#[derive(Debug, thiserror::Error)]
#[error("the audit record could not be stored: {0}")]
pub struct AuditError(#[source] BoxError);

impl AuditTrail {
    pub(crate) fn new(sinks: Vec<Box<dyn DynSink>>) -> Self {
        Self(Arc::new(Trail { sinks, ..Trail::default() }))
    }

    /// Returns once every sink has the record. With no sink, that is once the log has it.
    pub async fn record(&self, record: &AuditRecord) -> Result<(), AuditError> {
        let _waiting = Waiting::among(&self.0.waiting);
        if self.0.sinks.is_empty() && !log(record).written().await {
            return Err(AuditError("standard error takes no more lines".into()));
        }
        for sink in &self.0.sinks {
            store(&**sink, record).await.map_err(AuditError)?;
        }
        Ok(())
    }

    /// For a record of what has happened anyway. If it cannot be stored now, it is [kept](Self::record_later).
    pub async fn record_now_or_later(&self, record: AuditRecord) {
        if self.record(&record).await.is_err() {
            self.record_later(record);
        }
    }

    /// For a record that the sink at this index already has.
    pub(crate) async fn record_beside(
        &self,
        index: usize,
        record: &AuditRecord,
    ) -> Result<(), AuditError> {
        for (_, sink) in self.0.sinks.iter().enumerate().filter(|(other, _)| *other != index) {
            store(&**sink, record).await.map_err(AuditError)?;
        }
        Ok(())
    }

    /// Keeps a record that cannot be stored now: it is logged at once, and stored when the sinks
    /// answer again. Beyond 100,000 such records, the log alone has it.
    pub fn record_later(&self, record: AuditRecord) {
        if !self.0.sinks.is_empty() {
            tracing::error!(target: "platform_audit", correlation = record.correlation(), record = %json!(record), "audit record not stored yet");
        } else if log(&record).written_by_now() {
            return;
        }
        let mut owed = self.owed();
        if owed.is_empty() {
            tokio::spawn(keep_retrying(Arc::downgrade(&self.0)));
        }
        if owed.len() < MAX_OWED {
            owed.push_back(record);
        } else {
            self.0.given_up.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// What is not stored yet.
    pub fn backlog(&self) -> AuditBacklog {
        AuditBacklog {
            waiting: self.0.waiting.load(Ordering::Relaxed),
            owed: self.owed().len() as u64,
            given_up: self.0.given_up.load(Ordering::Relaxed),
        }
    }

    /// Tries to store what is owed, and says whether all of it now is.
    pub(crate) async fn settle(&self) -> bool {
        let _alone = self.0.retrying.lock().await;
        loop {
            let batch: Vec<_> = self.owed().iter().take(RETRY_BATCH).cloned().collect();
            if batch.is_empty() {
                return true;
            }
            let stored = join_all(batch.iter().map(|record| self.record(record))).await;
            // A record that a sink will never take goes to the back, and holds no other up.
            let mut owed = self.owed();
            owed.drain(..batch.len());
            let refused = batch.into_iter().zip(&stored).filter(|(_, stored)| stored.is_err());
            owed.extend(refused.map(|(record, _)| record));
            if stored.iter().any(Result::is_err) {
                return false;
            }
        }
    }

    fn owed(&self) -> MutexGuard<'_, VecDeque<AuditRecord>> {
        self.0.owed.lock()
    }
}

impl std::fmt::Debug for AuditTrail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditTrail").field("sinks", &self.0.sinks.len()).finish_non_exhaustive()
    }
}

async fn keep_retrying(trail: Weak<Trail>) {
    loop {
        sleep(RETRY_INTERVAL).await;
        let Some(trail) = trail.upgrade() else { return };
        if AuditTrail(trail).settle().await {
            return;
        }
    }
}

async fn store(sink: &dyn DynSink, record: &AuditRecord) -> Result<(), BoxError> {
    guarded_within(TIMEOUT, "the sink", sink.record(record)).await?
}

fn log(record: &AuditRecord) -> Receipt {
    logging::with_receipt(|| {
        let groups = record.groups();
        tracing::info!(
            target: "platform_audit",
            id = record.id(),
            correlation = record.correlation(),
            issuer = record.issuer(),
            subject = record.subject(),
            action = record.action(),
            "target" = record.target(),
            outcome = record.outcome().as_str(),
            duration_ms = record.duration_ms(),
            arguments = record.arguments().map(|all| display(json!(all))),
            tenant = record.tenant(),
            trace = record.trace(),
            grant = record.grant(),
            policy = record.policy(),
            approval = record.approval(),
            approver = record.approver(),
            reason = record.reason(),
            groups = (!groups.is_empty()).then(|| display(json!(groups))),
            "audit",
        );
    })
}
