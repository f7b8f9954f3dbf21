//! One request to a token endpoint: RFC 6749 sections 2.3.1, 4.1.3, 4.4, 5 and 6, and RFC 8693 section 2.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{
    Request, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    Issued, Token, TokenError,
    issued::stated_lifetime,
    refusal::{self, Asked},
    token::{CallersToken, Key},
};
use crate::{Client, Tls, is_secure_url};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 64 << 10;
const UNSTATED_LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// A token is given up this long before it expires, so that it does not expire on its way.
const MARGIN: Duration = Duration::from_secs(30);

/// How a caller's token is exchanged.
#[derive(Clone, Copy)]
pub(super) enum Exchange {
    Standard,
    OnBehalfOf,
}

/// Where tokens come from, and what is asked for. `Debug` shows nothing of it.
#[must_use]
pub struct TokenEndpoint {
    url: Url,
    client_id: String,
    client_secret: String,
    secret_in_body: bool,
    scopes: Vec<String>,
    audience: Option<String>,
    resource: Option<String>,
    client: Arc<Client>,
}

/// The URL of a token endpoint is not one that a secret may be sent to.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a token endpoint needs an https URL with no user or password; http is for loopback only")]
#[non_exhaustive]
pub struct InsecureTokenUrl;

impl TokenEndpoint {
    /// An endpoint at which the client authenticates by HTTP Basic. With an empty secret it is a public
    /// client, and only names itself.
    pub fn new(
        url: &str,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Result<Self, InsecureTokenUrl> {
        Ok(Self {
            url: Url::parse(url).ok().filter(|_| is_secure_url(url)).ok_or(InsecureTokenUrl)?,
            client_id: client_id.into(),
            client_secret: client_secret.into(),
            secret_in_body: false,
            scopes: Vec::new(),
            audience: None,
            resource: None,
            client: Client::new(Tls::new()).into(),
        })
    }

    /// Sends the client's id and secret in the body, for a server that does not take HTTP Basic.
    pub fn secret_in_body(self) -> Self {
        Self { secret_in_body: true, ..self }
    }

    /// Asks for this scope too.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Names the API as the authorization server calls it.
    pub fn audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Names the API by its URL (RFC 8707).
    pub fn resource(self, resource: impl Into<String>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// What to trust and to present there.
    pub fn tls(self, tls: Tls) -> Self {
        self.client(Client::new(tls).into())
    }

    /// Asks through a client that is already there.
    pub fn client(self, client: Arc<Client>) -> Self {
        Self { client, ..self }
    }

    /// Sends the secret in a way that the server's metadata lists. By RFC 8414, one that lists none takes HTTP Basic.
    #[doc(hidden)]
    pub fn suited_to(self, metadata: &Value) -> Self {
        let listed = metadata["token_endpoint_auth_methods_supported"].as_array();
        let takes_basic =
            listed.is_none_or(|all| all.is_empty() || all.contains(&"client_secret_basic".into()));
        Self { secret_in_body: !takes_basic, ..self }
    }

    /// The tokens for an authorization code, with the `verifier` of PKCE (RFC 7636).
    pub async fn redeem(
        &self,
        code: &str,
        redirect_uri: &str,
        verifier: &str,
    ) -> Result<Issued, TokenError> {
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier),
        ];
        self.issue(&grant, Asked::ForACaller).await
    }

    /// New tokens for a refresh token. Only a [denial](TokenError::is_denial) says that it is of no more use.
    pub async fn refresh(&self, refresh_token: &str) -> Result<Issued, TokenError> {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        self.issue(&grant, Asked::WithARefreshToken).await
    }

    /// Takes this for an endpoint of revocation (RFC 7009), and has it end a token.
    pub async fn revoke(&self, token: &str) -> Result<(), TokenError> {
        self.grant(&[("token", token)], Asked::ForTheService).await.map(drop)
    }

    async fn issue(&self, grant: &[(&str, &str)], asked: Asked) -> Result<Issued, TokenError> {
        let asked_at = SystemTime::now();
        let answer = self.grant(grant, asked).await?;
        Ok(Issued::of(&answer, bearer_token(&answer, None)?, asked_at))
    }

