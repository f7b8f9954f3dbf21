//! Signing a person in to a host's pages.

mod issuers;
mod keys;

pub(crate) use issuers::CodeFlows;
pub(crate) use keys::ConsoleKeys;
