use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;

use crate::{
    AuditCounter, AuditOutcome, AuditRecord, AuditTally, BoxError, Tenancy, guarded::guarded,
};

/// How many records are read at once, to be counted.
const PAGE: usize = 1000;

/// Searches the records that a sink has kept, for pages that show them.
///
/// ```
/// use platform_hosting::{AuditQuery, AuditReader, AuditRecord, BoxError};
///
/// struct NothingKept;
///
/// impl AuditReader for NothingKept {
///     async fn latest(&self, _: &AuditQuery, _: usize) -> Result<Vec<AuditRecord>, BoxError> {
///         Ok(Vec::new())
///     }
/// }
/// ```
pub trait AuditReader: Send + Sync + 'static {
    /// Up to `count` of the records that match, in the falling order of their ids.
    fn latest(
        &self,
        query: &AuditQuery,
        count: usize,
    ) -> impl Future<Output = Result<Vec<AuditRecord>, BoxError>> + Send;

    /// Counts all that match, for each outcome and each `step` of time since 1970. By default it reads them.
    fn tally(
        &self,
        query: &AuditQuery,
        step: Duration,
    ) -> impl Future<Output = Result<Vec<AuditTally>, BoxError>> + Send {
        async move {
            let (mut query, mut counter) = (query.clone(), AuditCounter::new(step));
            loop {
                let page = self.latest(&query, PAGE).await?;
                page.iter().for_each(|record| counter.add(record));
                match page.get(PAGE - 1) {
                    Some(last) => query.before = Some(last.id().to_owned()),
                    None => return Ok(counter.into_tallies()),
                }
                // So that a reader which never waits can still be given up.
                tokio::task::yield_now().await;
            }
        }
    }
}

/// Which records are wanted. All that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditQuery {
    /// A subject, or `issuer:subject`.
    pub caller: Option<String>,
    /// The record's tenant.
    pub tenant: Tenancy,
    /// What was acted on.
    pub target: Option<String>,
    /// The record's correlation, or the id of its request for approval.
    pub correlation: Option<String>,
    /// Any of these actions. If there is none, every action.
    pub actions: Vec<String>,
    /// Any of these. If there is none, every outcome.
    pub outcomes: Vec<AuditOutcome>,
    /// The name and the text of each of these recorded arguments.
    pub arguments: Vec<(String, String)>,
    /// At or after this time.
    pub since: Option<SystemTime>,
    /// Before this time.
    pub until: Option<SystemTime>,
    /// With an id below this one, for the next page.
    pub before: Option<String>,
}

/// The declared [`AuditReader`]. Cheap to clone.
#[derive(Clone)]
pub struct AuditSearch(pub(crate) Arc<dyn DynReader>);

impl AuditSearch {
    /// See [`AuditReader::latest`]. A reader that hangs or panics fails.
    pub async fn latest(
        &self,
        query: &AuditQuery,
        count: usize,
    ) -> Result<Vec<AuditRecord>, BoxError> {
        guarded("the audit trail", self.0.latest(query, count)).await?
    }

    /// See [`AuditReader::tally`], likewise.
    pub async fn tally(
        &self,
        query: &AuditQuery,
        step: Duration,
    ) -> Result<Vec<AuditTally>, BoxError> {
        guarded("the audit trail", self.0.tally(query, step)).await?
    }
}

impl std::fmt::Debug for AuditSearch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditSearch").finish_non_exhaustive()
    }
}

#[async_trait]
pub(crate) trait DynReader: Send + Sync {
    async fn latest(&self, query: &AuditQuery, count: usize) -> Result<Vec<AuditRecord>, BoxError>;
    async fn tally(&self, query: &AuditQuery, step: Duration) -> Result<Vec<AuditTally>, BoxError>;
}

#[async_trait]
impl<R: AuditReader> DynReader for R {
    async fn latest(&self, query: &AuditQuery, count: usize) -> Result<Vec<AuditRecord>, BoxError> {
        AuditReader::latest(self, query, count).await
    }

    async fn tally(&self, query: &AuditQuery, step: Duration) -> Result<Vec<AuditTally>, BoxError> {
        AuditReader::tally(self, query, step).await
    }
}
