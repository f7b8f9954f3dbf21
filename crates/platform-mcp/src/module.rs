use std::sync::{Arc, Weak};

use platform_hosting::{
    BoxError, Declare, Drain, Finding, Module, Prepare, Section, Start, StateKey, Stop,
    diagnostics::Diagnostic,
};
use tokio_util::sync::CancellationToken;

use crate::{
    McpOptions, Review, ToolProducer, ToolView, UnexposedTool,
    catalogue::{
        Needs, PATH, Producers,
        checks::{self, views},
    },
    handle::{McpHandle, Published, Starting},
    options::Limits,
    pipeline::{Pipeline, Traffic},
    policy::{Gate, Validation, rules},
    protocol::{Clients, HttpEndpoint, Introduction, Server},
    review::{lock, long_lists},
    tool::Backends,
};

/// The module that checks its producers' tools and serves the exposed ones at `/mcp`.
#[must_use]
pub struct McpModule {
    producers: Producers,
    introduction: Introduction,
    checks_lock: bool,
    configured: Option<(Section<McpOptions>, Limits)>,
    prepared: Option<Prepared>,
    /// Cancelled when no call of this generation runs, and none can begin.
    released: CancellationToken,
    /// Its own, to tell whether that is the one in force.
    server: Weak<Server>,
    // The rest goes on in its successor.
    has_lock: bool,
    backends: Backends,
    validation: Validation,
    traffic: Traffic,
    clients: Option<Clients>,
    /// The only tools whose backends start.
    backed: Option<Vec<String>>,
    /// The only view that clients are served.
    only_view: Option<String>,
    handle: McpHandle,
}

struct Prepared {
    review: Review,
    unexposed: Vec<UnexposedTool>,
    state_key: StateKey,
    /// Since the generation in force.
    changes: Vec<String>,
}

impl McpModule {
    /// A module with no tools.
    pub fn new() -> Self {
        Self {
            producers: Producers::default(),
            introduction: Introduction {
                name: "platform".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
            },
            checks_lock: true,
            has_lock: false,
            configured: None,
            prepared: None,
            released: CancellationToken::new(),
            server: Weak::new(),
            validation: Validation::new(),
            traffic: Traffic::new(),
            clients: None,
            backends: Backends::default(),
            backed: None,
            only_view: None,
            handle: McpHandle(Arc::default()),
        }
    }

