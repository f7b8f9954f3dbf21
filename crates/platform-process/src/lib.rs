#![doc = include_str!("../README.md")]

mod child;
mod orphans;
mod program;
mod shortage;

pub use child::Child;
pub use orphans::reap_orphans;
pub use program::Program;
pub use shortage::is_shortage;
