//! The headers that repeat parts of a request, for whatever routes it on its way.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::request::{Request, STATELESS};

pub(crate) const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(crate) fn of(request: &Request) -> HeaderMap {
    let mut headers = of_revision(request.revision);
    if request.revision == Some(STATELESS) {
        headers.insert("mcp-method", HeaderValue::from_static(request.method));
        if let Some(name) = request.params["name"].as_str().or(request.params["uri"].as_str()) {
            headers.insert("mcp-name", encoded(name));
        }
        for (name, text) in &request.repeated {
            if let Ok(name) = HeaderName::try_from(format!("mcp-param-{name}")) {
                headers.insert(name, encoded(text));
            }
        }
    }
    if let Some(credential) = &request.credential {
        credential.add_to(&mut headers);
    }
    if let Some(trace) = &request.trace {
        headers.insert("traceparent", encoded(&trace.traceparent()));
        if let Some(state) = trace.tracestate() {
            headers.insert("tracestate", encoded(state.trim()));
        }
    }
    headers
}

pub(crate) fn of_revision(revision: Option<&'static str>) -> HeaderMap {
    HeaderMap::from_iter(revision.map(|revision| (REVISION, HeaderValue::from_static(revision))))
}

fn encoded(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let value = if is_plain {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("=?base64?{}?=", BASE64_STANDARD.encode(text)))
    };
    value.expect("it is printable ASCII")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_marked_argument_is_repeated_and_stays_text() {
        let marked = |name: &str| json!({ "x-mcp-header": name });
        let schema = json!({ "properties": {
            "a": marked("A"), "b": marked("B"), "c": marked("C"), "d": marked("D"),
            "e": { "properties": { "f": marked("F") } },
        } });
        let arguments = json!({ "a": "eu", "b": "x\r\nHost: y", "c": null, "d": "=?base64??=", "e": { "f": 7 }, "g": 1 });
        let mut request = Request::new(1, "tools/call", json!({ "arguments": arguments }));
        request.revision = Some(STATELESS);
        request.repeat_in_headers(&schema);
        let headers = of(&request);
        let sent = headers
            .iter()
            .filter(|(name, _)| name.as_str().starts_with("mcp-param"))
            .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()));
        assert_eq!(
            Vec::from_iter(sent),
            [
                "mcp-param-a: eu",
                "mcp-param-b: =?base64?eA0KSG9zdDogeQ==?=",
                "mcp-param-d: =?base64?PT9iYXNlNjQ/Pz0=?=",
                "mcp-param-f: 7"
            ]
        );
    }
}
