#![doc = include_str!("../README.md")]

// One direction: a module uses none that stands in a later paragraph, and a test holds them to that.

mod fields;
mod secret;

mod client;
mod vault;

// People's accounts elsewhere.
mod account;

// The authorization server.
mod provider;

mod settings;
mod sign_in;

mod server;

mod module;
mod people;

pub use account::{
    Account, AccountError, Answer, Connected, Endpoints, OAuthSettings, OperatorSignIn,
};
pub use module::OAuthModule;
pub use people::SignedInPerson;
pub use sign_in::SignedInClient;
pub use vault::{Resealed, reseal};
