//! Runs a handler, which is not trusted to end, to yield or to keep from panicking.

use std::time::Duration;

use platform_hosting::{diagnostics::causes, memory::Receipt};
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use super::{Ending, Pipeline, running::CallSlot};
use crate::{
    ToolCall, ToolError, ToolResult,
    catalogue::Entry,
    policy::{Reason, Refusal},
};

/// How long a handler has between being told of cancellation and being dropped.
const GRACE: Duration = Duration::from_secs(1);

type Task = AbortOnDropHandle<Result<ToolResult, ToolError>>;

impl Pipeline {
    pub(super) async fn run(
        &self,
        tool: &Entry,
        call: &ToolCall,
        arguments: Value,
        slot: CallSlot,
        span: Span,
        receipt: Receipt,
    ) -> Result<ToolResult, Ending> {
        if call.is_cancelled() {
            self.give_back(receipt).await;
            return Err(Ending::Cancelled);
        }
        let name = tool.definition.qualified_name();
        let correlation = call.correlation();
        let limit = self.gate.timeout_of(tool);
        let expiry = sleep(limit);
        let deadline = Some(expiry.deadline().into_std());
        let mut task = spawn(tool, ToolCall { deadline, ..call.clone() }, arguments, slot, span);
        let joined = tokio::select! {
            biased;
            () = call.cancelled() => return Err(self.interrupt(call, task, Ending::Cancelled)),
            joined = &mut task => joined,
            () = expiry => return Err(self.interrupt(call, task, Ending::TimedOut(limit))),
            () = self.traffic.overdue.cancelled() => return Err(self.interrupt(call, task, Ending::Cancelled)),
        };
        let Ok(returned) = joined else {
            tracing::error!(tool = name, %correlation, "the tool panicked");
            return Err(Ending::Panicked);
        };
        match returned {
            Ok(result) if result.is_error => Err(Ending::Failed(result.into())),
            Ok(result) => Ok(result),
            Err(error) => {
                if error.had_no_effect {
                    self.give_back(receipt).await;
                }
                Err(failed(tool, call, error))
            }
        }
    }

    /// Runs the tool's own checks for a call whose caller is told how they end.
    pub(super) async fn ask_the_tool(
        &self,
        tool: &Entry,
        call: &ToolCall,
        arguments: &Value,
        slot: CallSlot,
    ) -> Result<CallSlot, Ending> {
        if tool.authorize.is_empty() {
            return Ok(slot);
        }
        let checked = self.run_checks(tool, call, arguments, slot).await?;
        if checked.is_err() {
            Box::pin(self.mark(tool, &call.caller)).await?;
        }
        checked.map_err(|error| failed(tool, call, error))
    }

    /// They are trusted no more than its handler. They hold the call's slot, and give it back. The inner
    /// error has words of their own.
    pub(super) async fn run_checks(
        &self,
        tool: &Entry,
        call: &ToolCall,
        arguments: &Value,
        slot: CallSlot,
    ) -> Result<Result<CallSlot, ToolError>, Ending> {
        let (checks, mut own_call, arguments) =
            (tool.authorize.clone(), call.clone(), arguments.clone());
        // Its marks are not stored yet.
        if self.gate.rules.remembers_of(tool) {
            own_call.progress = None;
        }
        let explanations = tool.explanations.clone();
        let checking = async move {
            for check in checks {
                let verdict = check.0(own_call.clone(), arguments.clone())
                    .await
                    .map_err(|error| explanations.apply(error))?;
                if let Some(reason) = verdict.denial() {
                    let for_record = Reason::new("tool_denied", "the tool's own check refuses it");
                    return Ok(Err(Refusal::unexplained(
                        format!("denied by the tool: {reason}"),
                        for_record,
                    )));
                }
            }
            Ok(Ok(slot))
        };
        let task = AbortOnDropHandle::new(tokio::spawn(checking.in_current_span()));
        let ended = tokio::select! {
            biased;
            () = self.given_up(call) => return Err(Ending::Cancelled),
            ended = timeout(self.gate.timeout_of(tool), task) => ended,
        };
        let Ok(Ok(returned)) = ended else {
            tracing::error!("the tool's `authorize` panicked, or took too long");
            return Err(Ending::Undecided);
        };
        match returned {
            Ok(verdict) => verdict.map(Ok).map_err(Ending::Refused),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Tells the handler to stop, and drops it if it does not. The answer waits for neither.
    fn interrupt(&self, call: &ToolCall, mut task: Task, ending: Ending) -> Ending {
        call.cancellation.cancel();
        let in_use = self.in_use.clone();
        self.traffic.running.spawn(async move {
            let _in_use = in_use;
            if timeout(GRACE, &mut task).await.is_err() {
                task.abort();
                let _ = task.await;
            }
        });
        ending
    }
}

pub(super) fn failed(tool: &Entry, call: &ToolCall, error: ToolError) -> Ending {
    if let Some(cause) = &error.cause {
        let (name, correlation) = (tool.definition.qualified_name(), call.correlation());
        tracing::error!(tool = name, %correlation, cause = %causes(&**cause), "the tool failed");
    }
    Ending::of_error(error)
}

/// On a task of its own, a handler that panics or blocks cannot keep the answer back.
fn spawn(tool: &Entry, call: ToolCall, arguments: Value, slot: CallSlot, span: Span) -> Task {
    let (handler, explanations) = (tool.handler.clone(), tool.explanations.clone());
    let running = async move {
        let _slot = slot;
        handler(call, arguments).await.map_err(|error| explanations.apply(error))
    };
    AbortOnDropHandle::new(tokio::spawn(running.instrument(span)))
}
