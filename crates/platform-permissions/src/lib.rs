#![doc = include_str!("../README.md")]

mod authorizer;
mod catalogue;
mod grant;
mod permission;
mod principal;
mod provider;

pub use authorizer::{Authorizer, Decision, Undecided};
pub use catalogue::{DuplicatePermission, PermissionCatalogue, PermissionCatalogueBuilder};
pub use grant::{Grant, Grants};
pub use permission::{InvalidPermissionName, Permission};
pub use principal::Principal;
pub use provider::{BoxError, PermissionProvider, PermissionRequest, Verdict};
