//! What the startup checks find: faults stop startup, warnings may be denied, and advice is free.

pub(crate) mod error;
mod failure;
mod finding;
mod report;

pub use error::HostStartupError;
pub use failure::StartupFailure;
pub use finding::{Finding, Severity};
pub(crate) use report::folded_advice;
pub use report::report_of;
