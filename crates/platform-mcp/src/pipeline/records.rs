//! The audit records of one request.

use std::{sync::Arc, time::Instant};

use platform_hosting::{
    AuditOutcome, AuditRecord, AuditTrail,
    diagnostics::causes,
    notice::{EventKind, Subscribers},
};
use serde_json::Value;

use super::Ending;
use crate::policy::Reason;

pub(super) struct Records<'a> {
    trail: &'a AuditTrail,
    subscribers: &'a Subscribers,
    /// Its id is the correlation, whether or not it is stored. Only [`amend`](Self::amend) takes it.
    intent: Option<AuditRecord>,
    intent_is_stored: bool,
    began: Instant,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        trail: &'a AuditTrail,
        subscribers: &'a Subscribers,
        intent: AuditRecord,
    ) -> Self {
        Self {
            trail,
            subscribers,
            intent: Some(intent),
            intent_is_stored: false,
            began: Instant::now(),
        }
    }

    pub(super) fn correlation(&self) -> Arc<str> {
        self.intent().correlation().into()
    }

    /// Keeps those of the valid `arguments` that are `recorded`.
    pub(super) fn note_arguments(&mut self, recorded: &[String], arguments: &Value) {
        for name in recorded {
            self.amend(|intent| intent.with_argument(name, &arguments[name]));
        }
    }

    pub(super) fn note_allowance(&mut self, grant: Arc<str>) {
        self.amend(|intent| intent.with_grant(grant));
    }

    pub(super) fn note_approval(&mut self, id: &str) {
        self.amend(|intent| intent.with_approval(id));
    }

    /// The flow rules and budgets that have stopped it, or that people have let it past.
    pub(super) fn note_rules(&mut self, names: &[&str]) {
        self.amend(|intent| intent.with_reason(&format!("rules: `{}`", names.join("`, `"))));
    }

    /// The intent of a call that `approver` has agreed to, for the store of held calls.
    pub(super) fn approved_intent(&self, approver: &str) -> AuditRecord {
        self.intent().clone().with_approver(approver)
    }

    /// A ledger has it as it is.
    pub(super) fn note_intent_stored(&mut self) {
        self.intent_is_stored = true;
    }

    /// That store has it.
    pub(super) fn note_stored(&mut self, intent: AuditRecord) {
        self.intent = Some(intent);
        self.intent_is_stored = true;
    }

    fn amend(&mut self, change: impl FnOnce(AuditRecord) -> AuditRecord) {
        self.intent = self.intent.take().map(change);
    }

    pub(super) fn intent(&self) -> &AuditRecord {
        self.intent.as_ref().expect("`amend` puts it back")
    }

    /// Makes the intent durable, before anything can have an effect.
    pub(super) async fn intend(&mut self) -> Result<(), Ending> {
        self.store(self.intent()).await?;
        self.intent_is_stored = true;
        Ok(())
    }

    /// Records the true outcome, now or as soon as the trail is back.
    ///
    /// After an intent there may have been an effect, so the caller learns how it ended in any
    /// case. Without one, an answer leaves only if its one record is durable.
    pub(super) async fn conclude<T>(self, ended: Result<T, Ending>) -> Result<T, Ending> {
        let outcome = match &ended {
            Ok(_) => AuditOutcome::SUCCEEDED,
            Err(Ending::RateLimitedAgain) => return ended,
            Err(ending) => ending.outcome(),
        };
        let mut record = self.intent().followed_by(outcome).with_duration(self.began.elapsed());
        if let Some(reason) = ended.as_ref().err().and_then(Ending::reason) {
            record = record.with_reason(&reason.to_string());
            // A suspended caller is refused before anybody knows whether their tool is one.
            if *record.outcome() == AuditOutcome::DENIED
                && record.is_call()
                && reason.code != Reason::SUSPENDED
            {
                record = self.subscribers.attach(EventKind::CallDenied, record);
            }
        }
        let trail_has_just_failed = matches!(ended, Err(Ending::TrailUnavailable));
        if !trail_has_just_failed && self.store(&record).await.is_ok() {
            return ended;
        }
        self.trail.record_later(record);
        if self.intent_is_stored { ended } else { Err(Ending::TrailUnavailable) }
    }

    async fn store(&self, record: &AuditRecord) -> Result<(), Ending> {
        self.trail.record(record).await.map_err(|error| {
            tracing::error!(correlation = record.correlation(), error = %causes(&error));
            Ending::TrailUnavailable
        })
    }
}
