use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};

use crate::names::PATH;

/// The link that signs a person in as `local`, on a host with no authenticator. Cheap to clone.
#[derive(Clone, Default)]
pub struct OneTimeLink(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    #[default]
    NotStarted,
    /// There is no console.
    Off,
    /// People sign in some other way.
    Absent,
    Used,
    Unused(String),
}

/// 256 bits, as text that is safe in a URL.
pub(crate) fn random_text() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system has randomness");
    hex::encode(bytes)
}

impl OneTimeLink {
    /// Where a person should go, on the started host at `host_url`. With no authenticator that is the
    /// link itself, which only the operator may see. `None` if there is no console.
    pub fn url(&self, host_url: &str) -> Option<String> {
        match &*self.state() {
            State::NotStarted | State::Off => None,
            State::Absent | State::Used => Some(format!("{host_url}{PATH}")),
            State::Unused(token) => Some(format!("{host_url}{PATH}/sign-in?link={token}")),
        }
    }

    /// A product prints the link once, so a reload cannot make one.
    pub(crate) fn is_too_late(&self) -> bool {
        matches!(*self.state(), State::Off | State::Absent)
    }

    /// A reload keeps the link that is there, used or not.
    pub(crate) fn start(&self, is_needed: bool) {
        let mut state = self.state();
        if !is_needed {
            *state = State::Absent;
        } else if matches!(*state, State::NotStarted) {
            *state = State::Unused(random_text());
        }
    }

    pub(crate) fn turn_off(&self) {
        *self.state() = State::Off;
    }

    /// True once, for the right token.
    pub(crate) fn redeem(&self, given: &str) -> bool {
        let mut state = self.state();
        // The time that a comparison of hashes takes says nothing of the token.
        let is_right = matches!(&*state, State::Unused(token) if Sha256::digest(token) == Sha256::digest(given));
        if is_right {
            *state = State::Used;
        }
        is_right
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl std::fmt::Debug for OneTimeLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OneTimeLink").finish_non_exhaustive()
    }
}
