//! Callers who are cut off, whatever their credential.

mod entry;
mod list;
mod suspensions;

pub use entry::Suspension;
pub use list::SuspensionList;
pub use suspensions::Suspensions;
