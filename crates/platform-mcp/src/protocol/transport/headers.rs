//! The headers that say which revision a client speaks, and harmless ways of spelling a request's.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONTENT_TYPE, ORIGIN},
};

use crate::protocol::wire::OldRevision;

pub(super) const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// Given out at `initialize`, so that one caller's clients can be told apart: they all count their
/// ids from the same start. Nothing is kept for it, and no request needs it.
pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

/// Clients of the old revisions name theirs only at `initialize`, so their session id carries it.
pub(crate) fn new_session(revision: Option<OldRevision>) -> HeaderValue {
    let mut id = uuid::Uuid::new_v4().simple().to_string();
    if let Some(revision) = revision {
        id = format!("{id}.{}", revision.name());
    }
    HeaderValue::try_from(id).expect("hex digits and a date fit a header")
}

/// The old revision that a request says it is of.
pub(crate) fn stated_revision(headers: &HeaderMap) -> Option<OldRevision> {
    let name = match headers.get(REVISION) {
        Some(named) => named.to_str().ok()?,
        None => headers.get(SESSION)?.to_str().ok()?.split_once('.')?.1,
    };
    OldRevision::named(name)
}

/// The old revision to answer in. The protocol has a request that names none taken for 2025-03-26.
pub(crate) fn old_revision(headers: &HeaderMap) -> Option<OldRevision> {
    stated_revision(headers).or((!headers.contains_key(REVISION)).then_some(OldRevision::March2025))
}

/// Only 2025-03-26 has batches. A session id that names no revision is of a later one.
pub(crate) fn may_batch(headers: &HeaderMap) -> bool {
    let names_none = !headers.contains_key(REVISION) && !headers.contains_key(SESSION);
    names_none || stated_revision(headers) == Some(OldRevision::March2025)
}

/// Rewrites the headers of a POST as the SDK wants them.
pub(crate) fn respell(headers: &mut HeaderMap) {
    let is_json = match headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes) {
        // A web page can send a body with no type and ask no leave, but it always names its origin.
        None => !headers.contains_key(ORIGIN),
        Some(written) => {
            let media_type = written.split(|byte| *byte == b';').next().unwrap_or_default();
            media_type.trim_ascii().eq_ignore_ascii_case(b"application/json-rpc")
        }
    };
    if is_json {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    // `fetch` joins the values of a header that both a client's library and its user have set.
    let joined = headers.get(REVISION).and_then(|value| value.to_str().ok()?.split_once(','));
    if let Some((first, rest)) = joined
        && rest.split(',').all(|other| other.trim() == first)
        && let Ok(once) = HeaderValue::try_from(first)
    {
        headers.insert(REVISION, once);
    }
}
