//! Takes a `tools/call`, a `resources/read` or a `prompts/get` through the pipeline.

use rmcp::{
    ErrorData, RoleServer,
    model::{
        ErrorCode, InputRequiredResult, InputResponses, ProgressNotificationParam, ProtocolVersion,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{
    caller::{Handler, Reached, from_sdk_id},
    questions,
};
use crate::{
    Progress, ToolKind, ToolResult,
    pipeline::{Dialogue, Ending, Request, Target},
    protocol::wire::OldRevision,
    rpc::RpcError,
    tool::{ProgressSink, only_advancing},
};

pub(super) struct Call {
    pub(super) target: Target,
    pub(super) arguments: Value,
    pub(super) state: Option<String>,
    pub(super) responses: Option<InputResponses>,
}

pub(super) enum Called {
    Result(ToolResult),
    Questions(InputRequiredResult),
}

impl Handler {
    pub(super) async fn call(
        &self,
        call: Call,
        context: &RequestContext<RoleServer>,
    ) -> Result<Called, ErrorData> {
        let Call { target, mut arguments, state, responses } = call;
        let cancellation = context.ct.child_token();
        let is_stateless = context.meta.protocol_version() == Some(ProtocolVersion::V_2026_07_28);
        let mut _cancellable = None;
        if let Some(exchange) = &self.exchange {
            exchange.reached.get_or_init(|| Reached::Call);
            if !is_stateless {
                _cancellable =
                    Some(exchange.client.register(from_sdk_id(&context.id), &cancellation));
            }
        }
        // Over HTTP, an earlier revision would need a session for the answer.
        let can_answer = is_stateless || self.exchange.is_none();
        let can_be_asked = can_answer && questions::takes_forms(context);
        let takes_links = can_answer && questions::takes_links(context);
        let asks_here = (can_be_asked || takes_links) && !is_stateless;
        let may_stream = self.exchange.as_ref().is_none_or(|exchange| exchange.may_stream);
        let progress = progress_sink(context).filter(|_| may_stream);
        let mut dialogue = Dialogue {
            can_be_asked,
            takes_links,
            state,
            responses: responses.into_iter().flatten().collect(),
        };
        let mut server = self.server.clone();
        loop {
            let request = Request {
                caller: self.caller.clone(),
                target: target.clone(),
                arguments: if asks_here { arguments.clone() } else { arguments.take() },
                // A call that has ended cancels its own token.
                cancellation: cancellation.child_token(),
                progress: progress.clone(),
                span: self.span.clone(),
                undecided: self.header_tool.is_err(),
                envelope: self.envelope(context),
                dialogue,
            };
            let result = match server.pipeline.call(request).await {
                Ok(result) => result,
                Err(Ending::Asking(asking) | Ending::NoAccount { asking: Some(asking), .. })
                    if asks_here =>
                {
                    dialogue = questions::ask(*asking, context).await;
                    if let Some(current) = &self.current {
                        server = current();
                    }
                    continue;
                }
                Err(Ending::Asking(asking) | Ending::NoAccount { asking: Some(asking), .. }) => {
                    return Ok(Called::Questions(questions::as_result(*asking)));
                }
                Err(Ending::Unanswered(words)) if is_stateless => {
                    let lacking =
                        json!({ "requiredCapabilities": { "elicitation": { "form": {} } } });
                    return Err(ErrorData::new(
                        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
                        words,
                        Some(lacking),
                    ));
                }
                Err(ending) => answer_to(ending, &target)?,
            };
            return Ok(Called::Result(match target {
                // Every revision reads a resource's content as text or bytes.
                Target::Uri(_) => result,
                Target::Named(..) => self.readable(result, context),
            }));
        }
    }

    fn readable(&self, result: ToolResult, context: &RequestContext<RoleServer>) -> ToolResult {
        let old_revision = match &self.exchange {
            Some(exchange) => exchange.old_revision,
            None => {
                context.protocol_version().and_then(|spoken| OldRevision::named(spoken.as_str()))
            }
        };
        match old_revision {
            Some(revision) => revision.readable(result),
            None => result,
        }
    }
}

fn answer_to(ending: Ending, target: &Target) -> Result<ToolResult, ErrorData> {
    let (outcome, code) = (ending.outcome(), ending.rpc_code(target.kind()));
    let is_missing = matches!(ending, Ending::NotFound(_));
    match (ending.into_answer(), code, target) {
        (Ok(result), None, _) => Ok(result),
        (Ok(result), _, Target::Uri(uri)) if is_missing => Err(not_found(result.to_text(), uri)),
        (Ok(result), Some(code), _) => Err(ErrorData::new(
            ErrorCode(code),
            result.to_text(),
            Some(json!({ "outcome": outcome })),
        )),
        (Err(_), _, Target::Uri(uri)) => Err(not_found("Resource not found".to_owned(), uri)),
        (Err(_), _, Target::Named(kind, _)) => Err(unknown(*kind)),
    }
}

/// The SDK gives it the code that the client's revision has for this.
fn not_found(message: String, uri: &str) -> ErrorData {
    ErrorData::resource_not_found(message, Some(json!({ "uri": uri })))
}

pub(super) fn unknown(kind: ToolKind) -> ErrorData {
    ErrorData::new(ErrorCode(RpcError::INVALID_PARAMS), format!("Unknown {}", kind.as_str()), None)
}

fn progress_sink(context: &RequestContext<RoleServer>) -> Option<ProgressSink> {
    let (token, peer) = (context.meta.get_progress_token()?, context.peer.clone());
    if !from_sdk_id(&token.0).is_short() {
        return None;
    }
    Some(only_advancing(move |progress: Progress| {
        let mut notification = ProgressNotificationParam::new(token.clone(), progress.done);
        notification.total = progress.total;
        notification.message = progress.message;
        let peer = peer.clone();
        // A client that has left cancels the call; the report has nothing to add to that.
        Box::pin(async move { drop(peer.notify_progress(notification).await) })
    }))
}
