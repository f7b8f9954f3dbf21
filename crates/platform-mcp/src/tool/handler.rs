//! The code of a tool, with its types erased.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use platform_permissions::Verdict;
use serde_json::Value;

use super::{ToolCall, ToolError, ToolResult};

pub(crate) type Handler =
    Arc<dyn Fn(ToolCall, Value) -> BoxFuture<'static, Result<ToolResult, ToolError>> + Send + Sync>;

type Checking = BoxFuture<'static, Result<Verdict, ToolError>>;

/// A tool's own check of a call.
#[derive(Clone)]
pub(crate) struct Authorize(pub(crate) Arc<dyn Fn(ToolCall, Value) -> Checking + Send + Sync>);

impl std::fmt::Debug for Authorize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Authorize")
    }
}

/// Keeps a builder usable across `catch_unwind`, as `AssertUnwindSafe` would, and can be cloned.
#[derive(Clone, Debug)]
pub(crate) struct UnwindSafe<T>(pub(crate) T);

impl<T> std::panic::UnwindSafe for UnwindSafe<T> {}
impl<T> std::panic::RefUnwindSafe for UnwindSafe<T> {}
