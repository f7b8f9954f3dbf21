//! The stage at which a call waits for a person, or uses their approval up.

use std::time::Duration;

use platform_hosting::{
    BoxError, Principal,
    diagnostics::causes,
    hold::{HoldState, Holds},
    memory::{Applied, Change, Receipt},
    notice::EventKind,
};
use serde_json::Value;

use super::{
    Asking, Dialogue, Ending, Pipeline,
    dialogue::{self, Reply},
    ending::MAX_HELD,
    held_arguments::holdable,
    passage::Approved,
    records::Records,
};
use crate::{
    HeldCall, ToolCall,
    approval::{Terms, Verdict, defaults, words},
    catalogue::Entry,
    policy::{Demand, Reason, Refusal},
};

/// A repeat that loses the race for an approval is held anew, which another repeat may race for too.
const ATTEMPTS: usize = 3;
/// How long a call waits behind others of its caller.
const LONGEST_QUEUE: Duration = Duration::from_secs(15);

fn unavailable(error: BoxError) -> Ending {
    tracing::error!(error = causes(&*error), "cannot hold the call for approval");
    Ending::TrailUnavailable
}

fn spent() -> Ending {
    Ending::Refused(Refusal {
        reason: Reason::new("stale_state", "its confirmation is used, expired, or another call's"),
        lacking: None,
        for_model:
            "Denied: this confirmation is not for this call, or is used or expired. The tool \
            did not run. Call it anew to ask again."
                .to_owned(),
        for_operator: "its request state is altered, moved, used or expired, or is from a replica \
            with another `state_key`"
            .to_owned(),
    })
}

impl Pipeline {
    /// The request that this call would be held as.
    pub(super) fn request_for(
        &self,
        tool: &Entry,
        call: &ToolCall,
        arguments: &Value,
        demand: &Demand,
    ) -> Result<HeldCall, Ending> {
        let terms = Terms {
            text: holdable(arguments)?,
            defaults: defaults::of(tool, call.caller(), arguments).map_err(Ending::of_error)?,
            demand,
            lifetime: self.gate.limits.approval_timeout,
            markers: &self.gate.markers,
        };
        Ok(HeldCall::new(call, tool, arguments, terms))
    }

    /// Uses an approval up, in the transaction that stores the intent and makes the `change`. In a later
    /// round of questions, that is the one which is `carried`.
    pub(super) async fn use_approval(
        &self,
        wanted: HeldCall,
        change: Option<Change>,
        call: &ToolCall,
        dialogue: &Dialogue,
        carried: Option<&str>,
        records: &mut Records<'_>,
    ) -> Result<Approved, Ending> {
        let holds = self.approvals.holds().map_err(|error| unavailable(error.into()))?;
        let turn =
            tokio::time::timeout(LONGEST_QUEUE, self.traffic.turns_to_hold.take(&call.caller, 1));
        let _turn = tokio::select! {
            biased;
            turn = turn => turn.map_err(|_| Ending::CallerAtLimit)?,
            () = self.given_up(call) => return Err(Ending::Cancelled),
        };
        for _ in 0..ATTEMPTS {
            let held = match (carried, &dialogue.state) {
                (Some(id), _) => next_round(holds, &wanted, id).await?,
                (None, None) => self.hold(holds, &wanted, call, records).await?,
                (None, Some(state)) => {
                    self.resume(holds, &wanted, state, dialogue, &call.caller).await?
                }
            };
            records.note_approval(held.id());
            let void =
                self.approvals.why_void(&held, &wanted).await.map_err(|_| Ending::Undecided)?;
            if let Some(why) = void {
                self.approvals
                    .void(held, &call.caller, why)
                    .await
                    .map_err(|_| Ending::TrailUnavailable)?;
                continue;
            }
            if held.stored().state == HoldState::Waiting {
                return Err(self.waiting(holds, &held, dialogue));
            }
            match held.stored().state {
                HoldState::Approved if call.is_cancelled() => return Err(Ending::Cancelled),
                HoldState::Approved => {}
                _ => return Err(Ending::Declined(words::declined(&held), held.why_declined())),
            }
            let intent = records.approved_intent(&held.approvers());
            let used = held.used();
            let applied = match change.clone() {
                Some(change) => self.change(change, Some(&intent), Some(used.stored())).await?,
                None => match holds.replace(HoldState::Approved, used.stored(), &intent).await {
                    Ok(true) => Applied::Made(Receipt::default()),
                    Ok(false) => Applied::Unapproved,
                    Err(error) => return Err(unavailable(error)),
                },
            };
            match applied {
                Applied::Made(receipt) => {
                    records.note_stored(intent);
                    let next = wanted.next_round(&used, holds.decision_key());
                    return Ok(Approved::Used(Box::new(next), receipt));
                }
                Applied::Stopped(obstacles) => return Ok(Approved::Overtaken(obstacles)),
                Applied::Unapproved => {}
            }
        }
        Err(Ending::TrailUnavailable)
    }

