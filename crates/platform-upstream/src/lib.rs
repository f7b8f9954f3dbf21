#![doc = include_str!("../README.md")]

mod definitions;
mod endpoint;
mod failure;
mod forwarded;
mod headers;
mod http;
mod identity;
mod inbox;
mod instance;
mod link;
mod listing;
mod own;
mod pin;
mod pipes;
mod request;
mod result;
mod session;
mod state;
mod supervisor;
mod upstream;

pub use endpoint::{Endpoint, HttpEndpoint};
pub use failure::UpstreamError;
pub use forwarded::Forwarded;
pub use identity::Identity;
pub use pin::{Pin, PinChange, PinError};
pub use upstream::Upstream;
