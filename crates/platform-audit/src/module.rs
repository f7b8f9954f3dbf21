use std::{sync::Arc, time::Duration};

use platform_hosting::{BoxError, Declare, HostStartupError, Module, Section, Start, Stop};
use platform_store::Address;
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    SigningKey,
    database::Database,
    faulty::Faulty,
    hold_table,
    holds::{Memories, Store},
    memory_table,
    options::{self, AuditOptions},
    prune,
    retention::Retention,
    search::Search,
    state::Entries,
    writer::{self, Backlog, Queue, Writer},
};

/// The module that keeps the audit trail in the store under `[audit]`, and reports it to readiness.
/// It lasts as long as the process, so a change of that section needs a restart.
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
    store: Store,
    entries: Entries,
    memories: Memories,
}

impl Declared {
    fn read(section: &Section<AuditOptions>, address: Address) -> Result<Self, HostStartupError> {
        let key = options::signing_key(section)?;
        let retention = options::retention(section)?;
        let (queue, backlog) = writer::queue();
        let store = Store::new(queue.clone(), &address, &key);
        let entries = Entries::new(&address);
        let memories = Memories::new(store.clone());
        Ok(Self { address, key, retention, queue, backlog, store, entries, memories })
    }

    async fn open(&self) -> Result<Database, BoxError> {
        let mut database = Database::open_or_create(&self.address).await?;
        database.bring_up_to_date().await?;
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
        let Some(section) = declare.section("audit") else { return Faulty::declare(declare) };
        let address = match options::address(&section) {
            Ok(Some(address)) => address,
            Ok(None) => {
                for fault in options::faults_without_a_store(&section) {
                    declare.fault(fault);
                }
                return;
            }
            Err(fault) => {
                declare.fault(fault);
                return Faulty::declare(declare);
            }
        };
        address.protect(declare.files_read());
        for advice in address
            .findings(section.location().child("store"))
            .into_iter()
            .chain(options::doubt_about_retention(&section))
        {
            declare.report(advice);
        }
        match self.declared.insert(Declared::read(&section, address)) {
            Ok(Declared { address, queue, store, entries, memories, .. }) => {
                let queue = queue.clone();
                declare.hold_store(store.clone());
                declare.ledger(memories.clone());
                declare.state_store(entries.clone());
                declare.audit_reader(Search::new(address.clone()));
                declare.health_check("audit", move || {
                    let queue = queue.clone();
                    async move { Ok(queue.commit(None).await?) }
                });
            }
            Err(fault) => {
                if !section.awaits_a_variable() {
                    declare.fault(fault.clone());
                }
                Faulty::declare(declare);
            }
        }
    }

    async fn start(&mut self, _: &mut Start<'_>) -> Result<(), BoxError> {
        let Some(declared) = self.declared.take().transpose()? else { return Ok(()) };
        let mut database = declared.open().await?;
        let Declared { address, key, retention, queue, backlog, store, entries, memories } =
            declared;
        // An earlier configuration may have left some behind.
        if hold_table::has_any_open(&mut database).await {
            store.mark_in_use();
        }
        let has_sheets = memory_table::has_any(&mut database).await;
        let retention = retention.map(|period| Retention {
            period,
            address: address.clone(),
            key: key.clone(),
            queue,
        });
        if let Some(retention) = &retention {
            retention.check(&mut database).await?;
        }
        let writer = Writer::start(backlog, address, database, key, memories.kept_for()).await?;
        self.spawn(|stop| writer.run(stop));
        self.spawn(|stop| store.keep_tidy(stop));
        self.spawn(|stop| entries.keep_tidy(stop));
        self.spawn(|stop| memories.keep_tidy(has_sheets, stop));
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
