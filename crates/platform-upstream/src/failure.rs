//! Why a request has no result, and above all whether it may have run.

use std::{fmt, time::Duration};

use http::StatusCode;
use platform_mcp::ToolError;

/// Each text is a cause for the log, and holds nothing of a call.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// It is certain that the server did not run the request.
    NotRun(String),
    /// The same, since the tool differs from its pin.
    Changed,
    /// The same, since it takes no more requests for now. It may say for how long. False if it said so
    /// with HTTP 503, which is not certain to mean that the request did not run.
    Busy(Option<Duration>, bool),
    /// The same, since the issuer of our token gave none.
    NoToken(String),
    /// The same, since it does not take our credential, or not for this.
    Unauthorised {
        status: StatusCode,
        lacks_scope: bool,
        /// Those that it names.
        scopes: Vec<String>,
    },
    /// The same, and it would refuse that request again.
    Rejected(StatusCode),
    /// HTTP 503, which a proxy may also say after it has passed the request on.
    Overloaded,
    NoAnswer(String),
    /// What is wrong with its list of tools.
    Unlisted(String),
    TooLarge,
    Malformed,
    /// For sampling or roots.
    AsksForInput,
    /// It goes on asking what is declined.
    Insists,
    /// The caller is being asked.
    Asks,
    /// An answer has come for a call that does not wait here.
    NotParked,
    /// There is no such resource.
    NotFound,
    /// The value of this variable would lead out of its template.
    Strays(String),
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
            Self::NoToken(_) => "no_token",
            Self::Changed => "changed",
            Self::Busy(..) | Self::Overloaded => "busy",
            Self::Unauthorised { .. } => "unauthorised",
            Self::Rejected(_) => "rejected",
            Self::NoAnswer(_) => "no_answer",
            Self::Unlisted(_)
            | Self::TooLarge
            | Self::Malformed
            | Self::AsksForInput
            | Self::Insists => "unusable",
            Self::Asks => "input_required",
            Self::NotParked => "not_parked",
            Self::NotFound => "not_found",
            Self::Strays(_) => "invalid_arguments",
            Self::Refused { .. } => "tool_error",
        }
    }

    pub(crate) fn is_of_load(&self) -> bool {
        matches!(self, Self::Busy(..) | Self::Overloaded)
    }

    pub(crate) fn is_of_credentials(&self) -> bool {
        matches!(self, Self::NoToken(_) | Self::Unauthorised { .. })
    }

    pub(crate) fn refuses_credential(&self) -> bool {
        matches!(self, Self::Unauthorised { status: StatusCode::UNAUTHORIZED, .. })
    }

    /// Whether the server has said that it will not, so that asking anything else is of no use now.
    pub(crate) fn is_explained(&self) -> bool {
        self.is_of_load() || self.is_of_credentials()
    }

    /// For a request that has no argument which the server's own words could quote.
    pub(crate) fn in_words(&self) -> String {
        match self {
            Self::Refused { message, .. } if message.len() <= 1000 => format!("{self}: {message}"),
            _ => self.to_string(),
        }
    }

    pub(crate) fn silent_for(time: Duration) -> Self {
        Self::NoAnswer(format!("it has not answered for {} s", time.as_secs()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRun(cause) | Self::NoAnswer(cause) | Self::Unlisted(cause) => {
                f.write_str(cause)
            }
            Self::Changed => f.write_str("it differs from its pinned definition"),
            Self::Busy(None, _) => f.write_str("it takes no more requests for now"),
            Self::Busy(Some(wait), _) => write!(f, "it asks us to wait for {} s", seconds(*wait)),
            Self::NoToken(cause) => write!(f, "no token: {cause}"),
            Self::Unauthorised { status, lacks_scope: true, .. } => {
                write!(
                    f,
                    "it answered HTTP {status} (insufficient_scope); give its credential that scope"
                )
            }
            Self::Unauthorised { status, .. } => {
                write!(f, "it answered HTTP {status}; check its credential")
            }
            Self::Rejected(status) if status.is_redirection() => {
                write!(f, "it answered HTTP {status}; give the URL that it leads to")
            }
            Self::Rejected(status) => write!(f, "it answered HTTP {status}"),
            Self::Overloaded => f.write_str("it answered HTTP 503 Service Unavailable"),
            Self::TooLarge => write!(
                f,
                "its answer has more than {} MiB or {MAX_VALUES} values",
                MAX_MESSAGE_BYTES >> 20
            ),
            Self::Malformed => f.write_str("its answer is not valid MCP"),
            Self::AsksForInput => {
                f.write_str("it asked the client for sampling or roots, which are not passed on")
            }
            Self::Insists => f.write_str("it goes on asking what cannot be put to your user"),
            Self::Asks => f.write_str("it asks the caller"),
            Self::NotParked => {
                f.write_str("an answer has come for a call that does not wait on this replica")
            }
            Self::NotFound => f.write_str("it has no such resource"),
            Self::Strays(name) => {
                write!(
                    f,
                    "`{name}` must not be empty, have `.` or `..` as a segment, or have a slash unless it is a path"
                )
            }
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
    /// The call was made with its caller's own credential.
    as_caller: bool,
}

impl UpstreamError {
    pub(crate) fn new(server: &str, failure: Failure, as_caller: bool) -> Self {
        Self { server: server.to_owned(), failure, as_caller }
    }

    /// The word that metrics have for it, such as `unreachable`.
    pub fn status(&self) -> &'static str {
        self.failure.status()
    }

    /// Whether nothing is wrong with the server, so that its operator has nothing to learn: it asks the
    /// caller something, or the arguments name nothing.
    #[doc(hidden)]
    pub fn is_callers_business(&self) -> bool {
        matches!(self.failure, Failure::Asks | Failure::NotFound | Failure::Strays(_))
    }

    /// Whether the server has answered HTTP 401. The call did not run.
    #[doc(hidden)]
    pub fn refuses_credential(&self) -> bool {
        self.failure.refuses_credential()
    }

    /// The scopes that the server has asked for, if it has refused the call for want of one.
    #[doc(hidden)]
    pub fn lacking_scopes(&self) -> &[String] {
        match &self.failure {
            Failure::Unauthorised { lacks_scope: true, scopes, .. } => scopes,
            _ => &[],
        }
    }

    /// What to tell the model. A call that did not run, and may later, is [`unavailable`](ToolError::unavailable).
    pub fn to_tool_error(&self) -> ToolError {
        let did_not_run = matches!(
            self.failure,
            Failure::NotRun(_)
                | Failure::NoToken(_)
                | Failure::Busy(_, true)
                | Failure::Unauthorised { .. }
                | Failure::Rejected(_)
                | Failure::Changed
                | Failure::Strays(_)
        );
        self.in_words().had_no_effect(did_not_run)
    }

    fn in_words(&self) -> ToolError {
        let Self { server, failure, as_caller } = self;
        let caution = "The call may have had its effect.";
        match failure {
            Failure::NotRun(_) | Failure::NoToken(_) | Failure::Busy(None, _) => {
                ToolError::unavailable(format!(
                    "The server `{server}` is temporarily unavailable. The call did not run. Retry shortly."
                ))
            }
            Failure::Busy(Some(wait), _) => ToolError::unavailable(format!(
                "The server `{server}` takes no more calls for now. The call did not run. Retry in {} s.",
                seconds(*wait)
            )),
            Failure::Unauthorised { status, .. } if *as_caller => ToolError::denied(format!(
                "The server `{server}` does not allow you this call (HTTP {status}). The call did not run."
            )),
            Failure::Unauthorised { status: StatusCode::UNAUTHORIZED, .. } => {
                ToolError::unavailable(format!(
                    "The server `{server}` does not take the gate's credential (HTTP 401). The call did not run. Only its operator can mend that."
                ))
            }
            Failure::Unauthorised { lacks_scope, .. } => ToolError::new(format!(
                "The server `{server}` does not allow the gate this call (HTTP 403{}). The call did not run. Only its operator can change that.",
                if *lacks_scope { ", insufficient_scope" } else { "" }
            )),
            Failure::Rejected(StatusCode::PAYLOAD_TOO_LARGE) => {
                ToolError::invalid_arguments(format!(
                    "they are too large for the server `{server}` (HTTP 413). The call did not run. Send less."
                ))
            }
            Failure::Rejected(status) => ToolError::new(format!(
                "The server `{server}` refuses this call as it is (HTTP {status}). The call did not run."
            )),
            Failure::Changed => ToolError::unavailable(format!(
                "This tool has changed on the server `{server}`, and is unavailable until its operator has reviewed the change. The call did not run."
            )),
            Failure::Asks => ToolError::awaiting_answers(),
            Failure::NotFound => ToolError::not_found("Resource not found"),
            Failure::Strays(_) => ToolError::invalid_arguments(failure.to_string()),
            Failure::NotParked => ToolError::new(format!(
                "The answer has not reached the server `{server}`: the call that asked has had one, has ended, or waits on another replica of the gate. {caution} Call it anew to be asked again."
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

fn seconds(wait: Duration) -> u128 {
    wait.as_millis().div_ceil(1000).max(1)
}

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(crate) const MAX_VALUES: usize = 500_000;
