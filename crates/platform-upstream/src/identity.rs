use http::HeaderMap;
use platform_outbound::Credential;

/// What tells a server with a URL who calls. The default tells it nothing, and a program is sent none.
#[derive(Clone, Default)]
#[must_use]
pub struct Identity {
    pub(crate) credential: Option<Credential>,
    pub(crate) headers: HeaderMap,
}

impl Identity {
    /// The caller's own. It is sent only while a call of theirs runs, and to end their session.
    pub fn credential(self, credential: Credential) -> Self {
        Self { credential: Some(credential), ..self }
    }

    /// For every request of the caller's session. When they change, so does the session.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { headers, ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.credential.is_none() && self.headers.is_empty()
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}