    pub(super) async fn fetch(
        &self,
        subject: Option<&CallersToken>,
        exchange: Exchange,
        key: Key,
    ) -> Result<Token, TokenError> {
        const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
        let asked_at = Instant::now();
        let grant = match (subject, exchange) {
            (None, _) => vec![("grant_type", "client_credentials")],
            (Some(subject), Exchange::OnBehalfOf) => vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", &subject.text),
                ("requested_token_use", "on_behalf_of"),
            ],
            (Some(subject), Exchange::Standard) => vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token", &subject.text),
                ("subject_token_type", ACCESS_TOKEN),
                ("requested_token_type", ACCESS_TOKEN),
            ],
        };
        let asked = if subject.is_some() { Asked::ForACaller } else { Asked::ForTheService };
        let answer = self.grant(&grant, asked).await?;
        let text = bearer_token(&answer, subject)?;
        let mut stale_at = asked_at + useful_life(&answer);
        if let Some(subject) = subject {
            let left = subject.expires.duration_since(SystemTime::now()).unwrap_or_default();
            stale_at = stale_at.min(Instant::now() + left.min(LONGEST_LIFETIME));
        }
        Ok(Token { text: text.into(), key, stale_at })
    }

    /// The endpoint's answer, if that is a success.
    async fn grant(&self, grant: &[(&str, &str)], asked: Asked) -> Result<Value, TokenError> {
        let request = self.request(grant).map_err(TokenError::unavailable)?;
        let (status, answer) = tokio::time::timeout(TIMEOUT, self.ask(request))
            .await
            .map_err(|_| TokenError::unavailable("the token endpoint did not answer in time"))?
            .map_err(|error| {
                TokenError::unavailable(format!("the token endpoint gave no answer: {error}"))
            })?;
        // GitHub and Slack refuse with HTTP 200.
        if status.is_success() && !answer["error"].is_string() {
            Ok(answer)
        } else {
            let mut secrets = vec![self.client_secret.as_str()];
            secrets.extend(
                grant.iter().map(|(_, value)| *value).filter(|value| !value.starts_with("urn:")),
            );
            Err(refusal::of(status, &answer, asked, &secrets))
        }
    }

    async fn ask(&self, request: Request<Bytes>) -> Result<(StatusCode, Value), crate::SendError> {
        let response = self.client.send(request).await?;
        let status = response.status();
        let body = response.whole_body(MAX_BYTES).await?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    fn request(&self, grant: &[(&str, &str)]) -> http::Result<Request<Bytes>> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(grant);
        let scope = (!self.scopes.is_empty()).then(|| self.scopes.join(" "));
        for (name, value) in
            [("scope", &scope), ("audience", &self.audience), ("resource", &self.resource)]
        {
            if let Some(value) = value {
                form.append_pair(name, value);
            }
        }
        let mut request = Request::post(self.url.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        if self.client_secret.is_empty() {
            form.append_pair("client_id", &self.client_id);
        } else if self.secret_in_body {
            form.append_pair("client_id", &self.client_id);
            form.append_pair("client_secret", &self.client_secret);
        } else {
            request = request.header(AUTHORIZATION, self.basic_credentials());
        }
        request.body(form.finish().into())
    }

    /// Each half is form-encoded first. `~` is left alone, which is the same to a server that
    /// decodes, and works with one that forgets to: Entra ID's secrets have it.
    fn basic_credentials(&self) -> String {
        let encoded = |text: &str| {
            String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())).replace("%7E", "~")
        };
        let pair = format!("{}:{}", encoded(&self.client_id), encoded(&self.client_secret));
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    }
}

impl std::fmt::Debug for TokenEndpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TokenEndpoint").finish_non_exhaustive()
    }
}

fn bearer_token<'a>(
    answer: &'a Value,
    subject: Option<&CallersToken>,
) -> Result<&'a str, TokenError> {
    let unusable =
        |why: &str| Err(TokenError::unavailable(format!("the token endpoint's answer {why}")));
    let text = answer["access_token"].as_str().unwrap_or_default();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return unusable("has no `access_token` that can be sent");
    }
    // Slack says here whom its bearer token stands for.
    let kind = answer["token_type"].as_str().map(str::to_ascii_lowercase);
    if !matches!(kind.as_deref(), None | Some("bearer" | "user" | "bot")) {
        return unusable("is not a bearer token");
    }
    if subject.is_some_and(|subject| subject.text == text) {
        return unusable("is the caller's own token, which must not reach the API");
    }
    Ok(text)
}

fn useful_life(answer: &Value) -> Duration {
    let lifetime = stated_lifetime(answer).unwrap_or(UNSTATED_LIFETIME).min(LONGEST_LIFETIME);
    lifetime - MARGIN.min(lifetime / 4)
}
