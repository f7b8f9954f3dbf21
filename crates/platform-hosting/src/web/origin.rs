//! The `Host` and `Origin` checks, which keep web pages and DNS rebinding away from the host.

use http::{
    HeaderMap, HeaderName, HeaderValue, Uri,
    header::{self, HOST, ORIGIN},
    request::Parts,
    uri::Authority,
};

use crate::{
    options::HostSettings,
    urls::{any_url, ip_literal, is_label, is_loopback, is_web, serialized_origin, web_url},
};

pub(super) enum Origin {
    /// No browser sent this, or a page on loopback did.
    Near,
    /// One of `allowed_origins`: its pages may also read the answer.
    Listed(HeaderValue),
    Foreign,
}

/// One of our names, as a request has it.
pub(super) struct Addressed {
    pub(super) authority: Authority,
    /// Its host in lower case, if that matched a wildcard of `allowed_hosts`.
    pub(super) subdomain: Option<String>,
}

/// `None` if the request is addressed to another host.
pub(super) fn addressed(
    request: &Parts,
    settings: &HostSettings,
    public: Option<&Uri>,
) -> Option<Addressed> {
    let mut sent = request.headers.get_all(HOST).iter();
    let authority = match (sent.next(), sent.next()) {
        (Some(host), None) => Authority::try_from(host.as_bytes()).ok()?,
        (None, _) => request.uri.authority()?.clone(),
        _ => return None,
    };
    if authority.as_str().contains('@') {
        return None;
    }
    // A final dot only says that the name is complete.
    let host = authority.host().strip_suffix('.').unwrap_or(authority.host());
    // Only a name can be rebound, and probes address a replica by its IP.
    let by_address = !settings.listen.ip().is_loopback() && ip_literal(host).is_some();
    let mut names = public
        .and_then(Uri::host)
        .into_iter()
        .chain(settings.allowed_hosts.iter().map(String::as_str));
    let by_name = names.any(|name| !name.starts_with('*') && name.eq_ignore_ascii_case(host));
    let subdomain = if is_loopback(host) || by_address || by_name {
        None
    } else {
        Some(
            settings
                .allowed_hosts
                .iter()
                .any(|pattern| is_below(host, pattern))
                .then(|| host.to_ascii_lowercase())?,
        )
    };
    Some(Addressed { authority, subdomain })
}

/// Whether `host` is one label, followed by what follows the `*` of `pattern`.
fn is_below(host: &str, pattern: &str) -> bool {
    let (Some((label, parent)), Some(wanted)) = (host.split_once('.'), pattern.strip_prefix("*."))
    else {
        return false;
    };
    is_label(label) && parent.eq_ignore_ascii_case(wanted)
}

pub(super) fn origin(request: &Parts, settings: &HostSettings) -> Origin {
    let mut sent = request.headers.get_all(ORIGIN).iter();
    let Some(origin) = sent.next() else { return Origin::Near };
    match origin.to_str().ok().and_then(any_url).filter(|_| sent.next().is_none()) {
        Some(url) if settings.allowed_origins.contains(&serialized_origin(&url)) => {
            Origin::Listed(origin.clone())
        }
        Some(url) if is_web(&url) && url.host().is_some_and(is_loopback) => Origin::Near,
        _ => Origin::Foreign,
    }
}

/// Whether a page of the host itself sent this. `site` is its URL. Unlike for a client, another port
/// of loopback is foreign, and so is a request with no `Origin`.
pub(super) fn is_own(request: &Parts, addressed: &Addressed, site: &str) -> bool {
    let mut sent = request.headers.get_all(ORIGIN).iter();
    let origin = sent.next().filter(|_| sent.next().is_none());
    let Some(origin) = origin.and_then(|origin| web_url(origin.to_str().ok()?)) else {
        return false;
    };
    let is_of = |url: &str| {
        web_url(url).is_some_and(|url| serialized_origin(&url) == serialized_origin(&origin))
    };
    // A name that is served with TLS is not trusted without it.
    let Addressed { authority, .. } = addressed;
    let may_be_plain = site.starts_with("http://")
        || is_loopback(authority.host())
        || ip_literal(authority.host()).is_some();
    is_of(site)
        || is_of(&format!("https://{authority}"))
        || may_be_plain && is_of(&format!("http://{authority}"))
}

/// Lets a page of a listed origin send what it asked to send, and read the whole answer.
pub(super) fn share(origin: HeaderValue, asked: Option<HeaderValue>, headers: &mut HeaderMap) {
    let mut exposed = vec![header::WWW_AUTHENTICATE.as_str()];
    let own = headers
        .keys()
        .filter(|name| ![header::CONTENT_TYPE, header::WWW_AUTHENTICATE].contains(name));
    exposed.extend(own.map(HeaderName::as_str));
    let exposed =
        HeaderValue::try_from(exposed.join(", ")).expect("names of headers fit in a header");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    headers.extend(asked.map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked)));
}
