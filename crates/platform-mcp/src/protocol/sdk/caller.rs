//! Whom the SDK serves, and over what.

use std::sync::{Arc, OnceLock};

use platform_hosting::{Principal, observe::TraceContext};
use rmcp::{
    RoleServer,
    model::{NumberOrString, ProtocolVersion, Tool},
    service::RequestContext,
};
use tracing::Span;

use crate::{
    pipeline::{Envelope, Transport, parent_in_meta},
    policy::{Selection, Undecided},
    protocol::{
        server::{CurrentServer, Server},
        transport::Client,
        wire::OldRevision,
    },
    rpc::RequestId,
};

pub(super) const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// Serves one request.
pub(crate) struct Handler {
    pub(super) server: Arc<Server>,
    pub(super) caller: Principal,
    /// Only on stdio, where one request may wait for a person and then become another call.
    pub(super) current: Option<CurrentServer>,
    /// The SDK runs a request on a task of its own, outside the span in which it came.
    pub(super) span: Span,
    /// The tool that `Mcp-Name` names, if it has header parameters and the caller may use it.
    /// Where that is undecided its headers go unchecked, so the call must not run.
    pub(super) header_tool: Result<Option<Tool>, Undecided>,
    /// `None` on stdio.
    pub(super) exchange: Option<Arc<Exchange>>,
}

/// One HTTP request.
pub(super) struct Exchange {
    pub(super) client: Client,
    pub(super) may_stream: bool,
    /// Whether its revision has `subscriptions/listen`. An earlier one would need a session to be told of changes.
    pub(super) may_listen: bool,
    pub(super) old_revision: Option<OldRevision>,
    /// What its `traceparent` header gives.
    pub(super) parent: Option<TraceContext>,
    /// It stays empty if the SDK answered by itself.
    pub(super) reached: OnceLock<Reached>,
}

pub(super) enum Reached {
    Call,
    /// The SDK is given an empty list, since it would make a copy of these for each request.
    Listing(Selection),
}

impl Handler {
    pub(super) fn envelope(&self, context: &RequestContext<RoleServer>) -> Envelope {
        let spoken = context.protocol_version();
        let revision = REVISIONS.iter().find(|revision| Some(*revision) == spoken.as_ref());
        let parent =
            parent_in_meta(context.meta.get("traceparent"), context.meta.get("tracestate"));
        Envelope {
            transport: Some(if self.exchange.is_some() {
                Transport::Http
            } else {
                Transport::Stdio
            }),
            revision: revision.map(ProtocolVersion::as_str),
            id: Some(from_sdk_id(&context.id)),
            parent: parent.or_else(|| self.exchange.as_ref()?.parent.clone()),
            view: self.server.view.clone(),
        }
    }
}

pub(super) fn from_sdk_id(id: &NumberOrString) -> RequestId {
    match id {
        NumberOrString::Number(number) => RequestId::Number(*number),
        NumberOrString::String(text) => RequestId::Text(text.to_string()),
    }
}
