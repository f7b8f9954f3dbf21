//! A started host, and its shutdown.

mod connections;
mod descriptors;
mod listener;
mod mounted;
mod side;
mod signals;

use std::{future::pending, marker::PhantomData, pin::pin, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

pub use listener::ListeningHost;
pub use mounted::Stopping;
pub(crate) use side::{SideListeners, SideRoute};
use signals::Signals;

use crate::{
    AuditTrail, Config, Drain, Finding, HostBuilder, HostStartupError, StartupFailure, Stop,
    diagnostics::Diagnostic,
    logging,
    module::DynModule,
    web::{HostService, OwnUrl, router::Router},
};

const SHUTTING_DOWN: &str = "shutting down once running calls end; a further signal cancels them";
/// How long the answers of drained calls get to leave.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// A product whose modules have all started. Keep it for as long as it should serve, and end with
/// [`serve`](Self::serve), [`run_beside`](Self::run_beside), [`run_until`](Self::run_until) or
/// [`shutdown`](Self::shutdown).
#[must_use]
pub struct Host {
    pub(crate) modules: Vec<Box<dyn DynModule>>,
    pub(crate) audit: AuditTrail,
    pub(crate) router: Arc<Router>,
    pub(crate) own_url: OwnUrl,
    pub(crate) side_listeners: SideListeners,
    pub(crate) warnings: Vec<Finding>,
    pub(crate) advice: Vec<Finding>,
}

impl Host {
    /// Begins to put a host together.
    pub fn builder(config: Config) -> HostBuilder {
        HostBuilder::new(config)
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
        self.router.authenticates()
    }

    /// Listens on the configured address until SIGTERM or Ctrl-C, then shuts down.
    pub async fn serve(self) -> Result<(), StartupFailure> {
        self.bind().await?.serve().await;
        Ok(())
    }

    /// Binds the configured address. If that fails, the modules are stopped.
    ///
    /// From here on the host, and no longer the operating system, answers SIGTERM and Ctrl-C.
    /// The process's soft limit on open files is raised, and part of it is kept back from
    /// connections, for calls.
    pub async fn bind(self) -> Result<ListeningHost, StartupFailure> {
        if let Err(failure) = self.require_http() {
            self.shutdown().await;
            return Err(failure);
        }
        ListeningHost::bind(self).await
    }

    /// The host's routes as a tower service, to mount in another server.
    ///
    /// That needs an authenticator, since the host cannot know who reaches that server. Run the
    /// server with [`run_beside`](Self::run_beside), so that `shutdown_timeout` applies.
    pub fn service(&self) -> Result<HostService, StartupFailure> {
        self.require_http()?;
        if !self.authenticates() {
            let diagnostic = Diagnostic::new(
                "being mounted in another server needs an authenticator",
            )
            .help("add one with `.authenticator(…)`, or add the identity module and configure it");
            return Err(HostStartupError::authentication_required(diagnostic).into());
        }
        self.side_listeners.open()?;
        self.own_url.set_direct(String::new());
        Ok(HostService(self.router.clone()))
    }

    fn require_http(&self) -> Result<(), StartupFailure> {
        if self.router.settings().serves_http {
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
    async fn wind_down(
        mut self,
        impatience: impl Future<Output = ()>,
        flush: impl AsyncFnOnce(CancellationToken),
    ) {
        self.router.begin_draining();
        let drain = Drain { overdue: CancellationToken::new() };
        let deadline = async {
            let _ = tokio::time::timeout(self.router.settings().shutdown_timeout, impatience).await;
            drain.overdue.cancel();
            pending().await
        };
        let drained = async {
            for module in self.modules.iter_mut().rev() {
                module.drain(&drain).await;
            }
            flush(drain.overdue.clone()).await;
        };
        tokio::select! {
            () = drained => {}
            () = deadline => {}
        }
        self.router.refusals().close().await;
        self.audit.settle().await;
        for module in self.modules.iter_mut().rev() {
            module.stop(&Stop(PhantomData)).await;
        }
        logging::flush().await;
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.modules.iter().map(|module| module.name())).finish()
    }
}
