//! Converts between the SDK's messages and the pipeline's.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use platform_hosting::{Principal, observe::TraceContext};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        CustomRequest, CustomResult, ErrorCode, Implementation, ListToolsResult, NumberOrString,
        PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ServerCapabilities,
        ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::questions;
use crate::{
    Progress, ToolDefinition, ToolResult,
    catalogue::Selection,
    pipeline::{
        Answer, Dialogue, Envelope, Question, Request, Transport, Undecided, parent_in_meta,
    },
    server::{Introduction, Server},
    tool::ProgressSink,
    transport::Client,
    wire::{OldRevision, RequestId, RpcError},
};

const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// Serves one caller: for one HTTP request, or for the life of standard input.
pub(super) struct Handler {
    pub(super) server: Arc<Server>,
    pub(super) caller: Principal,
    /// The SDK runs a request on a task of its own, outside the span in which it came.
    pub(super) span: Span,
    /// The tool that `Mcp-Name` names, if it has header parameters and the caller may use it.
    /// Where that is undecided its headers go unchecked, so the call must not run.
    pub(super) header_tool: Result<Option<Tool>, Undecided>,
    /// `None` on stdio.
    pub(super) exchange: Option<Arc<Exchange>>,
}

/// One HTTP request.
pub(super) struct Exchange {
    pub(super) client: Client,
    pub(super) may_stream: bool,
    pub(super) old_revision: Option<OldRevision>,
    /// What its `traceparent` header gives.
    pub(super) parent: Option<TraceContext>,
    /// It stays empty if the SDK answered by itself.
    pub(super) reached: OnceLock<Reached>,
}

pub(super) enum Reached {
    Call,
    /// The SDK is given an empty list, since it would make a copy of these for each request.
    Listing(Selection),
}

impl Handler {
    fn request(
        &self,
        name: &str,
        arguments: Value,
        dialogue: Dialogue,
        cancellation: &CancellationToken,
        context: &RequestContext<RoleServer>,
    ) -> Request {
        let may_stream = self.exchange.as_ref().is_none_or(|exchange| exchange.may_stream);
        Request {
            caller: self.caller.clone(),
            name: name.to_owned(),
            arguments,
            // A call that has ended cancels its own token.
            cancellation: cancellation.child_token(),
            progress: progress_sink(context).filter(|_| may_stream),
            span: self.span.clone(),
            undecided: self.header_tool.is_err(),
            envelope: self.envelope(context),
            dialogue,
        }
    }

