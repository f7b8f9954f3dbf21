//! The `[host]` section.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use http::Uri;
use platform_config::Findings;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Config, HostStartupError, LogFormat, StateKey,
    diagnostics::{Diagnostic, Location},
    state_key,
    tls::{Certificate, TlsOptions},
    urls::{any_url, is_label, serialized_origin, web_url},
};

/// Where the host listens, and under which names it answers.
///
/// To listen beyond loopback, or to set `public_url` or `allowed_hosts`, the gate needs an authenticator and a
/// durable audit store.
///
/// | Path | Answer |
/// |---|---|
/// | `/mcp` | The protocol. The caller is authenticated before the body is read |
/// | `/health/live` | 200 while the process serves |
/// | `/health/ready` | 200, or 503 while the store is away |
/// | `/.well-known/oauth-protected-resource/mcp` | OAuth metadata, when there is an authenticator |
///
/// A request's `Host` must be loopback, the host of `public_url`, or one of `allowed_hosts`. A gate that listens
/// beyond loopback also answers to any IP address. An `Origin` must be loopback or listed. A connection may be idle
/// for 30 s.
///
/// At SIGTERM or Ctrl-C the listener closes, and running calls finish. Those that outlast `shutdown_timeout`, or a
/// second signal, are cancelled.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostOptions {
    /// The IP address and port to listen on. The default is "127.0.0.1:8080".
    listen: Option<String>,
    tls: Option<TlsOptions>,
    /// The URL by which clients reach the host, without `/mcp`, such as "https://tools.example.com". Access tokens
    /// are checked against it, and links are made from it.
    public_url: Option<String>,
    /// Further names that the host answers under. "*.example.com" is any name one level below. Each name that
    /// matches such a wildcard is an OAuth resource of its own, so a token for it works only there.
    #[serde(default)]
    allowed_hosts: Vec<String>,
    /// Origins that may call the host beside loopback ones, such as "https://app.example.com" or
    /// "chrome-extension://ID".
    #[serde(default)]
    allowed_origins: Vec<String>,
    /// How long running calls may take to finish at shutdown. By default they get as long as the
    /// longest timeout of a tool, and at least "30s".
    shutdown_timeout: Option<String>,
    /// A secret of 32 bytes or more that signs cookies and confirmations and encrypts people's tokens,
    /// such as "${file:state.key}". Replicas must share it. The default is random for each process.
    state_key: Option<String>,
    /// While `state_key` is changed: keys with which nothing more is signed or encrypted, and whose
    /// work can still be read.
    #[serde(default)]
    previous_state_keys: Vec<String>,
    /// How lines are logged: "text", which is the default, or "json". The log goes to standard error, at the levels
    /// in `RUST_LOG`. A line about a call has that call's `correlation`. If nobody reads the log, 1 MiB of lines
    /// wait, and further ones are dropped and counted.
    #[expect(dead_code, reason = "`Config` reads it, before the host is built")]
    log_format: Option<LogFormat>,
    /// Words that make a name secret-shaped, beside the built-in ones. A secret-shaped parameter stops startup, and
    /// such a field is hidden in the log. A name is secret-shaped if it ends in a word for a credential, such as
    /// `password`, `secret` or `pin`. So is one that ends in `token` or `key`, unless the word before is known to
    /// make it data, as in `page_token` and `sort_key`. In doubt the name is refused.
    #[serde(default)]
    #[expect(dead_code, reason = "likewise")]
    secret_markers: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct HostSettings {
    pub(crate) listen: SocketAddr,
    /// Whether `tls` is written.
    pub(crate) has_tls: bool,
    /// Only a host that serves HTTP reads it.
    pub(crate) certificate: Option<Certificate>,
    /// With no trailing slash. As written, if it is faulty or waits for a variable.
    pub(crate) public_url: Option<String>,
    /// In lower case.
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) shutdown_timeout: Duration,
    /// `shutdown_timeout` is not written, so it grows to what the modules need.
    pub(crate) waits_for_calls: bool,
    /// False for a host that only serves stdio, or runs one command.
    pub(crate) serves_http: bool,
    pub(crate) state_key: StateKey,
    /// The setting that makes the host reachable from other machines, if one does.
    pub(crate) reachable: Option<(&'static str, Option<Location>)>,
}

