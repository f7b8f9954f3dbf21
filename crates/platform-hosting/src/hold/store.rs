use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Hold, HoldQuery, HoldState};
use crate::{AuditRecord, AuditSink, BoxError, StateKey};

/// An audit sink that also keeps [`Hold`]s, for all replicas together.
///
/// It is a sink because a hold changes in the same transaction as the record of that change. A hold
/// is *live* while it has a fingerprint and has not expired. The store itself erases the fingerprint
/// and the arguments of one that has expired, and drops it some time later.
pub trait HoldStore: AuditSink {
    /// Gives the live hold that has this one's fingerprint, and first stores this one if there is
    /// none. `None` means that its caller already has `limit` live holds with arguments.
    fn hold(
        &self,
        hold: &Hold,
        limit: usize,
    ) -> impl Future<Output = Result<Option<Hold>, BoxError>> + Send;

    /// Replaces the hold that has this id, and stores `record`, if that hold is live and in the state
    /// `from`. It says whether it did. Of any that race, only one may.
    ///
    /// A used or withdrawn approval could be put back by whoever can write to the store. So if a record
    /// since [`approved_at`](Hold::approved_at) shows either, it stores the hold alone, and gives false.
    fn replace(
        &self,
        from: HoldState,
        hold: &Hold,
        record: &AuditRecord,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send;

    /// The hold of this id, live or not.
    fn get(&self, id: &str) -> impl Future<Output = Result<Option<Hold>, BoxError>> + Send;

    /// Up to `count` live holds that are waiting, in the order of their ids.
    fn waiting(
        &self,
        query: &HoldQuery,
        count: usize,
    ) -> impl Future<Output = Result<Vec<Hold>, BoxError>> + Send;

    /// A key with which decisions prove themselves while `[host] state_key` is not set.
    fn decision_key(&self) -> Option<StateKey> {
        None
    }

    /// How many live holds are waiting.
    fn count_waiting(&self) -> impl Future<Output = Result<u64, BoxError>> + Send;
}

type Answer<'a, T> = BoxFuture<'a, Result<T, BoxError>>;

pub(crate) trait DynHoldStore: Send + Sync {
    fn hold<'a>(&'a self, hold: &'a Hold, limit: usize) -> Answer<'a, Option<Hold>>;
    fn replace<'a>(
        &'a self,
        from: HoldState,
        hold: &'a Hold,
        record: &'a AuditRecord,
    ) -> Answer<'a, bool>;
    fn get<'a>(&'a self, id: &'a str) -> Answer<'a, Option<Hold>>;
    fn waiting<'a>(&'a self, query: &'a HoldQuery, count: usize) -> Answer<'a, Vec<Hold>>;
    fn count_waiting(&self) -> Answer<'_, u64>;
}

impl<S: HoldStore> DynHoldStore for S {
    fn hold<'a>(&'a self, hold: &'a Hold, limit: usize) -> Answer<'a, Option<Hold>> {
        Box::pin(HoldStore::hold(self, hold, limit))
    }

    fn replace<'a>(
        &'a self,
        from: HoldState,
        hold: &'a Hold,
        record: &'a AuditRecord,
    ) -> Answer<'a, bool> {
        Box::pin(HoldStore::replace(self, from, hold, record))
    }

    fn get<'a>(&'a self, id: &'a str) -> Answer<'a, Option<Hold>> {
        Box::pin(HoldStore::get(self, id))
    }

    fn waiting<'a>(&'a self, query: &'a HoldQuery, count: usize) -> Answer<'a, Vec<Hold>> {
        Box::pin(HoldStore::waiting(self, query, count))
    }

    fn count_waiting(&self) -> Answer<'_, u64> {
        Box::pin(HoldStore::count_waiting(self))
    }
}

/// The store, in its place among the sinks.
pub(super) struct AsSink<S>(pub(super) Arc<S>);

impl<S: AuditSink> AuditSink for AsSink<S> {
    fn record(&self, record: &AuditRecord) -> impl Future<Output = Result<(), BoxError>> + Send {
        self.0.record(record)
    }

    fn is_durable(&self) -> bool {
        self.0.is_durable()
    }
}
