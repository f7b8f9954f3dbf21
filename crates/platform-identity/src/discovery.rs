//! Fetches an issuer's public keys, and finds out where they are (RFC 8414, OpenID Discovery).

use std::{sync::OnceLock, time::Duration};

use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, jwk::Jwk};
use platform_hosting::BoxError;
use reqwest::{Client, redirect::Policy};
use serde::Deserialize;
use serde_json::Value;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

pub(crate) struct Key {
    pub(crate) id: Option<String>,
    /// The one algorithm that the issuer allows for it, if it names one.
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) key: DecodingKey,
}

/// HTTPS, or HTTP on loopback.
pub(crate) fn secure_url(text: &str) -> Option<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.username().is_empty() && url.password().is_none())?;
    let loopback = match url.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    (url.scheme() == "https" || url.scheme() == "http" && loopback).then_some(url)
}

pub(crate) struct KeySource {
    pub(crate) issuer: String,
    jwks_url: Option<String>,
    client: OnceLock<Client>,
}

impl KeySource {
    pub(crate) fn new(issuer: &str, jwks_url: Option<&str>) -> Self {
        Self {
            issuer: issuer.to_owned(),
            jwks_url: jwks_url.map(str::to_owned),
            client: OnceLock::new(),
        }
    }

    pub(crate) async fn fetch(&self) -> Result<Vec<Key>, BoxError> {
        let fetching = async {
            match &self.jwks_url {
                Some(url) => self.get(url).await,
                None => self.get(&self.discover().await?).await,
            }
        };
        let set = tokio::time::timeout(TIMEOUT, fetching).await??;
        // One key of a kind that we do not know must not cost us the others.
        Ok(set["keys"]
            .as_array()
            .ok_or("the key set has no `keys`")?
            .iter()
            .filter_map(signing_key)
            .collect())
    }

    /// Tries the places in the order that the MCP authorization specification gives.
    async fn discover(&self) -> Result<String, BoxError> {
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
                Ok(metadata) => match metadata["jwks_uri"].as_str() {
                    Some(url) => return Ok(url.to_owned()),
                    None => "the metadata has no `jwks_uri`".to_owned(),
                },
                Err(error) => error.to_string(),
            });
        }
        failures.dedup();
        Err(format!("discovery failed: {}", failures.join("; ")).into())
    }

    async fn get(&self, url: &str) -> Result<Value, BoxError> {
        let url = secure_url(url).ok_or("the keys are not at a secure URL")?;
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let redirects = Policy::custom(|attempt| {
                    let safe = secure_url(attempt.url().as_str()).is_some()
                        && attempt.previous().len() <= 3;
                    if safe {
                        attempt.follow()
                    } else {
                        attempt.error("the redirect is not secure, or one too many")
                    }
                });
                let client = Client::builder().redirect(redirects).build()?;
                self.client.get_or_init(|| client)
            }
        };
        let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
        let (mut response, mut body) = (response.map_err(described)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(described)? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err("the answer is larger than 1 MiB".into());
            }
        }
        Ok(serde_json::from_slice(&body)?)
    }
}

/// The error with its root cause, and without a URL whose query could hold a secret.
fn described(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause =
        std::iter::successors(std::error::Error::source(&error), |cause| cause.source()).last();
    cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

fn signing_key(written: &Value) -> Option<Key> {
    let verifies = written["key_ops"]
        .as_array()
        .is_none_or(|operations| operations.contains(&"verify".into()));
    let key = DecodingKey::from_jwk(&Jwk::deserialize(written).ok()?).ok()?;
    let algorithm = written["alg"].as_str().map(str::parse).transpose().ok()?;
    let usable = verifies
        && written["use"].as_str().is_none_or(|purpose| purpose == "sig")
        && key.family() != AlgorithmFamily::Hmac;
    usable.then(|| Key { id: written["kid"].as_str().map(str::to_owned), algorithm, key })
}
