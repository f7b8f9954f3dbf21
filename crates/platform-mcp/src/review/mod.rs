//! Questions about a host that has passed its checks, which need no secret, store or network.

mod dry_run;
pub(crate) mod lock;
pub(crate) mod long_lists;
mod paths;
mod questions;
mod rehearsal;

pub use dry_run::DryRun;
pub use lock::{LockChange, LockError, LockUpdate, hidden_in_lock};
pub use paths::{FlowPath, FlowTools};
pub use questions::Review;
pub use rehearsal::Rehearsal;
