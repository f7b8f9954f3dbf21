//! A task that goes on across reloads, for as long as any generation has it.

use std::{pin::Pin, sync::Arc};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Clones share it, and it ends with the last of them.
#[derive(Clone)]
pub(crate) struct Background(Arc<Mutex<State>>);

struct State {
    waiting: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    _running: Option<AbortOnDropHandle<()>>,
}

impl Background {
    /// Nothing runs yet.
    pub(crate) fn new(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State { waiting: Some(Box::pin(work)), _running: None })))
    }

    /// It does nothing the second time.
    pub(crate) fn start(&self) {
        let mut state = self.0.lock();
        if let Some(work) = state.waiting.take() {
            state._running = Some(AbortOnDropHandle::new(tokio::spawn(work)));
        }
    }
}
