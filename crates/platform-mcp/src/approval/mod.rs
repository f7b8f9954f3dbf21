//! Listing and deciding held calls. The pipeline holds them, and uses their approvals up.

mod approvals;
mod deciding;
mod decision;
pub(crate) mod defaults;
mod desk;
mod error;
mod held;
mod memories;
mod needs;
mod preview;
mod relation;
mod sight;
mod suspending;
mod voiding;
pub(crate) mod words;

pub use approvals::Approvals;
pub use deciding::HeldPage;
pub(crate) use desk::Desk;
pub use error::ApprovalError;
pub use held::{HeldCall, HeldStatus};
pub(crate) use held::{Terms, Verdict, key_of};
pub use memories::{Memories, RemembrancePage};
pub use needs::Need;
pub use preview::Preview;
pub use sight::Remembrance;
pub use suspending::{SuspendError, Suspending};
