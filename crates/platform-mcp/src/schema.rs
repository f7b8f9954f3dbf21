//! JSON Schema as the server reads it, for producers that build or check schemas of their own.

pub use platform_schema::{
    Evasion, Evasions, InvalidSchema, SchemaTypes, SecretParameter, Step, Subschema, Types, admits,
    admits_nothing, climbs, foreign::mended, holds_subschemas, secret_parameters, step, subschemas,
    subschemas_mut,
};
