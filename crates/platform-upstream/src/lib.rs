#![doc = include_str!("../README.md")]

mod conversation;
mod definitions;
mod endpoint;
mod exchange;
mod failure;
mod forwarded;
mod headers;
mod http;
mod identity;
mod inbox;
mod instance;
mod kind;
mod link;
mod listing;
mod own;
mod parked;
mod parsing;
mod pin;
mod pipes;
mod request;
mod result;
mod session;
mod state;
mod supervisor;
mod template;
mod upstream;

pub use endpoint::{Endpoint, HttpEndpoint};
pub use failure::UpstreamError;
pub use forwarded::Forwarded;
pub use identity::Identity;
pub use kind::PinKind;
pub use pin::{Pin, PinChange, PinError};
pub use template::offered_uri;
pub use upstream::Upstream;
