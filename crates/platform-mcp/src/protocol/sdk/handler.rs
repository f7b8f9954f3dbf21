//! Converts between the SDK's messages and the pipeline's.

use std::borrow::Cow;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
        CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams, GetPromptResponse,
        ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse,
        Reference, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Handler,
    caller::{REVISIONS, Reached},
    calls::{self, Call, Called},
    contents, convert,
    listener::introduce,
};
use crate::{ToolCatalogue, ToolDefinition, ToolKind, Typed, pipeline::Target, rpc::RpcError};

/// The protocol's limit on the values of one completion.
const MAX_COMPLETIONS: usize = 100;

impl Handler {
    fn catalogue(&self) -> &ToolCatalogue {
        &self.server.pipeline.gate.catalogue
    }

    /// A method of a kind exists only while something of that kind is exposed.
    fn require(&self, kind: ToolKind) -> Result<(), ErrorData> {
        if self.server.clients.know_of(kind) { Ok(()) } else { Err(method_not_found()) }
    }

    /// The answer to `method`, which has those that are `is_listed` under `key`.
    async fn list_of<T: DeserializeOwned>(
        &self,
        kind: ToolKind,
        (method, key): (&str, &str),
        is_listed: fn(&ToolDefinition) -> bool,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<T, ErrorData> {
        self.require(kind)?;
        refuse_cursor(request)?;
        let listed =
            self.server.pipeline.list_of(kind, method, &self.caller, self.envelope(&context));
        let mut listed = listed.await.map_err(to_sdk_error)?;
        listed.retain(is_listed);
        Ok(convert(&json!({ "ttlMs": 0, "cacheScope": "private", key: listed })))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        introduce(&self.server, self.exchange.as_ref().is_none_or(|exchange| exchange.may_listen))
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
        refuse_cursor(request)?;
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
        let call = Call {
            target: Target::Named(ToolKind::Tool, request.name.into_owned()),
            arguments: request.arguments.unwrap_or_default().into(),
            state: request.request_state,
            responses: request.input_responses,
        };
        Ok(match self.call(call, &context).await? {
            Called::Result(result) => contents::of_tool(result).into(),
            Called::Questions(questions) => questions.into(),
        })
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let names = ("resources/list", "resources");
        self.list_of(ToolKind::Resource, names, |one| !one.is_template(), request, context).await
    }

    async fn list_resource_templates(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let names = ("resources/templates/list", "resourceTemplates");
        self.list_of(ToolKind::Resource, names, ToolDefinition::is_template, request, context).await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.require(ToolKind::Resource)?;
        let uri = request.uri;
        let call = Call {
            target: Target::Uri(uri.clone()),
            arguments: Value::Null,
            state: request.request_state,
            responses: request.input_responses,
        };
        Ok(match self.call(call, &context).await? {
            Called::Result(result) => {
                let resource = self.catalogue().at(&uri).map(|(entry, _)| &entry.definition);
                contents::of_resource(result, &uri, resource).into()
            }
            Called::Questions(questions) => questions.into(),
        })
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list_of(ToolKind::Prompt, ("prompts/list", "prompts"), |_| true, request, context)
            .await
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.require(ToolKind::Prompt)?;
        let prompt = self.catalogue().get(&ToolKind::Prompt.qualify(&request.name));
        // A client's form sends an optional field that was left alone as empty text.
        let mut arguments = request.arguments.unwrap_or_default();
        let required = prompt.and_then(|prompt| prompt.input_schema()["required"].as_array());
        arguments.retain(|name, value| {
            value != "" || required.is_some_and(|all| all.iter().any(|one| one == name))
        });
        let call = Call {
            target: Target::Named(ToolKind::Prompt, request.name),
            arguments: arguments.into(),
            state: request.request_state,
            responses: request.input_responses,
        };
        Ok(match self.call(call, &context).await? {
            Called::Result(result) => contents::of_prompt(&result, prompt).into(),
            Called::Questions(questions) => questions.into(),
        })
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        if !self.server.clients.completes {
            return Err(method_not_found());
        }
        let (kind, entry) = match &request.r#ref {
            Reference::Prompt(prompt) => {
                (ToolKind::Prompt, self.catalogue().named(&ToolKind::Prompt.qualify(&prompt.name)))
            }
            Reference::Resource(resource) => {
                (ToolKind::Resource, self.catalogue().written_as(&resource.uri))
            }
            _ => (ToolKind::Resource, None),
        };
        let chosen = request.context.and_then(|context| context.arguments).unwrap_or_default();
        let typed = Typed {
            parameter: request.argument.name,
            start: request.argument.value,
            chosen: chosen.into_iter().map(|(name, text)| (name, text.into())).collect(),
        };
        let completing =
            self.server.pipeline.complete(entry, typed, &self.caller, self.envelope(&context));
        let mut values =
            completing.await.map_err(to_sdk_error)?.ok_or_else(|| calls::unknown(kind))?;
        let has_more = values.len() > MAX_COMPLETIONS;
        values.truncate(MAX_COMPLETIONS);
        Ok(convert(&json!({ "completion": { "values": values, "hasMore": has_more } })))
    }

    /// The SDK sends a known method here when its parameters do not parse.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let known = match request.method.as_str() {
            "initialize" => context.meta.protocol_version() != Some(ProtocolVersion::V_2026_07_28),
            "resources/list" | "resources/templates/list" | "resources/read" => {
                self.server.clients.know_of(ToolKind::Resource)
            }
            "prompts/list" | "prompts/get" => self.server.clients.know_of(ToolKind::Prompt),
            "completion/complete" => self.server.clients.completes,
            method => method == "tools/list",
        };
        Err(match known {
            true => ErrorData::invalid_params("Invalid params", None),
            false => method_not_found(),
        })
    }
}

fn method_not_found() -> ErrorData {
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)
}

fn refuse_cursor(request: Option<PaginatedRequestParams>) -> Result<(), ErrorData> {
    if request.and_then(|request| request.cursor).is_some_and(|cursor| !cursor.is_empty()) {
        return Err(ErrorData::invalid_params("Invalid cursor: the list comes in one page", None));
    }
    Ok(())
}

pub(super) fn to_sdk_tool(definition: &ToolDefinition) -> Tool {
    convert(definition)
}

fn to_sdk_error(error: impl Into<RpcError>) -> ErrorData {
    let RpcError { code, message } = error.into();
    ErrorData::new(ErrorCode(code), message, None)
}
