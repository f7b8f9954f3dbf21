//! Reads the JSON documents in which servers describe themselves (RFC 8414, OpenID Discovery).

use std::time::Duration;

use http::{
    Request,
    header::{ACCEPT, LOCATION},
};
use platform_hosting::{BoxError, web::is_loopback};
use serde_json::Value;
use url::Url;

use crate::{Client, is_secure_url};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;
const MAX_BYTES: usize = 1 << 20;

/// Whether a document at `from` may send us to `to`. That must be a [secure](is_secure_url) URL, and
/// since loopback is trusted without TLS, no other host may send us there.
#[doc(hidden)]
pub fn may_lead_to(from: &str, to: &str) -> bool {
    let is_local = |url| Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_loopback));
    is_secure_url(to) && (is_local(from) || !is_local(to))
}

impl Client {
    /// The JSON at a [secure](is_secure_url) URL, of up to 1 MiB, within 5 s and three redirects.
    pub async fn document(&self, url: &str) -> Result<Value, BoxError> {
        tokio::time::timeout(TIMEOUT, self.follow_to_document(url))
            .await
            .map_err(|_| "there was no answer in time")?
    }

    async fn follow_to_document(&self, url: &str) -> Result<Value, BoxError> {
        if !is_secure_url(url) {
            return Err("it is not at a secure URL".into());
        }
        let mut url = Url::parse(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let request = Request::get(url.as_str()).header(ACCEPT, "application/json, */*");
            let response = self.send(request.body(Default::default())?).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(serde_json::from_slice(&response.whole_body(MAX_BYTES).await?)?);
            }
            let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
            let next =
                url.join(location.ok_or(format!("the answer is HTTP {status}"))?.to_str()?)?;
            if !may_lead_to(url.as_str(), next.as_str()) {
                return Err("a redirect leads to loopback, or to what is not a secure URL".into());
            }
            url = next;
        }
        Err("there are too many redirects".into())
    }

    /// The first metadata of this very issuer that has the key `needed`. It tries the places in the
    /// order that the MCP authorization specification gives.
    #[doc(hidden)]
    pub async fn metadata_of(&self, issuer: &str, needed: &str) -> Result<Value, BoxError> {
        let url = Url::parse(issuer)?;
        let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let mut places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        let mut failures = Vec::new();
        for place in places {
            failures.push(match self.document(&place).await {
                Ok(metadata) if metadata["issuer"] != *issuer => format!(
                    "the metadata is for issuer {}, which `url` must match exactly",
                    metadata["issuer"]
                ),
                Ok(metadata) if !metadata[needed].is_null() => return Ok(metadata),
                Ok(_) => format!("the metadata has no `{needed}`"),
                Err(error) => error.to_string(),
            });
        }
        failures.dedup();
        Err(format!("discovery failed: {}", failures.join("; ")).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_leads_to_loopback() {
        assert!(may_lead_to("http://127.0.0.1:1", "http://localhost:2/token"));
        assert!(may_lead_to("https://a.invalid", "https://b.invalid/token"));
        for to in
            ["http://localhost:2/", "https://[::1]/", "http://b.invalid/", "https://u:p@b.invalid/"]
        {
            assert!(!may_lead_to("https://a.invalid", to), "{to}");
        }
    }
}
