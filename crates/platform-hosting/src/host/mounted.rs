//! Shutdown of a host that is mounted in a product's own server.

use std::{
    future::pending,
    pin::{Pin, pin},
    task::{Context, Poll},
};

use futures_util::future::maybe_done;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::{Host, connections::FLUSH_TIMEOUT, signals::Signals, started::SHUTTING_DOWN};

/// Completes when the server given to [`Host::run_beside`] should take no more connections.
#[derive(Debug)]
#[must_use]
pub struct Stopping(Pin<Box<WaitForCancellationFutureOwned>>);

impl Future for Stopping {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}

impl Host {
    /// Runs the server in which this host is mounted, until it ends or SIGTERM or Ctrl-C comes. SIGHUP reloads.
    ///
    /// At the signal, [`Stopping`] completes, and the server and the host drain together. After
    /// `shutdown_timeout`, or a second signal, running calls are cancelled and the server has three
    /// seconds more. `None` means that it had not ended by then.
    ///
    /// In axum: `host.run_beside(|stopping| axum::serve(listener, app).with_graceful_shutdown(stopping))`.
    pub async fn run_beside<S: IntoFuture>(
        self,
        server: impl FnOnce(Stopping) -> S,
    ) -> Option<S::Output> {
        let host = self.reload_on_hangup();
        let mut signals = Signals::listen();
        let stopping = CancellationToken::new();
        let server = server(Stopping(Box::pin(stopping.clone().cancelled_owned())));
        let mut server = pin!(maybe_done(server.into_future()));
        tokio::select! {
            () = &mut server => {}
            () = signals.next() => tracing::info!("{SHUTTING_DOWN}"),
        }
        stopping.cancel();

        let ended = CancellationToken::new();
        let keep_serving = async {
            server.as_mut().await;
            ended.cancel();
            pending().await
        };
        let flush = async |overdue: CancellationToken| {
            let last_moment = async {
                overdue.cancelled().await;
                tokio::time::sleep(FLUSH_TIMEOUT).await;
            };
            ended.run_until_cancelled(last_moment).await;
        };
        tokio::select! {
            () = keep_serving => {}
            () = host.wind_down(signals.next(), flush) => {}
        }
        server.take_output()
    }
}
