//! Who may call what. The [`Gate`](gate::Gate) decides a call, by permissions, schemas and [rules].

mod authorise;
mod complete;
mod gate;
pub(crate) mod locked;
mod reason;
mod rejection;
pub(crate) mod rules;
mod selection;
mod validate;

pub(crate) use gate::{Admitted, Gate, Undecided};
pub use locked::duration_in_words;
pub(crate) use locked::{callers_in, digest, grant, in_order, names, never, sorted};
pub(crate) use reason::Reason;
pub(crate) use rejection::{Denial, Rejection};
pub(crate) use rules::{Demand, Refusal, View, one_of};
pub use rules::{Proof, conditions_in_words};
pub(crate) use selection::Selection;
pub(crate) use validate::{Unchecked, Validation, invalid};
