#![doc = include_str!("../README.md")]

mod algebra;
mod backtracking;
pub mod census;
mod checked;
mod close;
pub mod coerce;
#[doc(hidden)]
pub mod derive;
pub mod difference;
mod draft;
#[doc(hidden)]
pub mod evasions;
pub mod examples;
pub mod explain;
#[doc(hidden)]
pub mod foreign;
#[doc(hidden)]
pub mod form;
mod graph;
pub mod ignored;
mod invalid;
mod javascript;
mod keywords;
#[doc(hidden)]
pub mod listed;
#[doc(hidden)]
pub mod loose;
pub mod meter;
mod metered;
pub mod number;
#[doc(hidden)]
pub mod parts;
mod patterns;
pub mod portability;
#[doc(hidden)]
pub mod required;
mod secrets;
mod shape;
#[doc(hidden)]
pub mod strict;
mod types;
mod validator;
pub mod visible;
mod walk;

pub use algebra::{ValueSet, admits_nothing};
pub use checked::{Checked, admits, secret_parameters, unchecked_secret_parameters};
pub use draft::{has_only_plain_references, is_in_latest_dialect};
pub use evasions::{Evasion, Evasions};
pub use invalid::InvalidSchema;
pub use keywords::{Subschema, holds_subschemas, step, subschemas, subschemas_mut};
pub use loose::climbs;
pub use secrets::SecretParameter;
pub use types::{SchemaTypes, Step, Types};
pub use validator::Validator;
