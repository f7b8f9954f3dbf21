//! Starts and stops backends. One that several generations have runs until the last of them stops.

use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use parking_lot::Mutex;
use platform_hosting::{BoxError, Prepare, diagnostics::causes};

use super::{BackendStart, DynBackend};
use crate::ToolName;

/// Those of one generation, each once.
#[derive(Default)]
pub(crate) struct Backends {
    own: Vec<Use>,
    /// Those of every generation that still has any.
    of_process: Arc<Mutex<Vec<Weak<Shared>>>>,
}

struct Shared {
    backend: Arc<dyn DynBackend>,
    /// How many generations it runs for. It is locked while the backend starts or stops.
    users: tokio::sync::Mutex<usize>,
}

struct Use {
    shared: Arc<Shared>,
    start: BackendStart,
    is_counted: bool,
}

impl Backends {
    /// None yet, for the next generation.
    pub(crate) fn successor(&self) -> Self {
        Self { own: Vec::new(), of_process: self.of_process.clone() }
    }

    pub(crate) fn add(&mut self, backend: &Arc<dyn DynBackend>, tool: &ToolName) {
        if let Some(known) =
            self.own.iter_mut().find(|own| Arc::ptr_eq(&own.shared.backend, backend))
        {
            return known.start.tools.push(tool.clone());
        }
        let start = BackendStart { tools: vec![tool.clone()] };
        self.own.push(Use { shared: self.shared(backend), start, is_counted: false });
    }

    fn shared(&self, backend: &Arc<dyn DynBackend>) -> Arc<Shared> {
        let mut all = self.of_process.lock();
        all.retain(|shared| shared.strong_count() > 0);
        let mut known = all.iter().filter_map(Weak::upgrade);
        if let Some(shared) = known.find(|shared| Arc::ptr_eq(&shared.backend, backend)) {
            return shared;
        }
        let shared = Arc::new(Shared { backend: backend.clone(), users: 0.into() });
        all.push(Arc::downgrade(&shared));
        shared
    }

    pub(crate) fn check(&self, prepare: &mut Prepare<'_>) {
        for own in &self.own {
            own.shared.backend.check(prepare);
        }
    }

    /// The error has every failure. Those that run for no other generation are then stopped again.
    pub(crate) async fn start(&mut self) -> Result<(), BoxError> {
        let started = join_all(self.own.iter_mut().map(Use::begin)).await;
        let failures = started.into_iter().filter_map(Result::err);
        let failures = Vec::from_iter(failures.map(|failure| causes(&*failure)));
        if failures.is_empty() {
            return Ok(());
        }
        self.stop().await;
        Err(failures.join("; ").into())
    }

    pub(crate) async fn stop(&mut self) {
        join_all(self.own.drain(..).map(Use::end)).await;
    }
}

impl Use {
    async fn begin(&mut self) -> Result<(), BoxError> {
        let Shared { backend, users } = &*self.shared;
        let mut users = users.lock().await;
        *users += 1;
        self.is_counted = true;
        if *users == 1 {
            backend.start(&self.start).await
        } else {
            backend.reload(&self.start).await
        }
    }

    async fn end(self) {
        if !self.is_counted {
            return;
        }
        let mut users = self.shared.users.lock().await;
        *users -= 1;
        if *users == 0 {
            self.shared.backend.stop().await;
        }
    }
}
