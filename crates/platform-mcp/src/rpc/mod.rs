//! JSON-RPC: ids and errors.

mod error;
mod id;

pub(crate) use error::RpcError;
pub use id::IdScan;
pub(crate) use id::RequestId;
