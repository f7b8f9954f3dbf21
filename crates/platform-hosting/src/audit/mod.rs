//! Audit records, and the way from a call to wherever they are kept.

mod id;
mod memory;
mod outcome;
mod reader;
mod record;
mod refusals;
mod sink;
mod tally;
mod trail;

pub use memory::MemorySink;
pub use outcome::AuditOutcome;
pub use reader::{AuditQuery, AuditReader, AuditSearch};
pub use record::AuditRecord;
pub(crate) use refusals::{Refusals, Refused};
pub use sink::AuditSink;
pub(crate) use sink::DynSink;
pub use tally::{AuditCounter, AuditTally};
pub use trail::{AuditBacklog, AuditError, AuditTrail};
