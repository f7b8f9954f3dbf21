//! Sends one request, once.

use std::{net::IpAddr, sync::OnceLock, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, header::ACCEPT_ENCODING};
use platform_hosting::web::is_loopback;
use url::{Host, Url};

use crate::{Response, SendError, Tls, response::ACCEPTED_CODINGS};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether a secret may be sent there, or a key be taken from there: HTTPS, or HTTP on loopback,
/// with no user or password.
pub fn is_secure_url(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let is_protected =
            url.scheme() == "https" || url.scheme() == "http" && is_on_loopback(&url);
        is_protected && url.username().is_empty() && url.password().is_none()
    })
}

fn is_on_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback)
}

/// Wider than what is trusted as loopback: every name that a proxy would take for itself.
fn means_this_machine(url: &Url) -> bool {
    let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => is_own(address.into()),
        Some(Host::Ipv6(address)) => is_own(address.to_canonical()),
        None => false,
    }
}

/// An HTTP client with a pool of connections. Making one opens and reads nothing.
#[derive(Debug)]
pub struct Client {
    tls: Tls,
    /// A proxy has another loopback than ours, and would see in plain text what is trusted there.
    for_loopback: OnceLock<reqwest::Client>,
    for_others: OnceLock<reqwest::Client>,
}

impl Client {
    /// A client that trusts, and presents, what `tls` says.
    pub fn new(tls: Tls) -> Self {
        Self { tls, for_loopback: OnceLock::new(), for_others: OnceLock::new() }
    }

    /// Completes when the head of the answer has arrived. Only connecting has a limit of time.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response, SendError> {
        request
            .headers_mut()
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static(ACCEPTED_CODINGS));
        let request = reqwest::Request::try_from(request).map_err(SendError::of)?;
        let client = self.for_url(request.url()).map_err(SendError::of)?;
        client.execute(request).await.map(Response::new).map_err(SendError::of)
    }

    fn for_url(&self, url: &Url) -> reqwest::Result<&reqwest::Client> {
        let is_local = means_this_machine(url);
        let cached = if is_local { &self.for_loopback } else { &self.for_others };
        if let Some(client) = cached.get() {
            return Ok(client);
        }
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(self.tls.configuration())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            // Common firewalls refuse a request that names no client.
            .user_agent(concat!("platform/", env!("CARGO_PKG_VERSION")));
        if is_local {
            builder = builder.no_proxy();
        }
        let client = builder.build()?;
        Ok(cached.get_or_init(|| client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_kept_from_a_proxy() {
        let is_local =
            |host: &str| means_this_machine(&Url::parse(&format!("http://{host}/")).unwrap());
        for host in [
            "LOCALHOST",
            "localhost.",
            "api.localhost",
            "127.1",
            "0.0.0.0",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(is_local(host), "{host}");
        }
        for host in ["localhost.example.com", "notlocalhost", "192.0.2.1"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