    fn envelope(&self, context: &RequestContext<RoleServer>) -> Envelope {
        let spoken = context.protocol_version();
        let revision = REVISIONS.iter().find(|revision| Some(*revision) == spoken.as_ref());
        let parent =
            parent_in_meta(context.meta.get("traceparent"), context.meta.get("tracestate"));
        Envelope {
            transport: Some(if self.exchange.is_some() {
                Transport::Http
            } else {
                Transport::Stdio
            }),
            revision: revision.map(ProtocolVersion::as_str),
            id: Some(from_sdk_id(&context.id)),
            parent: parent.or_else(|| self.exchange.as_ref()?.parent.clone()),
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let Introduction { name, version } = &self.server.introduction;
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new(name, version);
        info.instructions = self.server.instructions.clone();
        info
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(REVISIONS)
    }

    /// The SDK checks `Mcp-Param-*` headers against this, so it must not reveal a hidden tool.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.header_tool.as_ref().ok()?.clone().filter(|tool| tool.name == name)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if request.and_then(|request| request.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "Invalid cursor: the list comes in one page",
                None,
            ));
        }
        let listed = self.server.pipeline.list(&self.caller, self.envelope(&context)).await;
        let selection = listed.map_err(to_sdk_error)?;
        let tools = match &self.exchange {
            Some(exchange) => {
                exchange.reached.get_or_init(|| Reached::Listing(selection));
                Vec::new()
            }
            None => selection.definitions().map(|tool| to_sdk_tool(&tool)).collect(),
        };
        // A caller's permissions can change with their next token, so the list is stale at once.
        Ok(ListToolsResult::with_all_items(tools)
            .with_cache_scope(CacheScope::Private)
            .with_ttl_ms(0))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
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
        let CallToolRequestParams { name, arguments, input_responses, request_state, .. } = request;
        let arguments = Value::from(arguments.unwrap_or_default());
        let dialogue = Dialogue {
            // Over HTTP, an earlier revision would need a session for the answer.
            can_be_asked: (is_stateless || self.exchange.is_none())
                && self.server.pipeline.gate.may_ask_about(&name)
                && questions::takes_forms(&context),
            state: request_state,
            response: input_responses.and_then(|mut all| all.remove(Question::KEY)),
        };
        let for_the_repeat = (dialogue.can_be_asked && !is_stateless).then(|| arguments.clone());
        let call = async |arguments, dialogue| {
            let request = self.request(&name, arguments, dialogue, &cancellation, &context);
            self.server.pipeline.call(request).await.map_err(to_sdk_error)
        };
        let mut result = match (call(arguments, dialogue).await?, for_the_repeat) {
            (Answer::Result(result), _) => result,
            (Answer::Question(question), None) => return Ok(questions::as_result(question).into()),
            (Answer::Question(question), Some(arguments)) => {
                call(arguments, questions::ask(question, &context).await).await?.into_result()
            }
        };
        let old_revision = match &self.exchange {
            Some(exchange) => exchange.old_revision,
            None => {
                context.protocol_version().and_then(|spoken| OldRevision::named(spoken.as_str()))
            }
        };
        if let Some(revision) = old_revision {
            result = revision.readable(result);
        }
        Ok(to_sdk_result(result).into())
    }

    /// The SDK sends a known method here when its parameters do not parse.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let known = match request.method.as_str() {
            "initialize" => context.meta.protocol_version() != Some(ProtocolVersion::V_2026_07_28),
            method => method == "tools/list",
        };
        Err(match known {
            true => ErrorData::invalid_params("Invalid params", None),
            false => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None),
        })
    }
}

fn progress_sink(context: &RequestContext<RoleServer>) -> Option<ProgressSink> {
    let (token, peer) = (context.meta.get_progress_token()?, context.peer.clone());
    let furthest = Mutex::new(f64::NEG_INFINITY);
    Some(Arc::new(move |progress: Progress| {
        let mut furthest = furthest.lock().unwrap_or_else(PoisonError::into_inner);
        if !progress.done.is_finite() || progress.done <= *furthest {
            return Box::pin(async {});
        }
        *furthest = progress.done;
        let mut notification = ProgressNotificationParam::new(token.clone(), progress.done);
        notification.total = progress.total;
        notification.message = progress.message;
        let peer = peer.clone();
        // A client that has left cancels the call; the report has nothing to add to that.
        Box::pin(async move { drop(peer.notify_progress(notification).await) })
    }))
}

pub(super) fn from_sdk_id(id: &NumberOrString) -> RequestId {
    match id {
        NumberOrString::Number(number) => RequestId::Number(*number),
        NumberOrString::String(text) => RequestId::Text(text.to_string()),
    }
}

pub(super) fn to_sdk_tool(definition: &ToolDefinition) -> Tool {
    let listed = serde_json::to_vec(definition).expect("a definition is plain JSON");
    serde_json::from_slice(&listed).expect("a definition is a valid MCP tool")
}

fn to_sdk_error(error: impl Into<RpcError>) -> ErrorData {
    let RpcError { code, message } = error.into();
    ErrorData::new(ErrorCode(code), message, None)
}

fn to_sdk_result(result: ToolResult) -> CallToolResult {
    let blocks = result.content.into_iter().map(|content| match content.into_text() {
        Ok(text) => ContentBlock::text(text),
        Err(block) => {
            serde_json::from_value(block).expect("every kind of content is a valid MCP block")
        }
    });
    let mut converted = CallToolResult::success(blocks.collect());
    converted.structured_content = result.structured_content;
    converted.is_error = Some(result.is_error);
    converted
}
