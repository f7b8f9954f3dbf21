//! Puts questions to a client: as the result of its call, or on stdio in an earlier revision as
//! requests of our own.

use std::time::SystemTime;

use rmcp::{
    RoleServer,
    model::{InputRequiredResult, ServerRequest},
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::{Map, Value, json};

use super::convert;
use crate::pipeline::{Asking, Dialogue};

pub(super) fn takes_forms(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

pub(super) fn takes_links(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_url())
}

pub(super) fn as_result(asking: Asking) -> InputRequiredResult {
    InputRequiredResult::new(Some(convert(&asking.requests)), Some(asking.state))
}

/// The same result, for the direct route.
pub(crate) fn as_json(asking: Asking) -> Value {
    json!(as_result(asking))
}

/// What to repeat the call with.
pub(super) async fn ask(asking: Asking, context: &RequestContext<RoleServer>) -> Dialogue {
    let mut responses = Map::new();
    for (key, request) in asking.requests {
        responses.insert(key, response(convert(&request), asking.wait_until, context).await);
    }
    // After its expiry the call begins anew, and the client that kept it waiting is not asked again.
    let state = (SystemTime::now() < asking.expires).then_some(asking.state);
    let can_be_asked = state.is_some() && takes_forms(context);
    Dialogue { can_be_asked, takes_links: false, state, responses }
}

/// A client that fails, or does not answer in time, has dismissed it.
async fn response(
    request: ServerRequest,
    until: SystemTime,
    context: &RequestContext<RoleServer>,
) -> Value {
    let patience = until.duration_since(SystemTime::now()).unwrap_or_default();
    let asking = async {
        let options = PeerRequestOptions::with_timeout(patience);
        context.peer.send_request_with_option(request, options).await?.await_response().await
    };
    let response = match context.ct.run_until_cancelled(asking).await {
        Some(Ok(response)) => json!(response),
        _ => Value::Null,
    };
    if response["action"].is_string() { response } else { json!({ "action": "cancel" }) }
}
