use schemars::JsonSchema;
use serde::Deserialize;

/// The arguments of a tool that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct NoArguments {}
