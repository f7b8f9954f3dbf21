use std::{path::PathBuf, sync::Arc};

use platform_hosting::{
    AuthenticationError, AuthenticationRequest, Authenticator, BoxError, Declare, Finding, Module,
    Principal, Section, Start, Stop,
    diagnostics::{Diagnostic, Location, Outline, Source},
};
use platform_outbound::{Tls, is_secure_url};
use tokio::task::JoinSet;

use crate::{
    ApiKeysFile,
    api_key::{ApiKeys, Holders},
    discovery::KeySource,
    key_cache::KeyCache,
    key_options::add_keys,
    keys_file::Follower,
    mistakes::{Report, check_attributes, fault},
    options::{Audience, IdentityOptions, IssuerOptions},
    sign_in::{CodeFlows, ConsoleKeys},
    token::{AccessTokens, Issuer, hint_throttle},
};

/// The module that authenticates HTTP callers by the keys and issuers under `[identity]`.
#[derive(Default)]
pub struct IdentityModule {
    caches: Vec<Arc<KeyCache>>,
    follower: Option<Follower>,
    /// The file of keys is not there. A check passes without it, and a start does not.
    missing: Option<Diagnostic>,
    serves_http: bool,
    refreshing: JoinSet<()>,
}

impl IdentityModule {
    /// A module that does nothing until the configuration lists a key or an issuer.
    pub fn new() -> Self {
        Self::default()
    }

    fn api_keys(
        &mut self,
        section: &Section<IdentityOptions>,
        declare: &mut Declare<'_>,
    ) -> ApiKeys {
        let configured = configured_keys(section, declare);
        let Some(path) = &section.api_keys_file else { return ApiKeys::new(configured, false) };

        let file = ApiKeysFile::new(section.path(path));
        let text = file.text().unwrap_or_else(|error| {
            let unreadable =
                Diagnostic::new(format!("cannot read {}: {error}", file.path().display()))
                    .at(section.location().child("api_keys_file"))
                    .help("`key new SUBJECT --append` creates it, and an empty file admits nobody");
            declare.report(Finding::warning("missing_keys_file", unreadable.clone()));
            self.missing = Some(unreadable);
            String::new()
        });
        let mut holders = configured.clone();
        file.add_keys(&text, &mut holders, declare);
        let keys = ApiKeys::new(holders, true);
        self.follower = Some(Follower::new(file, text, configured, keys.clone()));
        keys
    }
}

impl Module for IdentityModule {
    fn name(&self) -> &str {
        "identity"
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let section = declare.section::<IdentityOptions>("identity");
        if !section.as_ref().is_some_and(Section::is_whole) {
            declare.authenticator(Faulty);
        }
        let Some(section) = section else { return };
        self.serves_http = declare.serves_http();
        if !self.serves_http {
            declare.variables_on_demand(section.location().clone());
        }
        if !section.api_keys.is_empty() || section.api_keys_file.is_some() {
            let keys = self.api_keys(&section, declare);
            declare.sign_in(ConsoleKeys(keys.clone()));
            declare.authenticator(keys);
        }
        if !section.issuers.is_empty() {
            let issuers = Arc::<[Issuer]>::from(issuers(&section, declare));
            self.caches.extend(issuers.iter().map(|issuer| issuer.keys.clone()));
            declare.sign_in(CodeFlows::new(issuers.clone(), declare.secret_markers().clone()));
            declare.authenticator(AccessTokens::new(issuers));
        }
    }

    /// An issuer that is down does not stop startup: its callers get 503 until it is back.
    async fn start(&mut self, _: &mut Start<'_>) -> Result<(), BoxError> {
        if let Some(missing) = &self.missing
            && self.serves_http
        {
            return Err(missing.to_string().into());
        }
        if let Some(follower) = self.follower.take() {
            self.refreshing.spawn(follower.run());
        }
        for cache in self.caches.drain(..).filter(|_| self.serves_http) {
            self.refreshing.spawn(async move { cache.keep_fresh().await });
        }
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        self.refreshing.shutdown().await;
    }
}

impl std::fmt::Debug for IdentityModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("IdentityModule").finish_non_exhaustive()
    }
}

