use std::panic::AssertUnwindSafe;

use async_trait::async_trait;
use http::{Extensions, HeaderMap, Uri, header::AUTHORIZATION};

use crate::{
    BoxError, Principal,
    audit::Refused,
    urls::{serialized_origin, web_url},
};

/// Finds out who sent an HTTP request, from its headers and extensions. Its answer is not cached.
///
/// Authenticators are asked in turn until one knows the caller or fails. If none knows them, the
/// answer is 401. A principal whose issuer is `local` or `anonymous` is refused.
///
/// ```
/// use platform_hosting::{AuthenticationError, AuthenticationRequest, Authenticator, Principal};
///
/// # struct SessionStore;
/// # impl SessionStore {
/// #     async fn user_of(&self, _: &str) -> std::io::Result<Option<String>> { Ok(None) }
/// # }
/// struct Sessions(SessionStore);
///
/// impl Authenticator for Sessions {
///     async fn authenticate(
///         &self,
///         request: &AuthenticationRequest<'_>,
///     ) -> Result<Option<Principal>, AuthenticationError> {
///         let Some(token) = request.bearer_token() else { return Ok(None) };
///         let user = self.0.user_of(token).await.map_err(AuthenticationError::unavailable)?;
///         Ok(user.map(|user| Principal::new("sessions", user)))
///     }
/// }
/// ```
pub trait Authenticator: Send + Sync + 'static {
    /// The caller, or `None` if the request has no credential of this authenticator's kind.
    fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> impl Future<Output = Result<Option<Principal>, AuthenticationError>> + Send;

    /// The issuer names that its principals can have, so that a misspelt grant is warned of.
    fn issuers(&self) -> Vec<String> {
        Vec::new()
    }

    /// False if none of its callers ever has this attribute, so that startup can point out a misspelt one.
    fn may_give_attribute(&self, _name: &str) -> bool {
        true
    }

    /// The OAuth authorization servers that clients should be sent to.
    fn authorization_servers(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the host itself issues its tokens, to the people of another authenticator's issuer. Clients
    /// are then sent to its [server](Self::authorization_servers) before any other.
    fn issues_tokens(&self) -> bool {
        false
    }

    /// The scopes that clients should ask one of its [`issuers`](Self::issuers) for. `None` means
    /// those that the grants for that issuer name.
    fn scopes_to_request(&self, issuer: &str) -> Option<Vec<String>> {
        let _ = issuer;
        None
    }

    /// Every caller that it can give, if that is a list. Startup then points out a grant that matches
    /// none of them, and any of them that no grant matches.
    fn known_callers(&self) -> Option<Vec<Principal>> {
        None
    }

    /// Whether its [known callers](Self::known_callers) may change while the host runs. Startup then
    /// points neither out.
    fn callers_may_change(&self) -> bool {
        false
    }
}

/// What an authenticator may look at.
pub struct AuthenticationRequest<'a> {
    headers: &'a HeaderMap,
    resource: &'a str,
    /// The route under `public_url`, if the request came to a subdomain.
    other_name: Option<&'a str>,
    /// What ends both names, if the route is a part of another.
    part: &'a str,
    /// Wrapped, so that a request can be used across `catch_unwind`.
    extensions: Option<AssertUnwindSafe<&'a Extensions>>,
}

impl<'a> AuthenticationRequest<'a> {
    /// A request with these headers for the resource at this URL.
    pub fn new(headers: &'a HeaderMap, resource: &'a str) -> Self {
        Self { headers, resource, other_name: None, part: "", extensions: None }
    }

    /// The same request with these extensions.
    #[must_use]
    pub fn with_extensions(self, extensions: &'a Extensions) -> Self {
        Self { extensions: Some(AssertUnwindSafe(extensions)), ..self }
    }

    pub(crate) fn also_named(self, other_name: Option<&'a str>, part: &'a str) -> Self {
        Self { other_name, part, ..self }
    }

