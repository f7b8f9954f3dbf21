use async_trait::async_trait;
use platform_hosting::{BoxError, Prepare};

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
    /// Reports what would keep it from working, once for each generation in which an exposed tool has
    /// it. `check` runs this too, so it opens nothing.
    fn check(&self, prepare: &mut Prepare<'_>) {
        let _ = prepare;
    }

    /// Opens it. An error stops startup. For something that is only down, succeed, and have its
    /// tools answer [`unavailable`](crate::ToolError::unavailable).
    fn start(&self, start: &BackendStart) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Called in place of `start` at a reload, if it is running and an exposed tool still has it. An
    /// error refuses the reload.
    fn reload(&self, start: &BackendStart) -> impl Future<Output = Result<(), BoxError>> + Send {
        let _ = start;
        async { Ok(()) }
    }

    /// Closes it, once no call runs and no exposed tool has it. A later reload may start it again. It is also called after a start that failed.
    fn stop(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What a [`Backend`] is started for.
#[derive(Debug)]
pub struct BackendStart {
    pub(super) tools: Vec<ToolName>,
}

impl BackendStart {
    /// The exposed tools that have it. There is at least one.
    pub fn tools(&self) -> impl Iterator<Item = &ToolName> {
        self.tools.iter()
    }
}

#[async_trait]
pub(crate) trait DynBackend: Send + Sync {
    fn check(&self, prepare: &mut Prepare<'_>);
    async fn reload(&self, start: &BackendStart) -> Result<(), BoxError>;
    async fn start(&self, start: &BackendStart) -> Result<(), BoxError>;
    async fn stop(&self);
}

#[async_trait]
impl<B: Backend> DynBackend for B {
    fn check(&self, prepare: &mut Prepare<'_>) {
        Backend::check(self, prepare);
    }

    async fn reload(&self, start: &BackendStart) -> Result<(), BoxError> {
        Backend::reload(self, start).await
    }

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
