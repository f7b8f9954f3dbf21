use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use platform_hosting::{
    AuthenticationError, AuthenticationRequest, Authenticator, BoxError, Declare, Finding, Module,
    Prepare, Principal, Section, Start, Stop,
    diagnostics::{Diagnostic, Location, Outline, Source},
};
use platform_outbound::{Issuers, Tls, is_secure_url};

use crate::{
    ApiKeysFile,
    api_key::{ApiKeys, FileKeys, Holders},
    background::Background,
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
    kept: Kept,
    /// What the generation in force has. What this one needs too is taken from it.
    inherited: Kept,
    configured: Arc<Holders>,
    /// The file of keys is not there. A check passes without it, and a start does not.
    missing: Option<Diagnostic>,
    serves_http: bool,
    issuers: Issuers,
}

/// What goes on across a reload that leaves its settings alone.
#[derive(Clone, Default)]
struct Kept {
    file: Option<FollowedFile>,
    caches: HashMap<KeySettings, (Arc<KeyCache>, Background)>,
}

#[derive(Clone)]
struct FollowedFile {
    path: PathBuf,
    keys: FileKeys,
    configured: Arc<ArcSwap<Holders>>,
    follower: Arc<Mutex<Follower>>,
    following: Background,
}

impl FollowedFile {
    /// A fault in the file refuses no reload, so that neither waits for the other. But a key that
    /// the configuration newly has too would lock its holder out.
    fn take_into_reload(&self, configured: &Holders, at: Location, declare: &mut Declare<'_>) {
        self.follower.lock().catch_up();
        let (in_file, in_force) = (self.keys.load(), self.configured.load());
        for (hash, holder) in configured {
            if in_file.contains_key(hash) && !in_force.contains_key(hash) {
                let twice = format!("a key of {} is in {} too", holder.caller, self.path.display());
                fault(declare, at.clone().key(), &twice, "keep each key in one place");
            }
        }
    }
}

/// All that says where an issuer's keys come from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct KeySettings {
    url: String,
    jwks_url: Option<String>,
    /// As PEM.
    authorities: Option<String>,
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
        self.configured = Arc::new(configured_keys(section, declare));
        if let Some(path) = section.api_keys_file.as_ref().map(|path| section.path(path)) {
            declare.files_read().protect(&path, platform_hosting::Protection::Secret);
            let file = match self.inherited.file.take().filter(|file| file.path == path) {
                Some(followed) => {
                    let at = section.location().child("api_keys");
                    followed.take_into_reload(&self.configured, at, declare);
                    followed
                }
                None => self.read_file(path, section, declare),
            };
            self.kept.file = Some(file);
        }
        ApiKeys::new(self.configured.clone(), self.kept.file.as_ref().map(|file| file.keys.clone()))
    }

    fn read_file(
        &mut self,
        path: PathBuf,
        section: &Section<IdentityOptions>,
        declare: &mut Declare<'_>,
    ) -> FollowedFile {
        let file = ApiKeysFile::new(&path);
        let text = file.text().unwrap_or_else(|error| {
            let unreadable =
                Diagnostic::new(format!("cannot read {}: {error}", file.path().display()))
                    .at(section.location().child("api_keys_file"))
                    .help("`key new SUBJECT --append` creates it, and an empty file admits nobody");
            declare.report(Finding::warning("missing_keys_file", unreadable.clone()));
            self.missing = Some(unreadable);
            String::new()
        });
        let mut faults = Vec::new();
        file.add_keys(&text, &mut Holders::clone(&self.configured), &mut faults);
        if self.missing.is_some() || !faults.is_empty() {
            // The reload that it refuses is tried again once it is mended.
            declare.files_read().note(&path);
        }
        let mut holders = Holders::clone(&self.configured);
        file.add_keys(&text, &mut holders, declare);
        holders.retain(|hash, _| !self.configured.contains_key(hash));
        let keys = Arc::new(ArcSwap::from_pointee(holders));
        let configured = Arc::new(ArcSwap::new(self.configured.clone()));
        let follower = Follower::new(file, text, configured.clone(), keys.clone());
        let follower = Arc::new(Mutex::new(follower));
        let following = Background::new(Follower::run(follower.clone()));
        FollowedFile { path, keys, configured, follower, following }
    }

    /// The keys that were fetched stay across a reload, so that an issuer which is down locks nobody out.
    fn key_cache(
        &mut self,
        entry: &IssuerOptions,
        ca: Option<PathBuf>,
        at: &Location,
        declare: &mut Declare<'_>,
    ) -> Arc<KeyCache> {
        let (tls, authorities) = match ca.and_then(|file| trusting(&file, at.child("ca"), declare))
        {
            Some((tls, pem)) => (tls, Some(pem)),
            None => (Tls::new(), None),
        };
        let settings =
            KeySettings { url: entry.url.clone(), jwks_url: entry.jwks_url.clone(), authorities };
        let (cache, refreshing) = self.inherited.caches.remove(&settings).unwrap_or_else(|| {
            let cache =
                Arc::new(KeyCache::new(KeySource::new(&entry.url, entry.jwks_url.as_deref(), tls)));
            let refreshed = cache.clone();
            (cache, Background::new(async move { refreshed.keep_fresh().await }))
        });
        self.kept.caches.insert(settings, (cache.clone(), refreshing));
        cache
    }
}

impl Module for IdentityModule {
    fn name(&self) -> &str {
        "identity"
    }

    fn successor(&self) -> Option<Self> {
        Some(Self { inherited: self.kept.clone(), ..Self::default() })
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
            let issuers =
                Arc::<[_]>::from_iter(issuers(self, &section, declare).into_iter().map(Arc::new));
            for issuer in issuers.iter() {
                self.issuers.add(&issuer.name, issuer.clone());
            }
            declare.sign_in(CodeFlows::new(issuers.clone(), declare.secret_markers().clone()));
            declare.authenticator(AccessTokens::new(issuers));
        }
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        prepare.share(std::mem::take(&mut self.issuers));
    }

    /// An issuer that is down does not stop startup: its callers get 503 until it is back.
    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        if let Some(missing) = &self.missing
            && self.serves_http
        {
            return Err(missing.to_string().into());
        }
        self.inherited = Kept::default();
        if let Some(file) = &self.kept.file {
            file.following.start();
            let (in_force, configured) = (file.configured.clone(), self.configured.clone());
            start.on_success(move || in_force.store(configured));
        }
        if self.serves_http {
            for (_, refreshing) in self.kept.caches.values() {
                refreshing.start();
            }
        }
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        self.kept = Kept::default();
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

fn issuers(
    module: &mut IdentityModule,
    section: &Section<IdentityOptions>,
    declare: &mut Declare<'_>,
) -> Vec<Issuer> {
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
        let ca = entry.ca.as_ref().map(|file| section.path(file));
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
            keys: module.key_cache(entry, ca, &at, declare),
        }
    });
    issuers.collect()
}

/// With the text of `file`. `None` is reported.
fn trusting(file: &Path, at: Location, declare: &mut Declare<'_>) -> Option<(Tls, String)> {
    declare.files_read().note(file);
    let read = || -> Result<_, BoxError> {
        let pem = Source::read(file, 4, |_| Outline::default())?;
        Ok((Tls::new().authorities(pem.text())?, pem.text().to_owned()))
    };
    let help = "give a PEM file of certificates, relative to this file";
    read().map_err(|why| fault(declare, at, &format!("`ca` cannot be used: {why}"), help)).ok()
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
