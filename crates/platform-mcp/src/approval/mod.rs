//! Listing and deciding held calls. The pipeline holds them, and uses their approvals up.

mod approvals;
mod decision;
pub(crate) mod defaults;
mod desk;
mod error;
mod held;
mod relation;
pub(crate) mod words;

pub use approvals::Approvals;
pub(crate) use desk::Desk;
pub use desk::HeldPage;
pub use error::ApprovalError;
pub use held::{HeldCall, HeldStatus};
pub(crate) use held::{Terms, Verdict, key_of};
