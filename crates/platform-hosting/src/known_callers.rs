use std::{collections::BTreeSet, sync::Arc};

use arc_swap::ArcSwap;

use crate::{Principal, authenticator::DynAuthenticator};

/// Why a known caller's key opens no protected route. An authenticator [attaches](Principal::with_attachment) it to that caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum KeyLimit {
    /// It signs a person in to the console.
    OnlyConsole,
    /// It opens nothing any more.
    Expired,
}

impl KeyLimit {
    /// That of a [known caller](KnownCallers::list). `None` if a client can use their key.
    pub fn of(caller: &Principal) -> Option<Self> {
        caller.attachment().copied()
    }
}

/// What the authenticators know of their callers in advance. Each answer is of
/// that moment, so it follows a file of API keys. Cheap to clone.
#[derive(Clone)]
pub struct KnownCallers(Arc<ArcSwap<Vec<Arc<dyn DynAuthenticator>>>>);

impl KnownCallers {
    pub(crate) fn of(authenticators: Vec<Arc<dyn DynAuthenticator>>) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(authenticators)))
    }

    /// For this one and its clones.
    pub(crate) fn change_to(&self, other: &Self) {
        self.0.store(other.authenticators());
    }

    pub(crate) fn authenticators(&self) -> Arc<Vec<Arc<dyn DynAuthenticator>>> {
        self.0.load_full()
    }
    /// Those that can be listed, such as the holders of API keys.
    pub fn list(&self) -> Vec<Principal> {
        self.authenticators().iter().filter_map(|one| one.known_callers()).flatten().collect()
    }

    /// The issuers that a caller can have, sorted. `None` if some authenticator does not name its own.
    pub fn issuers(&self) -> Option<Vec<String>> {
        let mut all = BTreeSet::from([Principal::LOCAL, Principal::ANONYMOUS].map(str::to_owned));
        for authenticator in self.authenticators().iter() {
            let named = authenticator.issuers();
            if named.is_empty() {
                return None;
            }
            all.extend(named);
        }
        Some(all.into_iter().collect())
    }

    /// False if it is certain that no caller, listed or from an issuer, has a tenant.
    #[doc(hidden)]
    pub fn may_have_tenants(&self) -> bool {
        self.authenticators().iter().any(|one| match one.known_callers() {
            Some(known) => known.iter().any(|caller| caller.tenant().is_some()),
            None => one.may_give_attribute(Principal::TENANT),
        })
    }
}

impl std::fmt::Debug for KnownCallers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KnownCallers").finish_non_exhaustive()
    }
}
