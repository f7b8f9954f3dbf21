use futures_util::future::BoxFuture;
use platform_hosting::{BoxError, Declare};

use crate::{Tool, ToolProducerName};

/// A source of tools. It is the only way to register one, and no producer is privileged.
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
}

impl ToolRegistration {
    /// Registers a tool. It is checked whether or not configuration exposes it.
    pub fn register(&mut self, tool: Tool) {
        self.tools.push(tool);
    }
}

/// The producer for tools that are written in code.
#[derive(Debug)]
#[must_use]
pub struct ToolTable {
    name: ToolProducerName,
    tools: Vec<Tool>,
}

impl ToolTable {
    /// An empty table.
    pub fn new(name: impl Into<ToolProducerName>) -> Self {
        Self { name: name.into(), tools: Vec::new() }
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }
}

impl ToolProducer for ToolTable {
    fn name(&self) -> ToolProducerName {
        self.name.clone()
    }

    async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
        self.tools.into_iter().for_each(|tool| registration.register(tool));
        Ok(())
    }
}

pub(crate) trait DynProducer: Send {
    fn name(&self) -> ToolProducerName;
    fn declare(&mut self, declare: &mut Declare<'_>);
    fn produce(self: Box<Self>) -> BoxFuture<'static, (Vec<Tool>, Result<(), BoxError>)>;
}

impl<P: ToolProducer> DynProducer for P {
    fn name(&self) -> ToolProducerName {
        ToolProducer::name(self)
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        ToolProducer::declare(self, declare);
    }

    fn produce(self: Box<Self>) -> BoxFuture<'static, (Vec<Tool>, Result<(), BoxError>)> {
        Box::pin(async move {
            let mut registration = ToolRegistration { tools: Vec::new() };
            let result = ToolProducer::produce(*self, &mut registration).await;
            (registration.tools, result)
        })
    }
}
