use std::{sync::Arc, time::Duration};

use platform_hosting::{
    AuditRecord, AuditSink, BoxError, Declare, HostStartupError, Module, Section, Start, Stop,
    diagnostics::Decoder,
};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    SigningKey,
    database::Database,
    options::{self, Address, AuditOptions},
    prune,
    retention::Retention,
    row::NewRow,
    writer::{self, Backlog, Queue, Writer},
};

/// The module that keeps the audit trail in the store under `[audit]`, and reports it to readiness.
#[derive(Default)]
pub struct AuditModule {
    declared: Option<Result<Declared, HostStartupError>>,
    /// The writer comes first, and stops last. Each ends when its sender is dropped.
    tasks: Vec<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Declared {
    address: Address,
    key: Option<Arc<SigningKey>>,
    retention: Option<Duration>,
    queue: Queue,
    backlog: Backlog,
}

impl Declared {
    fn read(section: &Section<AuditOptions>, address: Address) -> Result<Self, HostStartupError> {
        let key = options::signing_key(section)?;
        let retention = options::retention(section)?;
        let (queue, backlog) = writer::queue();
        Ok(Self { address, key, retention, queue, backlog })
    }

    /// Adds what format 1 lacks, if the role may. Unless something needs that, it serves without.
    async fn open(&self, records_arguments: bool) -> Result<Database, BoxError> {
        let mut database = Database::open_or_create(&self.address).await?;
        if !database.has_additions()
            && let Err(error) = database.migrate().await
        {
            let remedy = "run `platform audit migrate` as the owner of the tables";
            if self.key.is_some() || records_arguments {
                let need = if self.key.is_some() { "`signing_key`" } else { "a tool's `record`" };
                return Err(format!(
                    "{need} needs additions to the store, which cannot be made: {error}; {remedy}"
                )
                .into());
            }
            tracing::info!(%error, "records are stored without their newer fields; {remedy}");
        }
        if self.key.is_none() && prune::is_sealed(&mut database).await {
            tracing::warn!(
                "the audit trail is sealed and this server has no `signing_key`, so its records will fail `audit verify`"
            );
        }
        Ok(database)
    }
}

impl AuditModule {
    /// A module that writes to `platform-audit.db` beside the configuration, unless told otherwise.
    pub fn new() -> Self {
        Self::default()
    }

    /// The JSON Schema of the `[audit]` section.
    pub fn section_schema() -> serde_json::Value {
        Decoder::<AuditOptions>::new().schema().clone()
    }

    fn spawn<F>(&mut self, task: impl FnOnce(oneshot::Receiver<()>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (stop, stopped) = oneshot::channel();
        self.tasks.push((stop, tokio::spawn(task(stopped))));
    }
}

impl Module for AuditModule {
    fn name(&self) -> &str {
        "audit"
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let Some(section) = declare.section("audit") else { return declare.audit_sink(Faulty) };
        let address = match Address::read(&section) {
            Ok(Some(address)) => address,
            Ok(None) => {
                for fault in options::faults_without_a_store(&section) {
                    declare.fault(fault);
                }
                return;
            }
            Err(fault) => {
                declare.fault(fault);
                return declare.audit_sink(Faulty);
            }
        };
        for advice in
            address.advice(&section).into_iter().chain(options::advice_on_retention(&section))
        {
            declare.advise(advice);
        }
        match self.declared.insert(Declared::read(&section, address)) {
            Ok(Declared { queue, .. }) => {
                let queue = queue.clone();
                declare.audit_sink(Sink(queue.clone()));
                declare.health_check("audit", move || {
                    let queue = queue.clone();
                    async move { Ok(queue.commit(None).await?) }
                });
            }
            Err(fault) => {
                if !section.awaits_a_variable() {
                    declare.fault(fault.clone());
                }
                declare.audit_sink(Faulty);
            }
        }
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let Some(declared) = self.declared.take().transpose()? else { return Ok(()) };
        let mut database = declared.open(start.records_arguments()).await?;
        let Declared { address, key, retention, queue, backlog } = declared;
        let retention = retention.map(|period| Retention {
            period,
            address: address.clone(),
            key: key.clone(),
            queue,
        });
        if let Some(retention) = &retention {
            retention.check(&mut database).await?;
        }
        let writer = Writer::start(backlog, address, database, key).await?;
        self.spawn(|stop| writer.run(stop));
        if let Some(retention) = retention {
            self.spawn(|stop| retention.run(stop));
        }
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        while let Some((stop, task)) = self.tasks.pop() {
            drop(stop);
            let _ = task.await;
        }
    }
}

impl std::fmt::Debug for AuditModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditModule").finish_non_exhaustive()
    }
}

/// Stands for a store whose settings are faulty. Startup fails for that, and must not also complain
/// that there is no durable sink.
struct Faulty;

impl AuditSink for Faulty {
    async fn record(&self, _: &AuditRecord) -> Result<(), BoxError> {
        Err("the store's settings are faulty".into())
    }

    fn is_durable(&self) -> bool {
        true
    }
}

struct Sink(Queue);

impl AuditSink for Sink {
    async fn record(&self, record: &AuditRecord) -> Result<(), BoxError> {
        Ok(self.0.commit(Some(NewRow::of(record))).await?)
    }

    fn is_durable(&self) -> bool {
        true
    }
}
