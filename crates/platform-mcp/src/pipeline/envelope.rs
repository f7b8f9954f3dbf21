//! How a request came, which is what its span says of it.

use std::sync::Arc;

use platform_hosting::observe::{
    Attribute, Observation, Observers, Operation, OperationKind, TraceContext,
};

use crate::{ToolView, rpc::RequestId};

/// A longer id is left out of a span.
const MAX_ID_BYTES: usize = 128;

/// The default is a call from within the process.
#[derive(Default)]
pub(crate) struct Envelope {
    pub(crate) transport: Option<Transport>,
    pub(crate) revision: Option<&'static str>,
    pub(crate) id: Option<RequestId>,
    /// The client's span.
    pub(crate) parent: Option<TraceContext>,
    /// It reaches only what that has.
    pub(crate) view: Option<Arc<ToolView>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Transport {
    Http,
    Stdio,
}

/// The context that a request's `_meta` gives with these two members.
pub(crate) fn parent_in_meta(
    traceparent: Option<&serde_json::Value>,
    tracestate: Option<&serde_json::Value>,
) -> Option<TraceContext> {
    let parent = TraceContext::parse(traceparent?.as_str()?)?;
    Some(parent.with_state(tracestate.and_then(|state| state.as_str()).unwrap_or_default()))
}

impl Envelope {
    /// `target` must be a name from the catalogue.
    pub(super) fn observe(
        &self,
        observers: &Observers,
        method: &str,
        target: Option<&str>,
        correlation: Option<&str>,
    ) -> Observation {
        if observers.is_empty() {
            return Observation::default();
        }
        let id = self.id.as_ref().and_then(|id| match id {
            RequestId::Number(number) => Some(number.to_string()),
            RequestId::Text(text) => (text.len() <= MAX_ID_BYTES).then(|| text.clone()),
        });
        let (transport, protocol) = match self.transport {
            Some(Transport::Http) => (Some("tcp"), Some("http")),
            Some(Transport::Stdio) => (Some("pipe"), None),
            None => (None, None),
        };
        let known = [
            ("network.transport", transport),
            ("network.protocol.name", protocol),
            ("mcp.protocol.version", self.revision),
            ("jsonrpc.request.id", id.as_deref()),
            ("platform.correlation", correlation),
            ("platform.view", self.view.as_deref().map(ToolView::name)),
        ];
        let attributes = Vec::from_iter(
            known.into_iter().filter_map(|(name, value)| Some((name, Attribute::Text(value?)))),
        );
        let mut operation =
            Operation::new(OperationKind::Served, method).with_attributes(&attributes);
        if let Some(target) = target {
            operation = operation.with_target(target);
        }
        if let Some(parent) = &self.parent {
            operation = operation.with_parent(parent);
        }
        observers.begin(&operation)
    }
}
