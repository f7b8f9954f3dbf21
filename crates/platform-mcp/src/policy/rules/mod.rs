//! Rules on arguments: grants with conditions, and `never` rules.
//!
//! They are compiled and [proved](proof) at startup. Afterwards they [judge](judge) each call, and
//! [narrow](narrowing) each caller's list.

mod approval;
mod compile;
mod condition;
mod judge;
mod narrowing;
mod proof;
mod proved;
mod reading;
mod rulebook;
mod subjects;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use approval::Demand;
pub(crate) use compile::compile;
pub(crate) use judge::{Refusal, Ruling};
pub(crate) use narrowing::{Narrowing, View, Viewer};
pub(crate) use proof::one_of;
pub use proved::Proof;
pub(crate) use rulebook::{Conditions, Rulebook};
pub use words::conditions_in_words;
