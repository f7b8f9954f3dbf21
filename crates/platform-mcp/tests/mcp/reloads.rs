//! A product's own producers, backends and modules across reloads.

use std::sync::Arc;

use parking_lot::Mutex;
use platform_hosting::{
    AuthenticationError, AuthenticationRequest, Authenticator, BoxError, Config, Declare, Host,
    HostBuilder, KnownCallers, MemorySink, Module, Prepare, Principal, Start, Stop,
    permissions::{Authorizer, Permission, PermissionRequest},
};
use platform_mcp::{
    Backend, BackendStart, McpHandle, McpModule, NoArguments, ToolCall, ToolProducer,
    ToolProducerName, ToolRegistration, ToolTable,
};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::tool;

const GRANT: &str = "[[permissions.grants]]\nissuer = 'local'\npermissions = ['use']\n";

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<String>>>);

impl Events {
    fn add(&self, event: impl Into<String>) {
        self.0.lock().push(event.into());
    }

    /// Those since the last time, once there are so many.
    async fn take(&self, count: usize) -> Vec<String> {
        for _ in 0..6000 {
            if self.0.lock().len() >= count {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        std::mem::take(&mut self.0.lock())
    }
}

struct Product {
    file: NamedTempFile,
    host: Host,
    mcp: McpHandle,
}

impl Product {
    async fn start(
        config: &str,
        module: McpModule,
        more: impl FnOnce(HostBuilder) -> HostBuilder,
    ) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let mcp = module.handle();
        let host =
            Host::builder(Config::load(&file).unwrap()).permission("use", "Use").module(module);
        Self { host: more(host).start().await.unwrap(), mcp, file }
    }

    /// The changes, or else the text of the faults.
    async fn reload(&self, config: &str) -> Result<Vec<String>, String> {
        std::fs::write(&self.file, config).unwrap();
        let reloaded = self.host.reloader().reload().await;
        reloaded.map(|reloaded| reloaded.changes().to_vec()).map_err(|failure| failure.to_string())
    }

    fn names(&self) -> Vec<String> {
        self.mcp.catalogue().iter().map(|tool| tool.name().to_string()).collect()
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Names {
    names: Vec<String>,
}

/// Makes the tools that its section names.
struct Listed {
    section: &'static str,
    has_successor: bool,
    names: Vec<String>,
    events: Events,
}

impl ToolProducer for Listed {
    fn name(&self) -> ToolProducerName {
        self.section.into()
    }

    fn successor(&self) -> Option<Self> {
        self.has_successor.then(|| Self { names: Vec::new(), events: self.events.clone(), ..*self })
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        declare.permission(self.section, "Use its tools");
        self.names = declare.section::<Names>(self.section).unwrap().into_inner().names;
    }

    async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
        self.events.add(self.section);
        for name in &self.names {
            registration.register(
                tool(name)
                    .permission(self.section)
                    .handler(async |_: ToolCall, _: NoArguments| Ok("")),
            );
        }
        Ok(())
    }
}

#[tokio::test]
async fn each_producer_runs_once_for_a_catalogue_and_a_reload_changes_none() {
    let events = Events::default();
    let listed = |section, has_successor| Listed {
        section,
        has_successor,
        names: Vec::new(),
        events: events.clone(),
    };
    let module = McpModule::new().producer(listed("anew", true)).producer(listed("once", false));
    let product = Product::start(
        "anew.names = ['a']\nonce.names = ['x', 'y']\nmcp.exposed = ['a', 'x']\n",
        module,
        |host| host,
    )
    .await;
    let first = product.mcp.catalogue();
    assert_eq!(events.take(2).await, ["anew", "once"]);

    let changes = product
        .reload("anew.names = ['b']\nonce.names = ['x', 'y']\nmcp.exposed = ['b', 'y']\n")
        .await
        .unwrap();
    assert!(changes.contains(&"tool `y` is exposed".to_owned()), "{changes:?}");
    assert_eq!(
        (product.names(), events.take(1).await),
        (vec!["b".into(), "y".into()], vec!["anew".into()])
    );
    assert_eq!(Vec::from_iter(first.iter().map(|tool| tool.name().as_str())), ["a", "x"]);

    let refusal = product
        .reload("anew.names = ['c']\nonce.names = ['x']\nmcp.exposed = ['c']\n")
        .await
        .unwrap_err();
    assert!(refusal.contains("restart_required") && refusal.contains("`once.names`"), "{refusal}");
    assert_eq!(product.names(), ["b", "y"]);
}

impl Backend for Events {
    async fn start(&self, start: &BackendStart) -> Result<(), BoxError> {
        self.add(format!("start for {}", start.tools().count()));
        Ok(())
    }

    async fn reload(&self, start: &BackendStart) -> Result<(), BoxError> {
        self.add(format!("reload for {}", start.tools().count()));
        if start.tools().count() > 2 { Err("too many".into()) } else { Ok(()) }
    }

    async fn stop(&self) {
        self.add("stop");
    }
}

#[tokio::test]
async fn a_backend_runs_for_as_long_as_an_exposed_tool_has_it() {
    let events = Events::default();
    let backend = Arc::new(events.clone());
    let mut table = ToolTable::new("code");
    for name in ["a", "b", "c"] {
        table = table.tool(
            tool(name)
                .backend(backend.clone())
                .handler(async |_: ToolCall, _: NoArguments| Ok("ran")),
        );
    }
    let product = Product::start(
        &format!("mcp.exposed = ['a']\n{GRANT}"),
        McpModule::new().producer(table),
        |host| host,
    )
    .await;
    product.reload(&format!("mcp.exposed = ['a', 'b']\n{GRANT}")).await.unwrap();
    product.reload(&format!("mcp.exposed = ['a', 'b', 'c']\n{GRANT}")).await.unwrap_err();
    assert_eq!(
        product.names(),
        ["a", "b"],
        "no catalogue is published before its backends have started"
    );
    assert_eq!(
        product.mcp.call(&Principal::local(), "b", json!({})).await.unwrap().to_text(),
        "ran"
    );
    assert_eq!(events.take(3).await, ["start for 1", "reload for 2", "reload for 3"]);

    product.reload(GRANT).await.unwrap();
    assert_eq!(events.take(1).await, ["stop"]);
    product.reload(&format!("mcp.exposed = ['c']\n{GRANT}")).await.unwrap();
    let reloader = product.host.reloader();
    product.host.shutdown().await;
    assert_eq!(events.take(2).await, ["start for 1", "stop"]);
    assert!(reloader.reload().await.is_err());
}

/// It knows nothing of reloads.
struct Lasting {
    events: Events,
    authorizer: Arc<Mutex<Authorizer>>,
    reads_rules: bool,
}

impl Module for Lasting {
    fn name(&self) -> &str {
        "lasting"
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        declare.permission("pages", "Open its pages");
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        if self.reads_rules {
            assert_eq!(prepare.rules().grants().count(), 1);
        }
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        self.events.add("start");
        *self.authorizer.lock() = start.authorizer().clone();
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        self.events.add("stop");
    }
}

#[tokio::test]
async fn a_module_with_no_successor_runs_once_and_keeps_no_revoked_grant() {
    for reads_rules in [false, true] {
        let (events, authorizer) = (Events::default(), Arc::<Mutex<Authorizer>>::default());
        let module =
            Lasting { events: events.clone(), authorizer: authorizer.clone(), reads_rules };
        let product =
            Product::start(&GRANT.replace("'use'", "'pages'"), McpModule::new(), |host| {
                host.module(module)
            })
            .await;
        let (authorizer, local, pages) =
            (authorizer.lock().clone(), Principal::local(), Permission::new("pages").unwrap());
        let may_open = async || {
            authorizer.decide(&PermissionRequest::new(&local, &pages)).await.unwrap().is_allowed()
        };
        assert!(may_open().await);

        match product.reload(GRANT).await {
            Ok(_) => assert!(!reads_rules && !may_open().await),
            Err(refusal) => assert!(
                reads_rules && refusal.contains("`permissions.grants` has changed"),
                "{refusal}"
            ),
        }
        product.host.shutdown().await;
        assert_eq!(events.take(2).await, ["start", "stop"]);
    }
}

#[derive(Clone)]
struct WithSink;

impl Module for WithSink {
    fn name(&self) -> &str {
        "with a sink"
    }

    fn successor(&self) -> Option<Self> {
        Some(Self)
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        declare.audit_sink(MemorySink::new());
    }
}

#[tokio::test]
async fn what_belongs_to_the_process_cannot_come_from_a_module_that_is_replaced() {
    let failure =
        Host::builder(Config::parse("").unwrap()).module(WithSink).prepare().await.unwrap_err();
    assert!(
        failure.to_string().contains("an audit sink lasts as long as the process"),
        "{failure}"
    );
}

/// Each generation's knows one caller, by that generation's number.
struct Numbered(u32);

impl Module for Numbered {
    fn name(&self) -> &str {
        "numbered"
    }

    fn successor(&self) -> Option<Self> {
        Some(Self(self.0 + 1))
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        declare.authenticator(Self(self.0));
    }
}

impl Authenticator for Numbered {
    async fn authenticate(
        &self,
        _: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        Ok(None)
    }

    fn known_callers(&self) -> Option<Vec<Principal>> {
        Some(vec![Principal::new("numbered", self.0.to_string())])
    }
}

struct KeepsCallers(Arc<Mutex<Option<KnownCallers>>>);

impl Module for KeepsCallers {
    fn name(&self) -> &str {
        "keeper"
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        *self.0.lock() = Some(prepare.callers().clone());
    }
}

#[tokio::test]
async fn a_module_with_no_successor_knows_the_callers_of_the_generation_in_force() {
    let kept = Arc::<Mutex<Option<KnownCallers>>>::default();
    let keeper = KeepsCallers(kept.clone());
    let product =
        Product::start(GRANT, McpModule::new(), |host| host.module(Numbered(1)).module(keeper))
            .await;
    let callers = kept.lock().take().unwrap();
    assert_eq!(callers.list()[0].subject(), "1");
    product.reload(GRANT).await.unwrap();
    assert_eq!(callers.list()[0].subject(), "2");
}
