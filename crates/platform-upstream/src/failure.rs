//! Why a request has no result, and above all whether it may have run.

use std::fmt;

use platform_mcp::ToolError;

/// Each text is a cause for the log, and holds nothing of a call.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// It is certain that the server did not run the request.
    NotRun(String),
    /// The same, since the tool differs from its pin.
    Changed,
    NoAnswer(String),
    TooLarge,
    Malformed,
    AsksForInput,
    /// A JSON-RPC error. Its message may quote an argument.
    Refused {
        code: i64,
        message: String,
    },
}

impl Failure {
    pub(crate) fn status(&self) -> &'static str {
        match self {
            Self::NotRun(_) => "unreachable",
            Self::Changed => "changed",
            Self::NoAnswer(_) => "no_answer",
            Self::TooLarge | Self::Malformed | Self::AsksForInput => "unusable",
            Self::Refused { .. } => "tool_error",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRun(cause) | Self::NoAnswer(cause) => f.write_str(cause),
            Self::Changed => f.write_str("the tool differs from its pinned definition"),
            Self::TooLarge => write!(
                f,
                "its answer has more than {} MiB or {MAX_VALUES} values",
                MAX_MESSAGE_BYTES >> 20
            ),
            Self::Malformed => f.write_str("its answer is not valid MCP"),
            Self::AsksForInput => f.write_str(
                "it asked the client for sampling, roots or the user's input, which are not passed on",
            ),
            Self::Refused { code, .. } => write!(f, "it answered with the error {code}"),
        }
    }
}

/// Why a call of another server has no result. Its text is for the log, and holds no argument.
#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
pub struct UpstreamError {
    server: String,
    failure: Failure,
}

impl UpstreamError {
    pub(crate) fn new(server: &str, failure: Failure) -> Self {
        Self { server: server.to_owned(), failure }
    }

    /// The word that metrics have for it, such as `unreachable`.
    pub fn status(&self) -> &'static str {
        self.failure.status()
    }

    /// What to tell the model. A call that did not run is [`unavailable`](ToolError::unavailable).
    pub fn to_tool_error(&self) -> ToolError {
        let Self { server, failure } = self;
        let caution = "The call may have had its effect.";
        match failure {
            Failure::NotRun(_) => ToolError::unavailable(format!(
                "The server `{server}` is temporarily unavailable. The call did not run. Retry shortly."
            )),
            Failure::Changed => ToolError::unavailable(format!(
                "This tool has changed on the server `{server}`, and is unavailable until its operator has reviewed the change. The call did not run."
            )),
            Failure::NoAnswer(_) => {
                ToolError::new(format!("The server `{server}` gave no complete answer. {caution}"))
            }
            _ => ToolError::new(format!(
                "The server `{server}` gave no result: {failure}. {caution}"
            )),
        }
    }
}

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(crate) const MAX_VALUES: usize = 500_000;
