//! A server with a `url`: how it is reached, and what it is told of a caller.

use http::{HeaderMap, HeaderName, HeaderValue, Uri, header::AUTHORIZATION};
use platform_hosting::{Principal, diagnostics::Location};
use platform_mcp::ToolError;
use platform_upstream::{HttpEndpoint, Identity};
use url::Url;

use super::launching::for_all_callers;
use crate::{
    action::{
        auth::{Auth, Recipient, ServerFacts},
        http::api,
        tls,
    },
    format::ServerEntry,
    reader::Reader,
    request::configured_header,
    template::{CORRELATION, Template},
};

const SHORTEST_TOKEN_IN_URL: usize = 16;

/// What a server is sent beside its constant headers. A program is sent nothing.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub(super) auth: Option<Auth>,
    /// Those that are made from the caller.
    pub(super) headers: Vec<(HeaderName, Template)>,
}

impl Credentials {
    pub(super) fn are_of_each_caller(&self) -> bool {
        !self.headers.is_empty() || self.auth.as_ref().is_some_and(Auth::stands_for_callers)
    }

    /// With no token yet.
    pub(super) fn identity_of(&self, caller: &Principal) -> Result<Identity, ToolError> {
        let mut headers = HeaderMap::new();
        for (name, template) in &self.headers {
            headers.insert(name, configured_header(template, caller, "")?);
        }
        Ok(Identity::default().headers(headers))
    }
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// `issuer` is the one in its pin.
pub(super) fn read(
    name: &str,
    url: &str,
    entry: &ServerEntry,
    issuer: Option<&str>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> (Option<HttpEndpoint>, Credentials) {
    let mut headers = HeaderMap::new();
    let mut of_caller = Vec::new();
    for (name, template) in api::headers(&entry.headers, &at.child("headers"), reader) {
        if template.placeholders().any(|placeholder| placeholder == CORRELATION) {
            let message =
                "a session outlasts a call, so its headers cannot hold `{call.correlation}`";
            reader.fault(
                at.child("headers").key(),
                message,
                "remove it; the server is sent the trace context",
            );
        } else if template.placeholders().next().is_some() {
            of_caller.push((name, template));
        } else {
            headers.extend(
                sensitive(&template.for_caller(&Principal::local())).map(|value| (name, value)),
            );
        }
    }
    let url = self::url(url, &mut headers, at.child("url"), reader);
    let tls = tls::read(entry.tls.as_ref(), &at.child("tls"), reader);
    let url_as_text = url.as_ref().map(Uri::to_string);
    let server = Some(ServerFacts { headers: &headers, issuer });
    let recipient = Recipient { name, url: url_as_text.as_deref(), tls: &tls, server };
    let auth = entry
        .auth
        .as_ref()
        .and_then(|auth| Auth::read(auth, &recipient, &at.child("auth"), reader));
    if let Some(auth) = &auth
        && headers
            .keys()
            .chain(of_caller.iter().map(|(name, _)| name))
            .any(|name| *name == auth.header())
    {
        auth.report_clash("server", &at.child("auth"), reader);
    }
    let endpoint = url.map(|url| HttpEndpoint::new(url).headers(headers).tls(tls));
    let endpoint = endpoint.map(|endpoint| match &auth {
        Some(Auth::Tokens(tokens)) if !tokens.stand_for_callers() => {
            endpoint.tokens(tokens.clone())
        }
        _ => endpoint,
    });
    (endpoint, Credentials { auth, headers: of_caller })
}

/// A user and a password in it become one of `headers`.
fn url(
    written: &str,
    headers: &mut HeaderMap,
    at: Location,
    reader: &mut Reader<'_, '_>,
) -> Option<Uri> {
    let text = for_all_callers("", written, &at, reader)?;
    // Where the whole of it is a secret, a part of it is, and the server may quote that alone.
    if reader.mask.has(&text) {
        let after_host = text.splitn(4, '/').nth(3).unwrap_or_default();
        for part in after_host.split(['/', '?', '&', '=']) {
            if part.len() >= SHORTEST_TOKEN_IN_URL {
                reader.mask.add(part);
            }
        }
    }
    if let Some(basic) = reader.mask_url_password(&text) {
        headers.extend(sensitive(&format!("Basic {basic}")).map(|value| (AUTHORIZATION, value)));
    }
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let uri = url.and_then(|mut url| {
        url.set_username("").and(url.set_password(None)).ok()?;
        url.as_str().parse().ok()
    });
    if uri.is_none() {
        reader.fault(
            at,
            "`url` is not an http or https URL",
            "write it like https://mcp.example.com/mcp",
        );
    }
    uri
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
