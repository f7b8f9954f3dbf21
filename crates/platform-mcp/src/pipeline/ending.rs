//! Every way in which a call can end without a good result: what is recorded, and what is said.

use std::{borrow::Cow, time::Duration};

use platform_hosting::AuditOutcome;

use super::Asking;
use crate::{
    ToolError, ToolKind, ToolResult,
    policy::{Denial, Reason, Refusal, Rejection},
    rpc::RpcError,
    tool::Fault,
};

/// The one answer for a tool that is unknown, unexposed or not this caller's.
pub(crate) struct UnknownTool;

pub(crate) enum Ending {
    ShuttingDown,
    RateLimited,
    /// Within a second of a refusal whose record stands for this one too.
    RateLimitedAgain,
    Unknown,
    /// The caller does not hold the permission.
    Denied(Denial),
    /// They hold it, and may not make this call.
    Refused(Refusal),
    /// A person must agree first. With the words for the model.
    Held(String),
    /// The caller is asked to, or the tool asks them something.
    Asking(Box<Asking>),
    /// The tool lacks an answer, and the client cannot be asked. With the words for the model.
    Unanswered(String),
    /// The caller must connect an account. With the words for the model, and the link as a question
    /// if the client takes one.
    NoAccount {
        words: String,
        asking: Option<Box<Asking>>,
    },
    /// The state of earlier questions is altered or expired, or is another call's.
    StateRefused,
    /// A person said no. With the words for the model.
    Declined(String, Reason),
    /// The caller has as many calls held as they may.
    TooManyHeld,
    /// A permission provider could not answer.
    Undecided,
    /// With the words for the model.
    InvalidArguments(String, Reason),
    /// The caller's other large arguments, or everybody's, were still being checked.
    ValidationBusy,
    CallerAtLimit,
    ServerAtLimit,
    /// A record could not be stored, and the call has had no effect.
    TrailUnavailable,
    Cancelled,
    TimedOut(Duration),
    /// The tool's own account of its failure.
    Failed(Box<ToolResult>),
    /// What the arguments name does not exist, in these words.
    NotFound(String),
    /// The tool itself refused this caller, in these words.
    ToolDenied(String),
    /// The tool could not reach what it needs, and says so in these words.
    ToolUnavailable(String),
    Panicked,
    ResultInvalid,
    /// The result could not be checked in time.
    ResultUnchecked,
}

impl Ending {
    pub(crate) fn of_error(ToolError { fault, message, .. }: ToolError) -> Self {
        match fault {
            Fault::NotFound => Self::NotFound(message),
            Fault::NoAccount => Self::NoAccount { words: message, asking: None },
            Fault::Unanswered => Self::Unanswered(message),
            Fault::Tool | Fault::Internal => {
                Self::Failed(ToolResult::text(message).into_error().into())
            }
            Fault::Arguments => Self::InvalidArguments(
                message,
                Reason::new("invalid_arguments", "the tool itself refuses them"),
            ),
            Fault::Denied => Self::ToolDenied(message),
            Fault::Unavailable => Self::ToolUnavailable(message),
        }
    }

    pub(crate) fn outcome(&self) -> AuditOutcome {
        match self {
            Self::RateLimited
            | Self::RateLimitedAgain
            | Self::CallerAtLimit
            | Self::TooManyHeld => AuditOutcome::RATE_LIMITED,
            Self::Held(_) => AuditOutcome::APPROVAL_REQUIRED,
            Self::Asking(_) => AuditOutcome::INPUT_REQUIRED,
            Self::NoAccount { .. } => AuditOutcome::ACCOUNT_REQUIRED,
            Self::Declined(..) => AuditOutcome::DECLINED,
            Self::Unknown => AuditOutcome::UNKNOWN_TOOL,
            Self::Denied(_) | Self::Refused(_) | Self::ToolDenied(_) | Self::StateRefused => {
                AuditOutcome::DENIED
            }
            Self::InvalidArguments(..) => AuditOutcome::INVALID_ARGUMENTS,
            Self::ShuttingDown
            | Self::Undecided
            | Self::ValidationBusy
            | Self::ServerAtLimit
            | Self::ToolUnavailable(_)
            | Self::TrailUnavailable => AuditOutcome::UNAVAILABLE,
            Self::Cancelled => AuditOutcome::CANCELLED,
            Self::TimedOut(_) => AuditOutcome::TIMED_OUT,
            Self::Failed(_)
            | Self::NotFound(_)
            | Self::Unanswered(_)
            | Self::Panicked
            | Self::ResultInvalid
            | Self::ResultUnchecked => AuditOutcome::FAILED,
        }
    }

