//! Converts between the SDK's messages and the pipeline's.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use platform_hosting::Principal;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        CustomRequest, CustomResult, ErrorCode, ListToolsResult, PaginatedRequestParams,
        ProgressNotificationParam, ProtocolVersion, ServerConfig, Tool,
    },
    service::RequestContext,
};

use super::Server;
use crate::{
    Progress, ToolResult,
    catalogue::Entry,
    pipeline::{Request, Undecided, UnknownTool},
    tool::ProgressSink,
};

const REVISIONS: &[ProtocolVersion] =
    &[ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2026_07_28];

/// Serves one caller: for one HTTP request, or for the life of standard input.
pub(super) struct Handler {
    pub(super) server: Arc<Server>,
    pub(super) caller: Principal,
    /// The tool that `Mcp-Name` names, if it has header parameters and the caller may use it.
    /// Where that is undecided its headers go unchecked, so the call must not run.
    pub(super) header_tool: Result<Option<Tool>, Undecided>,
    /// Over HTTP, what the request came to. It stays empty if the SDK answered by itself.
    pub(super) handled: Option<OnceLock<Handled>>,
}

pub(super) enum Handled {
    Call,
    /// The tools as ready JSON. The SDK is given an empty list.
    Listing(String),
}

pub(super) fn to_sdk_tool(entry: &Entry) -> Tool {
    serde_json::from_str(&entry.listing).expect("a listing is a valid MCP tool")
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        self.server.info.clone()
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
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if request.and_then(|request| request.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "Invalid cursor: the list comes in one page",
                None,
            ));
        }
        let entries = self.server.pipeline.list(&self.caller).await.map_err(|_| {
            ErrorData::internal_error(
                "Permissions are temporarily unavailable. Retry shortly.",
                None,
            )
        })?;
        let tools = match &self.handled {
            Some(handled) => {
                let tools = Vec::from_iter(entries.map(|entry| &*entry.listing));
                handled.get_or_init(|| Handled::Listing(tools.join(",")));
                Vec::new()
            }
            None => entries.map(to_sdk_tool).collect(),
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
        if let Some(handled) = &self.handled {
            handled.get_or_init(|| Handled::Call);
        }
        let call = self.server.pipeline.call(Request {
            caller: self.caller.clone(),
            name: &request.name,
            arguments: request.arguments.unwrap_or_default().into(),
            cancellation: context.ct.clone(),
            progress: progress_sink(&context),
            undecided: self.header_tool.is_err(),
        });
        // Boxed, because the SDK's future for every kind of request is as large as this one.
        match Box::pin(call).await {
            Ok(result) => Ok(to_sdk_result(result).into()),
            Err(UnknownTool) => Err(ErrorData::invalid_params("Unknown tool", None)),
        }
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
