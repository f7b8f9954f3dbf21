//! What both transports serve.

use std::sync::Arc;

use super::{
    listeners::Listeners,
    transport::{Cancellations, Outbox},
    wire::Intake,
};
use crate::{ToolCatalogue, ToolKind, ToolView, options::Limits, pipeline::Pipeline};

/// That of one generation, or one view of that.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) clients: Clients,
    pub(crate) introduction: Introduction,
    pub(crate) instructions: Option<Arc<str>>,
    pub(crate) view: Option<Arc<ToolView>>,
}

impl Server {
    pub(crate) fn narrowed_to(&self, view: &Arc<ToolView>) -> Self {
        let instructions = view.instructions.clone().or(self.instructions.clone());
        Self { instructions, view: Some(view.clone()), ..self.clone() }
    }
}

/// Gives the one in force.
pub(crate) type CurrentServer = Arc<dyn Fn() -> Arc<Server> + Send + Sync>;

/// What clients are told the server is called.
#[derive(Clone)]
pub(crate) struct Introduction {
    pub(crate) name: String,
    pub(crate) version: String,
}

/// What is kept of the clients, whichever generation serves them. Clones share it.
#[derive(Clone)]
pub(crate) struct Clients {
    pub(super) intake: Arc<Intake>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) cancellations: Cancellations,
    pub(crate) listeners: Listeners,
    /// The kinds that they may have been told of. When a reload takes the last of one away, its
    /// list is empty, and its methods stay.
    kinds: Vec<ToolKind>,
    /// Likewise, whether they may have been told of completions.
    pub(super) completes: bool,
}

impl Clients {
    /// Only a budget whose limit has changed since `before` is counted anew.
    pub(crate) fn new(before: Option<&Self>, catalogue: &ToolCatalogue, limits: Limits) -> Self {
        let is_offered = |kind: &ToolKind| {
            catalogue.offers(*kind) || before.is_some_and(|before| before.know_of(*kind))
        };
        let outbox =
            before.filter(|before| before.intake.limits.write_timeout == limits.write_timeout);
        Self {
            intake: Arc::new(Intake::new(limits, before.map(|before| &*before.intake))),
            outbox: outbox
                .map_or_else(|| Outbox::new(limits.write_timeout), |before| before.outbox.clone()),
            cancellations: before.map(|before| before.cancellations.clone()).unwrap_or_default(),
            listeners: before.map_or_else(Listeners::new, |before| before.listeners.clone()),
            kinds: ToolKind::ALL.iter().copied().filter(is_offered).collect(),
            completes: catalogue.completes() || before.is_some_and(|before| before.completes),
        }
    }

    pub(super) fn know_of(&self, kind: ToolKind) -> bool {
        self.kinds.contains(&kind)
    }
}
