//! Where calls wait for a person's approval. Whoever holds a call decides what it means, and a
//! [`HoldStore`] only keeps it.

mod holds;
mod store;

use std::time::SystemTime;

pub(crate) use holds::DeclaredStore;
pub use holds::Holds;
pub use store::HoldStore;

/// One request for approval, as it is stored. `Debug` shows only its id and state.
#[derive(Clone)]
#[non_exhaustive]
pub struct Hold {
    /// Unique. Older ones sort first.
    pub id: String,
    /// A digest, which is the same for all holds of one caller.
    pub caller_key: String,
    /// That caller's tenant.
    pub tenant: Option<String>,
    /// How far it has come.
    pub state: HoldState,
    /// From then on it cannot change, and is to lose its `fingerprint` and `arguments`.
    pub expires: SystemTime,
    /// The same for every repeat of the call. No two holds have it at once.
    pub fingerprint: Option<String>,
    /// Text that must be erased when it is set to `None`.
    pub arguments: Option<String>,
    /// Text that stays for as long as the hold does.
    pub details: String,
    /// When it was approved, for [`HoldStore::replace`]. It is not stored.
    pub approved_at: Option<SystemTime>,
    /// The `details` that the hold which it replaces must still have. It is not stored.
    pub follows: Option<String>,
    /// What [`HoldStore::hold`] is to add to the [state](crate::state::StateStore) in the same transaction, if
    /// it stores this hold. They are no part of it.
    pub entries: Vec<crate::entry::Entry>,
}

impl Hold {
    /// One that is waiting, with nothing in it yet.
    pub fn new(id: impl Into<String>, caller_key: impl Into<String>, expires: SystemTime) -> Self {
        Self {
            id: id.into(),
            caller_key: caller_key.into(),
            tenant: None,
            state: HoldState::Waiting,
            expires,
            fingerprint: None,
            arguments: None,
            details: String::new(),
            approved_at: None,
            follows: None,
            entries: Vec::new(),
        }
    }
}

impl std::fmt::Debug for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hold").field("id", &self.id).field("state", &self.state).finish()
    }
}

/// How far a request has come, whether or not it has expired since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HoldState {
    /// Nobody has decided it.
    Waiting,
    /// The next repeat of the call runs.
    Approved,
    /// A person said no.
    Declined,
    /// The call was let through.
    Used,
}

impl HoldState {
    /// Its name, for a store to keep.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Approved => "approved",
            Self::Declined => "declined",
            Self::Used => "used",
        }
    }

    /// The state of this name.
    pub fn parse(name: &str) -> Option<Self> {
        let all = [Self::Waiting, Self::Approved, Self::Declined, Self::Used];
        all.into_iter().find(|state| state.as_str() == name)
    }
}

/// Which of the waiting holds are wanted. All that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HoldQuery {
    /// Their [`caller_key`](Hold::caller_key).
    pub caller_key: Option<String>,
    /// Their tenant.
    pub tenant: crate::Tenancy,
    /// With an id above this one, for the next page.
    pub after: Option<String>,
}
