//! An access token, the caller's or our own.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use platform_hosting::Principal;

/// What a caller authenticated with. It is private, so no other crate can take it from a principal.
#[derive(Clone)]
pub(super) struct CallersToken {
    pub(super) text: String,
    pub(super) expires: SystemTime,
}

/// Lets [`Tokens`](crate::Tokens) exchange the access token that `caller` came with. An authenticator calls this.
/// Nothing can read the token back, and `Debug` does not show it.
pub fn with_access_token(caller: Principal, token: &str, expires: SystemTime) -> Principal {
    caller.with_attachment(CallersToken { text: token.to_owned(), expires })
}

/// An access token for an API. `Debug` does not show it.
#[derive(Clone)]
pub struct Token {
    pub(super) text: Arc<str>,
    pub(super) key: Key,
    /// From then on it is not used for further calls.
    pub(super) stale_at: Instant,
}

impl Token {
    /// The text to send as `Authorization: Bearer`. It is visible ASCII.
    pub fn expose_secret(&self) -> &str {
        &self.text
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Token").finish_non_exhaustive()
    }
}

/// Why there is no token. Its text is for the log, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct TokenError {
    pub(super) cause: String,
    pub(super) is_denial: bool,
    pub(super) is_unknown_client: bool,
}

impl TokenError {
    /// Whether there is none for this caller, and not just none for now.
    pub fn is_denial(&self) -> bool {
        self.is_denial
    }

    /// Whether the endpoint does not know the client, or its secret.
    #[doc(hidden)]
    pub fn is_unknown_client(&self) -> bool {
        self.is_unknown_client
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_denial: false, is_unknown_client: false }
    }
}

/// The digest of the caller's token that was exchanged, or zeros for the service's own token.
pub(super) type Key = [u8; 32];
