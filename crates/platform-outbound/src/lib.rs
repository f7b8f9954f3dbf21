#![doc = include_str!("../README.md")]

mod client;
mod error;
mod oauth;
mod response;
mod tls;
mod verifier;

pub use client::{Client, is_secure_url};
pub use error::SendError;
pub use oauth::{InsecureTokenUrl, Token, TokenEndpoint, TokenError, Tokens, with_access_token};
pub use response::Response;
pub use tls::{InvalidPem, Tls};
