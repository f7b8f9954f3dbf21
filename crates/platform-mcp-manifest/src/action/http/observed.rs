//! One request to an API, as metrics and traces see it. Its path and query may hold arguments, so
//! they are left out.

use bytes::Bytes;
use http::{HeaderValue, Method, Request};
use platform_hosting::observe::{Attribute, Observation, Operation, OperationKind};
use platform_mcp::ToolCall;
use platform_outbound::{Response, SendError};
use url::Url;

/// A request that cannot be sent for lack of a token counts among the API's failures.
pub(super) fn note_no_token(call: &ToolCall, api: &str, method: &Method) {
    let operation = Operation::new(OperationKind::HttpRequest, method.as_str());
    call.observe(operation.with_target(api)).end("no_token", Some("no_token"));
}

pub(super) struct Observed(Observation);

impl Observed {
    /// If the call is traced, the request is made to say so, unless it has a `traceparent` already.
    pub(super) fn begin(
        call: &ToolCall,
        api: &str,
        url: &Url,
        request: &mut Request<Bytes>,
    ) -> Self {
        let port = url.port_or_known_default().unwrap_or_default();
        let attributes = [
            ("server.address", Attribute::Text(url.host_str().unwrap_or_default())),
            ("server.port", Attribute::Number(port.into())),
        ];
        let operation = Operation::new(OperationKind::HttpRequest, request.method().as_str());
        let observation = call.observe(operation.with_target(api).with_attributes(&attributes));

        let headers = request.headers_mut();
        if let Some(trace) = observation.trace().filter(|_| !headers.contains_key("traceparent")) {
            let parent = trace.traceparent();
            for (name, text) in
                [("traceparent", Some(&*parent)), ("tracestate", trace.tracestate())]
            {
                if let Some(Ok(value)) = text.map(HeaderValue::from_str) {
                    headers.insert(name, value);
                }
            }
        }
        Self(observation)
    }

    pub(super) fn end(self, sent: &Result<Response, SendError>) {
        let status = sent.as_ref().map(Response::status);
        let outcome = match &status {
            Ok(status) => status.as_str(),
            Err(error) if error.may_have_arrived() => "no_answer",
            Err(_) => "unreachable",
        };
        let is_success = status.as_ref().is_ok_and(|status| status.as_u16() < 400);
        self.0.end(outcome, (!is_success).then_some(outcome));
    }
}
