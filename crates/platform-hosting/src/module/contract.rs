use async_trait::async_trait;
use platform_permissions::BoxError;

use super::{Declare, Drain, Prepare, Start, Stop};

/// A part of a product that the host takes through startup and shutdown.
///
/// Every module finishes a phase before any begins the next, and each phase's context offers only
/// what is allowed in it. All methods but `name` do nothing by default.
///
/// A module goes through each phase once. At a reload, its [successor](Self::successor) does.
///
/// ```
/// use platform_hosting::{BoxError, Declare, Module, Start};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// #[serde(deny_unknown_fields)]
/// struct NotesOptions {
///     folder: Option<String>,
/// }
///
/// struct Notes(std::path::PathBuf);
///
/// impl Module for Notes {
///     fn name(&self) -> &str {
///         "notes"
///     }
///
///     fn declare(&mut self, declare: &mut Declare<'_>) {
///         declare.permission("notes.write", "Save notes");
///         if let Some(section) = declare.section::<NotesOptions>("notes") {
///             self.0 = section.path(section.folder.as_deref().unwrap_or("notes"));
///         }
///     }
///
///     async fn start(&mut self, _: &mut Start<'_>) -> Result<(), BoxError> {
///         Ok(std::fs::create_dir_all(&self.0)?)
///     }
/// }
/// ```
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Module: Send + 'static {
    /// What messages call this module.
    fn name(&self) -> &str;

    /// The module that takes this one's place at a reload. It declares, prepares and starts while this
    /// one still serves, and may share with it whatever must outlive a change. If the reload succeeds,
    /// this one is drained and stopped after its last request. If not, the successor is.
    ///
    /// With `None`, which is the default, this module lasts as long as the process. What it declared
    /// stands in every generation, and a change to a section that it claimed needs a restart.
    ///
    /// The host also asks before the first phase, and the answer must always be of the same kind.
    fn successor(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// Claims a configuration section, and contributes to the registries before they freeze.
    fn declare(&mut self, declare: &mut Declare<'_>) {}

    /// Runs checks. It must need no secret, database or network, and write nothing.
    fn prepare(&mut self, prepare: &mut Prepare<'_>) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Opens what the module needs. After an error, the modules started before it are stopped.
    fn start(
        &mut self,
        start: &mut Start<'_>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }

    /// Takes no new work and waits for running work. Every module is still up.
    fn drain(&mut self, drain: &Drain) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Closes what `start` opened. Modules stop in the reverse of the order they started in.
    fn stop(&mut self, stop: &Stop) -> impl Future<Output = ()> + Send {
        async {}
    }
}

#[async_trait]
pub(crate) trait DynModule: Send {
    fn successor(&self) -> Option<Box<dyn DynModule>>;
    fn name(&self) -> &str;
    fn declare(&mut self, declare: &mut Declare<'_>);
    async fn prepare(&mut self, prepare: &mut Prepare<'_>);
    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError>;
    async fn drain(&mut self, drain: &Drain);
    async fn stop(&mut self, stop: &Stop);
}

#[async_trait]
impl<M: Module> DynModule for M {
    fn successor(&self) -> Option<Box<dyn DynModule>> {
        Some(Box::new(Module::successor(self)?))
    }

    fn name(&self) -> &str {
        Module::name(self)
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        Module::declare(self, declare);
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        Module::prepare(self, prepare).await;
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        Module::start(self, start).await
    }

    async fn drain(&mut self, drain: &Drain) {
        Module::drain(self, drain).await;
    }

    async fn stop(&mut self, stop: &Stop) {
        Module::stop(self, stop).await;
    }
}
