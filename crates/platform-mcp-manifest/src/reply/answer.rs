//! What an action ends with, and which shaping that takes.

use platform_mcp::{ToolError, ToolResult};

use super::{Kind, MAX_REDACTED_IN_PLACE, MAX_SHAPED_IN_PLACE, Output, Rows, Shaping, parts, rows};

/// What an action brought back, as it came.
pub(crate) enum Answer {
    Body(Output),
    /// Another server's.
    Result(ToolResult),
    Rows(Rows),
}

impl Answer {
    /// For the log, if it is a failure.
    pub(crate) fn failure(&self) -> Option<&str> {
        match self {
            Self::Body(Output { kind: Kind::Failure { status, .. }, .. }) => Some(status),
            Self::Result(result) if result.is_error() => Some("tool error"),
            _ => None,
        }
    }
}

impl Shaping<'_> {
    /// Whether shaping `answer` is work for a thread of its own.
    pub(crate) fn may_take_long(&self, answer: &Answer) -> bool {
        let most = if self.redacts() { MAX_REDACTED_IN_PLACE } else { MAX_SHAPED_IN_PLACE };
        match answer {
            Answer::Body(output) => output.body.with_reach().len() > most,
            Answer::Result(result) => parts::is_larger(result, most),
            Answer::Rows(rows) => rows.bytes() > most,
        }
    }

    pub(crate) fn shape(&self, answer: Answer) -> Result<ToolResult, ToolError> {
        match answer {
            Answer::Body(output) => self.body(output),
            Answer::Result(result) => parts::shape(self, &result),
            Answer::Rows(rows) => rows::shape(self, rows),
        }
    }
}