    /// The live request for this call. If that is a new one, those who may decide it are to be told.
    async fn hold(
        &self,
        holds: &Holds,
        wanted: &HeldCall,
        call: &ToolCall,
        records: &Records<'_>,
    ) -> Result<HeldCall, Ending> {
        let mut stored = wanted.stored().clone();
        if let Some(tool) = self.gate.catalogue.preview_of(wanted.tool()) {
            // With a limit of none, it only looks.
            if let Some(live) = holds.hold(&stored, 0).await.map_err(unavailable)? {
                return HeldCall::read(live).map_err(unavailable);
            }
            stored = wanted.stored_with(Box::pin(self.preview(tool, call, wanted)).await?);
        }
        stored.entries =
            self.approvals.notices(EventKind::ApprovalRequested, wanted, records.intent());
        let live = holds.hold(&stored, MAX_HELD).await.map_err(unavailable)?;
        HeldCall::read(live.ok_or(Ending::TooManyHeld)?).map_err(unavailable)
    }

    /// Stores what [`use_approval`](Self::use_approval) gave. It has no arguments, so it takes none of
    /// the caller's places.
    pub(super) async fn keep_approval(&self, next: &HeldCall) -> Result<(), Ending> {
        let holds = self.approvals.holds().map_err(|error| unavailable(error.into()))?;
        let kept = holds.hold(next.stored(), MAX_HELD + 1).await.map_err(unavailable)?;
        kept.map(drop).ok_or(Ending::TooManyHeld)
    }

    /// The request that `state` names, once the reply in `dialogue` counts.
    async fn resume(
        &self,
        holds: &Holds,
        wanted: &HeldCall,
        state: &str,
        dialogue: &Dialogue,
        caller: &Principal,
    ) -> Result<HeldCall, Ending> {
        let id = self.state_key.open(&wanted.purpose(), state).ok_or_else(spent)?;
        let stored = holds.get(&id).await.map_err(unavailable)?.ok_or_else(spent)?;
        let held = HeldCall::read(stored).map_err(unavailable)?;
        if !held.is_live() {
            return Err(spent());
        }
        let verdict = match (held.stored().state, dialogue.reply(), held.awaited_confirmation()) {
            (HoldState::Waiting, Some(Reply::Yes), Some(place)) => Verdict::Approve(vec![place]),
            (HoldState::Waiting | HoldState::Approved, Some(Reply::No), _) => Verdict::Withdraw,
            _ => return Ok(held),
        };
        self.approvals
            .settle(holds, &held, caller, verdict)
            .await
            .map_err(unavailable)?
            .ok_or_else(spent)
    }

    fn waiting(&self, holds: &Holds, held: &HeldCall, dialogue: &Dialogue) -> Ending {
        let unasked = words::held(held, holds.page_of(held.id()));
        let was_asked = dialogue.state.is_some() && dialogue.reply().is_some();
        if held.awaited_confirmation().is_none() || !dialogue.can_be_asked || was_asked {
            return Ending::Held(unasked);
        }
        let state = self.state_key.sign(&held.purpose(), held.id(), held.expires());
        Ending::Asking(Box::new(Asking {
            requests: dialogue::confirmation(&words::question(held)),
            state,
            expires: held.expires(),
            wait_until: held.expires(),
            unasked,
        }))
    }
}

async fn next_round(holds: &Holds, wanted: &HeldCall, id: &str) -> Result<HeldCall, Ending> {
    let stored = holds.get(id).await.map_err(unavailable)?.ok_or(Ending::StateRefused)?;
    let held = HeldCall::read(stored).map_err(unavailable)?;
    if held.is_next_round_of(wanted) { Ok(held) } else { Err(Ending::StateRefused) }
}
