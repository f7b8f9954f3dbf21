//! Authentication of protected routes, and the OAuth metadata (RFC 9728) that describes them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use http::{
    HeaderValue, Response, StatusCode,
    header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE},
};
use serde_json::json;

use super::{Body, json_response, refusal};
use crate::{
    AuthenticationError, AuthenticationRequest, LogThrottle, Principal,
    audit::{Refusals, Refused},
    authenticator::{DynAuthenticator, Failure},
    diagnostics::causes,
    guarded::guarded,
    observe::{CredentialRefusal, Observers},
    suspension::Suspensions,
};

pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";

/// So many lines of one kind are logged at once, and then one in each interval.
const BURST: u32 = 50;
const INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Protection {
    pub(super) authenticators: Vec<Arc<dyn DynAuthenticator>>,
    scopes: BTreeSet<String>,
    /// Anybody can cause these two kinds of log line, so each has a bounded rate.
    rejections: LogThrottle,
    outages: LogThrottle,
    observers: Observers,
    refusals: Refusals,
    suspensions: Suspensions,
}

impl Protection {
    pub(crate) fn new(
        authenticators: Vec<Arc<dyn DynAuthenticator>>,
        scopes: BTreeSet<String>,
        observers: Observers,
        refusals: Refusals,
        suspensions: Suspensions,
    ) -> Self {
        Self {
            suspensions,
            authenticators,
            scopes,
            refusals,
            rejections: LogThrottle::new(BURST, INTERVAL),
            outages: LogThrottle::new(BURST, INTERVAL),
            observers,
        }
    }

    /// Who is calling, or the answer that turns them away.
    pub(super) async fn identify(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Principal, Box<Response<Body>>> {
        let caller = self.authenticate(request).await?;
        // While the store is away a caller may still list. Their calls are refused further on.
        if self.suspensions.best_known().await.refuses(&caller) {
            let refused = Refused::of(&caller, "suspended");
            Box::pin(self.report_refusal(&format!("{caller} is suspended"), Some(&refused))).await;
            let remedy = "You are suspended from this server. Only its operators can change that.";
            return Err(Box::new(refusal(StatusCode::FORBIDDEN, "suspended", remedy)));
        }
        Ok(caller)
    }

    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Principal, Box<Response<Body>>> {
        if self.authenticators.is_empty() {
            return Ok(Principal::anonymous());
        }
        let headers = request.headers();
        let resource = request.resource();
        let response = match self.ask_safely(request).await.map_err(|error| error.0) {
            Ok(Some(caller)) => return Ok(caller),
            Ok(None) => {
                if headers.contains_key(AUTHORIZATION) {
                    self.report_refusal(
                        "it is no known key, and no token of a kind that is accepted",
                        None,
                    )
                    .await;
                } else {
                    self.observers.refused_credential(CredentialRefusal::Missing);
                }
                self.challenge(resource, request.bearer_token().is_some())
            }
            Err(Failure::Rejected(reason, refused)) => {
                self.report_refusal(&reason, refused.as_deref()).await;
                self.challenge(resource, headers.contains_key(AUTHORIZATION))
            }
            Err(Failure::Unavailable(error)) => {
                self.observers.refused_credential(CredentialRefusal::Unchecked);
                if let Some(permit) = self.outages.permit() {
                    let error = causes(&*error);
                    tracing::warn!(%error, not_logged = permit.skipped, "cannot check a credential");
                }
                unavailable()
            }
        };
        Err(Box::new(response))
    }

    async fn report_refusal(&self, reason: &str, refused: Option<&Refused>) {
        self.observers.refused_credential(CredentialRefusal::Invalid);
        if let Some(permit) = self.rejections.permit() {
            tracing::info!(reason, not_logged = permit.skipped, "refused a credential");
        }
        self.refusals.note(refused).await;
    }

    /// An authenticator that hangs or panics counts as one that failed.
    async fn ask_safely(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        let ended = guarded("an authenticator", self.ask(request)).await;
        ended.map_err(AuthenticationError::unavailable)?
    }

    async fn ask(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        for authenticator in &self.authenticators {
            if let Some(caller) = authenticator.authenticate(request).await? {
                if [Principal::LOCAL, Principal::ANONYMOUS].contains(&caller.issuer()) {
                    return Err(AuthenticationError::rejected(
                        "an authenticator used a reserved issuer name",
                    ));
                }
                return Ok(Some(caller));
            }
        }
        Ok(None)
    }

    fn challenge(&self, resource: &str, presented: bool) -> Response<Body> {
        let mut challenge = format!("Bearer resource_metadata=\"{}\"", metadata_url(resource));
        if !self.scopes.is_empty() {
            let scopes =
                Vec::from_iter(self.scopes.iter().map(|scope| scope.escape_default().to_string()));
            challenge += &format!(", scope=\"{}\"", scopes.join(" "));
        }
        // RFC 6750 section 3.1: a request with no credential gets no error code in the challenge.
        let mut response = if presented {
            challenge += ", error=\"invalid_token\"";
            refusal(
                StatusCode::UNAUTHORIZED,
                "invalid_token",
                "The credential is not valid for this server.",
            )
        } else {
            refusal(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "Send `Authorization: Bearer` with a key or token.",
            )
        };
        response
            .headers_mut()
            .extend(HeaderValue::try_from(challenge).map(|value| (WWW_AUTHENTICATE, value)));
        response
    }

    pub(super) fn metadata(&self, resource: &str) -> Response<Body> {
        let mut metadata = json!({ "resource": resource, "bearer_methods_supported": ["header"] });
        // Most clients go to the first.
        let (own, others): (Vec<_>, Vec<_>) =
            self.authenticators.iter().partition(|one| one.issues_tokens());
        let servers =
            Vec::from_iter(own.iter().chain(&others).flat_map(|one| one.authorization_servers()));
        if !servers.is_empty() {
            metadata["authorization_servers"] = json!(servers);
        }
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        json_response(StatusCode::OK, &metadata)
    }
}

fn unavailable() -> Response<Body> {
    let description = "The credential cannot be checked right now. Retry shortly.";
    let mut response =
        refusal(StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", description);
    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
    response
}

/// The well-known path goes between the resource's host and its path.
fn metadata_url(resource: &str) -> String {
    let path = resource.match_indices('/').nth(2).map_or(resource.len(), |(at, _)| at);
    format!("{}{METADATA}{}", &resource[..path], &resource[path..])
}
