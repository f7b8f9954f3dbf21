//! The notices of one kind for one receiver. Each has its own, so that no flood of denials delays a request.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use platform_hosting::{
    BoxError, LogThrottle,
    notice::{Event, EventKind, Subscriber},
    state::{Entry, State},
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::notice::Notice;

const KIND: &str = "notice";
/// For so long a notice is tried.
pub(crate) const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const READ_AT_ONCE: usize = 1000;

pub(crate) struct Queue {
    /// What the store knows it by.
    pub(crate) key: String,
    pub(crate) kind: EventKind,
    /// With none, it takes every request.
    approvers: BTreeSet<String>,
    /// Any caller can be denied without end, so beyond this rate denials are only counted.
    denials: LogThrottle,
    uncounted: AtomicU64,
}

impl Queue {
    /// It is known by its URL as that is `written`. With `${file:…}` there, its notices go on to a URL that is
    /// corrected or renewed, and a process that cannot read the file can store them.
    pub(crate) fn new(
        written: &str,
        kind: EventKind,
        approvers: &[String],
        earlier: &[Arc<Self>],
    ) -> Self {
        let is_of_requests =
            matches!(kind, EventKind::ApprovalRequested | EventKind::ApprovalDecided);
        let approvers =
            if is_of_requests { approvers.iter().cloned().collect() } else { BTreeSet::new() };
        // Several entries may have one URL.
        let mut keys = (0..).map(|number: usize| {
            hex::encode(&Sha256::digest(json!([written, kind, number]).to_string())[..16])
        });
        let key =
            keys.find(|key| earlier.iter().all(|other| other.key != *key)).expect("one is free");
        let denials = LogThrottle::new(50, Duration::from_secs(1));
        Self { key, kind, approvers, denials, uncounted: AtomicU64::new(0) }
    }

    fn entry_for(&self, event: &Event<'_>) -> Option<Entry> {
        let mut deciding = event.request.iter().flat_map(|request| &request.approvers);
        let is_theirs =
            self.approvers.is_empty() || deciding.any(|one| self.approvers.contains(one));
        if event.kind != self.kind || !is_theirs {
            return None;
        }
        if self.kind == EventKind::CallDenied && self.denials.permit().is_none() {
            self.uncounted.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        Some(self.entry(&Notice::of(event)))
    }

    fn entry(&self, notice: &Notice) -> Entry {
        let mut entry = Entry::new(KIND, "", json!(notice).to_string());
        // A new version is unique, and sorts by its time.
        entry.id.clone_from(&entry.version);
        entry.owner.clone_from(&self.key);
        entry.expires = Some(SystemTime::now() + KEPT_FOR);
        entry
    }

    /// Stores the number of the events that have no notice of their own.
    pub(crate) async fn store_count(&self, state: &State) -> Result<(), BoxError> {
        let count = self.uncounted.load(Ordering::Relaxed);
        if count > 0 {
            state.add(&self.entry(&Notice::counting(count))).await?;
            self.uncounted.fetch_sub(count, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(crate) async fn is_empty(&self, state: &State) -> Result<bool, BoxError> {
        Ok(state.list(KIND, Some(&self.key), "", 1).await?.is_empty())
    }

    /// The oldest first.
    pub(crate) async fn waiting(&self, state: &State) -> Result<Vec<Entry>, BoxError> {
        state.list(KIND, Some(&self.key), "", READ_AT_ONCE).await
    }

    pub(crate) async fn remove(&self, state: &State, sent: &[&str]) -> Result<(), BoxError> {
        state.remove(KIND, sent).await.map(drop)
    }
}

pub(crate) struct Queues(pub(crate) Vec<Arc<Queue>>);

impl Subscriber for Queues {
    fn entries(&self, event: &Event<'_>) -> Vec<Entry> {
        self.0.iter().filter_map(|queue| queue.entry_for(event)).collect()
    }
}
