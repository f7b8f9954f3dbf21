#![doc = include_str!("../README.md")]

mod definitions;
mod endpoint;
mod failure;
mod headers;
mod http;
mod inbox;
mod link;
mod listing;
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
pub use pin::{Pin, PinChange, PinError};
pub use upstream::{Forwarded, Upstream};
