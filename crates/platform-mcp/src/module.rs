use std::sync::Arc;

use platform_hosting::{BoxError, Declare, Drain, Module, Prepare, Section, Start, StateKey, Stop};

use crate::{
    McpHandle, McpOptions, Review, ToolProducer,
    catalogue::{Needs, checks},
    options::Limits,
    pipeline::Pipeline,
    policy::{Gate, rules},
    protocol::{HttpEndpoint, Intake, Introduction, Server},
    review::lock,
    tool::{Backends, DynProducer},
};

/// The module that checks its producers' tools and serves the exposed ones at `/mcp`.
#[must_use]
pub struct McpModule {
    producers: Vec<Box<dyn DynProducer>>,
    introduction: Introduction,
    checks_lock: bool,
    configured: Option<(Section<McpOptions>, Limits)>,
    state_key: Option<StateKey>,
    backends: Backends,
    /// The only tools whose backends start.
    backed: Option<Vec<String>>,
    handle: McpHandle,
}

impl McpModule {
    /// A module with no tools.
    pub fn new() -> Self {
        Self {
            producers: Vec::new(),
            introduction: Introduction {
                name: "platform".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
            },
            checks_lock: true,
            configured: None,
            state_key: None,
            backends: Backends::default(),
            backed: None,
            handle: McpHandle(Arc::default()),
        }
    }

    /// Adds a source of tools. Order makes no difference.
    pub fn producer(mut self, producer: impl ToolProducer) -> Self {
        self.producers.push(Box::new(producer));
        self
    }

    /// The name and version that clients are told.
    pub fn server_info(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        let introduction = Introduction { name: name.into(), version: version.into() };
        Self { introduction, ..self }
    }

    /// Skips the comparison with the lock file, in order to write a new one. If there is
    /// one, such a module can be prepared but refuses to start.
    pub fn relocking(self) -> Self {
        Self { checks_lock: false, ..self }
    }

    /// Starts the [backends](crate::Backend) of these tools alone, by [qualified name](crate::ToolKind), for a program
    /// that calls no other. Only their variables must be set.
    pub fn only_backends_of(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { backed: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// The way to read the catalogue, call tools in process and serve stdio.
    pub fn handle(&self) -> McpHandle {
        self.handle.clone()
    }

    fn ask_for_needs(&mut self, all: &[Needs], gate: &Gate, prepare: &mut Prepare<'_>) {
        for Needs { tool, backends, settings } in all {
            let name = tool.qualified_name();
            let is_left_out =
                self.backed.as_ref().is_some_and(|only| only.iter().all(|one| one != name));
            let Some(entry) = gate.catalogue.named(name).filter(|_| !is_left_out) else { continue };
            for backend in backends {
                self.backends.add(backend, tool.name());
            }
            for at in settings {
                prepare.need_variables(at.clone());
            }
            if gate.rules.may_hold(entry) {
                prepare.will_give_links();
            }
            prepare.need_time_to_drain(gate.longest_call_of(entry));
        }
    }
}

impl Default for McpModule {
    fn default() -> Self {
        Self::new()
    }
}

impl Module for McpModule {
    fn name(&self) -> &str {
        "mcp"
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        self.configured = declare.section("mcp").map(|section| {
            let limits = Limits::read(&section, declare);
            (section, limits)
        });
        for producer in &mut self.producers {
            producer.declare(declare);
        }
        let shared = self.handle.0.clone();
        declare.protected_route("/mcp", move |caller, request| {
            let shared = shared.clone();
            async move {
                let endpoint = shared.endpoint.get().expect("only a started host serves routes");
                endpoint.answer(caller, request).await
            }
        });
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        let producers = std::mem::take(&mut self.producers);
        let built = checks::build(producers, self.configured.as_ref(), prepare).await;
        let rules = rules::compile(&built, prepare);
        // A section that cannot be read is a fault.
        let Some((options, limits)) = self.configured.clone() else { return };
        let review = Review {
            gate: Arc::new(Gate::new(built.catalogue.clone(), rules, limits, prepare)),
            instructions: options.instructions.as_deref().map(Arc::from),
            known_callers: prepare.known_callers().into(),
        };
        if self.checks_lock {
            lock::check(&options, &review, built.is_whole, prepare);
        }
        self.ask_for_needs(&built.needs, &review.gate, prepare);
        self.state_key = Some(prepare.state_key().clone());
        let shared = self.handle.0.clone();
        prepare.on_success(move || {
            shared.review.get_or_init(|| review);
            shared.unexposed.get_or_init(|| built.unexposed);
            shared.catalogue.store(Arc::new(built.catalogue));
        });
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let (options, limits) = self.configured.take().ok_or("it was not prepared")?;
        if !self.checks_lock && lock::in_force(&options).is_some() {
            return Err("the lock file was not compared; remove `.relocking()`".into());
        }
        let review = self.handle.review().ok_or("it was not prepared")?;
        let state_key = self.state_key.take().ok_or("it was not prepared")?;
        self.backends.start().await?;
        let policy = lock::digest(&review);
        let server = Arc::new(Server {
            pipeline: Arc::new(Pipeline::new(review.gate, policy.into(), state_key, start)),
            intake: Intake::new(limits),
            introduction: self.introduction.clone(),
            instructions: options.instructions.clone(),
        });
        self.handle.0.endpoint.get_or_init(|| HttpEndpoint::new(server.clone()));
        self.handle.0.server.get_or_init(|| server);
        Ok(())
    }

    async fn drain(&mut self, drain: &Drain) {
        if let Some(server) = self.handle.0.server.get() {
            server.pipeline.drain(drain.overdue()).await;
        }
    }

    async fn stop(&mut self, _: &Stop) {
        self.backends.stop().await;
    }
}

impl std::fmt::Debug for McpModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.producers.iter().map(|producer| producer.name())).finish()
    }
}
