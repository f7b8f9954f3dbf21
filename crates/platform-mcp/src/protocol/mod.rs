//! MCP over HTTP and standard input.

pub(crate) use endpoint::HttpEndpoint;
pub(crate) use server::{Introduction, Server};
pub(crate) use wire::Intake;

mod batch;
#[cfg(test)]
mod differential;
mod endpoint;
pub(crate) mod sdk;
mod server;
mod transport;
mod wire;
