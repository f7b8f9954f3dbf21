//! What listing, deciding, clearing and suspending all work with.

use std::{collections::BTreeSet, sync::Arc};

use platform_hosting::{
    AuditRecord, AuditTrail, Start,
    hold::Holds,
    memory::Memory,
    notice::{EventKind, Request, Subscribers},
    state::Entry,
    suspension::Suspensions,
};

use super::{ApprovalError, HeldCall, HeldStatus};
use crate::policy::Gate;

/// The held calls, under the rules of one generation.
pub(crate) struct Desk {
    pub(super) gate: Arc<Gate>,
    /// `None` if no rule needs approval.
    pub(super) holds: Option<Holds>,
    /// `None` if no rule remembers.
    pub(crate) memory: Option<Memory>,
    pub(crate) suspensions: Suspensions,
    pub(crate) subscribers: Subscribers,
    pub(super) trail: AuditTrail,
    pub(super) policy: Arc<str>,
}

impl Desk {
    pub(crate) fn new(gate: Arc<Gate>, policy: Arc<str>, start: &Start<'_>) -> Self {
        Self {
            gate,
            holds: start.holds().cloned(),
            memory: start.memory().cloned(),
            trail: start.audit_trail().clone(),
            suspensions: start.suspensions().clone(),
            subscribers: start.subscribers().clone(),
            policy,
        }
    }

    /// What is to be stored with an event of this request. Nobody is told of one that only its caller confirms.
    pub(crate) fn notices(
        &self,
        kind: EventKind,
        held: &HeldCall,
        record: &AuditRecord,
    ) -> Vec<Entry> {
        let approvers = BTreeSet::from_iter(held.approver_permissions().map(str::to_owned));
        if approvers.is_empty() {
            return Vec::new();
        }
        let mut request = Request::new(
            held.id().to_owned(),
            held.caller(),
            Vec::from_iter(approvers),
            held.expires(),
        );
        if held.status() == HeldStatus::Waiting {
            request.needs = held
                .needs()
                .filter(|need| need.met_by().is_none())
                .map(|need| need.who())
                .collect();
        }
        self.subscribers.entries(kind, record, Some(&request))
    }

    pub(crate) fn holds(&self) -> Result<&Holds, ApprovalError> {
        self.holds.as_ref().ok_or(ApprovalError::NotFound)
    }
}
