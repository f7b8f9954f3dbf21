//! What pinning needs to know of a manifest's servers.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use platform_hosting::{BoxError, Principal};
use platform_upstream::{Endpoint, Pin};

use super::{local::Local, remote::Credentials};
use crate::{action::auth::Auth, request::configured_header};

/// The `servers` of a [`Manifest`](crate::Manifest). Cheap to clone.
///
/// They are there once the host has been prepared, even if it has faults: a missing pin is one.
#[derive(Clone, Debug, Default)]
pub struct ManifestServers(Arc<Mutex<Vec<ManifestServer>>>);

impl ManifestServers {
    /// In the order of their files, and then of their names.
    pub fn all(&self) -> Vec<ManifestServer> {
        self.list().clone()
    }

    pub(crate) fn list(&self) -> MutexGuard<'_, Vec<ManifestServer>> {
        self.0.lock()
    }
}

/// One entry of `servers`.
#[derive(Clone, Debug)]
pub struct ManifestServer {
    pub(super) name: String,
    pub(super) endpoint: Option<Endpoint>,
    pub(super) pinned_file: PathBuf,
    pub(super) pin: Option<Arc<Pin>>,
    pub(super) credentials: Credentials,
    pub(super) local: Local,
}

impl ManifestServer {
    /// Its key under `servers`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// False if its entry has a fault, or a variable that is not set.
    #[doc(hidden)]
    pub fn is_reachable(&self) -> bool {
        self.endpoint.is_some()
    }

    /// How its operator reaches it, as the caller `local`. A package that it needs is installed first.
    pub async fn endpoint(&self) -> Result<Endpoint, BoxError> {
        let endpoint =
            self.endpoint.as_ref().ok_or("its entry has a fault, or a variable that is not set")?;
        self.local.prepare().await?;
        // A header is left out if `local` lacks an attribute in it.
        let mut credentials = self.credentials.clone();
        let local = Principal::local();
        credentials.headers.retain(|(_, template)| configured_header(template, &local, "").is_ok());
        Ok(endpoint.with_identity(&credentials.identity_of(&local).unwrap_or_default()))
    }

    /// Whether each caller has a token of their own there, so that its endpoint has none.
    #[doc(hidden)]
    pub fn is_called_as_each_caller(&self) -> bool {
        self.credentials.auth.as_ref().is_some_and(Auth::stands_for_callers)
    }

    /// The account that people connect there, if it has one.
    #[cfg(feature = "oauth")]
    pub fn account(&self) -> Option<&platform_oauth::Account> {
        match &self.credentials.auth {
            Some(Auth::Account(account)) => Some(account),
            _ => None,
        }
    }

    /// Where its pin is kept.
    pub fn pinned_file(&self) -> &Path {
        &self.pinned_file
    }

    /// What that file held. `None` if it could not be read.
    pub fn pin(&self) -> Option<&Pin> {
        self.pin.as_deref()
    }
}
