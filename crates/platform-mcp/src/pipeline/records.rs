//! The audit records of one call.

use std::{sync::Arc, time::Instant};

use platform_hosting::{AuditOutcome, AuditRecord, AuditTrail, Principal};

use super::{UnknownTool, failure};
use crate::{ToolName, ToolResult};

pub(super) struct Records<'a> {
    trail: &'a AuditTrail,
    caller: &'a Principal,
    /// A name that no tool could have is only text from the caller, and is not kept.
    target: Option<&'a str>,
    /// Its id is the correlation, whether or not it is stored.
    intent: AuditRecord,
    began: Instant,
}

impl<'a> Records<'a> {
    pub(super) fn new(trail: &'a AuditTrail, caller: &'a Principal, name: &'a str) -> Self {
        let target = Some(name).filter(|name| ToolName::is_valid(name));
        Self {
            trail,
            caller,
            target,
            intent: record(caller, target, AuditOutcome::STARTED),
            began: Instant::now(),
        }
    }

    pub(super) fn correlation(&self) -> Arc<str> {
        self.intent.correlation().into()
    }

    /// Whether the intent is durable.
    pub(super) async fn intend(&self) -> bool {
        self.store(&self.intent).await
    }

    /// Records how a tool with an intent ended. If that must wait, the caller does not.
    pub(super) async fn conclude(self, outcome: AuditOutcome) {
        let record = self.ending(outcome);
        if !self.store(&record).await {
            self.trail.record_later(record);
        }
    }

    /// Ends a call that had no effect: its answer leaves only if its one record is durable.
    pub(super) async fn end(
        self,
        outcome: AuditOutcome,
        answer: Result<ToolResult, UnknownTool>,
    ) -> Result<ToolResult, UnknownTool> {
        if self.store(&self.ending(outcome)).await { answer } else { Ok(self.unavailable()) }
    }

    /// Fails the call closed because the trail cannot be written, and owes the trail that fact.
    pub(super) fn unavailable(self) -> ToolResult {
        self.trail.record_later(self.ending(AuditOutcome::UNAVAILABLE));
        failure(
            "The audit trail is temporarily unavailable. The call had no effect. Retry shortly.",
        )
    }

    async fn store(&self, record: &AuditRecord) -> bool {
        self.trail.record(record).await.inspect_err(|error| tracing::error!(%error)).is_ok()
    }

    fn ending(&self, outcome: AuditOutcome) -> AuditRecord {
        let record = record(self.caller, self.target, outcome);
        record.with_correlation(self.intent.correlation()).with_duration(self.began.elapsed())
    }
}

fn record(caller: &Principal, target: Option<&str>, outcome: AuditOutcome) -> AuditRecord {
    target
        .into_iter()
        .fold(AuditRecord::new(caller, "tool.call", outcome), AuditRecord::with_target)
}
