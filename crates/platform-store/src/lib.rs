#![doc = include_str!("../README.md")]

#[cfg(not(any(feature = "postgres", feature = "sqlite")))]
compile_error!("platform-store needs a database: turn on its feature `sqlite`, `postgres` or both");

mod access;
mod addition;
mod address;
mod connection;
mod error;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use access::{Access, Parameters, Transaction};
pub use addition::{Addition, is_current, latest_version, migrate};
pub use address::Address;
pub use connection::Connection;
pub use error::{Cause, StoreError};
#[cfg(feature = "postgres")]
pub use postgres::url::PostgresUrl;
