#![doc = include_str!("../README.md")]

mod access;
#[cfg(feature = "oauth")]
mod accounts;
mod approvals;
mod callers;
mod context;
mod layout;
mod link;
mod module;
mod names;
mod own;
mod response;
mod routes;
mod searches;
mod session;
mod sign_in;
mod sign_outs;
mod tab;
mod text;
mod trail;
mod visit;

pub use link::OneTimeLink;
pub use module::ConsoleModule;
