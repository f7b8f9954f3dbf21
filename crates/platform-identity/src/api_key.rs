//! API keys. Only their hashes are ever stored.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use arc_swap::ArcSwap;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use platform_hosting::{
    AuthenticationError, AuthenticationRequest, Authenticator, KeyLimit, Principal,
};
use sha2::{Digest, Sha256};

/// A newly generated API key. `Debug` does not show it.
pub struct ApiKey(String);

impl ApiKey {
    /// 256 bits from the operating system, after a prefix that secret scanners can look for.
    pub fn generate() -> std::io::Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self(format!("platform_{}", BASE64_URL_SAFE_NO_PAD.encode(random))))
    }

    /// The text that a client sends as `Authorization: Bearer`.
    pub fn expose_secret(&self) -> &str {
        &self.0
    }

    /// The moment that `expires` names in the configuration: the start of a day in UTC, or an RFC 3339 time.
    pub fn parse_expiry(text: &str) -> Option<SystemTime> {
        // A date would also be read from the start of a time that lacks its offset.
        let day = || {
            text.parse::<Date>()
                .ok()
                .filter(|_| !text.contains(':'))?
                .to_zoned_datetime(TimeZone::UTC)
                .ok()
        };
        text.parse::<Timestamp>().ok().or_else(|| Some(day()?.timestamp()))?.try_into().ok()
    }

    /// The value for `sha256` in the configuration.
    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.0))
    }
}

impl std::fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ApiKey").finish_non_exhaustive()
    }
}

/// Callers by the hash of their key. The time that a lookup takes can tell only of hashes, from
/// which no key follows.
pub(crate) type Holders = HashMap<[u8; 32], Holder>;

/// Those that a file has now. Clones share them, and so do generations.
pub(crate) type FileKeys = Arc<ArcSwap<Holders>>;

/// The keys of one generation. Cheap to clone.
#[derive(Clone)]
pub(crate) struct ApiKeys {
    configured: Arc<Holders>,
    of_file: Option<FileKeys>,
}

#[derive(Clone)]
pub(crate) struct Holder {
    pub(crate) caller: Principal,
    pub(crate) expires: Option<SystemTime>,
    /// It signs a person in, and opens no protected route.
    pub(crate) is_for_console: bool,
    pub(crate) is_revoked: bool,
}

impl Holder {
    fn as_known(&self) -> Principal {
        let caller = self.caller.clone();
        match (self.has_expired(), self.is_for_console) {
            (true, _) => caller.with_attachment(KeyLimit::Expired),
            (false, true) => caller.with_attachment(KeyLimit::OnlyConsole),
            (false, false) => caller,
        }
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= SystemTime::now())
    }
}

impl ApiKeys {
    pub(crate) fn new(configured: Arc<Holders>, of_file: Option<FileKeys>) -> Self {
        Self { configured, of_file }
    }

    /// The keys that a file has now say nothing of later ones.
    pub(crate) fn may_have(&self, is_such: impl Fn(&Holder) -> bool) -> bool {
        self.of_file.is_some() || self.configured.values().any(is_such)
    }

    /// A key that is in both places counts in neither, since the two entries may disagree.
    fn entry<'a>(&'a self, hash: &[u8; 32], of_file: Option<&'a Holders>) -> Option<&'a Holder> {
        self.configured.get(hash).xor(of_file.and_then(|holders| holders.get(hash)))
    }

    /// The holder of the key that has this hash, if it is good for that use.
    pub(crate) fn holder(
        &self,
        hash: &[u8; 32],
        for_console: bool,
    ) -> Result<Option<Principal>, AuthenticationError> {
        let of_file = self.of_file.as_ref().map(|keys| keys.load());
        let Some(holder) = self.entry(hash, of_file.as_ref().map(|holders| &***holders)) else {
            return Ok(None);
        };
        let (flaw, reason) = if holder.is_revoked {
            ("is revoked", "revoked")
        } else if holder.has_expired() {
            ("has expired", "expired")
        } else if holder.is_for_console && !for_console {
            ("is only for the console", "wrong_kind")
        } else if for_console && !holder.is_for_console {
            ("is not marked `console = true`", "wrong_kind")
        } else {
            return Ok(Some(holder.caller.clone()));
        };
        Err(AuthenticationError::rejected(format!("the key of {} {flaw}", holder.caller))
            .held_by(&holder.caller, reason))
    }
}

impl Authenticator for ApiKeys {
    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        let Some(key) = request.bearer_token().filter(|key| !key.is_empty()) else {
            return Ok(None);
        };
        self.holder(&Sha256::digest(key).into(), false)
    }

    fn may_give_attribute(&self, name: &str) -> bool {
        self.may_have(|holder| holder.caller.attribute(name).is_some())
    }

    fn issuers(&self) -> Vec<String> {
        vec![Principal::API_KEY.to_owned()]
    }

    fn known_callers(&self) -> Option<Vec<Principal>> {
        let of_file = self.of_file.as_ref().map(|keys| keys.load_full()).unwrap_or_default();
        let hashes = self.configured.keys().chain(of_file.keys());
        let holders = hashes.filter_map(|hash| self.entry(hash, Some(&of_file)));
        Some(holders.filter(|holder| !holder.is_revoked).map(Holder::as_known).collect())
    }

    fn callers_may_change(&self) -> bool {
        self.of_file.is_some()
    }
}
