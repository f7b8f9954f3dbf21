//! The open connections of a listener: bounded in number, and in how long they may stall.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutWriter;

use crate::{
    tls::Certificate,
    web::{Body, router::Router},
};

/// How long a connection may take over a request's head, or sit idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may take no byte of its answer.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has only just been opened, or answered, is about to be used.
const IDLE_AFTER: Duration = Duration::from_millis(250);

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How many TLS handshakes may be under way. For one more, the oldest is given up.
const MAX_HANDSHAKES: usize = 512;

/// What answers the requests of a listener.
pub(super) trait Site: Send + Sync + 'static {
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send;

    /// What a new connection is shown, if it is to use TLS.
    fn certificate(&self) -> Option<Certificate> {
        None
    }
}

impl Site for ArcSwap<Router> {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        self.load_full().handle(request).await
    }

    fn certificate(&self) -> Option<Certificate> {
        self.load().settings().certificate.clone()
    }
}

pub(super) struct Connections<S> {
    site: Arc<S>,
    http: Arc<http1::Builder>,
    /// Oldest first. Those that have ended are removed now and then.
    handshakes: VecDeque<Handshake>,
    graceful: GracefulShutdown,
    tasks: JoinSet<()>,
    open: HashMap<Id, Open>,
    limit: usize,
}

struct Handshake {
    since: Instant,
    task: AbortHandle,
    /// It cannot be upgraded once the handshake has ended.
    under_way: Weak<()>,
}

struct Open {
    task: AbortHandle,
    activity: Activity,
}

/// Since when a connection has had no request to answer. `None` while it has one.
#[derive(Clone)]
struct Activity(Arc<Mutex<Option<Instant>>>);

/// Marks a connection as busy until it is dropped.
struct Busy(Activity);

impl<S: Site> Connections<S> {
    pub(super) fn new(site: Arc<S>, limit: usize) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(128 << 10);
        let graceful = GracefulShutdown::new();
        Self {
            site,
            http: Arc::new(http),
            handshakes: VecDeque::new(),
            graceful,
            tasks: JoinSet::new(),
            open: HashMap::new(),
            limit,
        }
    }

    /// Returns once another connection may be served. Idle ones are closed to that end, so that
    /// whoever opens many cannot keep other callers waiting.
    pub(super) async fn make_room(&mut self) {
        self.make_room_for_a_handshake().await;
        loop {
            while let Some(ended) = self.tasks.try_join_next_with_id() {
                self.forget(ended);
            }
            if self.open.len() < self.limit {
                return;
            }
            self.close_longest_idle();
            if let Ok(Some(ended)) = timeout(IDLE_AFTER, self.tasks.join_next_with_id()).await {
                self.forget(ended);
            }
        }
    }

    async fn make_room_for_a_handshake(&mut self) {
        while self.handshakes.len() >= MAX_HANDSHAKES {
            self.handshakes.retain(|handshake| handshake.under_way.strong_count() > 0);
            let Some(oldest) =
                self.handshakes.front().filter(|_| self.handshakes.len() >= MAX_HANDSHAKES)
            else {
                return;
            };
            if oldest.since.elapsed() < IDLE_AFTER {
                sleep(IDLE_AFTER / 25).await;
                continue;
            }
            oldest.task.abort();
            self.handshakes.pop_front();
        }
    }

    /// A handshake runs on the connection's own task, so a slow one holds up no other.
    pub(super) fn serve(&mut self, stream: TcpStream) {
        // Without it, a streamed reply waits some 40 ms for a delayed acknowledgement.
        let _ = stream.set_nodelay(true);
        let activity = Activity(Arc::new(Mutex::new(Some(Instant::now()))));
        let connection = Connection {
            site: self.site.clone(),
            http: self.http.clone(),
            shutdown: self.graceful.watcher(),
            activity: activity.clone(),
        };
        let task = match self.site.certificate() {
            None => self.tasks.spawn(connection.serve(stream)),
            Some(certificate) => {
                let shaking = Arc::new(());
                let under_way = Arc::downgrade(&shaking);
                let task = self.tasks.spawn(async move {
                    let accepted = timeout(HANDSHAKE_TIMEOUT, certificate.accept(stream)).await;
                    drop(shaking);
                    match accepted.unwrap_or_else(|late| Err(late.into())) {
                        Ok(stream) => connection.serve(stream).await,
                        Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
                    }
                });
                self.handshakes.push_back(Handshake {
                    since: Instant::now(),
                    task: task.clone(),
                    under_way,
                });
                task
            }
        };
        self.open.insert(task.id(), Open { task, activity });
    }

    /// From now on each connection ends after its answer. The future gives them a last moment.
    pub(super) fn close(mut self) -> impl Future<Output = ()> {
        for handshake in self.handshakes.iter().filter(|one| one.under_way.strong_count() > 0) {
            handshake.task.abort();
        }
        let closed = tokio::spawn(self.graceful.shutdown());
        async move {
            let _ = timeout(FLUSH_TIMEOUT, closed).await;
            self.tasks.shutdown().await;
        }
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.open.remove(&id);
    }

    /// Closes up to an eighth of the connections, so that the search is seldom needed.
    fn close_longest_idle(&mut self) {
        let mut idle = Vec::new();
        for open in self.open.values() {
            if let Some(since) = *open.activity.idle_since()
                && since.elapsed() >= IDLE_AFTER
            {
                idle.push((since, &open.task));
            }
        }
        idle.sort_unstable_by_key(|(since, _)| *since);
        for (_, task) in idle.into_iter().take(self.limit.div_ceil(8)) {
            task.abort();
        }
    }
}

/// What the task of one connection needs.
struct Connection<S> {
    site: Arc<S>,
    http: Arc<http1::Builder>,
    shutdown: Watcher,
    activity: Activity,
}

impl<S: Site> Connection<S> {
    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        let Self { site, http, shutdown, activity } = self;
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(STALL_TIMEOUT));
        let service = service_fn(move |request: Request<Incoming>| {
            let site = site.clone();
            let busy = activity.begin();
            async move {
                let response = site.answer(request.map(Body::new)).await;
                Ok::<_, Infallible>(response.map(|body| busy.until_sent(body)))
            }
        });
        let _ =
            shutdown.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service)).await;
    }
}

impl Activity {
    fn idle_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock()
    }

    fn begin(&self) -> Busy {
        *self.idle_since() = None;
        Busy(self.clone())
    }
}

impl Busy {
    /// The same body, which keeps the connection busy for as long as it lives.
    fn until_sent(
        self,
        body: Body,
    ) -> impl http_body::Body<Data = bytes::Bytes, Error = crate::BoxError> {
        body.map_err(move |error| {
            let _busy = &self;
            error
        })
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        *self.0.idle_since() = Some(Instant::now());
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

pub(super) fn listen(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // The standard backlog of 128 turns a burst of callers into one-second retransmissions.
    Ok((socket.local_addr()?, socket.listen(4096)?))
}

/// How long the answers of drained calls get to leave.
pub(super) const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
