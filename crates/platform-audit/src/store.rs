//! Reading and pruning a trail, beside any servers that write to it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant, SystemTime},
};

use platform_hosting::{AuditOutcome, AuditRecord, Config, Principal};

use crate::{
    StoreError,
    database::{Database, encode},
    options::Address,
};

/// The last second of the year 9999, beyond which RFC 3339 cannot write a time.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_799);

/// An open audit trail.
pub struct AuditStore(Database);

/// Which records to read. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AuditFilter {
    issuer: Option<String>,
    subject: Option<String>,
    target: Option<String>,
    outcome: Option<String>,
    since: Option<String>,
    until: Option<String>,
}

impl AuditFilter {
    /// Every record.
    pub fn new() -> Self {
        Self::default()
    }

    /// Callers of this issuer.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Callers with this subject.
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// This target, which for a call is the tool.
    pub fn target(self, target: impl Into<String>) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    /// This outcome.
    pub fn outcome(self, outcome: AuditOutcome) -> Self {
        Self { outcome: Some(outcome.to_string()), ..self }
    }

    /// At or after this time.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(written(time)), ..self }
    }

    /// Before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(written(time)), ..self }
    }
}

fn written(time: SystemTime) -> String {
    let time = time.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + END_OF_TIME);
    humantime::format_rfc3339_millis(time).to_string()
}

impl AuditStore {
    /// Opens the store under `[audit]`. It must exist: a server or a call creates it.
    pub async fn open(config: &Config) -> Result<Self, StoreError> {
        let section = config.section("audit").map_err(|faults| StoreError(faults.to_string()))?;
        let address = Address::read(&section).map_err(|fault| StoreError(fault.to_string()))?;
        let only_logged = || {
            StoreError(
                "`audit.store` is \"log\", so records are in the server's log and nowhere else"
                    .into(),
            )
        };
        Ok(Self(Database::open(&address.ok_or_else(only_logged)?).await?))
    }

    /// The matching records, oldest first. They are fetched a page at a time.
    pub fn records(&mut self, filter: AuditFilter) -> AuditRecords<'_> {
        AuditRecords { store: self, filter, page: VecDeque::new(), after: String::new() }
    }

    /// Drops the records from before `time`, and returns how many. That is recorded as `caller`'s
    /// action `audit.prune`, with an intent and an outcome that this call leaves in place.
    pub async fn prune(&mut self, time: SystemTime, caller: &Principal) -> Result<u64, StoreError> {
        let record =
            |outcome| AuditRecord::new(caller, "audit.prune", outcome).with_target(written(time));
        let (intent, began) = (record(AuditOutcome::STARTED), Instant::now());
        self.0.insert(&[&encode(&intent)]).await?;
        let (before, mut dropped) = (written(time.min(intent.time())), 0);
        // In short transactions, with a pause after each in which servers can take the write lock.
        loop {
            let batch_began = Instant::now();
            match self.0.execute(self.0.dialect().prune, &before).await? {
                0 => break,
                count => dropped += count,
            }
            tokio::time::sleep(batch_began.elapsed().min(Duration::from_secs(1))).await;
        }
        let outcome = record(AuditOutcome::SUCCEEDED).with_correlation(intent.correlation());
        self.0.insert(&[&encode(&outcome.with_duration(began.elapsed()))]).await?;
        Ok(dropped)
    }

    /// Closes the connection, which lets SQLite tidy its side files away.
    pub async fn close(self) {
        self.0.close().await;
    }
}

impl std::fmt::Debug for AuditStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditStore").finish_non_exhaustive()
    }
}

/// Records being read, from [`AuditStore::records`].
#[derive(Debug)]
pub struct AuditRecords<'a> {
    store: &'a mut AuditStore,
    filter: AuditFilter,
    page: VecDeque<String>,
    after: String,
}

impl AuditRecords<'_> {
    /// The next record, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<AuditRecord>, StoreError> {
        if self.page.is_empty() {
            let AuditFilter { issuer, subject, target, outcome, since, until } = &self.filter;
            let conditions = [issuer, subject, target, outcome, since, until].map(Option::as_deref);
            let parameters =
                Vec::from_iter([Some(self.after.as_str())].into_iter().chain(conditions));
            self.page = self.store.0.rows(self.store.0.dialect().page, &parameters).await?.into();
        }
        let Some(row) = self.page.pop_front() else { return Ok(None) };
        let record: AuditRecord = serde_json::from_str(&row).map_err(|error| {
            StoreError(format!("the record after `{}` is damaged: {error}", self.after))
        })?;
        record.id().clone_into(&mut self.after);
        Ok(Some(record))
    }
}
