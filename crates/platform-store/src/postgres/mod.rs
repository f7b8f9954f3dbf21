//! A client of PostgreSQL that sets nothing but its encoding, and keeps nothing in a session unless it is told to.
//!
//! The drivers at hand cannot do that. sqlx forces a time zone and a date style on every session. It and
//! tokio-postgres keep named statements, which a pooler may lose, and neither sends several statements
//! so that the first failure stops the rest. The messages and SCRAM are those of postgres-protocol.

mod destination;
mod error;
mod event;
mod login;
mod passwords;
mod pipeline;
mod session;
pub(crate) mod store;
mod tls;
pub(crate) mod url;
mod wire;

pub use error::Error;
pub use event::{Column, Event, Row};
pub use pipeline::{Argument, Form, Pipeline};
pub use session::Session;

/// The number by which the server knows a type.
pub type Oid = u32;
