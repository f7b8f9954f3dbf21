//! Runs a handler, and turns every way that can end into an outcome and a result.

use std::time::Duration;

use platform_hosting::AuditOutcome;
use serde_json::Value;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Pipeline, failure};
use crate::{ToolCall, ToolResult, catalogue::Entry, schema::explain, tool::Fault};

/// How long a handler has between being told of cancellation and being dropped.
const GRACE: Duration = Duration::from_secs(1);

impl Pipeline {
    pub(super) async fn run(
        &self,
        tool: &Entry,
        call: ToolCall,
        arguments: Value,
        slot: OwnedSemaphorePermit,
    ) -> (AuditOutcome, ToolResult) {
        let cancelled = || {
            (
                AuditOutcome::CANCELLED,
                failure("The call was cancelled. It may have had its effect."),
            )
        };
        if call.is_cancelled() {
            return cancelled();
        }
        let (name, correlation) = (tool.definition.name().as_str(), call.correlation.clone());
        let (cancellation, handler) = (call.cancellation.clone(), tool.handler.clone());
        let limit = tool.timeout.unwrap_or(self.limits.timeout);
        // On a task of its own, a handler that panics or blocks cannot keep the answer back.
        let mut task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _slot = slot;
            handler(call, arguments).await
        }));

        let finished = tokio::select! {
            biased;
            () = cancellation.cancelled() => Err(cancelled()),
            finished = timeout(limit, &mut task) => finished.map_err(|_| {
                let limit = humantime::format_duration(limit);
                (AuditOutcome::TIMED_OUT, failure(format!("The tool timed out after {limit}. It may have had its effect.")))
            }),
            () = self.overdue.cancelled() => Err(cancelled()),
        };
        match finished {
            Ok(Ok(Ok(result))) if result.is_error => (AuditOutcome::FAILED, result),
            Ok(Ok(Ok(result))) => match broken_output_rule(tool, &result) {
                None => (AuditOutcome::SUCCEEDED, result),
                Some(rule) => {
                    tracing::error!(tool = name, %correlation, rule, "the result breaks the output schema");
                    let message = "The tool did run, but its result breaks its output schema and is withheld. \
                                   Calling it again would repeat its effect.";
                    (AuditOutcome::FAILED, failure(message))
                }
            },
            Ok(Ok(Err(error))) => {
                if let Some(cause) = &error.cause {
                    tracing::error!(tool = name, %correlation, %cause, "the tool failed");
                }
                let outcome = match error.fault {
                    Fault::Tool => AuditOutcome::FAILED,
                    Fault::Arguments => AuditOutcome::INVALID_ARGUMENTS,
                };
                (outcome, failure(error.message))
            }
            Ok(Err(_)) => {
                tracing::error!(tool = name, %correlation, "the tool panicked");
                (
                    AuditOutcome::FAILED,
                    failure("The tool failed with an internal error. It may have had its effect."),
                )
            }
            Err(interrupted) => {
                cancellation.cancel();
                self.running.spawn(async move {
                    if timeout(GRACE, &mut task).await.is_err() {
                        task.abort();
                        let _ = task.await;
                    }
                });
                interrupted
            }
        }
    }
}

fn broken_output_rule(tool: &Entry, result: &ToolResult) -> Option<String> {
    let (validator, schema) = tool.output.as_ref().zip(tool.definition.output_schema())?;
    match result.structured_content() {
        Some(content) => explain::broken_rule(validator, schema, content),
        None => Some("there is no structured content".to_owned()),
    }
}
