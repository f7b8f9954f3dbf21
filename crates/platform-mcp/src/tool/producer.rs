use std::error::Error;

use async_trait::async_trait;
use platform_hosting::{BoxError, Declare};

use crate::{Tool, ToolError, ToolProducerName, tool::Explanations};

/// A source of tools, resources and prompts. It is the only way to register one, and no producer is privileged.
///
/// A producer runs once, while the host prepares. `check` runs it too, so it must need no secret,
/// database or network. An error, a panic or 30 seconds without an answer fails startup.
///
/// ```
/// use platform_hosting::{BoxError, Declare};
/// use platform_mcp::{NoArguments, Tool, ToolCall, ToolProducer, ToolProducerName, ToolRegistration};
///
/// struct Reports(Vec<&'static str>);
///
/// impl ToolProducer for Reports {
///     fn name(&self) -> ToolProducerName {
///         "reports".into()
///     }
///
///     fn declare(&mut self, declare: &mut Declare<'_>) {
///         declare.permission("reports.read", "Read reports");
///     }
///
///     async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
///         for report in self.0 {
///             registration.register(
///                 Tool::builder(format!("read_{report}"), format!("Read the {report} report"))
///                     .permission("reports.read")
///                     .handler(move |_: ToolCall, _: NoArguments| async move {
///                         Ok(std::fs::read_to_string(format!("reports/{report}.txt"))?)
///                     }),
///             );
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait ToolProducer: Send + Sized + 'static {
    /// What messages call this producer.
    fn name(&self) -> ToolProducerName;

    /// The producer that runs in this one's place for the catalogue of a reload.
    ///
    /// With `None`, which is the default, this one runs only at startup. Every later catalogue is then
    /// chosen from the same tools, and a change to a section that it claimed needs a restart.
    ///
    /// It is asked more than once, and the answer must always be of the same kind.
    fn successor(&self) -> Option<Self> {
        None
    }

    /// Declares permissions, or claims a configuration section, as any module may.
    fn declare(&mut self, declare: &mut Declare<'_>) {
        let _ = declare;
    }

    /// Registers the tools.
    fn produce(
        self,
        registration: &mut ToolRegistration,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// Where a producer puts its tools. It exists only while that producer runs.
#[derive(Debug)]
pub struct ToolRegistration {
    tools: Vec<Tool>,
    explanations: Explanations,
}

impl ToolRegistration {
    /// Registers a tool, a resource or a prompt. It is checked whether or not configuration exposes it.
    pub fn register(&mut self, tool: Tool) {
        self.tools.push(tool);
    }

    /// As [`ToolTable::explain`], for all that this producer registers, before or after.
    pub fn explain<E: Error + 'static>(
        &mut self,
        explain: impl Fn(&E) -> Option<ToolError> + Send + Sync + 'static,
    ) {
        self.explanations.add(explain);
    }
}

/// The producer for tools that are written in code.
#[derive(Debug)]
#[must_use]
pub struct ToolTable {
    name: ToolProducerName,
    tools: Vec<Tool>,
    explanations: Explanations,
}

impl ToolTable {
    /// An empty table.
    pub fn new(name: impl Into<ToolProducerName>) -> Self {
        Self { name: name.into(), tools: Vec::new(), explanations: Explanations::default() }
    }

    /// Adds a tool, a [resource](Tool::resource) or a [prompt](Tool::prompt).
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Says what the model sees when a handler of this table, or its `authorize`, passes an `E` on
    /// with `?`. The `E` may also be a cause of that error. With `None`, the error stays internal.
    /// The error itself is logged only if it stays so, or becomes [`ToolError::unavailable`].
    ///
    /// Two wrappers hide the `E` in them: a variant with `#[error(transparent)]`, and an `anyhow::Error`
    /// with no context. Explain the outer enum, or add a context.
    ///
    /// ```
    /// use platform_mcp::{ToolError, ToolTable};
    ///
    /// #[derive(Debug, thiserror::Error)]
    /// enum DeskError {
    ///     #[error("no ticket {0}")]
    ///     NoTicket(u32),
    ///     #[error("the database failed")]
    ///     Database(#[from] std::io::Error),
    /// }
    ///
    /// let tools = ToolTable::new("desk").explain(|error: &DeskError| match error {
    ///     DeskError::NoTicket(_) => Some(ToolError::not_found(error.to_string())),
    ///     DeskError::Database(_) => None,
    /// });
    /// ```
    pub fn explain<E: Error + 'static>(
        mut self,
        explain: impl Fn(&E) -> Option<ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.explanations.add(explain);
        self
    }
}

impl ToolProducer for ToolTable {
    fn name(&self) -> ToolProducerName {
        self.name.clone()
    }

    async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
        for mut tool in self.tools {
            tool.explanations.extend(&self.explanations);
            registration.register(tool);
        }
        Ok(())
    }
}

#[async_trait]
pub(crate) trait DynProducer: Send {
    fn successor(&self) -> Option<Box<dyn DynProducer>>;
    fn name(&self) -> ToolProducerName;
    fn declare(&mut self, declare: &mut Declare<'_>);
    async fn produce(self: Box<Self>) -> (Vec<Tool>, Result<(), BoxError>);
}

#[async_trait]
impl<P: ToolProducer> DynProducer for P {
    fn successor(&self) -> Option<Box<dyn DynProducer>> {
        Some(Box::new(ToolProducer::successor(self)?))
    }

    fn name(&self) -> ToolProducerName {
        ToolProducer::name(self)
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        ToolProducer::declare(self, declare);
    }

    async fn produce(self: Box<Self>) -> (Vec<Tool>, Result<(), BoxError>) {
        let mut registration =
            ToolRegistration { tools: Vec::new(), explanations: Explanations::default() };
        let result = ToolProducer::produce(*self, &mut registration).await;
        for tool in &mut registration.tools {
            tool.explanations.extend(&registration.explanations);
        }
        (registration.tools, result)
    }
}
