//! The `[oauth]` section.

use std::{collections::BTreeMap, time::Duration};

use platform_hosting::{
    Declare, HostStartupError, Section,
    diagnostics::{Diagnostic, Location},
};
use platform_outbound::is_secure_url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{client::Origins, provider::Registration};

pub(crate) const CALLBACK: &str = "/oauth/callback";
const DAY: Duration = Duration::from_secs(24 * 3600);
/// The gate sets these itself.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

/// Makes the gate the authorization server that MCP clients see. People sign in at an OpenID provider.
///
/// It needs a store and `[host] state_key`. A client registers itself, or is a metadata document at an origin in
/// `clients`. Its redirects must be on loopback or in `clients`, and it must use PKCE. The person agrees each time
/// that a client signs in.
///
/// Whenever a client refreshes its token, the gate asks the provider about the person again:
///
/// | What happens | The sign-in |
/// |---|---|
/// | The provider still vouches for them | Goes on, with the groups of that moment |
/// | The provider refuses, or the subject or the tenant has changed | Ends |
/// | A used refresh token comes again after more than 30 s | Ends, since somebody else has it too |
/// | The provider or the store is down | Goes on. The client gets 503 |
///
/// A sign-in also ends when its entry leaves `clients`, or when `public_url` or the issuer changes. A person has
/// 100 at most. An approval counts for up to 36 hours from its approver's sign-in.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthOptions {
    /// The `name` of the entry of `[[identity.issuers]]` at which people sign in.
    issuer: Option<String>,
    /// What the gate is registered as there. Its redirect URI is `public_url` followed by "/oauth/callback".
    client_id: Option<String>,
    /// That client's secret, such as "${file:gate.secret}".
    client_secret: Option<String>,
    /// What to ask the provider for, beside "openid". By default the scopes that grants name, and those of
    /// "profile", "email", "groups" and "offline_access" that it lists.
    scopes: Option<Vec<String>>,
    /// Further parameters for the provider's sign-in page. Some providers give a refresh token only with `prompt =
    /// "consent"`, and Google also needs `access_type = "offline"`.
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    /// Who may get a code, beside programs on loopback: a scheme and a host each, such as "https://claude.ai".
    #[serde(default)]
    clients: Vec<String>,
    /// How long an access token lasts, and so how soon a change at the provider counts. The default is "10m".
    token_lifetime: Option<String>,
    /// How long a client stays signed in. The default is "30d".
    sign_in_lifetime: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Settings {
    /// `public_url`, which is also what clients know this server as.
    pub(crate) url: String,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) issuer: String,
    pub(crate) registration: Registration,
    pub(crate) origins: Origins,
    pub(crate) token_lifetime: Duration,
    pub(crate) sign_in_lifetime: Duration,
}

fn fault(declare: &mut Declare<'_>, at: Location, message: &str, help: &str) {
    declare
        .fault(HostStartupError::invalid_configuration(Diagnostic::new(message).at(at).help(help)));
}

impl Settings {
    /// What is wrong is reported, and startup then fails before the result could be used.
    pub(crate) fn read(section: &Section<OAuthOptions>, declare: &mut Declare<'_>) -> Self {
        let at = section.location();
        let mut required = |key: &str, value: &Option<String>| {
            let value = value.clone().unwrap_or_default();
            if value.is_empty() && section.is_whole() {
                let help = "give `issuer`, and the `client_id` and `client_secret` that the gate has there";
                fault(declare, at.child(key), &format!("`[oauth]` needs `{key}`"), help);
            }
            value
        };
        let issuer = required("issuer", &section.issuer);
        let client_id = required("client_id", &section.client_id);
        let client_secret = required("client_secret", &section.client_secret);
        if !issuer.is_empty() {
            declare.require_issuer(&issuer, at.child("issuer"));
        }
        let url = public_url(at, declare);
        let registration = Registration {
            client_id,
            client_secret,
            redirect_uri: format!("{url}{CALLBACK}"),
            scopes: scopes(section, declare),
            adds_usual_scopes: section.scopes.is_none(),
            parameters: parameters(section, declare),
        };
        let mut origins = Origins::default();
        for (index, written) in section.clients.iter().enumerate() {
            if let Err(flaw) = origins.add(written) {
                let help = "write a scheme and a host, like \"https://claude.ai\" or \"cursor://anysphere.cursor-mcp\"";
                fault(
                    declare,
                    at.child("clients").child(index),
                    &format!("this entry of `oauth.clients` {flaw}"),
                    help,
                );
            }
        }
        let mut lifetime =
            |key: &str, written: &Option<String>, default: &str, longest: Duration| {
                let read = humantime::parse_duration(written.as_deref().unwrap_or(default)).ok();
                read.filter(|time| (Duration::from_secs(1)..=longest).contains(time))
                    .unwrap_or_else(|| {
                        let days = longest.as_secs() / DAY.as_secs();
                        let message = format!("`oauth.{key}` is not a duration from 1s to {days}d");
                        fault(
                            declare,
                            at.child(key),
                            &message,
                            &format!("write it like \"{default}\""),
                        );
                        longest
                    })
            };
        Self {
            token_lifetime: lifetime("token_lifetime", &section.token_lifetime, "10m", DAY),
            sign_in_lifetime: lifetime(
                "sign_in_lifetime",
                &section.sign_in_lifetime,
                "30d",
                3650 * DAY,
            ),
            allowed_hosts: declare.allowed_hosts().to_vec(),
            url,
            issuer,
            registration,
            origins,
        }
    }
}

fn public_url(at: &Location, declare: &mut Declare<'_>) -> String {
    // If there is none, the issuer has already said that it needs one.
    let url = declare.public_url().unwrap_or_default().to_owned();
    if url.starts_with("http://") && !is_secure_url(&url) {
        let help = "set `[host] tls`, or put a TLS proxy in front, and give that URL";
        fault(
            declare,
            at.clone().key(),
            "`[oauth]` needs a `public_url` with HTTPS, or one on loopback",
            help,
        );
    }
    url
}

fn scopes(section: &Section<OAuthOptions>, declare: &mut Declare<'_>) -> Vec<String> {
    let mut scopes = vec!["openid".to_owned()];
    for (index, scope) in section.scopes.iter().flatten().enumerate() {
        if scope.is_empty() || !scope.bytes().all(|byte| byte.is_ascii_graphic()) {
            let at = section.location().child("scopes").child(index);
            fault(
                declare,
                at,
                "this cannot be an OAuth scope",
                "give each scope as an entry of its own",
            );
        } else if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
    scopes
}

fn parameters(
    section: &Section<OAuthOptions>,
    declare: &mut Declare<'_>,
) -> BTreeMap<String, String> {
    for name in section.parameters.keys().filter(|name| OWN_PARAMETERS.contains(&name.as_str())) {
        let at = section.location().child("parameters").child(name).key();
        fault(declare, at, &format!("the gate sets `{name}` itself"), "remove it");
    }
    section.parameters.clone()
}
