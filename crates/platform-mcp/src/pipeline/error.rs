/// Why an in-process request got no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The tool is unknown, is not exposed, or is not for this caller.
    #[error("unknown tool")]
    UnknownTool,
    /// The host has not started.
    #[error("the host has not started")]
    NotStarted,
    /// A permission provider could not answer, or the runtime is shutting down.
    #[error("temporarily unavailable")]
    Unavailable,
}
