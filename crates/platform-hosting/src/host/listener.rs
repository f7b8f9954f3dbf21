use std::{convert::Infallible, io, net::SocketAddr, pin::pin, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Host, SHUTTING_DOWN, Signals};
use crate::{HostStartupError, StartupFailure, diagnostics::Diagnostic, web::Body};

/// How long a connection may take over a request's head, or sit idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the answers of drained calls get to leave.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// A host whose address is bound. Connections wait until it serves.
#[must_use]
pub struct ListeningHost {
    host: Host,
    listener: TcpListener,
    address: SocketAddr,
    signals: Signals,
}

impl ListeningHost {
    pub(super) async fn bind(host: Host) -> Result<Self, StartupFailure> {
        let wanted = host.router.settings().listen;
        match listen(wanted) {
            Ok((address, listener)) => {
                Ok(Self { host, listener, address, signals: Signals::listen() })
            }
            Err(error) => {
                host.shutdown().await;
                let diagnostic = Diagnostic::new(format!("cannot listen on {wanted}: {error}"))
                    .help("choose another address with `[host] listen` or `--listen`");
                Err(HostStartupError::StartFailed { diagnostic }.into())
            }
        }
    }

    /// The bound address, with the port that was chosen if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL that clients should use: `public_url`, or else the bound address.
    pub fn url(&self) -> String {
        let public = self.host.router.settings().public_url.clone();
        public.unwrap_or_else(|| format!("http://{}", self.address))
    }

    /// Serves until SIGTERM or Ctrl-C, then shuts down. A second signal cuts the drain short.
    pub async fn serve(self) {
        self.serve_until(std::future::pending()).await;
    }

    /// Like [`serve`](Self::serve), but also shuts down when `stop` completes.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Self { host, listener, mut signals, .. } = self;
        let (graceful, mut connections, mut stop) =
            (GracefulShutdown::new(), JoinSet::new(), pin!(stop));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(128 << 10);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = signals.next() => break,
                () = &mut stop => break,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    // Usually out of descriptors: let some connections end before trying again.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            // Without it, a streamed reply waits some 40 ms for a delayed acknowledgement.
            let _ = stream.set_nodelay(true);
            let router = host.router.clone();
            let service = service_fn(move |request: http::Request<hyper::body::Incoming>| {
                let router = router.clone();
                async move { Ok::<_, Infallible>(router.handle(request.map(Body::new)).await) }
            });
            connections.spawn(graceful.watch(http.serve_connection(TokioIo::new(stream), service)));
        }
        drop(listener);
        tracing::info!("{SHUTTING_DOWN}");
        let closed = tokio::spawn(graceful.shutdown());
        let flush = async {
            let _ = timeout(FLUSH_TIMEOUT, closed).await;
            connections.shutdown().await;
        };
        host.wind_down(signals.next(), flush).await;
    }
}

impl std::fmt::Debug for ListeningHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListeningHost").field("address", &self.address).finish_non_exhaustive()
    }
}

fn listen(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // The standard backlog of 128 turns a burst of callers into one-second retransmissions.
    Ok((socket.local_addr()?, socket.listen(4096)?))
}
