//! A started host, and its shutdown.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering},
};

use platform_config::{Finding, HostStartupError, StartupFailure, diagnostics::Diagnostic};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{descriptors, side::SideListeners, signals::Signals};
use crate::{
    Reloader,
    generation::Generation,
    reload::{self, Process},
    web::HostService,
};

pub(super) const SHUTTING_DOWN: &str =
    "shutting down once running calls end; a further signal cancels them";

/// A product whose modules have all started. Keep it for as long as it should serve, and end with
/// [`serve`](Self::serve), [`run_beside`](Self::run_beside), [`run_until`](Self::run_until) or
/// [`shutdown`](Self::shutdown).
#[must_use]
pub struct Host {
    pub(super) process: Arc<Process>,
    pub(super) side_listeners: SideListeners,
    warnings: Vec<Finding>,
    advice: Vec<Finding>,
    on_hangup: Option<AbortOnDropHandle<()>>,
    _on_change: Option<AbortOnDropHandle<()>>,
}

impl Host {
    pub(super) fn new(first: Generation, warnings: Vec<Finding>, advice: Vec<Finding>) -> Self {
        let process = Arc::new(Process::new(first));
        let side_listeners = SideListeners::new(process.services.side_routes.clone());
        Self { process, side_listeners, warnings, advice, on_hangup: None, _on_change: None }
    }

    /// The way to reload it from code. It works for as long as the host runs.
    pub fn reloader(&self) -> Reloader {
        Reloader(Arc::downgrade(&self.process))
    }

    /// From here on SIGHUP reloads the host, and no longer ends the process. [`bind`](Self::bind) and
    /// [`run_beside`](Self::run_beside) do this themselves.
    pub fn reload_on_hangup(mut self) -> Self {
        if self.on_hangup.is_none() {
            let task = tokio::spawn(reload::on_hangup(self.reloader()));
            self.on_hangup = Some(AbortOnDropHandle::new(task));
        }
        self
    }

    /// From here on the host reloads when a file that it has read changes, within about a second.
    pub fn reload_on_change(self) -> Self {
        let task = tokio::spawn(reload::on_change(self.reloader()));
        Self { _on_change: Some(AbortOnDropHandle::new(task)), ..self }
    }

    /// What the startup checks warned of.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// What the checks found worth saying that is no warning. Many of one kind are folded into one.
    pub fn advice(&self) -> &[Finding] {
        &self.advice
    }

    /// Whether HTTP callers need a credential.
    pub fn authenticates(&self) -> bool {
        self.process.router.load().authenticates()
    }

    /// The host's routes as a tower service, to mount in another server.
    ///
    /// That needs an authenticator, since the host cannot know who reaches that server. Run the
    /// server with [`run_beside`](Self::run_beside), so that `shutdown_timeout` applies.
    pub fn service(&self) -> Result<HostService, StartupFailure> {
        self.require_http()?;
        if !self.authenticates() {
            return Err(Process::mounted_without_authenticator().into());
        }
        if self.process.router.load().settings().has_tls {
            let unused = Diagnostic::new(
                "`[host] tls` has no effect on a host that is mounted in another server",
            )
            .help("remove it, and let that server do TLS");
            return Err(HostStartupError::custom("unused_tls", None, unused).into());
        }
        self.side_listeners.open()?;
        self.process.is_mounted.store(true, Ordering::Relaxed);
        self.process.services.address.set(String::new());
        Ok(HostService(self.process.router.clone()))
    }

    pub(super) fn require_http(&self) -> Result<(), StartupFailure> {
        if self.process.router.load().settings().serves_http {
            return Ok(());
        }
        let diagnostic = Diagnostic::new("this host was built not to serve HTTP")
            .help("remove `.without_http()`");
        Err(HostStartupError::start_failed(diagnostic).into())
    }

    /// Runs `work` with no listener until it ends or a signal comes, then shuts down.
    ///
    /// After a signal `work` goes on while calls drain; `None` means that it had not ended by then.
    pub async fn run_until<T>(self, work: impl Future<Output = T>) -> Option<T> {
        descriptors::raise_limit();
        let mut signals = Signals::listen();
        let mut work = pin!(futures_util::future::maybe_done(work));
        tokio::select! {
            biased;
            () = &mut work => {}
            () = signals.next() => tracing::info!("{SHUTTING_DOWN}"),
        }
        let keep_working = async {
            work.as_mut().await;
            pending().await
        };
        tokio::select! {
            biased;
            () = keep_working => {}
            () = self.wind_down(signals.next(), async |_| {}) => {}
        }
        work.take_output()
    }

    /// Drains running calls, then stops the modules in reverse order.
    pub async fn shutdown(self) {
        self.wind_down(pending(), async |_| {}).await;
    }

    /// Drains the modules, lets `flush` see the last answers off, and stops the modules. The drain
    /// is overdue after `shutdown_timeout`, or as soon as `impatience` completes.
    pub(super) async fn wind_down(
        self,
        impatience: impl Future<Output = ()>,
        flush: impl AsyncFnOnce(CancellationToken),
    ) {
        let overdue = &self.process.overdue;
        let limit = self.process.router.load().settings().shutdown_timeout;
        let deadline = async {
            let _ = tokio::time::timeout(limit, impatience).await;
            overdue.cancel();
            pending().await
        };
        tokio::select! {
            () = self.process.shut_down(flush(overdue.clone())) => {}
            () = deadline => {}
        }
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}
