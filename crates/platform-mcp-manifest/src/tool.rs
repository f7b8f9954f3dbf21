//! One call of a manifest's tool: bind its arguments, run its action, and shape the reply.

use std::{sync::Arc, time::Instant};

use platform_hosting::AuditOutcome;
use platform_hosting::Principal;
use platform_mcp::{Content, Tool, ToolBuilder, ToolCall, ToolError, ToolPlan, ToolResult, Typed};
use serde_json::{Map, Value};

use crate::{
    action::{Action, Call, NoOutput, Pretended, Target},
    marker::refuse_marks,
    mask::Mask,
    parameters::Binding,
    reply::{Answer, Reply, Shaping},
};

/// The protocol allows a hundred, and some may be refused by the rules.
const MAX_SUGGESTED: usize = 200;
const MAX_SUGGESTED_BYTES: usize = 1024;

/// A tool that waits for the mask, which is whole only when every manifest is read.
pub(crate) struct ManifestTool {
    pub(crate) builder: ToolBuilder,
    pub(crate) work: Work,
}

pub(crate) struct Work {
    pub(crate) binding: Binding,
    /// `None` for a faulty entry, which stops startup.
    pub(crate) action: Option<Box<dyn Action>>,
    pub(crate) reply: Reply,
    pub(crate) is_resource: bool,
    /// Neither its author nor its action says that it only reads.
    pub(crate) may_write: bool,
    /// Those of the caller's that it sends, and that are masked as a configured secret is.
    pub(crate) secret_attributes: Vec<String>,
    /// For the lock file.
    pub(crate) behaviour: Value,
}

impl ManifestTool {
    pub(crate) fn finish(self, mask: Arc<Mask>) -> Tool {
        let state = (Arc::new(self.work), mask);
        let mut builder = self.builder;
        if state.0.action.as_ref().is_some_and(|action| action.completes()) {
            let state = state.clone();
            builder = builder.completes(move |call, typed| {
                let (work, mask) = state.clone();
                async move { Ok(work.suggest(&call, typed, &mask).await.unwrap_or_default()) }
            });
        }
        builder.plan(Plan { work: state.0.clone(), mask: state.1.clone() }).handler_with(
            state,
            async |(work, mask), call: ToolCall, arguments: Map<String, Value>| {
                work.run(&call, arguments, &mask).await
            },
        )
    }
}

struct Plan {
    work: Arc<Work>,
    mask: Arc<Mask>,
}

impl ToolPlan for Plan {
    fn behaviour(&self) -> Value {
        self.work.behaviour.clone()
    }

    fn sends(&self, caller: &Principal, arguments: Value) -> Result<Value, ToolError> {
        self.work.describe(caller, serde_json::from_value(arguments)?, &self.mask)
    }

    fn defaults(
        &self,
        caller: &Principal,
        arguments: &Value,
    ) -> Result<Map<String, Value>, ToolError> {
        let arguments: Map<String, Value> = serde_json::from_value(arguments.clone())?;
        self.work.describe(caller, arguments.clone(), &self.mask)?;
        Ok(self.work.binding.defaults_for(&arguments))
    }

    fn shows(&self, reply: &Value) -> Result<ToolResult, ToolError> {
        let reply: Pretended = serde_json::from_value(reply.clone())?;
        let shaping = self.work.reply.for_one_call(&self.mask);
        shaping.shape(self.work.action().pretend(&reply, &shaping)?)
    }
}

