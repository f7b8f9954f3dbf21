//! Puts a question to a client: as the result of its call, or on stdio in an earlier revision as a
//! request of our own.

use std::time::SystemTime;

use rmcp::{
    RoleServer,
    model::{InputRequests, InputRequiredResult, ServerRequest},
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::{Value, json};

use crate::pipeline::{Dialogue, Question};

pub(super) fn takes_forms(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

pub(super) fn as_result(question: Question) -> InputRequiredResult {
    let request = serde_json::from_value(question.request()).expect("it is a valid elicitation");
    let requests = InputRequests::from([(Question::KEY.to_owned(), request)]);
    InputRequiredResult::new(Some(requests), Some(question.state))
}

/// What to repeat the call with. A client that fails, or does not answer in time, has dismissed it.
pub(super) async fn ask(question: Question, context: &RequestContext<RoleServer>) -> Dialogue {
    let request: ServerRequest =
        serde_json::from_value(question.request()).expect("it is a valid elicitation");
    let patience = question.expires.duration_since(SystemTime::now()).unwrap_or_default();
    let asking = async {
        let options = PeerRequestOptions::with_timeout(patience);
        context.peer.send_request_with_option(request, options).await?.await_response().await
    };
    let response: Value = match context.ct.run_until_cancelled(asking).await {
        Some(Ok(response)) => json!(response),
        _ => json!({ "action": "cancel" }),
    };
    // After its expiry the call is held anew. Either way, it has been asked once.
    let state = (SystemTime::now() < question.expires).then_some(question.state);
    Dialogue { can_be_asked: false, state, response: Some(response) }
}
