//! The baseline of `cargo xtask bench`: the SDK alone at its best, with no authentication,
//! validation or audit. It lives here because no other crate may depend on the SDK.
//!
//! Its argument is a JSON file of the tools to list. Any call adds `a` and `b`.

use std::{borrow::Cow, sync::Arc};

use axum::serve::ListenerExt;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone)]
struct Bare(&'static [Tool]);

impl ServerHandler for Bare {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let sum: i64 = request
            .arguments
            .iter()
            .flat_map(|arguments| arguments.values())
            .filter_map(|term| term.as_i64())
            .sum();
        Ok(CallToolResult::success(vec![ContentBlock::text(sum.to_string())]).into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut tools: Vec<Tool> = serde_json::from_slice(&std::fs::read(
        std::env::args().nth(1).ok_or("name a file of tools")?,
    )?)?;
    // Borrowed text makes cloning the list as cheap as it can be.
    let borrowed = |text: &str| Cow::Borrowed(&*text.to_owned().leak());
    for tool in &mut tools {
        (tool.name, tool.description) =
            (borrowed(&tool.name), tool.description.as_deref().map(borrowed));
    }
    let bare = Bare(tools.leak());
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(bare.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
