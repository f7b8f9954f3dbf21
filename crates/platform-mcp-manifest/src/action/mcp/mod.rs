//! Tools that call a tool of another MCP server.

mod launch;
mod listed;
mod local;
mod package;
mod plan;
mod remote;
mod server;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use platform_mcp::{Content, ToolBuilder, ToolCall, ToolError, ToolResult};
use platform_outbound::Credential;
use platform_upstream::{Forwarded, Identity, Upstream, UpstreamError};
use serde_json::{Map, Value, json};

pub(crate) use launch::Launch;
pub use listed::{ManifestServer, ManifestServers};
use local::Local;
pub(crate) use local::RunnersCache;
pub(crate) use package::{Manager, Package};
pub(crate) use plan::{input_schema_of, parameters_of, plan};
use remote::Credentials;
pub(crate) use server::{DescribedServer, Servers};

use super::{Action, Call, NoOutput, Pretended, Target, auth::Auth};
use crate::reply::{Answer, Shaping};

struct Mcp {
    server: String,
    upstream: Arc<Upstream>,
    credentials: Credentials,
    local: Local,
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

    fn placeholders(&self) -> Vec<&str> {
        self.credentials.headers.iter().flat_map(|(_, template)| template.placeholders()).collect()
    }

    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        let tool = self.local.back(tool).backend(self.upstream.clone());
        match &self.credentials.auth {
            Some(auth) => auth.back(tool),
            None => tool,
        }
    }

    fn resolved(&self) -> Value {
        self.upstream.pin().issuer().map_or(Value::Null, |issuer| json!({ "issuer": issuer }))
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
            let identity = self
                .credentials
                .identity_of(call.caller)
                .map_err(|error| error.had_no_effect(true))?;
            let ended = match &self.credentials.auth {
                None => self.call(&identity, None, running, call.values, shaping).await,
                Some(Auth::Tokens(tokens)) if tokens.stand_for_callers() => {
                    let token = tokens.for_caller(call.caller).await;
                    let token = token
                        .map_err(|why| NoOutput::without_token("server", &self.server, &why))?;
                    let ended = self
                        .call(
                            &identity,
                            Some(&Credential::from(&token)),
                            running,
                            call.values,
                            shaping,
                        )
                        .await;
                    if ended.as_ref().is_err_and(UpstreamError::refuses_credential) {
                        tokens.discard(&token);
                    }
                    ended
                }
                Some(Auth::Tokens(tokens)) => {
                    // The call is about to be sent with this token, from the cache.
                    if let Ok(token) = tokens.for_caller(call.caller).await {
                        shaping.hide(token.expose_secret());
                    }
                    self.call(&identity, None, running, call.values, shaping).await
                }
                #[cfg(feature = "oauth")]
                Some(Auth::Account(account)) => {
                    Box::pin(self.call_through(&identity, account, running, call.values, shaping))
                        .await?
                }
            };
            ended.map(Answer::Result).map_err(|failure| NoOutput::Failed {
                error: failure.to_tool_error(),
                status: failure.status(),
                cause: failure.to_string(),
            })
        })
    }
}

impl Mcp {
    async fn call(
        &self,
        identity: &Identity,
        credential: Option<&Credential>,
        call: &ToolCall,
        values: Map<String, Value>,
        shaping: &mut Shaping<'_>,
    ) -> Result<ToolResult, UpstreamError> {
        let mut identity = identity.clone();
        if let Some(credential) = credential {
            shaping.hide(credential.expose_secret());
            identity = identity.credential(credential.clone());
        }
        let screen = |message: &str| shaping.screened(message).ok();
        self.upstream.forward(&identity, call, &self.forwarded, values, screen).await
    }

    /// A call that is answered with 401 has not run, so it is made once more with a new token. The
    /// outer error is about the account.
    #[cfg(feature = "oauth")]
    async fn call_through(
        &self,
        identity: &Identity,
        account: &Arc<platform_oauth::Account>,
        call: &ToolCall,
        values: Map<String, Value>,
        shaping: &mut Shaping<'_>,
    ) -> Result<Result<ToolResult, UpstreamError>, ToolError> {
        let first = account.credential(call).await?;
        let mut ended = self.call(identity, Some(&first), call, values.clone(), shaping).await;
        if ended.as_ref().is_err_and(UpstreamError::refuses_credential) {
            let second = account.replace(call, &first).await?;
            ended = self.call(identity, Some(&second), call, values, shaping).await;
        }
        match &ended {
            Err(failure) if failure.refuses_credential() => Err(account.refusal()),
            Err(failure) if !failure.lacking_scopes().is_empty() => {
                account.lacks_scopes(call, failure.lacking_scopes()).await.map_or(Ok(ended), Err)
            }
            _ => Ok(ended),
        }
    }
}
