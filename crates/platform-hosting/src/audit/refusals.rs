//! Records refused credentials. Anybody can send one, so the records have a bounded rate.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use platform_permissions::CallerId;

use crate::{AuditOutcome, AuditRecord, AuditTrail, Principal};

/// The first refusal of a kind is recorded at once, and those in this time after it share one record.
const FOLDED_FOR: Duration = Duration::from_secs(60);
/// Past this many kinds at once, a refusal counts among the unknown ones.
const MOST_KINDS: usize = 1000;

/// Whose a refused credential was, and why it no longer counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Refused {
    holder: CallerId,
    reason: &'static str,
}

impl Refused {
    pub(crate) fn of(holder: &Principal, reason: &'static str) -> Self {
        Self { holder: holder.id().clone(), reason }
    }

    fn unknown() -> Self {
        Self::of(&Principal::anonymous(), "unknown")
    }

    fn record(&self, count: u64) -> AuditRecord {
        AuditRecord::new(
            &Principal::new(self.holder.issuer(), self.holder.subject()),
            "authenticate",
            AuditOutcome::DENIED,
        )
        .with_tenant(self.holder.tenant())
        .with_reason(&format!("credential: {}", self.reason))
        .with_argument("reason", &self.reason.into())
        .with_argument("count", &count.into())
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Refusals {
    trail: AuditTrail,
    /// For each kind that has a recent record: how many have come since.
    folded: Arc<Mutex<HashMap<Refused, u64>>>,
}

impl Refusals {
    pub(crate) fn new(trail: AuditTrail) -> Self {
        Self { trail, folded: Arc::default() }
    }

    /// `None` is a credential that nobody is known to hold.
    pub(crate) async fn note(&self, refused: Option<&Refused>) {
        let Some(kind) = self.first_of_its_kind(refused) else { return };
        let (refusals, record) = (self.clone(), kind.record(1));
        let (stored, is_stored) = tokio::sync::oneshot::channel();
        // On a task, so that a client which leaves takes no record with it.
        tokio::spawn(async move {
            refusals.trail.record_now_or_later(record).await;
            let _ = stored.send(());
            tokio::time::sleep(FOLDED_FOR).await;
            let count = refusals.folded().remove(&kind);
            refusals.store_folded(&kind, count.unwrap_or(0)).await;
        });
        let _ = is_stored.await;
    }

    /// Stores the counts that are still open, at shutdown.
    pub(crate) async fn close(&self) {
        let open = std::mem::take(&mut *self.folded());
        futures_util::future::join_all(
            open.iter().map(|(kind, count)| self.store_folded(kind, *count)),
        )
        .await;
    }

    /// Any other is counted.
    fn first_of_its_kind(&self, refused: Option<&Refused>) -> Option<Refused> {
        let mut folded = self.folded();
        let has_room = |kind: &&Refused| folded.len() < MOST_KINDS || folded.contains_key(*kind);
        let kind = refused.filter(has_room).cloned().unwrap_or_else(Refused::unknown);
        if let Some(count) = folded.get_mut(&kind) {
            *count += 1;
            return None;
        }
        folded.insert(kind.clone(), 0);
        Some(kind)
    }

    async fn store_folded(&self, kind: &Refused, count: u64) {
        if count > 0 {
            self.trail.record_now_or_later(kind.record(count)).await;
        }
    }

    fn folded(&self) -> MutexGuard<'_, HashMap<Refused, u64>> {
        self.folded.lock()
    }
}