    /// Adds a source of tools. Order makes no difference.
    pub fn producer(mut self, producer: impl ToolProducer) -> Self {
        self.producers.add(Box::new(producer));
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

    /// Serves clients this one of `[mcp.views]` and nothing else, at `/mcp` and on standard input.
    pub fn only_view(self, name: impl Into<String>) -> Self {
        Self { only_view: Some(name.into()), ..self }
    }

    /// The way to read the catalogue, call tools in process and serve stdio.
    pub fn handle(&self) -> McpHandle {
        self.handle.clone()
    }

    /// At a reload too, so that a client is never served more because its view is gone.
    fn check_only_view(
        &self,
        review: &Review,
        options: &Section<McpOptions>,
        prepare: &mut Prepare<'_>,
    ) {
        if let Some(name) =
            self.only_view.as_ref().filter(|name| review.view(name).is_none() && options.is_whole())
        {
            let unknown = Diagnostic::new(format!("no view is called `{name}`"))
                .suggest(name, review.views().map(ToolView::name))
                .help(format!("define it under `[mcp.views.{name}]`"));
            prepare.report(Finding::fault("invalid_view", unknown));
        }
    }

    /// Gives the one that is served at `/mcp`.
    fn route(
        &self,
        whole: Server,
        review: &Review,
        start: &mut Start<'_>,
    ) -> Result<Arc<Server>, BoxError> {
        let answering = |server| {
            let endpoint = Arc::new(HttpEndpoint::new(server));
            move |caller, request| {
                let endpoint = endpoint.clone();
                async move { endpoint.answer(caller, request).await }
            }
        };
        let main = match &self.only_view {
            Some(name) => whole.narrowed_to(
                review
                    .views
                    .iter()
                    .find(|view| view.name() == name)
                    .ok_or("its view is not defined")?,
            ),
            None => {
                for view in review.views.iter() {
                    start
                        .protected_part(&view.path(), answering(Arc::new(whole.narrowed_to(view))));
                }
                whole
            }
        };
        let main = Arc::new(main);
        start.protected_route(PATH, answering(main.clone()));
        Ok(main)
    }

    fn ask_for_needs(&mut self, all: &[Needs], gate: &Gate, prepare: &mut Prepare<'_>) {
        for Needs { tool, backends, settings } in all {
            let name = tool.qualified_name();
            let runs_it = |called: &String| {
                called == name
                    || gate
                        .catalogue
                        .preview_of(called)
                        .is_some_and(|one| one.definition.qualified_name() == name)
            };
            let is_left_out = self.backed.as_ref().is_some_and(|only| !only.iter().any(runs_it));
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

    fn successor(&self) -> Option<Self> {
        Some(Self {
            producers: self.producers.successor(),
            introduction: self.introduction.clone(),
            checks_lock: self.checks_lock,
            has_lock: self.has_lock,
            backends: self.backends.successor(),
            validation: self.validation.clone(),
            traffic: self.traffic.clone(),
            clients: self.clients.clone(),
            backed: self.backed.clone(),
            only_view: self.only_view.clone(),
            handle: self.handle.clone(),
            ..Self::new()
        })
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        if let Some(section) = declare.section::<McpOptions>("mcp") {
            for name in section.views.keys().filter(|name| views::is_view_name(name)) {
                declare.reserve_route(&ToolView::path_of(name));
            }
            declare.files_read().note(&lock::path(&section));
            let limits = Limits::read(&section, declare);
            self.configured = Some((section, limits));
        }
        self.producers.declare(declare);
        declare.reserve_route(PATH);
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        let built = checks::build(&mut self.producers, self.configured.as_ref(), prepare).await;
        let rules = rules::compile(&built, prepare);
        // A section that cannot be read is a fault.
        let Some((options, limits)) = self.configured.clone() else { return };
        let views = views::build(&options, &built, prepare);
        let gate = Gate::new(built.catalogue, rules, limits, self.validation.clone(), prepare);
        let review = Review {
            gate: Arc::new(gate),
            instructions: options.instructions.as_deref().map(Arc::from),
            views: views.into(),
            known_callers: prepare.callers().clone(),
            digest: Arc::default(),
            attributes: Arc::default(),
        };
        self.check_only_view(&review, &options, prepare);
        long_lists::check(&review, options.location(), prepare).await;
        if self.checks_lock {
            let had_lock = self.has_lock;
            self.has_lock = lock::in_force(&options).is_some();
            if had_lock && !self.has_lock && options.is_whole() {
                prepare.fault(lock::vanished(&options));
            }
            lock::check(&options, &review, built.is_whole, prepare);
        }
        self.ask_for_needs(&built.needs, &review.gate, prepare);
        self.backends.check(prepare);
        prepare.share(Starting { handle: self.handle(), review: review.clone() });
        let mut changes = Vec::new();
        match self.handle.review() {
            Some(in_force) => changes = lock::changes_since(&in_force, &review),
            None => {
                let checked = Published {
                    review: review.clone(),
                    unexposed: built.unexposed.clone(),
                    server: None,
                };
                let handle = self.handle();
                prepare.on_success(move || handle.0.store(Some(Arc::new(checked))));
            }
        }
        let state_key = prepare.state_key().clone();
        self.prepared = Some(Prepared { review, unexposed: built.unexposed, state_key, changes });
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let (options, limits) = self.configured.take().ok_or("it was not prepared")?;
        if !self.checks_lock && lock::in_force(&options).is_some() {
            return Err("the lock file was not compared; remove `.relocking()`".into());
        }
        let Prepared { review, unexposed, state_key, changes } =
            self.prepared.take().ok_or("it was not prepared")?;
        self.backends.start().await?;
        let policy = lock::digest(&review);
        start.describe_policy(policy.clone(), changes);
        self.traffic = self.traffic.under(&limits);
        let clients = Clients::new(self.clients.as_ref(), review.catalogue(), limits);
        self.clients = Some(clients.clone());
        let in_use = self.released.clone().drop_guard();
        let pipeline = Pipeline::new(
            review.gate.clone(),
            policy,
            state_key,
            self.traffic.clone(),
            in_use,
            start,
        );
        let whole = Server {
            pipeline: Arc::new(pipeline),
            clients: clients.clone(),
            introduction: self.introduction.clone(),
            instructions: review.instructions.clone(),
            view: None,
        };
        let server = self.route(whole, &review, start)?;
        self.server = Arc::downgrade(&server);
        let handle = self.handle();
        start.on_success(move || {
            let known = review.known_callers();
            handle.0.store(Some(Arc::new(Published { review, unexposed, server: Some(server) })));
            clients.listeners.tell(&known);
        });
        Ok(())
    }

    async fn drain(&mut self, drain: &Drain) {
        if let Ok(server) = self.handle.server()
            && Arc::as_ptr(&server) == self.server.as_ptr()
        {
            server.clients.listeners.close();
            return server.pipeline.drain(drain.overdue()).await;
        }
        // Its successor serves, or else it has never served, and is overdue at once.
        tokio::select! {
            () = self.released.cancelled() => {}
            () = self.traffic.drained() => {}
            () = drain.overdue() => {}
        }
    }

    async fn stop(&mut self, _: &Stop) {
        self.backends.stop().await;
    }
}

impl std::fmt::Debug for McpModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.producers.names()).finish()
    }
}
