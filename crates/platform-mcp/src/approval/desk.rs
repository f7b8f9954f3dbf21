//! What listing, deciding, clearing and suspending all work with.

use std::sync::Arc;

use platform_hosting::{AuditTrail, Start, hold::Holds, memory::Memory, suspension::Suspensions};

use super::ApprovalError;
use crate::policy::Gate;

/// The held calls, under the rules of one generation.
pub(crate) struct Desk {
    pub(super) gate: Arc<Gate>,
    /// `None` if no rule needs approval.
    pub(super) holds: Option<Holds>,
    /// `None` if no rule remembers.
    pub(crate) memory: Option<Memory>,
    pub(crate) suspensions: Suspensions,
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
            policy,
        }
    }

    pub(crate) fn holds(&self) -> Result<&Holds, ApprovalError> {
        self.holds.as_ref().ok_or(ApprovalError::NotFound)
    }
}
