//! The open connections of a listener: bounded in number, and in how long they may stall.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    net::TcpStream,
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;

use super::FLUSH_TIMEOUT;
use crate::web::{Body, router::Router};

/// How long a connection may take over a request's head, or sit idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may take no byte of its answer.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has only just been opened, or answered, is about to be used.
const IDLE_AFTER: Duration = Duration::from_millis(250);

/// What answers the requests of a listener.
pub(super) trait Site: Send + Sync + 'static {
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send;
}

impl Site for Router {
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send {
        self.handle(request)
    }
}

pub(super) struct Connections<S> {
    site: Arc<S>,
    http: http1::Builder,
    graceful: GracefulShutdown,
    tasks: JoinSet<()>,
    open: HashMap<Id, Open>,
    limit: usize,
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
        Self { site, http, graceful, tasks: JoinSet::new(), open: HashMap::new(), limit }
    }

    /// Returns once another connection may be served. Idle ones are closed to that end, so that
    /// whoever opens many cannot keep other callers waiting.
    pub(super) async fn make_room(&mut self) {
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

    pub(super) fn serve(&mut self, stream: TcpStream) {
        // Without it, a streamed reply waits some 40 ms for a delayed acknowledgement.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(STALL_TIMEOUT));

        let activity = Activity(Arc::new(Mutex::new(Some(Instant::now()))));
        let site = self.site.clone();
        let watched = activity.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let site = site.clone();
            let busy = watched.begin();
            async move {
                let response = site.answer(request.map(Body::new)).await;
                Ok::<_, Infallible>(response.map(|body| busy.until_sent(body)))
            }
        });
        let connection = self.http.serve_connection(TokioIo::new(Box::pin(stream)), service);
        let connection = self.graceful.watch(connection);
        let task = self.tasks.spawn(async { drop(connection.await) });
        self.open.insert(task.id(), Open { task, activity });
    }

    /// From now on each connection ends after its answer. The future gives them a last moment.
    pub(super) fn close(mut self) -> impl Future<Output = ()> {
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
