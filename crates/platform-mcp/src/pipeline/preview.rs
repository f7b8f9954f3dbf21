//! Calls a tool's preview for whoever will decide. Nothing of it reaches the caller's client.

use std::{sync::Arc, time::Duration};

use platform_hosting::{
    AuditOutcome, AuditRecord,
    memory::{Applied, Change, Receipt},
};
use platform_schema::SchemaTypes;
use serde_json::{Map, Value, json};
use tracing::Span;

use super::{Ending, Pipeline, records::Records, run::failed};
use crate::{
    HeldCall, Preview, ToolCall, ToolResult,
    approval::defaults,
    catalogue::Entry,
    policy::{Reason, Refusal, rules::code_of},
};

/// The caller waits so long to learn that their call is held.
const LONGEST: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 16 << 10;
const MAX_FAILURE_CHARS: usize = 500;

impl Pipeline {
    /// Calls `preview` for the request that `call` is about to be held as.
    pub(super) async fn preview(
        &self,
        preview: &Arc<Entry>,
        call: &ToolCall,
        wanted: &HeldCall,
    ) -> Result<Preview, Ending> {
        let name = preview.definition.qualified_name();
        let intent = AuditRecord::new(&call.caller, "tool.preview", AuditOutcome::STARTED)
            .with_target(name)
            .with_groups(self.gate.rules.groups_of(&call.caller))
            .with_policy(self.policy.clone());
        let mut records = Records::new(&self.audit, &self.approvals.subscribers, intent);
        let own = ToolCall {
            correlation: records.correlation(),
            cancellation: call.cancellation.child_token(),
            progress: None,
            interview: None,
            relay: None,
            state: preview.account.as_ref().and(self.state.clone()),
            ..call.clone()
        };
        let mut arguments = shared_arguments(preview, wanted);
        let ended =
            self.preview_in_time(preview, &own, arguments.clone().into(), &mut records).await;
        // Not on its intent: one that names a request says that its approval is used.
        records.note_approval(wanted.id());
        let ended = records.conclude(ended).await;
        // A client could otherwise have its call held with no preview, by leaving at the right moment.
        if call.is_cancelled() {
            return Err(Ending::Cancelled);
        }
        let own_defaults = defaults::of(preview, &call.caller, &arguments.clone().into());
        arguments.extend(own_defaults.unwrap_or_default());
        Ok(as_shown(name, arguments, ended))
    }

    async fn preview_in_time(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        arguments: Value,
        records: &mut Records<'_>,
    ) -> Result<ToolResult, Ending> {
        let mut running = std::pin::pin!(self.run_preview(tool, call, arguments, records));
        if let Ok(ended) = tokio::time::timeout(LONGEST, &mut running).await {
            return ended;
        }
        call.cancellation.cancel();
        running.await.or(Err(Ending::TimedOut(LONGEST)))
    }

    /// It is ruled and charged as any call is. But it is never held, and leaves no mark, since no model reads it.
    async fn run_preview(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        arguments: Value,
        records: &mut Records<'_>,
    ) -> Result<ToolResult, Ending> {
        let (admitted, claim) = self.examine(tool, call, arguments, false, records).await?;
        if admitted.demand.is_some() {
            return Err(refused(Reason::new("needs_approval", "a preview is never held")));
        }
        // It runs under the slot of the call that it is for.
        let slot = self
            .traffic
            .calls
            .try_add(&call.caller, usize::MAX, None)
            .map_err(|_| Ending::ServerAtLimit)?;
        let slot = self
            .run_checks(tool, call, &admitted.arguments, slot)
            .await?
            .map_err(|error| failed(tool, call, error))?;
        records.note_allowance(self.gate.rules.allowance(&admitted.decision, admitted.grant));
        let mut receipt = Receipt::default();
        if let Some(mut claim) = claim {
            Arc::make_mut(&mut claim).reads.clear();
            let change = Change::Call { claim, approved: Vec::new() };
            match self.change(change, Some(records.intent()), None).await? {
                Applied::Made(charged) => receipt = charged,
                Applied::Stopped(obstacles) => {
                    let first = obstacles.first().ok_or(Ending::TrailUnavailable)?;
                    return Err(refused(Reason::naming(code_of(first), first.rule())));
                }
                Applied::Unapproved => return Err(Ending::TrailUnavailable),
            }
            records.note_intent_stored();
        } else if tool.records_intent {
            records.intend().await?;
        }
        let result =
            self.run(tool, call, admitted.arguments, slot, Span::current(), receipt).await?;
        self.gate.validate_result(tool, call, result).await
    }
}

fn refused(reason: Reason) -> Ending {
    Ending::Refused(Refusal::unexplained(reason.to_string(), reason))
}

/// With the held tool's defaults, since the preview's own might name another object.
fn shared_arguments(preview: &Entry, held: &HeldCall) -> Map<String, Value> {
    let types = SchemaTypes::new(preview.definition.input_schema());
    let parameters = types.property_names(&[]);
    let given = held.arguments().and_then(Value::as_object).into_iter().flatten();
    let mut shared = Map::new();
    for (name, value) in given.map(|(name, value)| (name.as_str(), value)).chain(held.defaults()) {
        if parameters.contains(&name) {
            shared.insert(name.to_owned(), value.clone());
        }
    }
    shared
}

/// A picture or a file is only named.
fn text_of(result: &ToolResult) -> String {
    let mut parts = Vec::new();
    for content in result.content() {
        let block = json!(content);
        parts.push(match content.as_text().or(block["resource"]["text"].as_str()) {
            Some(text) => text.to_owned(),
            None => format!("[{} is not shown]", block["type"].as_str().unwrap_or_default()),
        });
    }
    match result.structured_content() {
        Some(structured) if parts.is_empty() => structured.to_string(),
        _ => parts.join("\n"),
    }
}

fn as_shown(
    tool: &str,
    arguments: Map<String, Value>,
    ended: Result<ToolResult, Ending>,
) -> Preview {
    let ending = match ended {
        Ok(result) => {
            let mut text = text_of(&result);
            let is_cut = text.len() > MAX_BYTES;
            text.truncate(text.floor_char_boundary(MAX_BYTES));
            return Preview::Shown { tool: tool.to_owned(), arguments, text, is_cut };
        }
        // Its caller can open the request too, and the tool is hidden from them.
        Err(Ending::Denied(_)) => {
            return Preview::Missing(
                "the caller lacks the permission of the tool that gives it".to_owned(),
            );
        }
        Err(ending) => ending,
    };
    Preview::Missing(match ending.reason() {
        Some(reason) => format!("it was refused, with {reason}"),
        None => {
            let words = ending.into_answer().map(|result| result.to_text()).unwrap_or_default();
            format!("{tool} answered: {words:.MAX_FAILURE_CHARS$}")
        }
    })
}
