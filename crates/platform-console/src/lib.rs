#![doc = include_str!("../README.md")]

mod access;
mod approvals;
mod console;
mod layout;
mod link;
mod module;
mod response;
mod session;
mod sign_in;
mod sign_outs;
mod text;
mod trail;
mod visit;

pub use link::OneTimeLink;
pub use module::ConsoleModule;
