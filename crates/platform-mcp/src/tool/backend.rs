use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use platform_hosting::{BoxError, diagnostics::causes};

use crate::ToolName;

/// Something that tools need to have running, such as a database or another server.
///
/// It starts with the host if a tool that [has it](crate::ToolBuilder::backend) is exposed, and
/// otherwise never. `check` starts none. All of a host's start at the same time.
///
/// ```
/// use platform_hosting::BoxError;
/// use platform_mcp::{Backend, BackendStart};
///
/// struct Outbox(std::path::PathBuf);
///
/// impl Backend for Outbox {
///     async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
///         Ok(std::fs::create_dir_all(&self.0)?)
///     }
/// }
/// ```
pub trait Backend: Send + Sync + 'static {
    /// Opens it. An error stops startup. For something that is only down, succeed, and have its
    /// tools answer [`unavailable`](crate::ToolError::unavailable).
    fn start(&self, start: &BackendStart) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Closes it, once no call runs. It is also called after a start that failed.
    fn stop(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What a [`Backend`] is started for.
#[derive(Debug)]
pub struct BackendStart {
    tools: Vec<ToolName>,
}

impl BackendStart {
    /// The exposed tools that have it. There is at least one.
    pub fn tools(&self) -> impl Iterator<Item = &ToolName> {
        self.tools.iter()
    }
}

#[async_trait]
pub(crate) trait DynBackend: Send + Sync {
    async fn start(&self, start: &BackendStart) -> Result<(), BoxError>;
    async fn stop(&self);
}

#[async_trait]
impl<B: Backend> DynBackend for B {
    async fn start(&self, start: &BackendStart) -> Result<(), BoxError> {
        Backend::start(self, start).await
    }

    async fn stop(&self) {
        Backend::stop(self).await
    }
}

impl std::fmt::Debug for dyn DynBackend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Backend")
    }
}

/// Those of one host, each once.
#[derive(Default)]
pub(crate) struct Backends(Vec<(Arc<dyn DynBackend>, BackendStart)>);

impl Backends {
    pub(crate) fn add(&mut self, backend: &Arc<dyn DynBackend>, tool: &ToolName) {
        match self.0.iter_mut().find(|(known, _)| Arc::ptr_eq(known, backend)) {
            Some((_, start)) => start.tools.push(tool.clone()),
            None => self.0.push((backend.clone(), BackendStart { tools: vec![tool.clone()] })),
        }
    }

    /// The error has every failure. All are then stopped again.
    pub(crate) async fn start(&self) -> Result<(), BoxError> {
        let started = join_all(self.0.iter().map(|(backend, start)| backend.start(start))).await;
        let failures = started.into_iter().filter_map(Result::err);
        let failures = Vec::from_iter(failures.map(|failure| causes(&*failure)));
        if failures.is_empty() {
            return Ok(());
        }
        self.stop().await;
        Err(failures.join("; ").into())
    }

    pub(crate) async fn stop(&self) {
        join_all(self.0.iter().map(|(backend, _)| backend.stop())).await;
    }
}
