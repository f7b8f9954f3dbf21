#![doc = include_str!("../README.md")]

mod api_key;
mod background;
mod claims;
mod discovery;
mod key_cache;
mod key_list;
mod key_options;
mod keys_file;
mod mistakes;
mod module;
mod options;
mod sign_in;
mod token;

pub use api_key::ApiKey;
pub use key_list::{KeyList, ListedKey};
pub use keys_file::ApiKeysFile;
pub use module::IdentityModule;
