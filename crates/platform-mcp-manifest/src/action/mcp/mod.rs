//! Tools, resources and prompts that stand for those of another MCP server.

mod launch;
mod launching;
mod listed;
mod local;
mod offers;
mod package;
mod plan;
mod remote;
mod server;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use platform_mcp::{Content, ToolBuilder, ToolCall, ToolError, ToolResult};
use platform_outbound::Credential;
use platform_upstream::{Forwarded, Identity, PinKind, Upstream, UpstreamError};
use serde_json::{Map, Value, json};

pub(crate) use launch::Launch;
pub use listed::{ManifestServer, ManifestServers};
use local::Local;
pub(crate) use local::RunnersCache;
pub(crate) use offers::schema_of;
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
        let (kind, key) = (self.forwarded.kind().as_str(), self.forwarded.key());
        Ok(json!({ "server": self.server, kind: key, "arguments": call.values }))
    }

    fn only_reads(&self) -> bool {
        self.forwarded.kind() != PinKind::Tool
    }

    fn completes(&self) -> bool {
        matches!(self.forwarded.kind(), PinKind::Template | PinKind::Prompt)
    }

    fn placeholders(&self) -> Vec<&str> {
        self.credentials.headers.iter().flat_map(|(_, template)| template.placeholders()).collect()
    }

    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        let tool = self.local.back(tool).backend(self.upstream.clone()).relays_questions();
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
            let identity = self
                .credentials
                .identity_of(call.caller)
                .map_err(|error| error.had_no_effect(true))?;
            let completing =
                call.completing.map(|(key, start)| self.forwarded.clone().completing(key, start));
            let sending = Sending {
                upstream: &self.upstream,
                forwarded: completing.as_ref().unwrap_or(&self.forwarded),
                identity,
                call: call.running.expect("only a real call runs"),
            };
            let ended = match &self.credentials.auth {
                None => sending.send(None, call.values, shaping).await,
                Some(Auth::Tokens(tokens)) if tokens.stand_for_callers() => {
                    let token = tokens.for_caller(call.caller).await;
                    let token = token
                        .map_err(|why| NoOutput::without_token("server", &self.server, &why))?;
                    let ended =
                        sending.send(Some(&Credential::from(&token)), call.values, shaping).await;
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
                    sending.send(None, call.values, shaping).await
                }
                #[cfg(feature = "oauth")]
                Some(Auth::Account(account)) => {
                    Box::pin(sending.send_through(account, call.values, shaping)).await?
                }
            };
            match ended {
                Ok(result) => Ok(Answer::Result(result)),
                Err(failure) if failure.is_callers_business() => {
                    Err(failure.to_tool_error().into())
                }
                Err(failure) => Err(NoOutput::Failed {
                    error: failure.to_tool_error(),
                    status: failure.status(),
                    cause: failure.to_string(),
                }),
            }
        })
    }
}

/// One call, before it has its caller's token.
struct Sending<'a> {
    upstream: &'a Upstream,
    forwarded: &'a Forwarded,
    identity: Identity,
    call: &'a ToolCall,
}

impl Sending<'_> {
    async fn send(
        &self,
        credential: Option<&Credential>,
        values: Map<String, Value>,
        shaping: &mut Shaping<'_>,
    ) -> Result<ToolResult, UpstreamError> {
        let mut identity = self.identity.clone();
        if let Some(credential) = credential {
            shaping.hide(credential.expose_secret());
            identity = identity.credential(credential.clone());
        }
        let screen = |message: &str| shaping.screened(message).ok();
        self.upstream.forward(&identity, self.call, self.forwarded, values, screen).await
    }

    /// A call that is answered with 401 has not run, so it is made once more with a new token. The
    /// outer error is about the account.
    #[cfg(feature = "oauth")]
    async fn send_through(
        &self,
        account: &Arc<platform_oauth::Account>,
        values: Map<String, Value>,
        shaping: &mut Shaping<'_>,
    ) -> Result<Result<ToolResult, UpstreamError>, ToolError> {
        let call = self.call;
        let first = account.credential(call).await?;
        let mut ended = self.send(Some(&first), values.clone(), shaping).await;
        if ended.as_ref().is_err_and(UpstreamError::refuses_credential) {
            let second = account.replace(call, &first).await?;
            ended = self.send(Some(&second), values, shaping).await;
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
