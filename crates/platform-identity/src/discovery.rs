//! Fetches an issuer's public keys, and finds out where they are (RFC 8414, OpenID Discovery).

use std::time::Duration;

use http::{Request, header::LOCATION};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, jwk::Jwk};
use platform_hosting::{BoxError, web::is_loopback};
use platform_outbound::{Client, Tls, is_secure_url};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);
const SHORTEST_RSA_BITS: usize = 2048;
const MAX_REDIRECTS: usize = 3;
const MAX_BYTES: usize = 1 << 20;
/// How many keys that cannot be used are named in the log, at each fetch.
const NAMED_KEYS: usize = 10;

pub(crate) struct Key {
    pub(crate) id: Option<String>,
    /// The one algorithm that the issuer allows for it, if it names one.
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) key: DecodingKey,
}

pub(crate) struct KeySource {
    pub(crate) issuer: String,
    jwks_url: Option<String>,
    pub(crate) tls: Tls,
    client: Client,
}

impl KeySource {
    pub(crate) fn new(issuer: &str, jwks_url: Option<&str>, tls: Tls) -> Self {
        Self {
            issuer: issuer.to_owned(),
            jwks_url: jwks_url.map(str::to_owned),
            client: Client::new(tls.clone()),
            tls,
        }
    }

    pub(crate) async fn fetch(&self) -> Result<Vec<Key>, BoxError> {
        let fetching = async {
            match &self.jwks_url {
                Some(url) => self.get(url).await,
                None => {
                    self.get(
                        self.discover("jwks_uri").await?["jwks_uri"].as_str().unwrap_or_default(),
                    )
                    .await
                }
            }
        };
        let set = tokio::time::timeout(TIMEOUT, fetching).await??;
        let published = set["keys"].as_array().ok_or("the key set has no `keys`")?;
        let mut keys = Vec::new();
        let mut unusable = Vec::new();
        // One key of a kind that we do not know must not cost us the others.
        for written in published.iter().filter(|written| is_for_signatures(written)) {
            match signing_key(written) {
                Ok(key) => keys.push(key),
                Err(why) => unusable.push((written["kid"].as_str().unwrap_or("(none)"), why)),
            }
        }
        for (id, why) in unusable.into_iter().take(NAMED_KEYS) {
            tracing::warn!(issuer = self.issuer, id, why, "cannot use one of the issuer's keys");
        }
        Ok(keys)
    }

    /// The first metadata that has a text under `needed`. It tries the places in the order that the MCP
    /// authorization specification gives.
    pub(crate) async fn discover(&self, needed: &str) -> Result<Value, BoxError> {
        let issuer = Url::parse(&self.issuer)?;
        let (origin, path) =
            (issuer.origin().ascii_serialization(), issuer.path().trim_end_matches('/'));
        let mut places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        let mut failures = Vec::new();
        for place in places {
            failures.push(match self.get(&place).await {
                Ok(metadata) if metadata["issuer"] != *self.issuer => {
                    format!(
                        "the metadata is for issuer {}, which `url` must match exactly",
                        metadata["issuer"]
                    )
                }
                Ok(metadata) if metadata[needed].is_string() => return Ok(metadata),
                Ok(_) => format!("the metadata has no `{needed}`"),
                Err(error) => error.to_string(),
            });
        }
        failures.dedup();
        Err(format!("discovery failed: {}", failures.join("; ")).into())
    }

    async fn get(&self, url: &str) -> Result<Value, BoxError> {
        let mut url = Url::parse(url)?;
        for _ in 0..=MAX_REDIRECTS {
            if !is_secure_url(url.as_str()) {
                return Err("the keys are not at a secure URL".into());
            }
            let response =
                self.client.send(Request::get(url.as_str()).body(Default::default())?).await?;
            let status = response.status();
            match response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
                Some(location) => url = redirected(&url, location.to_str()?)?,
                None if status.is_success() => {
                    return Ok(serde_json::from_slice(&response.whole_body(MAX_BYTES).await?)?);
                }
                None => return Err(format!("the answer is HTTP {status}").into()),
            }
        }
        Err("there are too many redirects".into())
    }
}

/// Loopback is trusted without TLS, so no other host may send us there.
fn redirected(from: &Url, location: &str) -> Result<Url, BoxError> {
    let is_local = |url: &Url| url.host_str().is_some_and(is_loopback);
    let next = from.join(location)?;
    if is_local(&next) && !is_local(from) {
        return Err("a redirect leads to loopback".into());
    }
    Ok(next)
}

/// An issuer may publish keys for encryption beside those for signatures.
fn is_for_signatures(written: &Value) -> bool {
    let operations = written["key_ops"].as_array();
    operations.is_none_or(|operations| operations.contains(&"verify".into()))
        && written["use"].as_str().is_none_or(|purpose| purpose == "sig")
}

fn signing_key(written: &Value) -> Result<Key, &'static str> {
    const UNREADABLE: &str = "its type or curve is not supported, or it is malformed";
    let jwk = Jwk::deserialize(written).map_err(|_| UNREADABLE)?;
    let key = DecodingKey::from_jwk(&jwk).map_err(|_| UNREADABLE)?;
    if key.family() == AlgorithmFamily::Hmac {
        return Err("it is a shared secret");
    }
    if written["n"].as_str().is_some_and(|modulus| modulus.len() * 6 < SHORTEST_RSA_BITS) {
        return Err("it is an RSA key of fewer than 2048 bits");
    }
    let algorithm = written["alg"].as_str().map(str::parse).transpose();
    let algorithm = algorithm.map_err(|_| "its algorithm is not supported")?;
    Ok(Key { id: written["kid"].as_str().map(str::to_owned), algorithm, key })
}
