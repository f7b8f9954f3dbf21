//! When a request, or a decision on it, no longer counts.

use platform_hosting::{
    AuditOutcome, AuditRecord, Principal,
    hold::{HoldQuery, HoldState},
    suspension::SuspensionList,
};

use super::{
    ApprovalError, Desk, HeldCall, HeldStatus,
    decision::Decision,
    error::unavailable,
    relation::{Person, Relation},
};

const PAGE: usize = 100;

/// Why a request is ended with no decision.
#[derive(Clone, Copy)]
pub(crate) enum Void {
    Unproved,
    Suspended,
}

fn is_ended_by(held: &HeldCall, suspensions: &SuspensionList) -> bool {
    if suspensions.is_empty()
        || !matches!(held.status(), HeldStatus::Waiting | HeldStatus::Approved)
    {
        return false;
    }
    // `local` is suspended to stop a client on standard input. As an approver, it is the operator.
    let is_ended = |decision: &Decision| {
        let maker = decision.maker().filter(|maker| maker.issuer() != Principal::LOCAL);
        maker.is_some_and(|maker| suspensions.has_ended(&maker, decision.at))
    };
    suspensions.has_ended(&held.caller(), held.created()) || held.decisions().any(is_ended)
}

impl Desk {
    /// Why a stored request does not count for `call`, which repeats it.
    pub(crate) async fn why_void(
        &self,
        held: &HeldCall,
        call: &HeldCall,
    ) -> Result<Option<Void>, ApprovalError> {
        if self.is_cut_off(held).await? {
            return Ok(Some(Void::Suspended));
        }
        if held.stored().state == HoldState::Waiting || self.still_counts(held, call).await? {
            return Ok(None);
        }
        Ok(Some(Void::Unproved))
    }

    /// Whether it is open, and its caller or one of its approvers has been suspended since.
    pub(super) async fn is_cut_off(&self, held: &HeldCall) -> Result<bool, ApprovalError> {
        let copy = self.suspensions.current().await.map_err(unavailable)?;
        // The copy may not know yet that they are resumed.
        Ok(is_ended_by(held, &copy)
            && is_ended_by(held, &*self.suspensions.read().await.map_err(unavailable)?))
    }

    /// Erases the waiting calls that are [cut off](Self::is_cut_off).
    pub(super) async fn void_those_of_the_suspended(&self) -> Result<(), ApprovalError> {
        let mut query = HoldQuery::default();
        loop {
            let page = self.holds()?.waiting(&query, PAGE).await.map_err(unavailable)?;
            let Some(last) = page.last() else { return Ok(()) };
            query.after = Some(last.id.clone());
            for held in page.into_iter().filter_map(|stored| HeldCall::read(stored).ok()) {
                if self.is_cut_off(&held).await? {
                    let caller = held.caller();
                    self.void(held, &caller, Void::Suspended).await?;
                }
            }
        }
    }

    /// Whether the decision on `held` was made here about `call`, and an approval's maker could still make it.
    async fn still_counts(&self, held: &HeldCall, call: &HeldCall) -> Result<bool, ApprovalError> {
        if !held.is_proved_for(call, self.holds()?.decision_key()) {
            tracing::warn!(
                request = held.id(),
                "a decision cannot be proved for this call, and is void"
            );
            return Ok(false);
        }
        if held.stored().state != HoldState::Approved {
            return Ok(true);
        }
        for decision in Vec::from_iter(held.decisions()) {
            if !self.could_make_again(decision, call).await? {
                tracing::info!(
                    request = held.id(),
                    "an approval is void, since its approver may no longer decide"
                );
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn could_make_again(
        &self,
        decision: &Decision,
        call: &HeldCall,
    ) -> Result<bool, ApprovalError> {
        let approver = decision.person(&self.gate.sign_ins).await;
        let Some(person) = approver.map_err(|error| unavailable(error.into()))? else {
            return Ok(false);
        };
        let relation = Person::new(&self.gate, &person).relation(call).await?;
        Ok(
            matches!(relation, Relation::Decider(own) if decision.needs.iter().all(|place| own.contains(place))),
        )
    }

    /// Ends a request that does not count, so that the call can be held anew.
    pub(crate) async fn void(
        &self,
        held: HeldCall,
        caller: &Principal,
        why: Void,
    ) -> Result<(), ApprovalError> {
        let reason = match why {
            Void::Unproved => {
                "unproved: its decision cannot be proved, or its approver may no longer decide"
            }
            Void::Suspended => "suspended: its caller or its approver is, or has been since",
        };
        let record = AuditRecord::new(caller, "approval.void", AuditOutcome::DENIED)
            .with_approval(held.id())
            .with_reason(reason)
            .with_policy(self.policy.clone());
        let from = held.stored().state;
        self.holds()?.replace(from, held.voided().stored(), &record).await.map_err(unavailable)?;
        Ok(())
    }
}
