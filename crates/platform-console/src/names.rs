//! The path and the permissions of the console.

pub(crate) const PATH: &str = "/console";

pub(crate) const ACCESS: &str = "console.access";

pub(crate) const TRAIL: &str = "console.trail";
