#![doc = include_str!("../README.md")]

#[cfg(not(any(feature = "postgres", feature = "sqlite")))]
compile_error!("platform-audit needs a database: turn on its feature `sqlite`, `postgres` or both");

mod adopt;
mod appender;
mod database;
mod faulty;
mod filter;
mod hold_table;
mod holds;
mod line;
mod memory_table;
mod module;
mod options;
mod progress;
mod prune;
mod reading;
mod retention;
mod row;
mod sealing;
mod search;
mod state;
mod state_table;
mod store;
mod stretch;
mod tally;
mod verify;
mod writer;

pub use filter::AuditFilter;
pub use module::AuditModule;
pub use platform_store::StoreError;
pub use reading::AuditRecords;
pub use sealing::{Checkpoint, InvalidCheckpoint, KeyError, PublicKey, SigningKey};
pub use store::AuditStore;
pub use verify::{Flaw, Verified, VerifyError};