    /// The request's headers.
    pub fn headers(&self) -> &'a HeaderMap {
        self.headers
    }

    /// What a layer of the server that mounts the host has put on the request, such as its session.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&'a T> {
        self.extensions.as_ref()?.0.get()
    }

    /// The URL of the protected route: a token's audience. It is the operator's word only when
    /// `public_url` is set; otherwise it comes from the checked `Host` header.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// Whether a token for `audience` is meant for this resource.
    ///
    /// A client asks for the URL as its user typed it, so a final slash, the case of the host and a
    /// default port make no difference. On a subdomain, the route under `public_url` counts too. So does
    /// the route of which this one is a [part](crate::Start::protected_part).
    pub fn is_for(&self, audience: &str) -> bool {
        let usual = |url: Uri| serialized_origin(&url) + url.path().trim_end_matches('/');
        let is_named = |name: &str| {
            let mut own = self.other_name.into_iter().chain([self.resource]);
            own.any(|own| own == name || own.strip_suffix(self.part) == Some(name))
        };
        is_named(audience) || web_url(audience).is_some_and(|url| is_named(&usual(url)))
    }

    /// The credential of the one `Authorization: Bearer` header.
    pub fn bearer_token(&self) -> Option<&'a str> {
        let mut sent = self.headers.get_all(AUTHORIZATION).iter();
        let (scheme, token) = sent.next()?.to_str().ok()?.split_once(' ')?;
        (scheme.eq_ignore_ascii_case("bearer") && sent.next().is_none()).then(|| token.trim())
    }
}

/// Why a credential gave no principal. The text goes to the log, so keep the credential out of it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct AuthenticationError(pub(crate) Failure);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the credential was refused: {0}")]
    Rejected(String, Option<Box<Refused>>),
    #[error("the credential cannot be checked: {0}")]
    Unavailable(BoxError),
}

impl AuthenticationError {
    /// The credential is bad. The caller gets 401.
    pub fn rejected(reason: impl Into<String>) -> Self {
        Self(Failure::Rejected(reason.into(), None))
    }

    /// Says that the rejected credential is certainly `holder`'s, so that its record names them.
    /// `reason` is one word for that record, such as `expired`.
    #[must_use]
    pub fn held_by(self, holder: &Principal, reason: &'static str) -> Self {
        match self.0 {
            Failure::Rejected(words, _) => {
                Self(Failure::Rejected(words, Some(Box::new(Refused::of(holder, reason)))))
            }
            Failure::Unavailable(_) => self,
        }
    }

    /// The credential is good, and its holder is [suspended](crate::suspension).
    pub fn suspended(holder: &Principal) -> Self {
        Self::rejected(format!("{holder} is suspended")).held_by(holder, "suspended")
    }

    /// The credential cannot be checked now. The caller gets 503.
    pub fn unavailable(cause: impl Into<BoxError>) -> Self {
        Self(Failure::Unavailable(cause.into()))
    }

    /// Whether trying again may help.
    pub fn is_unavailable(&self) -> bool {
        matches!(self.0, Failure::Unavailable(_))
    }
}

#[async_trait]
pub(crate) trait DynAuthenticator: Send + Sync {
    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError>;
    fn issuers(&self) -> Vec<String>;
    fn may_give_attribute(&self, name: &str) -> bool;
    fn authorization_servers(&self) -> Vec<String>;
    fn issues_tokens(&self) -> bool;
    fn scopes_to_request(&self, issuer: &str) -> Option<Vec<String>>;
    fn known_callers(&self) -> Option<Vec<Principal>>;
    fn callers_may_change(&self) -> bool;
}

#[async_trait]
impl<A: Authenticator> DynAuthenticator for A {
    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        Authenticator::authenticate(self, request).await
    }

    fn issuers(&self) -> Vec<String> {
        Authenticator::issuers(self)
    }

    fn may_give_attribute(&self, name: &str) -> bool {
        Authenticator::may_give_attribute(self, name)
    }

    fn authorization_servers(&self) -> Vec<String> {
        Authenticator::authorization_servers(self)
    }

    fn issues_tokens(&self) -> bool {
        Authenticator::issues_tokens(self)
    }

    fn scopes_to_request(&self, issuer: &str) -> Option<Vec<String>> {
        Authenticator::scopes_to_request(self, issuer)
    }

    fn known_callers(&self) -> Option<Vec<Principal>> {
        Authenticator::known_callers(self)
    }

    fn callers_may_change(&self) -> bool {
        Authenticator::callers_may_change(self)
    }
}
