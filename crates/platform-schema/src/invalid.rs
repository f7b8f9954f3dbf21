/// Why a schema would fail startup with `invalid_tool_schema`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct InvalidSchema {
    /// The JSON pointer to the flaw in the schema.
    pub pointer: String,
    message: String,
    /// How to mend it.
    pub help: &'static str,
}

impl InvalidSchema {
    pub(crate) fn new(pointer: &str, message: impl Into<String>, help: &'static str) -> Self {
        Self { pointer: pointer.to_owned(), message: message.into(), help }
    }
}
