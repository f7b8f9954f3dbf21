use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use super::{ToolCall, ToolError};

/// An argument that somebody has begun to type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Typed {
    /// Its parameter.
    pub parameter: String,
    /// What they have typed so far.
    pub start: String,
    /// The arguments that they have already chosen, as text.
    pub chosen: Map<String, Value>,
}

type Suggesting = BoxFuture<'static, Result<Vec<String>, ToolError>>;

/// Gives values that are not in a schema.
#[derive(Clone)]
pub(crate) struct Completer(pub(crate) Arc<dyn Fn(ToolCall, Typed) -> Suggesting + Send + Sync>);

impl std::fmt::Debug for Completer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Completer")
    }
}
