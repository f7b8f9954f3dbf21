//! The contract between the host and its parts.

mod contract;
mod declare;
mod phases;
mod prepare;
mod registries;
mod restart;

pub(crate) use contract::DynModule;
pub use contract::Module;
pub use declare::{Declarations, Declare};
pub(crate) use phases::Started;
pub use phases::{Drain, Start, Stop};
pub use prepare::Prepare;
pub(crate) use prepare::{Needs, Publication};
pub(crate) use registries::{ProcessRegistries, Registries, SchemaOf};
pub(crate) use restart::changed_keys;
pub use restart::restart_required;
