use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};

use crate::Token;

/// The header that stands for somebody at an API or a server. `Debug` does not show it. Cheap to clone.
#[derive(Clone, PartialEq)]
pub struct Credential {
    header: HeaderName,
    value: HeaderValue,
    secret: Arc<str>,
    account: Arc<str>,
}

impl Credential {
    /// `None` if `prefix` followed by `secret` cannot be the value of a header.
    pub fn new(header: HeaderName, prefix: &str, secret: &str) -> Option<Self> {
        let mut value = HeaderValue::try_from(format!("{prefix}{secret}")).ok()?;
        value.set_sensitive(true);
        Some(Self { header, value, secret: secret.into(), account: Arc::default() })
    }

    /// As `Authorization: Bearer`.
    pub fn bearer(token: &str) -> Option<Self> {
        Self::new(AUTHORIZATION, "Bearer ", token)
    }

    /// Marks it with a text that all tokens of one account have, and no other account's.
    #[must_use]
    #[doc(hidden)]
    pub fn of_account(self, account: &str) -> Self {
        Self { account: account.into(), ..self }
    }

    /// That mark, or nothing.
    pub fn account(&self) -> &str {
        &self.account
    }

    /// What must be masked in a reply.
    pub fn expose_secret(&self) -> &str {
        &self.secret
    }

    /// Puts it in the place of any other value of its header.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        headers.insert(self.header.clone(), self.value.clone());
    }
}

impl From<&Token> for Credential {
    fn from(token: &Token) -> Self {
        Self::bearer(token.expose_secret()).expect("a token is visible ASCII")
    }
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Credential").field(&self.header).finish_non_exhaustive()
    }
}