/// Those in the configuration itself.
pub(crate) fn configured_keys(
    section: &Section<IdentityOptions>,
    report: &mut impl Report,
) -> Holders {
    let at = section.location().child("api_keys");
    let mut keys = Holders::new();
    add_keys(
        &mut keys,
        section.api_keys.iter().enumerate().map(|(index, entry)| (entry, at.child(index))),
        report,
    );
    keys
}

/// Stands for the entries of a section that cannot be read. Startup fails for that, and must not
/// also complain that nothing authenticates, or that grants name unknown issuers.
struct Faulty;

impl Authenticator for Faulty {
    async fn authenticate(
        &self,
        _: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        Ok(None)
    }
}

fn issuers(section: &Section<IdentityOptions>, declare: &mut Declare<'_>) -> Vec<Issuer> {
    let entries = &section.issuers;
    let at = section.location().child("issuers");
    if declare.public_url().is_none() {
        let help = "set it to the URL that clients use: tokens are bound to it";
        fault(declare, at.clone().key(), "an issuer needs `[host] public_url`", help);
    }
    let issuers = entries.iter().enumerate().map(|(index, entry)| {
        let (IssuerOptions { name, url, jwks_url, .. }, at) = (entry, at.child(index));
        if [Principal::LOCAL, Principal::ANONYMOUS, Principal::API_KEY].contains(&name.as_str()) {
            fault(
                declare,
                at.child("name"),
                &format!("the issuer name `{name}` is reserved"),
                "choose another",
            );
        }
        if entries[..index].iter().any(|other| other.name == *name || other.url == *url) {
            fault(
                declare,
                at.child("name").key(),
                "two issuers have the same name or URL",
                "list each issuer once",
            );
        }
        for (key, written) in [("url", Some(url)), ("jwks_url", jwks_url.as_ref())] {
            if written.is_some_and(|written| !is_secure_url(written)) {
                let help = "use https, with no user or password; http is for loopback only";
                fault(declare, at.child(key), &format!("`{key}` is not a secure URL"), help);
            }
        }
        check_scopes(entry, &at.child("scopes"), declare);
        check_attributes(&entry.attributes, &at.child("attributes"), declare);
        let tls = match &entry.ca {
            Some(file) => trusting(section.path(file), at.child("ca"), declare),
            None => Tls::new(),
        };
        Issuer {
            name: name.clone(),
            url: url.clone(),
            audiences: audiences(entry, &at.child("audience"), declare),
            audience_claim: entry.audience_claim.clone().unwrap_or("aud".into()),
            scopes: entry.scopes.clone(),
            overage: hint_throttle(),
            attributes: entry.attributes.clone(),
            subject_claim: entry.subject_claim.clone().unwrap_or("sub".into()),
            groups_claim: entry.groups_claim.clone().unwrap_or("groups".into()),
            keys: Arc::new(KeyCache::new(KeySource::new(url, jwks_url.as_deref(), tls))),
        }
    });
    issuers.collect()
}

fn trusting(file: PathBuf, at: Location, declare: &mut Declare<'_>) -> Tls {
    let pem = Source::read(&file, 4, |_| Outline::default()).map_err(BoxError::from);
    pem.and_then(|pem| Ok(Tls::new().authorities(pem.text())?)).unwrap_or_else(|why| {
        let help = "give a PEM file of certificates, relative to this file";
        fault(declare, at, &format!("`ca` cannot be used: {why}"), help);
        Tls::new()
    })
}

fn audiences(entry: &IssuerOptions, at: &Location, declare: &mut Declare<'_>) -> Vec<String> {
    let audiences = match &entry.audience {
        None => return Vec::new(),
        Some(Audience::One(audience)) => vec![audience.clone()],
        Some(Audience::Any(audiences)) => audiences.clone(),
    };
    if audiences.is_empty() || audiences.iter().any(String::is_empty) {
        let help = "give what the issuer puts in its tokens, or leave the key out";
        fault(declare, at.clone(), "`audience` is empty, or has an empty entry", help);
    }
    audiences
}

/// By RFC 6749 section 3.3.
fn check_scopes(entry: &IssuerOptions, at: &Location, declare: &mut Declare<'_>) {
    for (index, scope) in entry.scopes.iter().flatten().enumerate() {
        let is_allowed = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
        if scope.is_empty() || !scope.bytes().all(is_allowed) {
            let help = "give each scope as an entry of its own, with no space, quote or backslash";
            fault(declare, at.child(index), "this cannot be an OAuth scope", help);
        }
    }
}
