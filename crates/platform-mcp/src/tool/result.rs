use platform_schema::derive;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Content, Structure, ToolError};

/// What a call gives the client: any mix of [`Content`], and perhaps a JSON object.
///
/// It serialises as MCP's `CallToolResult`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ToolResult {
    pub(crate) content: Vec<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) structured_content: Option<Structure>,
    pub(crate) is_error: bool,
    #[serde(skip)]
    pub(crate) is_callers_mistake: bool,
    /// Indexes of `content`.
    #[serde(skip)]
    pub(crate) from_assistant: Vec<usize>,
}

impl ToolResult {
    /// A result with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A result of one text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new().with(Content::text(text))
    }

    /// JSON as text, and also as structured content if it is an object.
    pub fn json(value: Value) -> Self {
        Self::text(value.to_string()).with_structured(value)
    }

    /// Adds a part.
    pub fn with(mut self, content: Content) -> Self {
        self.content.push(content);
        self
    }

    /// Adds a part that a prompt gives as the assistant's message, and not as the user's.
    pub fn with_assistant(mut self, content: Content) -> Self {
        self.from_assistant.push(self.content.len());
        self.with(content)
    }

    /// Sets the structured content alone. Revisions before 2026-07-28 carry only an object there,
    /// so any other value is left out, for every client alike.
    pub fn with_structured(self, value: Value) -> Self {
        Self { structured_content: value.is_object().then(|| Structure::of(value)), ..self }
    }

    /// Marks the result as a failure, for one that needs more than a [`ToolError`]'s text.
    pub fn into_error(self) -> Self {
        Self { is_error: true, ..self }
    }

    /// Marks it as a failure that the arguments caused, as a 404 is. Metrics count those apart, so
    /// that they raise no alert.
    pub fn into_callers_mistake(self) -> Self {
        Self { is_callers_mistake: true, ..self.into_error() }
    }

    /// Whether the call failed.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The parts, in order.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// Whether the part at this place was added [as the assistant's](Self::with_assistant).
    pub fn is_from_assistant(&self, index: usize) -> bool {
        self.from_assistant.binary_search(&index).is_ok()
    }

    /// The structured content.
    pub fn structured_content(&self) -> Option<&Value> {
        self.structured_content.as_ref().map(Structure::value)
    }

    /// Whether its structured content, if it has any, is surely no more than about so many bytes of
    /// JSON. Finding out takes no longer than reading that many.
    #[doc(hidden)]
    pub fn structured_content_fits_in(&self, bytes: usize) -> bool {
        match &self.structured_content {
            None => true,
            Some(Structure::Tree(value)) => super::fits_in(value, bytes),
            Some(Structure::Packed(_)) => false,
        }
    }

    /// The text parts, joined by line breaks.
    pub fn to_text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }
}

/// What a handler may return.
pub trait IntoToolResult {
    /// Makes the result.
    fn into_tool_result(self) -> Result<ToolResult, ToolError>;

    /// The schema of the structured content that every value of this type gives.
    fn output_schema() -> Option<Value> {
        None
    }
}

impl IntoToolResult for ToolResult {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(self)
    }
}

impl IntoToolResult for Content {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::new().with(self))
    }
}

impl IntoToolResult for String {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::text(self))
    }
}

impl IntoToolResult for &str {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::text(self))
    }
}

impl IntoToolResult for Value {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::json(self))
    }
}

impl IntoToolResult for () {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::text("Done."))
    }
}

/// A value returned as [JSON](ToolResult::json). If `T` is a struct or a map, the tool's output
/// schema is derived from it. For a list, return [`Items`].
#[derive(Clone, Copy, Debug)]
pub struct Structured<T>(pub T);

impl<T: Serialize + JsonSchema> IntoToolResult for Structured<T> {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::json(serde_json::to_value(self.0)?))
    }

    fn output_schema() -> Option<Value> {
        Some(derive::output::<T>()).filter(|schema| schema["type"] == "object")
    }
}

/// A list returned as `{"items": […]}`, from which the tool's output schema is derived.
///
/// Revisions before 2026-07-28 take only an object as structured content, so a bare list has no schema.
#[derive(Clone, Debug)]
pub struct Items<T>(pub Vec<T>);

#[derive(Serialize, JsonSchema)]
struct Listed<T> {
    items: Vec<T>,
}

impl<T: Serialize + JsonSchema> IntoToolResult for Items<T> {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Structured(Listed { items: self.0 }).into_tool_result()
    }

    fn output_schema() -> Option<Value> {
        Structured::<Listed<T>>::output_schema()
    }
}

impl<T> FromIterator<T> for Items<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}
