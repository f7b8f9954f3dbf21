//! One request to an API, as metrics and traces see it. Its path and query may hold arguments, so
//! they are left out.

use std::time::Instant;

use bytes::Bytes;
use http::{HeaderValue, Request};
use platform_hosting::observe::{Attribute, Observation, Operation, OperationKind};
use platform_mcp::ToolCall;
use platform_outbound::{Response, SendError};
use url::Url;

pub(super) struct Observed {
    observation: Observation,
    deadline: Option<Instant>,
}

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
        Self { observation, deadline: call.deadline() }
    }

    pub(super) fn end(mut self, sent: &Result<Response, SendError>) {
        match sent.as_ref().map(Response::status) {
            Ok(status) if status.as_u16() < 400 => self.take().end(status.as_str(), None),
            Ok(status) => self.fail(status.as_str()),
            Err(error) if error.may_have_arrived() => self.fail("no_answer"),
            Err(_) => self.fail("unreachable"),
        }
    }

    fn fail(&mut self, why: &str) {
        self.take().end(why, Some(why));
    }

    fn take(&mut self) -> Observation {
        std::mem::take(&mut self.observation)
    }
}

/// An API that hangs is failing. One whose caller has left is not.
impl Drop for Observed {
    fn drop(&mut self) {
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.fail("timed_out");
        }
    }
}
