use std::{io, net::SocketAddr, pin::pin, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    time::sleep,
};

use super::{
    Host, SHUTTING_DOWN, Signals,
    connections::{Connections, Site},
    descriptors,
};
use crate::{HostStartupError, StartupFailure, diagnostics::Diagnostic};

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
        let wanted = host.router.settings().listen;
        let bound = listen(wanted).map_err(|error| {
            let diagnostic = Diagnostic::new(format!("cannot listen on {wanted}: {error}"))
                .help("choose another address with `[host] listen` or `--listen`");
            HostStartupError::start_failed(diagnostic).into()
        });
        match bound.and_then(|bound| host.side_listeners.open().map(|()| bound)) {
            Ok((address, listener)) => {
                host.own_url.set_direct(format!("http://{address}"));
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
        self.host.own_url.get()
    }

    /// Serves until SIGTERM or Ctrl-C, then shuts down. A second signal cuts the drain short.
    pub async fn serve(self) {
        self.serve_until(std::future::pending()).await;
    }

    /// Like [`serve`](Self::serve), but also shuts down when `stop` completes.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Self { host, listener, mut signals, max_connections, .. } = self;
        let mut connections = Connections::new(host.router.clone(), max_connections);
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

/// The next connection, once there is room for it.
pub(super) async fn accept(
    listener: &TcpListener,
    connections: &mut Connections<impl Site>,
) -> TcpStream {
    loop {
        connections.make_room().await;
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => {
                // Usually out of descriptors: let some calls end before trying again.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

impl std::fmt::Debug for ListeningHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListeningHost").field("address", &self.address).finish_non_exhaustive()
    }
}

pub(super) fn listen(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // The standard backlog of 128 turns a burst of callers into one-second retransmissions.
    Ok((socket.local_addr()?, socket.listen(4096)?))
}
