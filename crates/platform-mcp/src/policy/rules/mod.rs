//! Rules on arguments: grants with conditions, and `never` rules. Flow rules and budgets [add](claims) to them.
//!
//! They are compiled and [proved](proof) at startup. Afterwards they [judge](judge) each call, and
//! [narrow](narrowing) each caller's list.

mod approval;
mod claims;
mod compile;
mod condition;
mod conditions;
mod judge;
mod narrowing;
pub(crate) mod obstacles;
mod proof;
mod proved;
mod reading;
mod refusal;
mod remembering;
mod rulebook;
mod subjects;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use approval::Demand;
pub(crate) use compile::compile;
pub(crate) use judge::Ruling;
pub(crate) use narrowing::{Narrowing, View, Viewer, narrowed_parts};
pub(crate) use obstacles::code_of;
pub(crate) use proof::one_of;
pub use proved::Proof;
pub(crate) use refusal::Refusal;
pub(crate) use rulebook::{Conditions, Rulebook};
pub use words::conditions_in_words;
