use platform_hosting::{BoxError, diagnostics::causes};

use super::HeldCall;

pub(super) const MAX_REASON_CHARS: usize = 500;

/// Why a held call was not shown or decided.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// There is no such request, or it is none of this person's business.
    #[error("there is no such request, or it is not one that you may decide")]
    NotFound,
    /// Nobody approves their own call.
    #[error("this is your own call, and somebody else must decide it")]
    OwnCall,
    /// It is already decided, or has expired. This is how it stands.
    #[error("the request is no longer waiting")]
    NotWaiting(Box<HeldCall>),
    /// The reason is beyond [`MAX_REASON_CHARS`](crate::Approvals::MAX_REASON_CHARS).
    #[error("the reason is longer than {} characters", MAX_REASON_CHARS)]
    ReasonTooLong,
    /// The store or a permission provider did not answer, and the log says why. A decision may have
    /// been stored all the same.
    #[error("held calls are temporarily unavailable")]
    Unavailable,
}

pub(super) fn unavailable(error: BoxError) -> ApprovalError {
    tracing::error!(error = causes(&*error), "cannot read or decide a held call");
    ApprovalError::Unavailable
}
