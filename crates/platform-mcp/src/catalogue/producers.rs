//! Runs the producers, each once for a catalogue.

use std::{sync::Arc, time::Duration};

use platform_hosting::{
    Declarations, Declare, HostStartupError, Prepare,
    diagnostics::{Diagnostic, causes},
};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::{Tool, ToolProducerName, tool::DynProducer};

const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Producers {
    /// Each that has no successor gets what it declares beside it.
    to_run: Vec<(Box<dyn DynProducer>, Option<Declarations>)>,
    ran_once: Vec<Arc<RanOnce>>,
}

/// What a producer with no successor has left. No catalogue can reach it: each is frozen from a copy.
struct RanOnce {
    name: ToolProducerName,
    declared: Declarations,
    tools: Vec<Tool>,
}

impl Producers {
    pub(crate) fn add(&mut self, producer: Box<dyn DynProducer>) {
        self.to_run.push((producer, None));
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = ToolProducerName> {
        let ran = self.ran_once.iter().map(|ran| ran.name.clone());
        self.to_run.iter().map(|(producer, _)| producer.name()).chain(ran)
    }

    /// Those of the next catalogue. It is whole once these have [run](Self::run).
    pub(crate) fn successor(&self) -> Self {
        let successors = self.to_run.iter().filter_map(|(producer, _)| producer.successor());
        Self {
            to_run: successors.map(|producer| (producer, None)).collect(),
            ran_once: self.ran_once.clone(),
        }
    }

    pub(crate) fn declare(&mut self, declare: &mut Declare<'_>) {
        for ran in &self.ran_once {
            ran.declared.repeat(declare);
        }
        for (producer, declared) in &mut self.to_run {
            match producer.successor() {
                Some(_) => producer.declare(declare),
                None => *declared = Some(declare.once(|declare| producer.declare(declare))),
            }
        }
    }

    /// The tools of each. What is then left here is only good for making a successor.
    pub(super) async fn run(
        &mut self,
        prepare: &mut Prepare<'_>,
    ) -> Vec<(ToolProducerName, Vec<Tool>)> {
        let mut produced =
            Vec::from_iter(self.ran_once.iter().map(|ran| (ran.name.clone(), ran.tools.clone())));
        // All start at once, each on its own task: none goes first, and none can take the others down.
        let deadline = Instant::now() + DEADLINE;
        let mut running = Vec::new();
        for (producer, declared) in std::mem::replace(self, self.successor()).to_run {
            running.push((
                producer.name(),
                declared,
                AbortOnDropHandle::new(tokio::spawn(producer.produce())),
            ));
        }
        for (name, declared, task) in running {
            if produced.iter().any(|(other, _)| *other == name) {
                let clash = Diagnostic::new(format!("two producers are called `{name}`"))
                    .help("rename one, or add it once");
                prepare.fault(HostStartupError::duplicate_producer(name.as_str(), clash));
            }
            let (tools, failure) = match timeout_at(deadline, task).await {
                Ok(Ok((tools, Ok(())))) => (tools, None),
                Ok(Ok((tools, Err(error)))) => {
                    (tools, Some(format!("failed: {}", causes(&*error))))
                }
                Ok(Err(_)) => (Vec::new(), Some("panicked".to_owned())),
                Err(_) => {
                    (Vec::new(), Some(format!("did not finish within {} s", DEADLINE.as_secs())))
                }
            };
            if let Some(failure) = failure {
                let failed = Diagnostic::new(format!("producer `{name}` {failure}"))
                    .help("a producer only describes tools; leave slow or fallible work to their handlers");
                prepare.fault(HostStartupError::producer_failed(name.as_str(), failed));
            }
            if let Some(declared) = declared {
                self.ran_once.push(Arc::new(RanOnce {
                    name: name.clone(),
                    declared,
                    tools: tools.clone(),
                }));
            }
            produced.push((name, tools));
        }
        produced
    }
}
