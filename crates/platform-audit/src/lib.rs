#![doc = include_str!("../README.md")]

mod database;
mod module;
mod options;
mod sql;
mod store;
mod writer;

pub use database::StoreError;
pub use module::AuditModule;
pub use store::{AuditFilter, AuditRecords, AuditStore};
