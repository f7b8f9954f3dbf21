use platform_hosting::diagnostics::causes;

/// Why there is no whole answer. Its text has every cause, and not the URL, which may hold secrets.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    cause: String,
    may_have_arrived: bool,
}

impl SendError {
    /// False if it is certain that the server got nothing of the request.
    pub fn may_have_arrived(&self) -> bool {
        self.may_have_arrived
    }

    pub(crate) fn in_answer(cause: String) -> Self {
        Self { cause, may_have_arrived: true }
    }

    pub(crate) fn of(error: reqwest::Error) -> Self {
        let may_have_arrived = !error.is_connect() && !error.is_builder();
        let mut cause = causes(&error.without_url());
        if ["UnknownIssuer", "CaUsedAsEndEntity"].iter().any(|distrust| cause.contains(distrust)) {
            cause += "; to trust it, name it or its authority in `ca`";
        }
        Self { cause, may_have_arrived }
    }
}
