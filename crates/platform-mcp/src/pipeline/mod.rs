//! The way of every call, from any transport. The caller is already authenticated.

mod rate;
mod records;
mod run;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use platform_hosting::{AuditOutcome, AuditTrail, Principal};
use platform_permissions::{Authorizer, Permission, PermissionRequest};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    ToolCall, ToolCatalogue, ToolError, ToolResult, catalogue::Entry, options::Limits,
    schema::explain, tool::ProgressSink,
};
use rate::{Admission, RateLimit};
use records::Records;

const PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Request<'a> {
    pub(crate) caller: Principal,
    pub(crate) name: &'a str,
    pub(crate) arguments: Value,
    pub(crate) cancellation: CancellationToken,
    pub(crate) progress: Option<ProgressSink>,
    /// The transport had to ask about the tool's permission, and got no answer.
    pub(crate) undecided: bool,
}

/// The one answer for a tool that is unknown, unexposed or not this caller's.
pub(crate) struct UnknownTool;

/// A provider could not answer.
pub(crate) struct Undecided;

pub(crate) struct Pipeline {
    pub(crate) catalogue: ToolCatalogue,
    pub(crate) limits: Limits,
    authorizer: Authorizer,
    audit: AuditTrail,
    rate: Option<RateLimit>,
    slots: Arc<Semaphore>,
    /// Calls and handlers that shutdown waits for.
    running: TaskTracker,
    /// Shutdown can wait no longer.
    overdue: CancellationToken,
}

impl Pipeline {
    pub(crate) fn new(
        catalogue: ToolCatalogue,
        limits: Limits,
        authorizer: Authorizer,
        audit: AuditTrail,
    ) -> Self {
        Self {
            catalogue,
            limits,
            authorizer,
            audit,
            rate: limits.calls_per_second.map(RateLimit::new),
            slots: Arc::new(Semaphore::new(limits.concurrent_calls.min(Semaphore::MAX_PERMITS))),
            running: TaskTracker::new(),
            overdue: CancellationToken::new(),
        }
    }

    /// Must be polled to its end, even after cancellation, or the outcome goes unrecorded.
    pub(crate) async fn call(&self, request: Request<'_>) -> Result<ToolResult, UnknownTool> {
        let Request { caller, name, mut arguments, cancellation, progress, undecided } = request;
        let _running = self.running.token();
        let records = Records::new(&self.audit, &caller, name);
        if self.running.is_closed() {
            return records
                .end(AuditOutcome::UNAVAILABLE, Ok(not_run("The server is shutting down")))
                .await;
        }

        // Rate limit.
        let slow_down = || Ok(not_run("Rate limit exceeded: too many calls per second"));
        match self.rate.as_ref().map_or(Admission::Admitted, |rate| rate.admit(&caller)) {
            Admission::Admitted => {}
            Admission::Refused => {
                return records.end(AuditOutcome::RATE_LIMITED, slow_down()).await;
            }
            Admission::RefusedAgain => return slow_down(),
        }

        // Look up.
        let Some(tool) = self.catalogue.entry(name) else {
            return records.end(AuditOutcome::UNKNOWN_TOOL, Err(UnknownTool)).await;
        };

        // Authorise.
        match self.holds(&caller, tool.definition.permission()).await {
            Ok(true) if !undecided => {}
            Ok(false) => return records.end(AuditOutcome::DENIED, Err(UnknownTool)).await,
            Ok(true) | Err(Undecided) => {
                let answer = not_run("Permissions are temporarily unavailable");
                return records.end(AuditOutcome::UNAVAILABLE, Ok(answer)).await;
            }
        }

        // Validate.
        if let Some(problems) =
            explain::problems(&tool.input, tool.definition.input_schema(), &mut arguments)
        {
            let answer = failure(ToolError::invalid_arguments(problems).message);
            return records.end(AuditOutcome::INVALID_ARGUMENTS, Ok(answer)).await;
        }
        let Ok(slot) = self.slots.clone().try_acquire_owned() else {
            let answer = not_run("The server is at its limit of concurrent calls");
            return records.end(AuditOutcome::UNAVAILABLE, Ok(answer)).await;
        };

        // Audit the intent.
        if tool.records_intent && !records.intend().await {
            return Ok(records.unavailable());
        }

        // Run.
        let call = ToolCall {
            caller: caller.clone(),
            correlation: records.correlation(),
            cancellation,
            progress,
        };
        let (outcome, result) = self.run(tool, call, arguments, slot).await;

        // Audit the outcome.
        if tool.records_intent {
            records.conclude(outcome).await;
            return Ok(result);
        }
        records.end(outcome, Ok(result)).await
    }

    /// The tools that this caller may call, sorted by name.
    pub(crate) async fn list(
        &self,
        caller: &Principal,
    ) -> Result<impl Iterator<Item = &Entry> + use<'_>, Undecided> {
        let mut held = Vec::with_capacity(self.catalogue.permissions().len());
        for permission in self.catalogue.permissions() {
            held.push(self.holds(caller, permission).await?);
        }
        Ok(self.catalogue.entries_for(held))
    }

    pub(crate) async fn holds(
        &self,
        caller: &Principal,
        permission: &Permission,
    ) -> Result<bool, Undecided> {
        let request = PermissionRequest::new(caller, permission);
        let deciding = AssertUnwindSafe(self.authorizer.decide(&request)).catch_unwind();
        let error = match tokio::time::timeout(PROVIDER_TIMEOUT, deciding).await {
            Ok(Ok(Ok(decision))) => {
                tracing::debug!(%caller, %permission, %decision);
                return Ok(decision.is_allowed());
            }
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(_)) => "a permission provider panicked".to_owned(),
            Err(_) => "a permission provider did not answer in time".to_owned(),
        };
        tracing::error!(%caller, %permission, error, "cannot authorise");
        Err(Undecided)
    }

    /// Refuses new calls and waits for running ones, cancelling them once `overdue` completes.
    pub(crate) async fn drain(&self, overdue: impl Future<Output = ()>) {
        self.running.close();
        tokio::select! {
            () = self.running.wait() => {}
            () = overdue => self.overdue.cancel(),
        }
        // A handler that blocks its thread cannot be stopped, and must not hold the process.
        let _ = tokio::time::timeout(Duration::from_secs(15), self.running.wait()).await;
    }
}

fn failure(message: impl Into<String>) -> ToolResult {
    ToolResult::text(message).into_error()
}

fn not_run(why: &str) -> ToolResult {
    failure(format!("{why}. The tool did not run. Retry shortly."))
}
