//! Why a statement has no result.

use std::fmt;

use platform_mcp::ToolError;

use crate::reply::{Answer, Kind, Output, Shaping};

/// Only `message` may quote a value. Unless it says otherwise, nothing was changed.
#[derive(Debug)]
pub(super) enum Trouble {
    /// The database is away, for this reason.
    Down(String),
    /// It cannot be opened as it is configured.
    Closed(String),
    /// It has refused the statement.
    Failed {
        code: String,
        message: String,
        /// A value does not fit its type, or breaks a constraint.
        is_of_values: bool,
    },
    /// The statement cannot serve as a tool. This says why, and what would do.
    Unusable(String),
    /// The rule that an argument breaks.
    Argument(String),
    TooMany {
        most: u64,
    },
    /// The connection broke during the commit, which may have happened.
    Unconfirmed(String),
}

impl Trouble {
    /// For the log and for metrics.
    pub(super) fn status(&self) -> &'static str {
        match self {
            Self::Down(_) | Self::Closed(_) => "unreachable",
            Self::Failed { .. } | Self::Argument(_) => "failed",
            Self::Unusable(_) => "unusable",
            Self::TooMany { .. } => "rolled_back",
            Self::Unconfirmed(_) => "no_answer",
        }
    }

    pub(super) fn to_tool_error(&self, database: &str) -> ToolError {
        match self {
            Self::Down(_) | Self::Closed(_) => ToolError::unavailable(format!(
                "The database `{database}` is temporarily unavailable. Nothing was changed. Retry shortly."
            )),
            Self::Argument(rule) => ToolError::invalid_arguments(rule),
            Self::Unconfirmed(_) => ToolError::new(format!(
                "The database `{database}` did not confirm the commit. The statement may have had its effect."
            )),
            _ => ToolError::new(format!("The statement was rolled back: {self}.")),
        }
    }
}

/// It is safe for the log.
impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down(why)
            | Self::Closed(why)
            | Self::Unusable(why)
            | Self::Argument(why)
            | Self::Unconfirmed(why) => f.write_str(why),
            Self::Failed { code, .. } => f.write_str(code),
            Self::TooMany { most } => {
                write!(f, "it would change more rows than its `max_affected` of {most}")
            }
        }
    }
}

/// The database's own words, as the body of a failure.
pub(super) fn failure(
    code: &str,
    message: &str,
    is_of_values: bool,
    shaping: &Shaping<'_>,
) -> Answer {
    let heading = format!("The statement failed with {code}, and was rolled back.");
    let mut body = shaping.capture();
    body.push(message.as_bytes());
    let kind = Kind::Failure { heading, status: code.to_owned(), is_callers_mistake: is_of_values };
    Answer::Body(Output::of(kind, body, "text/plain"))
}
