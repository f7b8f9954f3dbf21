//! Recognises the well-formed common case of `tools/call` and `tools/list`, in one parse.
//!
//! Nothing is refused here. A request with anything unusual about it is simply not recognised, and
//! goes to the SDK, which is the authority on the protocol. The differential test holds the two
//! routes to the same answers.

use std::{fmt, marker::PhantomData};

use http::{HeaderMap, HeaderName, header};
use platform_hosting::observe::TraceContext;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value};

use super::{
    Accepts,
    headers::{REVISION, SESSION},
    skipped::Skipped,
};
use crate::{
    ToolCatalogue, ToolName,
    pipeline::{Dialogue, Envelope, Transport, parent_in_meta},
    protocol::wire::Era,
    rpc::RequestId,
    sdk_model::{Elicitation, elicitation_in},
};

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const REVISIONS: [(&str, Era); 3] = [
    ("2026-07-28", Era::Stateless),
    ("2025-11-25", Era::Handshake),
    ("2025-06-18", Era::Handshake),
];

pub(crate) struct Direct {
    pub(crate) id: RequestId,
    pub(crate) era: Era,
    /// `None` for `tools/list`.
    pub(crate) call: Option<Call>,
    pub(crate) envelope: Envelope,
}

pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) arguments: Map<String, Value>,
    pub(crate) dialogue: Dialogue,
    /// Only if the client also accepts a stream.
    pub(crate) progress_token: Option<RequestId>,
}

/// An unknown or repeated key, a null, and an escape in borrowed text all fail to parse.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    #[serde(borrow, default, deserialize_with = "object")]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Params<'a> {
    #[serde(default, deserialize_with = "present")]
    name: Option<&'a str>,
    #[serde(default, deserialize_with = "present")]
    arguments: Option<Map<String, Value>>,
    #[serde(default, deserialize_with = "present")]
    request_state: Option<String>,
    #[serde(default, deserialize_with = "present")]
    input_responses: Option<Map<String, Value>>,
    #[serde(borrow, default, rename = "_meta")]
    meta: Meta<'a>,
}

/// What matters of `_meta`. Keys outside the protocol's own are the client's business.
#[derive(Default)]
struct Meta<'a> {
    revision: Option<&'a str>,
    capabilities: Option<Value>,
    traceparent: Option<Value>,
    tracestate: Option<Value>,
    progress_token: Option<RequestId>,
    /// It has a key of the protocol's that is not known here.
    is_unusual: bool,
}

impl Direct {
    pub(crate) fn recognise(
        headers: &HeaderMap,
        body: &[u8],
        catalogue: &ToolCatalogue,
    ) -> Option<Self> {
        let stated = only(headers, REVISION)?;
        let (revision, era) = REVISIONS.into_iter().find(|(name, _)| *name == stated)?;
        let accepts = Accepts::of(headers);
        if accepts == Accepts::NoJson || !has_usual_headers(headers) {
            return None;
        }
        let mut parser = serde_json::Deserializer::from_str(str::from_utf8(body).ok()?);
        let Message { jsonrpc, id, method, params } = object(&mut parser).ok()?;
        parser.end().ok()?;

        let mirrors = |name: HeaderName, in_body: Option<&str>| match in_body {
            Some(text) if era == Era::Stateless => only(headers, name) == Some(text),
            _ => !headers.contains_key(name),
        };
        let Params { name, arguments, request_state, input_responses, meta } = params;
        let elicitation = meta.elicitation(era, revision)?;
        let is_later_round = request_state.is_some() || input_responses.is_some();
        let is_consistent = jsonrpc == "2.0"
            && mirrors(METHOD, Some(method))
            && mirrors(NAME, name)
            && (era == Era::Stateless || !is_later_round);
        if !is_consistent {
            return None;
        }
        let Meta { traceparent, tracestate, progress_token, .. } = meta;
        let call = match (method, name, arguments) {
            ("tools/list", None, None) if !is_later_round => None,
            ("tools/call", Some(name), arguments) if is_plain_tool(name, catalogue) => Some(Call {
                name: name.to_owned(),
                arguments: arguments.unwrap_or_default(),
                dialogue: Dialogue {
                    can_be_asked: elicitation.by_form,
                    takes_links: elicitation.by_link,
                    state: request_state,
                    responses: input_responses.unwrap_or_default(),
                },
                progress_token: progress_token
                    .filter(|token| token.is_short() && accepts == Accepts::JsonOrStream),
            }),
            _ => return None,
        };
        let envelope = Envelope {
            transport: Some(Transport::Http),
            revision: Some(revision),
            id: Some(id.clone()),
            parent: parent_in_meta(traceparent.as_ref(), tracestate.as_ref())
                .or_else(|| TraceContext::from_headers(headers)),
            view: None,
        };
        Some(Self { id, era, call, envelope })
    }
}

/// The SDK decodes an unusual name in `Mcp-Name`, and checks `Mcp-Param-*` against the arguments.
fn is_plain_tool(name: &str, catalogue: &ToolCatalogue) -> bool {
    ToolName::is_valid(name) && catalogue.entry(name).is_none_or(|tool| !tool.has_header_parameters)
}

fn has_usual_headers(headers: &HeaderMap) -> bool {
    let sends_json = matches!(
        only(headers, header::CONTENT_TYPE),
        Some("application/json" | "application/json; charset=utf-8")
    );
    sends_json && (!headers.contains_key(SESSION) || only(headers, SESSION).is_some())
}

/// The text of a header that is sent exactly once.
fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut sent = headers.get_all(name).into_iter();
    let first = sent.next()?;
    if sent.next().is_some() { None } else { first.to_str().ok() }
}

impl Meta<'_> {
    /// `None` if it does not suit the revision. One before the stateless era would need a session for an answer.
    fn elicitation(&self, era: Era, revision: &str) -> Option<Elicitation> {
        match (era, self.revision, &self.capabilities) {
            _ if self.is_unusual => None,
            (Era::Handshake, None, None) => Some(Elicitation::default()),
            (Era::Stateless, Some(stated), Some(capabilities)) if stated == revision => {
                elicitation_in(capabilities)
            }
            _ => None,
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Meta<'a> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Meta::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Meta<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(key) = members.next_key::<&str>()? {
            match key.strip_prefix("io.modelcontextprotocol/") {
                Some("protocolVersion") => self.revision = Some(members.next_value()?),
                Some("clientCapabilities") => self.capabilities = Some(members.next_value()?),
                None if key == "traceparent" => self.traceparent = Some(members.next_value()?),
                None if key == "tracestate" => self.tracestate = Some(members.next_value()?),
                Some("clientInfo") => Skipped = members.next_value()?,
                None if key == "progressToken" => self.progress_token = Some(members.next_value()?),
                of_the_protocol => {
                    members.next_value::<Skipped>()?;
                    self.is_unusual |= of_the_protocol.is_some();
                }
            }
        }
        Ok(self)
    }
}

/// A value that may be left out, but is not null.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    parser: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(parser).map(Some)
}

/// A struct from an object alone. A derived one would take a list of its fields too.
fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(parser: D) -> Result<T, D::Error> {
    struct Members<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(members))
        }
    }

    parser.deserialize_map(Members(PhantomData))
}
