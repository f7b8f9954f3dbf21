//! The ways to ask for a reload.

use std::sync::{Arc, Weak};

use super::{Process, Reloaded, report::Trigger};
use crate::{HostStartupError, StartupFailure, diagnostics::Diagnostic};

/// Reloads a host from the product's own code, as SIGHUP does. Cheap to clone.
///
/// ```
/// use platform_hosting::{Config, Host};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let host = Host::builder(Config::parse("")?).start().await?;
/// let reloaded = host.reloader().reload().await?;
/// assert!(reloaded.changes().is_empty());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Reloader(pub(crate) Weak<Process>);

impl Reloader {
    /// Reads the files again and runs every check of startup. Once it returns `Ok`, every new request
    /// is served by what they say. After an error nothing has changed.
    ///
    /// Reloads take turns, and each is logged and recorded. Dropping the future does not stop one.
    pub async fn reload(&self) -> Result<Reloaded, StartupFailure> {
        self.reload_for(Trigger::Program).await
    }

    async fn reload_for(&self, trigger: Trigger) -> Result<Reloaded, StartupFailure> {
        let gone = || HostStartupError::start_failed(Diagnostic::new("the host has shut down"));
        let process = self.running().ok_or_else(gone)?;
        let reloading = tokio::spawn(async move { process.reload(trigger).await });
        reloading.await.map_err(|_| gone())?
    }

    pub(super) fn running(&self) -> Option<Arc<Process>> {
        self.0.upgrade().filter(|process| !process.stopping.is_cancelled())
    }
}

/// SIGHUP is handled from the moment that this is called. Any that come during a reload make one more.
#[cfg(unix)]
pub(crate) fn on_hangup(reloader: Reloader) -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangups = signal(SignalKind::hangup()).expect("SIGHUP can always be handled");
    async move {
        while hangups.recv().await.is_some() {
            // It is logged and recorded.
            let _ = reloader.reload_for(Trigger::Signal).await;
        }
    }
}

#[cfg(not(unix))]
pub(crate) async fn on_hangup(_: Reloader) {}
