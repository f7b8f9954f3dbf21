//! Access tokens for an API: for the service, in exchange for a caller's, or through a person's browser.

mod cache;
mod challenge;
mod code_flow;
mod endpoint;
mod issued;
mod refusal;
mod token;

use std::sync::Arc;

use platform_hosting::Principal;
use sha2::{Digest, Sha256};

use cache::Cache;
pub use challenge::Challenge;
pub use code_flow::CodeRequest;
use endpoint::Exchange;
pub use endpoint::{InsecureTokenUrl, TokenEndpoint};
pub use issued::Issued;
use token::{CallersToken, Key};
pub use token::{Token, TokenError, with_access_token};

/// The tokens for one API: fetched when needed, one at a time, and kept while they last.
pub struct Tokens {
    endpoint: Arc<TokenEndpoint>,
    /// With token exchange: the issuer whose callers' tokens are exchanged.
    exchanges_for: Option<String>,
    exchange: Exchange,
    cache: Cache,
}

impl Tokens {
    /// Tokens that stand for the service itself, whoever calls.
    pub fn client_credentials(endpoint: TokenEndpoint) -> Self {
        Self {
            endpoint: endpoint.into(),
            exchanges_for: None,
            exchange: Exchange::Standard,
            cache: Cache::default(),
        }
    }

    /// Tokens that stand for the caller, who must have come with an access token of `issuer`.
    pub fn token_exchange(endpoint: TokenEndpoint, issuer: impl Into<String>) -> Self {
        Self { exchanges_for: Some(issuer.into()), ..Self::client_credentials(endpoint) }
    }

    /// The same, in the form that Entra ID has for it.
    pub fn on_behalf_of(endpoint: TokenEndpoint, issuer: impl Into<String>) -> Self {
        Self { exchange: Exchange::OnBehalfOf, ..Self::token_exchange(endpoint, issuer) }
    }

    /// Whether each caller has a token of their own.
    #[doc(hidden)]
    pub fn stand_for_callers(&self) -> bool {
        self.exchanges_for.is_some()
    }

    /// The token to send for this caller's call.
    pub async fn for_caller(&self, caller: &Principal) -> Result<Token, TokenError> {
        let subject = self.subject(caller)?;
        let key = subject.map_or(Key::default(), |subject| Sha256::digest(&subject.text).into());
        let fetch = || {
            let endpoint = self.endpoint.clone();
            let subject = subject.cloned();
            let exchange = self.exchange;
            async move { endpoint.fetch(subject.as_ref(), exchange, key).await }
        };
        self.cache.get(key, fetch).await
    }

    /// Gives up a token that the API has refused, and says whether the next call gets another. While
    /// new ones are refused too, each is kept for longer: from 30 s up to an hour.
    pub fn discard(&self, token: &Token) -> bool {
        self.cache.discard(token)
    }

    /// Whether the service's own token is there, so that none would be fetched.
    #[doc(hidden)]
    pub fn is_at_hand(&self) -> bool {
        self.cache.has(&Key::default())
    }

    fn subject<'a>(&self, caller: &'a Principal) -> Result<Option<&'a CallersToken>, TokenError> {
        let Some(issuer) = &self.exchanges_for else { return Ok(None) };
        match caller.attachment::<CallersToken>().filter(|_| caller.issuer() == issuer) {
            Some(token) => Ok(Some(token)),
            None => Err(TokenError {
                cause: format!("the caller has no access token of issuer `{issuer}` to exchange"),
                is_denial: true,
                is_unknown_client: false,
            }),
        }
    }
}

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tokens").field("exchanges_for", &self.exchanges_for).finish_non_exhaustive()
    }
}
