use std::sync::Arc;

use super::{
    Hold, HoldQuery, HoldState, HoldStore,
    store::{AsSink, DynHoldStore},
};
use crate::{
    AuditRecord, AuditTrail, BoxError, PageLink, StateKey, audit::DynSink, guarded::guarded,
};

const STORE: &str = "the store of held calls";

#[derive(Clone)]
pub(crate) struct DeclaredStore {
    store: Arc<dyn DynHoldStore>,
    /// Its index among the sinks.
    pub(crate) sink: usize,
    decision_key: Option<StateKey>,
}

impl DeclaredStore {
    pub(crate) fn among(sinks: &mut Vec<Box<dyn DynSink>>, store: impl HoldStore) -> Self {
        let decision_key = store.decision_key();
        let store = Arc::new(store);
        sinks.push(Box::new(AsSink(store.clone())));
        Self { store, sink: sinks.len() - 1, decision_key }
    }
}

/// The declared [`HoldStore`], whose methods these are. One that hangs or panics fails. Cheap to clone.
#[derive(Clone)]
pub struct Holds {
    declared: DeclaredStore,
    trail: AuditTrail,
    page: Option<PageLink>,
}

impl Holds {
    pub(crate) fn new(
        mut declared: DeclaredStore,
        trail: AuditTrail,
        page: Option<PageLink>,
        state_key: &StateKey,
    ) -> Self {
        if state_key.is_configured() {
            declared.decision_key = Some(state_key.clone());
        }
        Self { declared, trail, page }
    }

    pub(crate) async fn open(&self) -> Result<(), BoxError> {
        guarded(STORE, self.declared.store.open()).await?
    }

    /// The key with which a decision proves itself to every replica, if they share one.
    #[doc(hidden)]
    pub fn decision_key(&self) -> Option<&StateKey> {
        self.declared.decision_key.as_ref()
    }

    /// See [`HoldStore::hold`].
    pub async fn hold(&self, hold: &Hold, limit: usize) -> Result<Option<Hold>, BoxError> {
        guarded(STORE, self.declared.store.hold(hold, limit)).await?
    }

    /// See [`HoldStore::replace`]. If it gives true, every other sink has the record too. After an
    /// error the hold may have been replaced.
    pub async fn replace(
        &self,
        from: HoldState,
        hold: &Hold,
        record: &AuditRecord,
    ) -> Result<bool, BoxError> {
        if !guarded(STORE, self.declared.store.replace(from, hold, record)).await?? {
            return Ok(false);
        }
        let shared = self.trail.record_beside(self.declared.sink, record).await;
        shared.inspect_err(|_| self.trail.record_later(record.clone()))?;
        Ok(true)
    }

    /// See [`HoldStore::get`].
    pub async fn get(&self, id: &str) -> Result<Option<Hold>, BoxError> {
        guarded(STORE, self.declared.store.get(id)).await?
    }

    /// See [`HoldStore::waiting`].
    pub async fn waiting(&self, query: &HoldQuery, count: usize) -> Result<Vec<Hold>, BoxError> {
        guarded(STORE, self.declared.store.waiting(query, count)).await?
    }

    /// See [`HoldStore::count_waiting`].
    pub async fn count_waiting(&self) -> Result<u64, BoxError> {
        guarded(STORE, self.declared.store.count_waiting()).await?
    }

    /// The URL at which a person decides this hold, if a [page](crate::Declare::hold_page) is declared.
    pub fn page_of(&self, id: &str) -> Option<String> {
        Some(self.page.as_ref()?.url() + id)
    }
}

impl std::fmt::Debug for Holds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Holds").finish_non_exhaustive()
    }
}