impl Work {
    async fn run(
        self: &Arc<Self>,
        call: &ToolCall,
        arguments: Map<String, Value>,
        mask: &Mask,
    ) -> Result<ToolResult, ToolError> {
        let bound =
            self.bind(call.caller(), arguments, mask).map_err(|error| error.had_no_effect(true))?;
        let bound = Call { running: Some(call), ..bound };
        let mut shaping = self.shaping_for(call.caller(), mask);
        // Dropping the work ends its process group, or closes its connection.
        let ended = tokio::select! {
            ended = self.action().run(bound, &mut shaping) => ended,
            () = call.cancelled() => {
                if call.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
                    self.log_failure("timed out", None);
                }
                return Err(ToolError::new("The call was cancelled."));
            }
        };
        match ended {
            Ok(output) => {
                if let Some(status) = output.failure() {
                    if self.is_resource && ["404", "410"].contains(&status) {
                        return Err(ToolError::not_found("Resource not found"));
                    }
                    self.log_failure(status, None);
                }
                if !shaping.may_take_long(&output) {
                    return shaping.shape(output);
                }
                let work = self.clone();
                let mask = shaping.into_mask();
                call.compute(move || work.reply.for_one_call(&mask).shape(output)).await?
            }
            // They were refused while the request or the command line was built.
            Err(NoOutput::Refused(error)) if error.outcome() == AuditOutcome::INVALID_ARGUMENTS => {
                Err(error.had_no_effect(true))
            }
            Err(NoOutput::Refused(error)) => Err(error),
            Err(NoOutput::Failed { error, status, cause }) => {
                self.log_failure(status, Some(&shaping.masked(&cause)));
                Err(error)
            }
        }
    }

    /// `None` if that fails. A value with something to mask or redact in it is left out.
    async fn suggest(&self, call: &ToolCall, typed: Typed, mask: &Mask) -> Option<Vec<String>> {
        let (key, values) =
            self.binding.bind_in_part(&typed.parameter, typed.chosen, call.caller())?;
        let asking = Call {
            caller: call.caller(),
            running: Some(call),
            values,
            completing: Some((key, typed.start)),
        };
        let mut shaping = self.shaping_for(call.caller(), mask);
        let Ok(Answer::Result(result)) = self.action().run(asking, &mut shaping).await else {
            return None;
        };
        if result.is_error() {
            return None;
        }
        let values = result.content().iter().filter_map(Content::as_text).take(MAX_SUGGESTED);
        let is_shown = |value: &&str| {
            value.len() <= MAX_SUGGESTED_BYTES
                && shaping.screened(value).is_ok_and(|shown| shown == *value)
        };
        Some(values.filter(is_shown).map(str::to_owned).collect())
    }

    /// What a call would send, with the secrets masked.
    pub(crate) fn describe(
        &self,
        caller: &Principal,
        arguments: Map<String, Value>,
        mask: &Mask,
    ) -> Result<Value, ToolError> {
        let mut described = self.action().describe(self.bind(caller, arguments, mask)?)?;
        self.shaping_for(caller, mask).into_mask().json(&mut described);
        Ok(described)
    }

    fn shaping_for<'a>(&'a self, caller: &Principal, mask: &'a Mask) -> Shaping<'a> {
        let mut shaping = self.reply.for_one_call(mask);
        for secret in self.secret_attributes.iter().filter_map(|name| caller.attribute(name)) {
            shaping.hide(secret);
        }
        shaping
    }

    fn bind<'a>(
        &self,
        caller: &'a Principal,
        arguments: Map<String, Value>,
        mask: &Mask,
    ) -> Result<Call<'a>, ToolError> {
        if self.may_write {
            refuse_marks(&arguments, mask)?;
        }
        Ok(Call {
            caller,
            running: None,
            completing: None,
            values: self.binding.bind(arguments, caller)?,
        })
    }

    fn action(&self) -> &dyn Action {
        self.action.as_deref().expect("a faulty entry stops startup")
    }

    /// The call's span adds the tool and the correlation.
    fn log_failure(&self, status: &str, cause: Option<&str>) {
        match self.action().target() {
            Target::Api(api) => tracing::warn!(api, status, cause, "a request failed"),
            Target::Program(program) => tracing::warn!(program, status, cause, "a command failed"),
            Target::Server(server) => {
                tracing::warn!(server, status, cause, "a server's tool failed")
            }
            Target::Database(database) => {
                tracing::warn!(database, status, cause, "a statement failed")
            }
            Target::Nothing => {}
        }
    }
}
