//! What the last stage before a tool runs takes and gives.

use std::sync::Arc;

use platform_hosting::memory::{Claim, Obstacle, Receipt};

use super::Dialogue;
use crate::{HeldCall, ToolCall, catalogue::Entry, policy::Admitted};

/// A call that is held, or that has a claim.
pub(super) struct Passage<'a> {
    pub(super) tool: &'a Arc<Entry>,
    pub(super) call: &'a ToolCall,
    pub(super) admitted: &'a Admitted,
    pub(super) claim: Option<Arc<Claim>>,
    pub(super) dialogue: &'a Dialogue,
    /// The approval that an earlier round of questions has left for this one.
    pub(super) carried: Option<&'a str>,
    /// It only brings answers to a call that still runs. No approver would see those, so it is never held.
    pub(super) continues: bool,
}

#[derive(Default)]
pub(super) struct Passed {
    pub(super) next_approval: Option<Box<HeldCall>>,
    pub(super) receipt: Receipt,
    /// The flow rules and budgets that people have let it pass.
    pub(super) approved: Vec<String>,
}

/// What came of a call that people have agreed to.
pub(super) enum Approved {
    /// With the approval for its next round, and what it was charged.
    Used(Box<HeldCall>, Receipt),
    /// Its caller's past has changed since they were asked. The approval is not used.
    Overtaken(Vec<Obstacle>),
}
