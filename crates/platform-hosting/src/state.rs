//! Small entries that every replica must see, such as sign-ins and accounts.

use std::sync::Arc;

use async_trait::async_trait;

pub use crate::entry::Entry;
use crate::{AuditTrail, BoxError, StateKey, guarded::guarded};

const STORE: &str = "the store";

/// Keeps [`Entry`]s for all replicas together. A write is durable once it has returned.
pub trait StateStore: Send + Sync + 'static {
    /// The entry of this kind and id.
    fn get(
        &self,
        kind: &str,
        id: &str,
    ) -> impl Future<Output = Result<Option<Entry>, BoxError>> + Send;

    /// Up to `count` entries whose ids come after `after`, in that order: one owner's, or everybody's.
    fn list(
        &self,
        kind: &str,
        owner: Option<&str>,
        after: &str,
        count: usize,
    ) -> impl Future<Output = Result<Vec<Entry>, BoxError>> + Send;

    /// Stores it, and says whether it did. With `replaces`, it does so only in the place of an entry
    /// of that version, and of any that race only one may.
    fn put(
        &self,
        entry: &Entry,
        replaces: Option<&str>,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send;

    /// Stores it unless its id is taken, and says whether it did. Of any that race, only one may.
    fn add(&self, entry: &Entry) -> impl Future<Output = Result<bool, BoxError>> + Send;

    /// Says whether any was there. Of any that race for one, only one is told so.
    fn remove(
        &self,
        kind: &str,
        ids: &[&str],
    ) -> impl Future<Output = Result<bool, BoxError>> + Send;

    /// Called before a generation that keeps entries begins to serve, once every module has started.
    /// An error stops the startup or the reload. Suspensions are read and written without it.
    fn open(&self) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }
}

/// The declared [`StateStore`], whose methods these are, with the key and the trail that its users
/// need too. A store that hangs or panics fails. Cheap to clone.
#[derive(Clone)]
pub struct State(Arc<Parts>);

struct Parts {
    store: Arc<dyn DynStateStore>,
    key: StateKey,
    trail: AuditTrail,
}

impl State {
    pub(crate) fn new(store: Arc<dyn DynStateStore>, key: StateKey, trail: AuditTrail) -> Self {
        Self(Arc::new(Parts { store, key, trail }))
    }

    pub(crate) async fn open(&self) -> Result<(), BoxError> {
        guarded(STORE, self.0.store.open()).await?
    }

    /// The key that the replicas share.
    pub fn key(&self) -> &StateKey {
        &self.0.key
    }

    /// Where to record what a person has done to an entry.
    pub fn trail(&self) -> &AuditTrail {
        &self.0.trail
    }

    /// See [`StateStore::get`].
    pub async fn get(&self, kind: &str, id: &str) -> Result<Option<Entry>, BoxError> {
        guarded(STORE, self.0.store.get(kind, id)).await?
    }

    /// See [`StateStore::list`].
    pub async fn list(
        &self,
        kind: &str,
        owner: Option<&str>,
        after: &str,
        count: usize,
    ) -> Result<Vec<Entry>, BoxError> {
        guarded(STORE, self.0.store.list(kind, owner, after, count)).await?
    }

    /// See [`StateStore::put`]. After an error it may have been stored.
    pub async fn put(&self, entry: &Entry, replaces: Option<&str>) -> Result<bool, BoxError> {
        guarded(STORE, self.0.store.put(entry, replaces)).await?
    }

    /// See [`StateStore::add`], likewise.
    pub async fn add(&self, entry: &Entry) -> Result<bool, BoxError> {
        guarded(STORE, self.0.store.add(entry)).await?
    }

    /// See [`StateStore::remove`].
    pub async fn remove(&self, kind: &str, ids: &[&str]) -> Result<bool, BoxError> {
        guarded(STORE, self.0.store.remove(kind, ids)).await?
    }
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

#[async_trait]
pub(crate) trait DynStateStore: Send + Sync {
    async fn get(&self, kind: &str, id: &str) -> Result<Option<Entry>, BoxError>;
    async fn list(
        &self,
        kind: &str,
        owner: Option<&str>,
        after: &str,
        count: usize,
    ) -> Result<Vec<Entry>, BoxError>;
    async fn put(&self, entry: &Entry, replaces: Option<&str>) -> Result<bool, BoxError>;
    async fn add(&self, entry: &Entry) -> Result<bool, BoxError>;
    async fn remove(&self, kind: &str, ids: &[&str]) -> Result<bool, BoxError>;
    async fn open(&self) -> Result<(), BoxError>;
}

#[async_trait]
impl<S: StateStore> DynStateStore for S {
    async fn get(&self, kind: &str, id: &str) -> Result<Option<Entry>, BoxError> {
        StateStore::get(self, kind, id).await
    }

    async fn list(
        &self,
        kind: &str,
        owner: Option<&str>,
        after: &str,
        count: usize,
    ) -> Result<Vec<Entry>, BoxError> {
        StateStore::list(self, kind, owner, after, count).await
    }

    async fn put(&self, entry: &Entry, replaces: Option<&str>) -> Result<bool, BoxError> {
        StateStore::put(self, entry, replaces).await
    }

    async fn add(&self, entry: &Entry) -> Result<bool, BoxError> {
        StateStore::add(self, entry).await
    }

    async fn remove(&self, kind: &str, ids: &[&str]) -> Result<bool, BoxError> {
        StateStore::remove(self, kind, ids).await
    }

    async fn open(&self) -> Result<(), BoxError> {
        StateStore::open(self).await
    }
}
