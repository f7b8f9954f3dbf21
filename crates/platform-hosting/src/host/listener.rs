use std::{net::SocketAddr, pin::pin};

use tokio::net::TcpListener;

use super::{
    Host,
    connections::{Connections, accept, listen},
    descriptors,
    signals::Signals,
    started::SHUTTING_DOWN,
};
use crate::{HostStartupError, StartupFailure, diagnostics::Diagnostic, own_url::OwnUrl};

/// A host whose address is bound. Connections wait until it serves.
#[must_use]
pub struct ListeningHost {
    host: Host,
    listener: TcpListener,
    address: SocketAddr,
    signals: Signals,
    max_connections: usize,
}

impl ListeningHost {
    pub(super) async fn bind(host: Host) -> Result<Self, StartupFailure> {
        let router = host.process.router.load_full();
        let wanted = router.settings().listen;
        let bound = listen(wanted).map_err(|error| {
            let diagnostic = Diagnostic::new(format!("cannot listen on {wanted}: {error}"))
                .help("choose another address with `[host] listen` or `--listen`");
            HostStartupError::start_failed(diagnostic).into()
        });
        match bound.and_then(|bound| host.side_listeners.open().map(|()| bound)) {
            Ok((address, listener)) => {
                host.process
                    .services
                    .address
                    .set(format!("{}://{address}", router.settings().scheme()));
                let host = host.reload_on_hangup();
                let max_connections = descriptors::for_connections(descriptors::raise_limit());
                Ok(Self { host, listener, address, signals: Signals::listen(), max_connections })
            }
            Err(failure) => {
                host.shutdown().await;
                Err(failure)
            }
        }
    }

    /// The bound address, with the port that was chosen if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL that clients should use: `public_url`, or else the bound address.
    pub fn url(&self) -> String {
        let process = &self.host.process;
        OwnUrl::of(process.router.load().settings(), &process.services.address).get()
    }

    /// Serves until SIGTERM or Ctrl-C, then shuts down. A second signal cuts the drain short.
    pub async fn serve(self) {
        self.serve_until(std::future::pending()).await;
    }

    /// Like [`serve`](Self::serve), but also shuts down when `stop` completes.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Self { host, listener, mut signals, max_connections, .. } = self;
        let mut connections = Connections::new(host.process.router.clone(), max_connections);
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                stream = accept(&listener, &mut connections) => connections.serve(stream),
                () = signals.next() => break,
                () = &mut stop => break,
            }
        }
        drop(listener);
        tracing::info!("{SHUTTING_DOWN}");
        let closed = connections.close();
        host.wind_down(signals.next(), async |_| closed.await).await;
    }
}

impl std::fmt::Debug for ListeningHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListeningHost").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Host {
    /// Listens on the configured address until SIGTERM or Ctrl-C, then shuts down.
    pub async fn serve(self) -> Result<(), StartupFailure> {
        self.bind().await?.serve().await;
        Ok(())
    }

    /// Binds the configured address. If that fails, the modules are stopped.
    ///
    /// From here on the host, and no longer the operating system, answers SIGTERM, SIGHUP and Ctrl-C.
    /// The process's soft limit on open files is raised, and part of it is kept back from
    /// connections, for calls.
    pub async fn bind(self) -> Result<ListeningHost, StartupFailure> {
        if let Err(failure) = self.require_http() {
            self.shutdown().await;
            return Err(failure);
        }
        ListeningHost::bind(self).await
    }
}
