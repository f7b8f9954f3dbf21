//! A host, from its builder to its shutdown.

mod builder;
mod connections;
mod descriptors;
mod listener;
mod mounted;
mod prepared;
mod schema;
mod side;
mod signals;
mod started;

pub use builder::HostBuilder;
pub use listener::ListeningHost;
pub use mounted::Stopping;
pub use prepared::PreparedHost;
pub use started::Host;
