//! What the host does, as metrics and traces see it.

mod observer;
mod operation;
mod serving;
mod trace;

pub use observer::{CredentialRefusal, Ended, Observation, Observer, Observers, RuleStop, Watch};
pub use operation::{Attribute, Operation, OperationKind};
pub use serving::Serving;
pub use trace::TraceContext;
