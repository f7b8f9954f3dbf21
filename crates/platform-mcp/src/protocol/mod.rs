//! MCP over HTTP and standard input.

mod batch;
#[cfg(test)]
mod differential;
mod endpoint;
mod listeners;
pub(crate) mod sdk;
mod server;
mod transport;
mod wire;

pub(crate) use endpoint::HttpEndpoint;
pub(crate) use server::{Clients, CurrentServer, Introduction, Server};
