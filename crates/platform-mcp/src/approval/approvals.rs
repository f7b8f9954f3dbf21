use std::sync::Arc;

use platform_hosting::{Principal, Tenancy};

use super::{ApprovalError, Desk, HeldCall, HeldPage, Memories, Suspending};

/// The calls that are held for a person's approval, from [`McpHandle::approvals`](crate::McpHandle::approvals).
/// It answers by the rules in force, so it may be kept across reloads. Cheap to clone.
///
/// Each `person` must be somebody whom your pages have signed in, and never the caller of a tool: a
/// model could then approve.
#[derive(Clone)]
pub struct Approvals(Arc<dyn Fn() -> Arc<Desk> + Send + Sync>);

impl Approvals {
    /// How long the reason for declining may be.
    pub const MAX_REASON_CHARS: usize = super::error::MAX_REASON_CHARS;

    pub(crate) fn at(desk: impl Fn() -> Arc<Desk> + Send + Sync + 'static) -> Self {
        Self(Arc::new(desk))
    }

    fn desk(&self) -> Arc<Desk> {
        self.0()
    }

    /// What flow rules and budgets remember, under the same rules.
    pub fn memories(&self) -> Memories {
        Memories(self.0.clone())
    }

    /// The way to suspend callers, likewise.
    pub fn suspending(&self) -> Suspending {
        Suspending(self.0.clone())
    }

    /// Whether any rule holds calls.
    #[doc(hidden)]
    pub fn holds_calls(&self) -> bool {
        self.desk().holds_calls()
    }

    /// Whether there could be a call for this person to approve or to confirm.
    pub async fn may_concern(&self, person: &Principal) -> Result<bool, ApprovalError> {
        self.desk().may_concern(person).await
    }

    /// The tenants within which this person sees and decides: their own, or all of them with the
    /// permission [`Tenancy::ALL_TENANTS`].
    pub async fn tenancy_of(&self, person: &Principal) -> Result<Tenancy, ApprovalError> {
        self.desk().tenancy_of(person).await
    }

    /// Up to `count` of all waiting calls, whoever may decide them. It is for the operator.
    pub async fn all_waiting(
        &self,
        after: Option<&str>,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        self.desk().all_waiting(after, count).await
    }

    /// Likewise, those that this person may decide.
    pub async fn waiting_for(
        &self,
        person: &Principal,
        after: Option<&str>,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        self.desk().waiting_for(person, after, count).await
    }

    /// Likewise, this person's own calls, whoever may decide them.
    pub async fn waiting_of(
        &self,
        person: &Principal,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        self.desk().waiting_of(person, count).await
    }

    /// One request, for its caller or for somebody who may decide it. What became of it is kept for a
    /// day after it expires.
    pub async fn get(&self, person: &Principal, id: &str) -> Result<HeldCall, ApprovalError> {
        self.desk().get(person, id).await
    }

    /// Whether this person may decide this call, which is waiting, or withdraw its unused approval.
    pub async fn may_decide(
        &self,
        person: &Principal,
        held: &HeldCall,
    ) -> Result<bool, ApprovalError> {
        self.desk().may_decide(person, held).await
    }

    /// Whether its tool has changed or is gone since it was held. Nothing then runs under it.
    pub fn has_changed(&self, held: &HeldCall) -> bool {
        self.desk().gate.catalogue.entry(held.tool()).is_none_or(|tool| held.predates(tool))
    }

    /// Meets those of the call's needs that this person can. Once all are met, its next repeat runs. That is recorded as the person's `approval.decide`.
    pub async fn approve(&self, person: &Principal, id: &str) -> Result<HeldCall, ApprovalError> {
        self.desk().approve(person, id).await
    }

    /// Refuses the call, or withdraws an approval that is not used yet, likewise.
    /// The model is told the reason, and the trail is not.
    pub async fn decline(
        &self,
        person: &Principal,
        id: &str,
        reason: Option<&str>,
    ) -> Result<HeldCall, ApprovalError> {
        self.desk().decline(person, id, reason).await
    }
}

impl std::fmt::Debug for Approvals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Approvals").finish_non_exhaustive()
    }
}
