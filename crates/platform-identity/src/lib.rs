#![doc = include_str!("../README.md")]

mod api_key;
mod claims;
mod discovery;
mod key_cache;
mod key_options;
mod mistakes;
mod module;
mod seldom;
mod sign_in;
mod token;

pub use api_key::ApiKey;
pub use module::IdentityModule;
