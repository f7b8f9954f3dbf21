//! A tool as its author writes it.

mod backend;
mod builder;
mod call;
mod content;
mod definition;
mod error;
mod kind;
mod plan;
mod progress;
mod question;
mod result;
mod structure;
mod testing;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use platform_permissions::Verdict;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use backend::{Backend, BackendStart};
pub(crate) use backend::{Backends, DynBackend};
pub use builder::ToolBuilder;
pub(crate) use call::ProgressSink;
pub use call::ToolCall;
pub(crate) use content::Block;
pub use content::Content;
pub(crate) use definition::Definition;
pub use definition::{ToolAnnotations, ToolDefinition};
pub use error::ToolError;
pub(crate) use error::{Explanations, Fault};
pub use kind::ToolKind;
pub(crate) use kind::called;
pub use plan::ToolPlan;
pub use progress::{Amount, Progress};
pub use question::{Answer, Question};
pub(crate) use question::{Interview, Unanswered};
pub use result::{IntoToolResult, Items, Structured, ToolResult};
pub(crate) use structure::{Structure, fits_in};
pub use testing::TestCall;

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

/// A description and a handler, ready to be registered. Registering does not expose it.
///
/// A resource or a prompt is one too, of another [kind](ToolKind).
pub struct Tool {
    pub(crate) draft: ToolBuilder,
    pub(crate) input_schema: Value,
    pub(crate) handler: Handler,
    pub(crate) explanations: Explanations,
}

impl Tool {
    /// Begins a tool. Whatever is wrong with it is reported at startup, beside every other fault.
    #[track_caller]
    pub fn builder(name: impl Into<String>, description: impl Into<String>) -> ToolBuilder {
        ToolBuilder::new(ToolKind::Tool, name.into(), description.into())
    }

    /// Begins a resource, which `[mcp] exposed_resources` exposes by its name.
    ///
    /// The variables of `uri` are the handler's arguments: `{name}` for one segment of a path, and
    /// `{+name}` for several. Each is percent-decoded once, so it may then hold any text. Each part of
    /// the handler's result is one of the resource's contents.
    ///
    /// It is [read-only](ToolBuilder::read_only), so nothing is recorded before it runs.
    ///
    /// ```
    /// use platform_mcp::{Tool, ToolCall, ToolError};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Which {
    ///     number: u32,
    /// }
    ///
    /// let ticket = Tool::resource("ticket", "desk://tickets/{number}", "One ticket")
    ///     .permission("tickets.read")
    ///     .media_type("text/markdown")
    ///     .handler(async |_: ToolCall, Which { number }: Which| match number {
    ///         1 => Ok("# The printer is on fire"),
    ///         _ => Err(ToolError::not_found("There is no such ticket.")),
    ///     });
    /// ```
    #[track_caller]
    pub fn resource(
        name: impl Into<String>,
        uri: impl Into<String>,
        description: impl Into<String>,
    ) -> ToolBuilder {
        let mut builder = ToolBuilder::new(ToolKind::Resource, name.into(), description.into());
        builder.uri = Some(uri.into());
        builder
    }

    /// Begins a prompt, which `[mcp] exposed_prompts` exposes.
    ///
    /// Clients send its arguments as text, which becomes a number or a boolean where the handler takes
    /// one. Each part of the handler's result is one message, from the user unless it is added
    /// [as the assistant's](ToolResult::with_assistant).
    ///
    /// As a resource is, it is [read-only](ToolBuilder::read_only), so nothing is recorded before it runs.
    #[track_caller]
    pub fn prompt(name: impl Into<String>, description: impl Into<String>) -> ToolBuilder {
        ToolBuilder::new(ToolKind::Prompt, name.into(), description.into())
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tool").field(&self.draft.name).finish()
    }
}

/// The arguments of a tool that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct NoArguments {}
