//! Tools that call a tool of another MCP server.

mod listed;
mod plan;
mod server;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use platform_mcp::{Content, ToolBuilder, ToolError, ToolResult};
use platform_outbound::Tokens;
use platform_upstream::{Forwarded, Upstream};
use serde_json::{Value, json};

pub use listed::{ManifestServer, ManifestServers};
pub(crate) use plan::{input_schema_of, parameters_of, plan};
pub(crate) use server::{DescribedServer, Servers};

use super::{Action, Call, NoOutput, Pretended, Target};
use crate::reply::{Answer, Shaping};

struct Mcp {
    server: String,
    upstream: Arc<Upstream>,
    tokens: Option<Arc<Tokens>>,
    forwarded: Forwarded,
}

impl Action for Mcp {
    fn target(&self) -> Target<'_> {
        Target::Server(&self.server)
    }

    fn describe(&self, call: Call<'_>) -> Result<Value, ToolError> {
        Ok(
            json!({ "server": self.server, "tool": self.forwarded.tool(), "arguments": call.values }),
        )
    }

    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        tool.backend(self.upstream.clone())
    }

    fn pretend(&self, reply: &Pretended, _: &Shaping<'_>) -> Result<Answer, ToolError> {
        reply.require_plain()?;
        let result = match (&reply.json, &reply.text) {
            (Some(json), _) => ToolResult::json(json.clone()),
            (None, text) => ToolResult::new().with(Content::text(text.clone().unwrap_or_default())),
        };
        Ok(Answer::Result(if reply.failed { result.into_error() } else { result }))
    }

    fn run<'a>(
        &'a self,
        call: Call<'a>,
        shaping: &'a mut Shaping<'_>,
    ) -> BoxFuture<'a, Result<Answer, NoOutput>> {
        Box::pin(async move {
            let running = call.running.expect("only a real call runs");
            // The call is about to be sent with this token, from the cache.
            if let Some(tokens) = &self.tokens
                && let Ok(token) = tokens.for_caller(call.caller).await
            {
                shaping.hide(token.expose_secret());
            }
            let screen = |message: &str| shaping.screened(message).ok();
            let ended =
                self.upstream.call_screened(running, &self.forwarded, call.values, screen).await;
            ended.map(Answer::Result).map_err(|failure| NoOutput::Failed {
                error: failure.to_tool_error(),
                status: failure.status(),
                cause: failure.to_string(),
            })
        })
    }
}
