use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use platform_hosting::{BoxError, Config, Declare, Host, HostBuilder, HostStartupError, Principal};
use platform_mcp::*;

use crate::{host, tool};

fn idle(builder: ToolBuilder) -> Tool {
    builder.handler(async |_: ToolCall, _: NoArguments| Ok(()))
}

/// Does what its name says.
struct Scripted(&'static str, Arc<AtomicUsize>);

impl ToolProducer for Scripted {
    fn name(&self) -> ToolProducerName {
        self.0.into()
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        if self.0 == "declares" {
            declare.permission("use", "Use");
        }
    }

    async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
        self.1.fetch_add(1, Ordering::SeqCst);
        match self.0 {
            "fails" => return Err("no".into()),
            "panics" => panic!("on purpose"),
            "hangs" => std::future::pending().await,
            "registers" => {
                (0..300).for_each(|n| registration.register(idle(tool(&format!("t{n}")))))
            }
            _ => {}
        }
        Ok(())
    }
}

fn scripted(names: &[&'static str], exposed: usize) -> (HostBuilder, McpHandle, Arc<AtomicUsize>) {
    let runs = Arc::<AtomicUsize>::default();
    let module = names
        .iter()
        .fold(McpModule::new(), |module, name| module.producer(Scripted(name, runs.clone())));
    let config =
        format!("mcp.exposed = {:?}", Vec::from_iter((0..exposed).map(|n| format!("t{n}"))));
    let handle = module.handle();
    (Host::builder(Config::parse(&config).unwrap()).module(module), handle, runs)
}

async fn codes(host: HostBuilder) -> Vec<&'static str> {
    host.prepare()
        .await
        .err()
        .iter()
        .flat_map(|failure| failure.faults())
        .map(HostStartupError::code)
        .collect()
}

#[tokio::test]
async fn a_permission_counts_whenever_it_is_declared_and_never_otherwise() {
    for names in [["registers", "declares"], ["declares", "registers"]] {
        assert_eq!(codes(scripted(&names, 0).0).await, [""; 0]);
    }
    assert_eq!(
        codes(scripted(&["registers"], 0).0.permission("use", "Declared last")).await,
        [""; 0]
    );
    let failure =
        scripted(&["registers"], 0).0.permission("Use", "Another name").start().await.unwrap_err();
    let is_ours = |fault: &HostStartupError| matches!(fault, HostStartupError::UnregisteredPermission { permission, tool: Some(_), .. } if permission == "use");
    assert!(failure.faults().len() == 300 && failure.faults().iter().all(is_ours));
    assert_eq!(
        codes(host(idle(Tool::builder("t", "It names no permission"))).0).await,
        ["unregistered_permission"]
    );
}

#[tokio::test(start_paused = true)]
async fn every_way_for_a_producer_to_fail_is_reported_at_once() {
    let (host, ..) = scripted(&["fails", "panics", "hangs", "twice", "twice"], 0);
    assert_eq!(
        codes(host).await,
        ["producer_failed", "producer_failed", "producer_failed", "duplicate_producer"]
    );
}

#[tokio::test]
async fn readers_that_race_startup_see_nothing_or_everything() {
    let (host, mcp, runs) = scripted(&["registers", "declares"], 200);
    let readers = [(); 2].map(|()| {
        let mcp = mcp.clone();
        std::thread::spawn(move || {
            std::iter::repeat_with(|| mcp.catalogue().iter().count()).find(|count| *count > 0)
        })
    });
    let before = mcp.catalogue();
    assert_eq!(mcp.list(&Principal::local()).await, Err(CallError::NotStarted));
    let host = host.start().await.unwrap();
    assert_eq!(readers.map(|reader| reader.join().unwrap()), [Some(200); 2]);
    host.shutdown().await;
    assert_eq!((before.len(), runs.load(Ordering::SeqCst)), (0, 2));
}

#[tokio::test]
async fn the_catalogue_holds_no_unexposed_tool_and_none_after_a_fault() {
    let (host, mcp, _) = scripted(&["registers", "declares"], 1);
    host.prepare().await.unwrap();
    let catalogue = mcp.catalogue();
    assert!(catalogue.get("t0").is_some() && catalogue.get("t1").is_none() && catalogue.len() == 1);
    assert!(
        !format!("{catalogue:?}{mcp:?}{}", mcp.review().unwrap().lock(None).unwrap().text())
            .contains("t1")
    );

    let (host, mcp, _) = scripted(&["registers", "declares", "fails"], 1);
    host.prepare().await.unwrap_err();
    assert!(mcp.catalogue().is_empty());
}
