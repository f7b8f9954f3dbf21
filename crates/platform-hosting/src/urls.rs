//! Hosts, origins and URLs, as the checks of a request compare them.

use std::net::IpAddr;

use http::Uri;

pub(crate) fn is_label(label: &str) -> bool {
    !label.is_empty()
        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// A URL of any scheme that has a host, and no user, query or fragment.
pub(crate) fn any_url(text: &str) -> Option<Uri> {
    let url: Uri = text.parse().ok()?;
    let plain = text.is_ascii() && !text.contains(['@', '?', '#', '"', '\\']);
    (plain && url.scheme().is_some() && url.host() != Some("")).then_some(url)
}

pub(crate) fn web_url(text: &str) -> Option<Uri> {
    any_url(text).filter(is_web)
}

pub(crate) fn is_web(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https"))
}

/// An origin as a browser sends it: lower case, and without its scheme's default port.
pub(crate) fn serialized_origin(url: &Uri) -> String {
    let (scheme, host) = (url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default());
    let port =
        url.port_u16().filter(|port| !matches!((scheme, port), ("http", 80) | ("https", 443)));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}://{host}{port}").to_ascii_lowercase()
}

pub(crate) fn ip_literal(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

/// Whether the host of a URL, such as `localhost` or `[::1]`, can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ip_literal(host).is_some_and(|ip| ip.is_loopback())
}
