//! What the log and the metrics are told of a call that was refused.

use platform_hosting::{AuditOutcome, AuditRecord, Principal};
use serde_json::json;

use super::{Ending, Pipeline};

impl Pipeline {
    /// `tool` is `None` for a name that only the caller has made up.
    pub(super) fn report(
        &self,
        ending: &Ending,
        caller: &Principal,
        tool: Option<&str>,
        intent: &AuditRecord,
    ) {
        let Some(reason) = ending.reason() else { return };
        let (outcome, correlation) = (ending.outcome(), intent.correlation());
        if outcome == AuditOutcome::DENIED {
            self.observers.stopped_by_rule(reason.code, &reason.rule, &outcome);
        }
        if let Ending::Refused(refusal) = ending {
            tracing::debug!(%correlation, "{}", refusal.for_operator);
        }
        if !matches!(ending, Ending::RateLimitedAgain)
            && let Some(permit) = self.traffic.refusal_lines.permit()
        {
            tracing::info!(
                %caller,
                tool,
                outcome = outcome.as_str(),
                reason = reason.to_string(),
                groups = %json!(intent.groups()),
                correlation,
                not_logged = permit.skipped,
                "refused a call"
            );
        }
    }
}
