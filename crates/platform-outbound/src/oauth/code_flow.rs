//! The browser's part of the authorization code flow.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::is_secure_url;

/// What an authorization server is asked through the browser, always with PKCE (RFC 7636).
pub struct CodeRequest<'a> {
    /// What the client is registered as.
    pub client_id: &'a str,
    /// Where the browser comes back to.
    pub redirect_uri: &'a str,
    /// Random text that it must come back with.
    pub state: &'a str,
    /// Random text whose hash is the challenge.
    pub verifier: &'a str,
    /// With none, the server chooses.
    pub scopes: &'a [String],
    /// Further parameters, such as `resource`.
    pub more: &'a [(&'a str, &'a str)],
}

impl CodeRequest<'_> {
    /// Where to send the browser. `None` unless `endpoint` is a [secure](is_secure_url) URL.
    pub fn url(&self, endpoint: &str) -> Option<String> {
        let mut url = Url::parse(endpoint).ok().filter(|_| is_secure_url(endpoint))?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", self.client_id)
            .append_pair("redirect_uri", self.redirect_uri)
            .append_pair("state", self.state)
            .append_pair("code_challenge", &Self::challenge_of(self.verifier))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(self.more);
        if !self.scopes.is_empty() {
            url.query_pairs_mut().append_pair("scope", &self.scopes.join(" "));
        }
        Some(url.into())
    }

    /// By the method `S256`.
    #[doc(hidden)]
    pub fn challenge_of(verifier: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
    }

    /// Why an answer with this `iss` may not be from the server that has this metadata. Its code must
    /// then not be taken there, nor its error shown (RFC 9207).
    #[doc(hidden)]
    pub fn doubt_about(iss: Option<&str>, metadata: &Value) -> Option<&'static str> {
        match iss {
            Some(named) if metadata["issuer"] != *named => {
                Some("the answer is from another issuer")
            }
            None if metadata["authorization_response_iss_parameter_supported"] == true => {
                Some("the answer lacks the `iss` that its issuer always sends")
            }
            _ => None,
        }
    }
}

impl std::fmt::Debug for CodeRequest<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CodeRequest").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}
