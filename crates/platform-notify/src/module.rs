use std::{sync::Arc, time::Duration};

use platform_hosting::{
    BoxError, Declare, HostStartupError, Module, Prepare, Section, Start, Stop,
    diagnostics::Diagnostic, state::State,
};
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    endpoint::Endpoint,
    options::NotifyOptions,
    queue::{Queue, Queues},
    sender::Sender,
};

const SECTION: &str = "notify";
/// For a message that is under way. After that it is sent again, by whoever is next.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// The module that sends the messages that `[[notify]]` asks for. The host also needs the module of
/// `platform-audit`, for the store, and must be given that one first.
#[derive(Default)]
pub struct NotifyModule {
    section: Option<Section<Vec<NotifyOptions>>>,
    queues: Vec<Arc<Queue>>,
    /// One for each queue.
    endpoints: Vec<Option<Arc<Endpoint>>>,
    state: Option<State>,
    senders: Vec<AbortOnDropHandle<()>>,
    stop: CancellationToken,
    /// Its calls may run on for long, and nothing may go to a URL that it alone had.
    stop_predecessor: CancellationToken,
}

impl NotifyModule {
    /// A module that does nothing until the configuration has a `[[notify]]` entry.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Module for NotifyModule {
    fn name(&self) -> &str {
        SECTION
    }

    fn successor(&self) -> Option<Self> {
        Some(Self { stop_predecessor: self.stop.clone(), ..Self::new() })
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let section = declare.section::<Vec<NotifyOptions>>(SECTION);
        let Some(section) = section.filter(|section| !section.is_empty()) else { return };
        for (index, options) in section.iter().enumerate() {
            let endpoint = options.endpoint(&section, index, declare).map(Arc::new);
            let written = declare
                .written(SECTION)
                .and_then(|all| all[index]["url"].as_str())
                .unwrap_or_default();
            for kind in options.events() {
                self.queues.push(Arc::new(Queue::new(
                    written,
                    kind,
                    options.approvers(),
                    &self.queues,
                )));
                self.endpoints.push(endpoint.clone());
            }
        }
        declare.subscriber(Queues(self.queues.clone()));
        self.section = Some(section);
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        let Some(section) = self.section.take() else { return };
        if !prepare.will_notify() {
            let lacking = Diagnostic::new("`[[notify]]` needs a store, in which messages wait")
                .at(section.location().child(0))
                .help("set `[audit] store` to a file or a PostgreSQL URL");
            prepare.fault(HostStartupError::invalid_configuration(lacking));
        }
        if section.is_whole() {
            for (index, options) in section.iter().enumerate() {
                options.check(&section.location().child(index), prepare);
            }
        }
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let (predecessor, serving) = (self.stop_predecessor.clone(), CancellationToken::new());
        self.state = start.notices().cloned();
        for (queue, endpoint) in self.queues.iter().cloned().zip(self.endpoints.drain(..)) {
            let state = self.state.clone().ok_or("there is no store")?;
            let sender = Sender { queue, endpoint, state, observers: start.observers().clone() };
            let (serving, stop) = (serving.clone(), self.stop.clone());
            self.senders.push(AbortOnDropHandle::new(tokio::spawn(async move {
                // A reload may yet be refused.
                if stop.run_until_cancelled(serving.cancelled()).await.is_some() {
                    sender.run(stop).await;
                }
            })));
        }
        start.on_success(move || {
            predecessor.cancel();
            serving.cancel();
        });
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        self.stop.cancel();
        let Some(state) = &self.state else { return };
        let ending = async {
            for sender in self.senders.drain(..) {
                let _ = sender.await;
            }
            for queue in &self.queues {
                let _ = queue.store_count(state).await;
            }
        };
        let _ = timeout(LAST_WAIT, ending).await;
    }
}

impl std::fmt::Debug for NotifyModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NotifyModule").finish_non_exhaustive()
    }
}
