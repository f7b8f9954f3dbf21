//! One generation, from the files: declare, check, start. Each step takes the result of the one before.

mod callers;
mod checked;
mod checks;
mod declared;
mod policy;
mod started;
mod wiring;

pub(crate) use checked::{Checked, Inheritance};
pub(crate) use declared::Declared;
pub(crate) use started::{Generation, end};
pub(crate) use wiring::{Member, Part, Wiring};
