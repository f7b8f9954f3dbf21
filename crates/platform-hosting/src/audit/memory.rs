use std::sync::Arc;

use parking_lot::Mutex;

use crate::{AuditRecord, AuditSink, BoxError};

/// A sink that a test reads back. It keeps every record, and clones share them.
///
/// ```
/// use platform_hosting::{Config, Host, MemorySink};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let trail = MemorySink::new();
/// let host = Host::builder(Config::parse("")?).audit_sink(trail.clone()).start().await?;
/// assert!(trail.records().is_empty());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemorySink(Arc<Mutex<Vec<AuditRecord>>>);

impl MemorySink {
    /// One with no record. It is not [durable](AuditSink::is_durable).
    pub fn new() -> Self {
        Self::default()
    }

    /// All that it was given, oldest first. A call's outcome is here by the time that it is answered.
    pub fn records(&self) -> Vec<AuditRecord> {
        self.0.lock().clone()
    }
}

impl AuditSink for MemorySink {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        self.0.lock().push(record.clone());
        Ok(())
    }
}
