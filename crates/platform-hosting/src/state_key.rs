use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Signs what the host gives a client to bring back, such as a cookie. That hides nothing.
///
/// It is `[host] state_key`, or else random for each process.
#[derive(Clone)]
pub struct StateKey {
    mac: Hmac<Sha256>,
    /// What these have signed still opens.
    previous: Vec<Hmac<Sha256>>,
    is_configured: bool,
}

/// Why this text is no key. `is_literal` is whether it stands in the configuration itself, and
/// `as_path` is the file that it would name.
pub(crate) fn flaw(text: &str, is_literal: bool, as_path: &Path) -> Option<&'static str> {
    let has = |is_such: fn(&u8) -> bool| text.as_bytes().iter().any(is_such);
    let is_base64 = BASE64_STANDARD.decode(text).is_ok()
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_digit);
    let is_path = text.contains(['/', '\\']) && !is_base64
        || [".key", ".txt", ".pem", ".secret"].iter().any(|end| text.ends_with(end));
    let is_name = text.contains('_') && !has(u8::is_ascii_lowercase);
    let is_reference = text.contains(['$', '{', '<', '%'])
        || ["env:", "file:", "@"].iter().any(|start| text.starts_with(start));
    if as_path.is_file() || is_literal && is_path {
        Some("is a path, which would itself become the key")
    } else if is_literal && (is_name || is_reference) {
        Some(
            "names a variable or a file in a way that is not expanded, so that name would become the key",
        )
    } else if text.len() < StateKey::SHORTEST {
        Some("is shorter than 32 bytes")
    } else {
        None
    }
}

impl StateKey {
    const SHORTEST: usize = 32;

    pub(crate) fn configured(key: &str) -> Self {
        Self::of(key.as_bytes(), true)
    }

    /// A key that follows from another secret, which the replicas share.
    #[doc(hidden)]
    pub fn derived_from(secret: &str) -> Self {
        let derived = over(&Self::configured(secret).mac, "a derived state key", "");
        Self::of(&derived.finalize().into_bytes(), true)
    }

    pub(crate) fn follow(&mut self, previous: &str) {
        self.previous.push(Self::configured(previous).mac);
    }

    /// Keys for one `purpose`, such as encrypting. The first is the one to use, and those that follow
    /// from `previous_state_keys` are only for reading.
    #[doc(hidden)]
    pub fn keys_for(&self, purpose: &str) -> Vec<[u8; 32]> {
        // No body of a signed text lacks a dot.
        self.all().map(|mac| over(mac, purpose, "a key").finalize().into_bytes().into()).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Hmac<Sha256>> {
        std::iter::once(&self.mac).chain(&self.previous)
    }

    pub(crate) fn random() -> Self {
        let mut key = [0; Self::SHORTEST];
        getrandom::fill(&mut key).expect("the operating system has randomness");
        Self::of(&key, false)
    }

    /// For a configured one whose variable is not set. Startup fails if it would be used.
    pub(crate) fn standing_in() -> Self {
        Self { is_configured: true, ..Self::random() }
    }

    fn of(key: &[u8], is_configured: bool) -> Self {
        let mac = Hmac::new_from_slice(key).expect("HMAC takes any key");
        Self { mac, previous: Vec::new(), is_configured }
    }

    /// False if no other replica, and no later process, can open what this one signs.
    pub fn is_configured(&self) -> bool {
        self.is_configured
    }

    /// Text that is safe in a URL or a cookie, and that opens only for the same `purpose`. Put into
    /// that whatever the payload must stay bound to.
    pub fn sign(&self, purpose: &str, payload: &str, expires: SystemTime) -> String {
        let seconds = expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let body = format!("{}.{seconds}", BASE64_URL_SAFE_NO_PAD.encode(payload));
        let tag = over(&self.mac, purpose, &body).finalize().into_bytes();
        format!("{body}.{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    }

    /// The payload, unless the text was altered, is for another purpose or has expired.
    pub fn open(&self, purpose: &str, signed: &str) -> Option<String> {
        let (body, tag) = signed.rsplit_once('.')?;
        let tag = BASE64_URL_SAFE_NO_PAD.decode(tag).ok()?;
        if !self.all().any(|mac| over(mac, purpose, body).verify_slice(&tag).is_ok()) {
            return None;
        }
        let (payload, seconds) = body.split_once('.')?;
        if SystemTime::UNIX_EPOCH.elapsed().ok()? >= Duration::from_secs(seconds.parse().ok()?) {
            return None;
        }
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
    }
}

fn over(mac: &Hmac<Sha256>, purpose: &str, body: &str) -> Hmac<Sha256> {
    let length = (purpose.len() as u64).to_be_bytes();
    mac.clone().chain_update(length).chain_update(purpose).chain_update(body)
}

impl std::fmt::Debug for StateKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StateKey").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_previous_key_opens_and_signs_nothing() {
        let [old, mut new] = ["old", "new"].map(StateKey::configured);
        new.follow("old");
        let until = SystemTime::now() + Duration::from_secs(3600);
        assert_eq!(new.open("cookie", &old.sign("cookie", "ann", until)).as_deref(), Some("ann"));
        assert_eq!(old.open("cookie", &new.sign("cookie", "ann", until)), None);
        assert_eq!(new.keys_for("tokens")[1], old.keys_for("tokens")[0]);
        assert_ne!(new.keys_for("tokens")[0], new.keys_for("other")[0]);
    }

    #[test]
    fn only_what_was_signed_opens_and_only_for_its_purpose_and_time() {
        let key = StateKey::random();
        let signed = key.sign("cookie", "änn", SystemTime::now() + Duration::from_secs(3600));
        assert_eq!(key.open("cookie", &signed).as_deref(), Some("änn"));
        assert_eq!(key.open("state", &signed), None);
        assert_eq!(StateKey::random().open("cookie", &signed), None);
        assert_eq!(key.open("cookie", &key.sign("cookie", "änn", SystemTime::now())), None);
        for index in 0..signed.len() {
            let mut altered = signed.clone();
            altered.replace_range(
                index..=index,
                if &signed[index..=index] == "1" { "2" } else { "1" },
            );
            assert_eq!(key.open("cookie", &altered), None, "{altered}");
        }
    }
}
