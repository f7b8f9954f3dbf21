//! Signed cookies. The server keeps nothing of a sign-in until it ends, so any replica serves it.

use std::time::{Duration, SystemTime};

use cookie::{Cookie, SameSite};
use http::{HeaderValue, StatusCode, header::SET_COOKIE};
use platform_hosting::StateKey;
use sha2::{Digest, Sha256};

use crate::{
    response::{Problem, Response},
    visit::Visit,
};

/// A browser keeps about 4 KiB in one cookie, and a person's groups may need more.
const PART_BYTES: usize = 3800;
const MAX_PARTS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    name: &'static str,
    pub(crate) lifetime: Duration,
}

pub(crate) const SESSION: Kind =
    Kind { name: "platform_console", lifetime: Duration::from_secs(12 * 60 * 60) };
/// Sign-ins through an issuer that are under way, each in a tab of its own.
pub(crate) const FLOWS: [Kind; 4] = [
    flow("platform_flow_a"),
    flow("platform_flow_b"),
    flow("platform_flow_c"),
    flow("platform_flow_d"),
];
/// Somebody has signed out in this browser, and nobody has signed in since.
pub(crate) const LEFT: Kind =
    Kind { name: "platform_left", lifetime: Duration::from_secs(30 * 24 * 60 * 60) };

const fn flow(name: &'static str) -> Kind {
    Kind { name, lifetime: Duration::from_secs(15 * 60) }
}

pub(crate) struct Sessions {
    key: StateKey,
    /// So that a cookie does not open another host with the same key.
    public_url: String,
    /// Random if a sign-out could not reach another process, so that no cookie opens one.
    process: String,
    /// Browsers reach the host by HTTPS.
    is_secure: bool,
    /// The host has no authenticator.
    pub(crate) is_local: bool,
}

impl Kind {
    fn name_of(self, console: &str, part: usize) -> String {
        format!("{}_{console}_{part}", self.name)
    }
}

impl Sessions {
    pub(crate) fn new(
        key: StateKey,
        public_url: Option<&str>,
        serves_tls: bool,
        is_local: bool,
        process: String,
    ) -> Self {
        let is_secure = public_url.map_or(serves_tls, |url| url.starts_with("https:"));
        Self {
            key,
            public_url: public_url.unwrap_or_default().to_owned(),
            process,
            is_secure,
            is_local,
        }
    }

    fn purpose(&self, kind: Kind) -> String {
        format!("cookie {} of {}, for process `{}`", kind.name, self.public_url, self.process)
    }

    /// What tells its cookies from those of another console, since a browser sends them to every port of a host.
    /// The first is the one to write, and the others follow from earlier keys.
    fn marks(&self, visit: &Visit) -> Vec<String> {
        if self.key.is_configured() && self.process.is_empty() {
            let keys =
                self.key.keys_for(&format!("the names of the cookies of {}", self.public_url));
            return keys.iter().map(|key| hex::encode(&key[..4])).collect();
        }
        // One that changed with each start would fill the browser.
        vec![hex::encode(&Sha256::digest(visit.site.url())[..4])]
    }

    pub(crate) fn read(&self, kind: Kind, visit: &Visit) -> Option<String> {
        self.marks(visit).iter().find_map(|mark| {
            let parts = (0..MAX_PARTS).map_while(|part| visit.cookie(&kind.name_of(mark, part)));
            self.key.open(&self.purpose(kind), &String::from_iter(parts))
        })
    }

    /// It ends at `until`, if that is before its kind would.
    pub(crate) fn write(
        &self,
        kind: Kind,
        visit: &Visit,
        payload: &str,
        until: Option<SystemTime>,
        response: &mut Response,
    ) -> Result<(), Problem> {
        let latest = SystemTime::now() + kind.lifetime;
        let expires = until.map_or(latest, |until| until.min(latest));
        let signed = self.key.sign(&self.purpose(kind), payload, expires);
        if signed.len() > MAX_PARTS * PART_BYTES {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "Your sign-in is too large to keep",
                "Your token names more groups than a browser's cookies hold. Have the issuer send only those that this server uses.",
            ));
        }
        self.set(kind, &self.marks(visit)[0], &signed, response);
        Ok(())
    }

    pub(crate) fn clear(&self, kind: Kind, visit: &Visit, response: &mut Response) {
        for mark in self.marks(visit) {
            self.set(kind, &mark, "", response);
        }
    }

    /// With no `Path`, a cookie is for the folder of the page that sets it. That is the console's,
    /// whatever prefix a proxy gives it.
    fn set(&self, kind: Kind, mark: &str, signed: &str, response: &mut Response) {
        let mut rest = signed;
        for part in 0..MAX_PARTS {
            let (value, later) = rest.split_at(rest.len().min(PART_BYTES));
            rest = later;
            // `Strict` would leave it out when a link in a chat is followed.
            let mut cookie = Cookie::build((kind.name_of(mark, part), value))
                .http_only(true)
                .same_site(SameSite::Lax)
                .secure(self.is_secure);
            if value.is_empty() {
                cookie = cookie.removal();
            }
            let line = HeaderValue::try_from(cookie.to_string()).expect("it is plain ASCII");
            response.headers_mut().append(SET_COOKIE, line);
        }
    }
}
