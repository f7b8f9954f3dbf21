//! SIGTERM and Ctrl-C.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Listens from the moment it is made, so that no signal falls between two waits.
pub(super) struct Signals {
    #[cfg(unix)]
    streams: [Signal; 2],
}

impl Signals {
    #[cfg(unix)]
    pub(super) fn listen() -> Self {
        let listen = |kind| signal(kind).expect("SIGTERM and SIGINT can always be handled");
        Self { streams: [SignalKind::terminate(), SignalKind::interrupt()].map(listen) }
    }

    #[cfg(unix)]
    pub(super) async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.streams;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }

    #[cfg(not(unix))]
    pub(super) fn listen() -> Self {
        Self {}
    }

    #[cfg(not(unix))]
    pub(super) async fn next(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}
