//! How a server is reached.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use platform_outbound::{Client, Credential, Tls, Tokens};
use platform_process::Program;

use crate::Identity;

type Mask = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// A program to start, or a URL to connect to. Making one opens nothing. Cheap to clone.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) route: Route,
    pub(crate) may_ask: bool,
    mask: Option<Mask>,
    last_id: Arc<AtomicU64>,
}

#[derive(Clone)]
pub(crate) enum Route {
    Command(Arc<Mutex<Program>>),
    Http(Arc<HttpEndpoint>),
}

impl Endpoint {
    /// A program that speaks on its standard streams. It is not confined, and inherits the whole
    /// environment unless `command` clears that.
    pub fn command(command: Command) -> Self {
        Self::program(Program::new(command))
    }

    /// The same for one that may be [confined](Program::confined).
    pub fn program(program: Program) -> Self {
        Self::of(Route::Command(Arc::new(Mutex::new(program.with_input().watched()))))
    }

    /// A server that speaks Streamable HTTP.
    pub fn http(endpoint: HttpEndpoint) -> Self {
        Self::of(Route::Http(Arc::new(endpoint)))
    }

    /// What a server says when it fails to start is reported, and may quote its credentials. That
    /// text goes through `mask` first.
    #[must_use]
    pub fn masking(self, mask: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self { mask: Some(Arc::new(mask)), ..self }
    }

    /// Tells the server that its client takes no questions. Some servers then go on without asking.
    #[must_use]
    pub fn without_questions(self) -> Self {
        Self { may_ask: false, ..self }
    }

    /// The same server, as the holder of `identity` reaches it.
    #[must_use]
    pub fn with_identity(&self, identity: &Identity) -> Self {
        self.of_one_caller(identity, Arc::new(1.into()))
    }

    /// `calls` counts those of theirs that are under way.
    pub(crate) fn of_one_caller(&self, identity: &Identity, calls: Arc<AtomicUsize>) -> Self {
        let Route::Http(http) = &self.route else { return self.clone() };
        let mut http = HttpEndpoint::clone(http);
        http.headers.extend(identity.headers.clone());
        if let Some(credential) = &identity.credential {
            http.own =
                Some(Arc::new(OwnCredential { latest: Mutex::new(credential.clone()), calls }));
            http.tokens = None;
        }
        Self { route: Route::Http(Arc::new(http)), ..self.clone() }
    }

    /// Takes the credential that its caller's latest call has brought.
    pub(crate) fn renew(&self, identity: &Identity) {
        if let Some((own, credential)) = self.own_credential().zip(identity.credential.as_ref()) {
            own.latest.lock().clone_from(credential);
        }
    }

    /// `None` unless it is reached as one person.
    pub(crate) fn own_credential(&self) -> Option<&OwnCredential> {
        match &self.route {
            Route::Http(http) => http.own.as_deref(),
            Route::Command(_) => None,
        }
    }

    fn of(route: Route) -> Self {
        Self { route, may_ask: true, mask: None, last_id: Arc::default() }
    }

    /// For a request on any of its connections.
    pub(crate) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Whether a request would first have to fetch a token, or use a person's while they make no call.
    pub(crate) fn lacks_token(&self) -> bool {
        matches!(&self.route, Route::Http(http) if http.lacks_token())
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        let text = match self.own_credential() {
            Some(own) => text.replace(own.latest.lock().expose_secret(), "[masked]"),
            None => text.to_owned(),
        };
        self.mask.as_ref().map(|mask| mask(&text)).unwrap_or(text)
    }
}

/// What stands for one person, as their latest call has brought it.
pub(crate) struct OwnCredential {
    pub(crate) latest: Mutex<Credential>,
    /// How many of their calls are under way.
    calls: Arc<AtomicUsize>,
}

impl OwnCredential {
    fn is_in_a_call(&self) -> bool {
        self.calls.load(Ordering::SeqCst) > 0
    }
}

/// The URL of a server, and what each request to it carries.
#[derive(Clone)]
#[must_use]
pub struct HttpEndpoint {
    pub(crate) url: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) client: Arc<Client>,
    pub(crate) tokens: Option<Arc<Tokens>>,
    pub(crate) own: Option<Arc<OwnCredential>>,
}

impl HttpEndpoint {
    /// One that trusts the system's authorities, and sends no credential.
    pub fn new(url: Uri) -> Self {
        Self {
            url,
            headers: HeaderMap::new(),
            client: Client::new(Tls::new()).into(),
            tokens: None,
            own: None,
        }
    }

    /// Headers for every request.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { headers, ..self }
    }

    /// The certificates to trust, and one to present.
    pub fn tls(self, tls: Tls) -> Self {
        Self { client: Client::new(tls).into(), ..self }
    }

    /// Where to get a bearer token. It is the same for all callers, so only client credentials can give one.
    pub fn tokens(self, tokens: Arc<Tokens>) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    pub(crate) fn lacks_token(&self) -> bool {
        self.tokens.as_ref().is_some_and(|tokens| !tokens.is_at_hand())
            || self.own.as_ref().is_some_and(|own| !own.is_in_a_call())
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for HttpEndpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpEndpoint").finish_non_exhaustive()
    }
}