impl HostSettings {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.has_tls { "https" } else { "http" }
    }

    pub(crate) fn read(config: &Config, serves_http: bool, findings: &mut Findings) -> Self {
        let mut settings = Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            has_tls: false,
            certificate: None,
            public_url: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            shutdown_timeout: Duration::from_secs(30),
            waits_for_calls: true,
            serves_http,
            state_key: StateKey::random(),
            reachable: None,
        };
        let Some(section) = config.checked_section::<HostOptions>("host", findings) else {
            return settings;
        };
        let at = |pointer: &str| section.location().join(pointer);
        let state_key_is_unset = findings.is_unexpanded(&at("/state_key"));
        let previous_keys_are_unset = (0..section.previous_state_keys.len())
            .any(|index| findings.is_unexpanded(&at("/previous_state_keys").child(index)));
        if !serves_http {
            let keys = [
                "/listen",
                "/tls",
                "/public_url",
                "/allowed_hosts",
                "/allowed_origins",
                "/state_key",
                "/previous_state_keys",
            ];
            for key in keys {
                findings.variables_on_demand(at(key));
            }
        }
        let mut fault = |at: Option<Location>, message: &str, help: &str| {
            let mut fault = Diagnostic::new(message).help(help);
            if let Some(at) = at {
                fault = fault.at(at);
            }
            findings.fault(HostStartupError::invalid_configuration(fault));
        };

        let listen_at = config.listen_override().is_none().then(|| at("/listen"));
        if let Some(listen) = config.listen_override().or(section.listen.as_deref()) {
            match listen.replace("localhost:", "127.0.0.1:").parse() {
                Ok(address) => settings.listen = address,
                Err(_) => fault(
                    listen_at.clone(),
                    "`listen` is not an IP address with a port",
                    "write it like \"127.0.0.1:8080\" or \"[::]:8080\"",
                ),
            }
        }
        if !settings.listen.ip().is_loopback() {
            settings.reachable = Some(("listening beyond loopback", listen_at));
        }
        for (index, name) in section.allowed_hosts.iter().enumerate() {
            if !is_host_pattern(name) {
                fault(
                    Some(at("/allowed_hosts").child(index)),
                    "`host.allowed_hosts` holds something that is not a host's name",
                    "write it like \"tools.example.com\" or \"*.tools.example.com\", with no scheme or port",
                );
            }
            settings.allowed_hosts.push(name.to_ascii_lowercase());
            settings.reachable = Some(("setting `allowed_hosts`", Some(at("/allowed_hosts"))));
        }
        if let Some(url) = &section.public_url {
            let parsed = web_url(url);
            if parsed.is_none() {
                fault(
                    Some(at("/public_url")),
                    "`host.public_url` is not an http or https URL without user, query or fragment",
                    "write it like \"https://tools.example.com\"",
                );
            }
            // Clients ask for tokens by the canonical form.
            let url = parsed.map_or(url.clone(), |url| serialized_origin(&url) + url.path());
            settings.public_url = Some(url.trim_end_matches('/').to_owned());
            settings.reachable = Some(("setting `public_url`", Some(at("/public_url"))));
        }
        for (index, origin) in section.allowed_origins.iter().enumerate() {
            match any_url(origin).filter(|url| url.path() == "/" && !origin.contains('*')) {
                Some(url) => settings.allowed_origins.push(serialized_origin(&url)),
                None => fault(
                    Some(at("/allowed_origins").child(index)),
                    "`host.allowed_origins` holds something that is not an origin",
                    "write scheme and host only, like \"https://app.example.com\"; there is no wildcard",
                ),
            }
        }
        if let Some(key) = &section.state_key {
            let is_literal = config.written("host", "state_key") == Some(key);
            if let Some(flaw) = state_key::flaw(key, is_literal, &section.path(key)) {
                fault(
                    Some(at("/state_key")),
                    &format!("`host.state_key` {flaw}"),
                    "write \"${file:state.key}\", and make that file with `openssl rand -hex 32`",
                );
            }
            settings.state_key = if state_key_is_unset {
                StateKey::standing_in()
            } else {
                StateKey::configured(key)
            };
        }
        for (index, key) in section.previous_state_keys.iter().enumerate() {
            let flaw = match section.state_key {
                Some(_) => state_key::flaw(key, false, &section.path(key)),
                None => Some("needs a `state_key` beside it"),
            };
            if let Some(flaw) = flaw {
                fault(
                    Some(at("/previous_state_keys").child(index)),
                    &format!("an entry of `host.previous_state_keys` {flaw}"),
                    "give the key that `state_key` was, such as \"${file:old.key}\"",
                );
            }
            if !previous_keys_are_unset {
                settings.state_key.follow(key);
            }
        }
        settings.waits_for_calls = section.shutdown_timeout.is_none();
        match section.shutdown_timeout.as_deref().map(humantime::parse_duration) {
            Some(Ok(timeout)) => settings.shutdown_timeout = timeout,
            Some(Err(_)) => fault(
                Some(at("/shutdown_timeout")),
                "`host.shutdown_timeout` is not a duration",
                "write it like \"30s\" or \"2m\"",
            ),
            None => {}
        }
        settings.has_tls = section.tls.is_some();
        if let Some(tls) = &section.tls {
            tls.protect(&section.path(""), config.files_read());
        }
        if let Some(tls) = section.tls.as_ref().filter(|_| serves_http) {
            let public = settings.public_url.as_deref().and_then(web_url);
            let host = public.as_ref().and_then(Uri::host);
            settings.certificate = Certificate::read(
                tls,
                &section.path(""),
                &at("/tls"),
                host,
                config.files_read(),
                findings,
            );
        }
        settings
    }
}

/// A wildcard needs two labels after it, since `*.com` would let anybody's name through.
fn is_host_pattern(written: &str) -> bool {
    match written.strip_prefix("*.") {
        Some(parent) => parent.contains('.') && parent.split('.').all(is_label),
        None => written.split('.').all(is_label),
    }
}
