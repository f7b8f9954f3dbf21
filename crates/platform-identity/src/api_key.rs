//! API keys. Only their hashes are ever stored.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use platform_hosting::{AuthenticationError, AuthenticationRequest, Authenticator, Principal};
use sha2::{Digest, Sha256};
use subtle::{ConditionallySelectable, ConstantTimeEq};

/// A newly generated API key. `Debug` does not show it.
pub struct ApiKey(String);

impl ApiKey {
    /// 256 bits from the operating system, after a prefix that secret scanners can look for.
    pub fn generate() -> std::io::Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self(format!("platform_{}", BASE64_URL_SAFE_NO_PAD.encode(random))))
    }

    /// The text that a client sends as `Authorization: Bearer`.
    pub fn expose_secret(&self) -> &str {
        &self.0
    }

    /// The value for `sha256` in the configuration.
    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.0))
    }
}

impl std::fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ApiKey").finish_non_exhaustive()
    }
}

pub(crate) struct ApiKeys(pub(crate) Vec<([u8; 32], Principal)>);

impl Authenticator for ApiKeys {
    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        let Some(key) = request.bearer_token().filter(|key| !key.is_empty()) else {
            return Ok(None);
        };
        let presented = Sha256::digest(key);
        // Every hash is compared in full, so the time taken says nothing of which one matched.
        let mut matched = u64::MAX;
        for (index, (hash, _)) in (0..).zip(&self.0) {
            matched.conditional_assign(&index, hash.as_slice().ct_eq(&presented));
        }
        Ok(usize::try_from(matched)
            .ok()
            .and_then(|index| self.0.get(index))
            .map(|(_, caller)| caller.clone()))
    }

    fn issuers(&self) -> Vec<String> {
        vec![Principal::API_KEY.to_owned()]
    }
}
