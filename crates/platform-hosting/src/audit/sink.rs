use async_trait::async_trait;

use crate::{AuditRecord, BoxError};

/// A place where audit records are kept.
///
/// A call waits for `record`, which is how a slow sink holds callers back. An error, or ten
/// seconds without an answer, fails the call closed. A record may then be offered again: keep one
/// copy for each [`id`](AuditRecord::id).
///
/// ```
/// use std::sync::Mutex;
/// use platform_hosting::{AuditRecord, AuditSink, BoxError};
///
/// struct InMemory(Mutex<Vec<AuditRecord>>);
///
/// impl AuditSink for InMemory {
///     async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
///         self.0.lock().unwrap().push(record.clone());
///         Ok(())
///     }
/// }
/// ```
pub trait AuditSink: Send + Sync + 'static {
    /// Stores one record.
    fn record(&self, record: &AuditRecord) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Whether a record survives a power cut once `record` has returned. A host that other
    /// machines can reach needs one such sink.
    fn is_durable(&self) -> bool {
        false
    }
}

#[async_trait]
pub(crate) trait DynSink: Send + Sync {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError>;
    fn is_durable(&self) -> bool;
}

#[async_trait]
impl<S: AuditSink> DynSink for S {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        AuditSink::record(self, record).await
    }

    fn is_durable(&self) -> bool {
        AuditSink::is_durable(self)
    }
}
