//! What stops a call before its tool matters: shutdown, a rate, a suspension, or too many at once.

use platform_hosting::Principal;

use super::{
    Ending, Pipeline,
    rate::Admission,
    running::{CallSlot, Full},
};
use crate::{
    options::Limits,
    policy::{Reason, Refusal},
};

impl Pipeline {
    pub(super) async fn admit(&self, caller: &Principal) -> Result<(), Ending> {
        if self.traffic.running.is_closed() {
            return Err(Ending::ShuttingDown);
        }
        match self.traffic.call_rate.as_ref().map(|rate| rate.admit(caller)) {
            None | Some(Admission::Admitted) => {}
            Some(Admission::Refused) => return Err(Ending::RateLimited),
            Some(Admission::RefusedAgain) => return Err(Ending::RateLimitedAgain),
        }
        let suspensions = self.approvals.suspensions.current().await;
        if suspensions.map_err(|_| Ending::TrailUnavailable)?.refuses(caller) {
            return Err(Ending::Refused(Refusal {
                for_model: "Denied: you are suspended from this server. The tool did not run. Tell your user.".to_owned(),
                for_operator: "the caller is suspended".to_owned(),
                reason: Reason::new(Reason::SUSPENDED, "until `callers resume`"),
                lacking: None,
            }));
        }
        Ok(())
    }

    pub(super) fn take_slot(&self, caller: &Principal) -> Result<CallSlot, Ending> {
        let Limits { concurrent_calls, concurrent_calls_per_caller, .. } = self.gate.limits;
        let slot =
            self.traffic.calls.try_add(caller, concurrent_calls, concurrent_calls_per_caller);
        slot.map_err(|full| match full {
            Full::ForThisCaller => Ending::CallerAtLimit,
            Full::ForEveryone => Ending::ServerAtLimit,
        })
    }
}
