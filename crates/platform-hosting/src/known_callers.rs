use std::sync::Arc;

use crate::{Principal, authenticator::DynAuthenticator};

/// What the authenticators of one generation know of their callers in advance. Each answer is of
/// that moment, so it follows a file of API keys. Cheap to clone.
#[derive(Clone)]
pub struct KnownCallers(pub(crate) Arc<[Arc<dyn DynAuthenticator>]>);

impl KnownCallers {
    /// Those that can be listed, such as the holders of API keys.
    pub fn list(&self) -> Vec<Principal> {
        self.0.iter().filter_map(|one| one.known_callers()).flatten().collect()
    }

    /// False if it is certain that no caller, listed or from an issuer, has a tenant.
    pub fn may_have_tenants(&self) -> bool {
        self.0.iter().any(|one| match one.known_callers() {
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
