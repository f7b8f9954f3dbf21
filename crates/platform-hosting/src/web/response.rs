//! The answers that the host gives by itself.

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};

use super::Body;

/// A response with a JSON body.
pub fn json_response(status: StatusCode, body: &serde_json::Value) -> Response<Body> {
    let mut response = Response::new(Body::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(crate) fn not_found() -> Response<Body> {
    refusal(StatusCode::NOT_FOUND, "not_found", "Nothing is served at this path.")
}

pub(crate) fn refusal(status: StatusCode, error: &str, description: &str) -> Response<Body> {
    json_response(status, &serde_json::json!({ "error": error, "error_description": description }))
}
