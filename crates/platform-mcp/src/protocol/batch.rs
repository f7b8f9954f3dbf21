//! Answers a batch over HTTP: each message in turn, as if it had come alone.

use http::{HeaderValue, Response, StatusCode, header::ACCEPT, request::Parts};
use http_body_util::BodyExt;
use platform_hosting::{
    Principal,
    web::{Body, json_response},
};
use serde_json::Value;

use super::{endpoint::HttpEndpoint, wire::batch};
use crate::{protocol::transport::receive::Received, rpc::RpcError};

impl HttpEndpoint {
    pub(super) async fn batch(
        &self,
        caller: Principal,
        mut head: Parts,
        received: Received,
    ) -> Response<Body> {
        let messages = match batch::split(&received.message) {
            Ok(messages) => messages,
            Err(error) => {
                return json_response(StatusCode::BAD_REQUEST, &error.reply_to(Value::Null));
            }
        };
        head.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        let mut replies = Vec::new();
        let mut answered_bytes = 0;
        for message in messages {
            // The replies are all held until the last, so they have the bound of one message.
            if answered_bytes > self.server.clients.intake.limits.message_bytes {
                let why =
                    "Not run: the batch's answer is already too large. Send this request alone.";
                let error = RpcError::new(RpcError::INVALID_REQUEST, why);
                replies.extend(message.get("id").map(|id| error.reply_to(id)));
                continue;
            }
            let alone = Received {
                message: message.to_string().into(),
                reservation: received.reservation.clone(),
            };
            let (answered, body) =
                self.through_sdk(caller.clone(), head.clone(), alone).await.into_parts();
            let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            answered_bytes += body.len();
            match serde_json::from_slice::<Value>(&body) {
                Ok(reply) => replies.push(reply),
                Err(_) if answered.status == StatusCode::ACCEPTED => {}
                // It is the headers that were refused, and all messages share them.
                Err(_) => return Response::from_parts(answered, body.into()),
            }
        }
        if replies.is_empty() {
            let mut accepted = Response::default();
            *accepted.status_mut() = StatusCode::ACCEPTED;
            return accepted;
        }
        json_response(StatusCode::OK, &replies.into())
    }
}