    /// Why it was refused. `None` for a call that has run, or that waits for somebody.
    pub(crate) fn reason(&self) -> Option<Reason> {
        let (code, concerning) = match self {
            Self::Denied(denial) => return Some(denial.reason()),
            Self::Refused(refusal) => return Some(refusal.reason.clone()),
            Self::Declined(_, reason) | Self::InvalidArguments(_, reason) => {
                return Some(reason.clone());
            }
            Self::Unknown => ("unknown_tool", "nothing of this name is offered here"),
            Self::ToolDenied(_) => ("tool_denied", "the tool itself refuses this caller"),
            Self::StateRefused => ("stale_state", "it is altered, expired, or another call's"),
            Self::RateLimited | Self::RateLimitedAgain => ("limit", "`calls_per_second`"),
            Self::CallerAtLimit => ("limit", "`concurrent_calls_per_caller`"),
            Self::ServerAtLimit => ("limit", "`concurrent_calls`"),
            Self::TooManyHeld => ("limit", "too many of the caller's calls are held"),
            Self::ValidationBusy => ("limit", "other large arguments are being checked"),
            Self::ShuttingDown => ("unavailable", "the server is shutting down"),
            Self::Undecided => ("unavailable", "a permission could not be checked"),
            Self::TrailUnavailable => ("unavailable", "the store did not answer"),
            Self::Held(_)
            | Self::Asking(_)
            | Self::Unanswered(_)
            | Self::NoAccount { .. }
            | Self::Cancelled
            | Self::TimedOut(_)
            | Self::Failed(_)
            | Self::NotFound(_)
            | Self::ToolUnavailable(_)
            | Self::Panicked
            | Self::ResultInvalid
            | Self::ResultUnchecked => return None,
        };
        Some(Reason::new(code, concerning))
    }

    pub(crate) fn is_callers_mistake(&self) -> bool {
        match self {
            Self::Failed(result) => result.is_callers_mistake,
            other => matches!(other, Self::NotFound(_)),
        }
    }

    /// What OpenTelemetry's conventions call the answer: its JSON-RPC code, if it has one.
    pub(crate) fn error_type(&self, kind: ToolKind) -> Option<Cow<'static, str>> {
        match (self, self.rpc_code(kind)) {
            (Self::Asking(_) | Self::NoAccount { asking: Some(_), .. }, _) => None,
            (_, Some(code)) => Some(code.to_string().into()),
            (_, None) => Some("tool_error".into()),
        }
    }

    /// The code of the error that it is answered with. Only a tool's result can say that it is one.
    pub(crate) fn rpc_code(&self, kind: ToolKind) -> Option<i32> {
        match self {
            Self::Unknown | Self::Denied(_) | Self::StateRefused => Some(RpcError::INVALID_PARAMS),
            _ if kind == ToolKind::Tool => None,
            Self::InvalidArguments(..) | Self::NotFound(_) => Some(RpcError::INVALID_PARAMS),
            _ => Some(RpcError::INTERNAL),
        }
    }

    /// For a client that cannot be asked, a question is a held call.
    pub(crate) fn into_answer(self) -> Result<ToolResult, UnknownTool> {
        let message = match self {
            Self::Unknown | Self::Denied(_) => return Err(UnknownTool),
            Self::Refused(refusal) => refusal.for_model,
            Self::Failed(result) => return Ok(*result),
            Self::Asking(asking) => asking.unasked,
            Self::StateRefused => {
                "The request state is not for this call, or is altered or expired. \
                The tool did not run. Call it anew, with no state."
                    .to_owned()
            }
            Self::TooManyHeld => format!(
                "You already have {MAX_HELD} calls held for approval, so this one was not held. \
                 The tool did not run. Wait until some are used, declined or expired."
            ),
            Self::InvalidArguments(message, _)
            | Self::NotFound(message)
            | Self::Unanswered(message)
            | Self::Held(message)
            | Self::NoAccount { words: message, .. }
            | Self::Declined(message, _)
            | Self::ToolDenied(message)
            | Self::ToolUnavailable(message) => message,
            Self::ShuttingDown => not_run("The server is shutting down"),
            Self::RateLimited | Self::RateLimitedAgain => {
                not_run("Rate limit exceeded: too many calls per second")
            }
            Self::Undecided => not_run("Permissions are temporarily unavailable"),
            Self::ValidationBusy => not_run("The server is busy checking other large arguments"),
            Self::CallerAtLimit => not_run("You are at your limit of concurrent calls"),
            Self::ServerAtLimit => not_run("The server is at its limit of concurrent calls"),
            Self::TrailUnavailable => {
                "The audit trail is temporarily unavailable. The call had no effect. Retry shortly."
                    .to_owned()
            }
            Self::Cancelled => perhaps_run("The call was cancelled"),
            Self::TimedOut(limit) => perhaps_run(&format!(
                "The tool timed out after {}",
                humantime::format_duration(limit)
            )),
            Self::Panicked => perhaps_run("The tool failed with an internal error"),
            Self::ResultInvalid => withheld("breaks its output schema"),
            Self::ResultUnchecked => withheld("takes too long to check against its output schema"),
        };
        Ok(ToolResult::text(message).into_error())
    }
}

fn not_run(why: &str) -> String {
    format!("{why}. The tool did not run. Retry shortly.")
}

fn perhaps_run(why: &str) -> String {
    format!("{why}. It may have had its effect.")
}

fn withheld(why: &str) -> String {
    format!(
        "The tool did run, but its result {why} and is withheld. \
         Calling it again would repeat its effect."
    )
}

impl From<UnknownTool> for RpcError {
    fn from(UnknownTool: UnknownTool) -> Self {
        Self::new(Self::INVALID_PARAMS, "Unknown tool")
    }
}

impl From<Rejection> for Ending {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Denied(denial) => Self::Denied(denial),
            Rejection::Refused(refusal) => Self::Refused(refusal),
            Rejection::Undecided => Self::Undecided,
            Rejection::InvalidArguments(words, reason) => Self::InvalidArguments(words, reason),
            Rejection::ValidationBusy => Self::ValidationBusy,
        }
    }
}

/// For each caller, waiting or approved.
pub(super) const MAX_HELD: usize = 100;
