//! Sends one message, once.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{
    Request, StatusCode, Uri,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use platform_hosting::{
    BoxError,
    observe::{Observers, Operation, OperationKind},
};
use platform_outbound::{Client, Response, SendError};
use tokio::time::timeout;

use crate::{format::Format, signature::Secret};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 4 << 10;

/// Its URL is a secret, so nothing prints it.
pub(crate) struct Endpoint {
    /// Such as `notify[0]`.
    pub(crate) name: String,
    pub(crate) url: Uri,
    pub(crate) format: Format,
    pub(crate) secret: Option<Secret>,
    pub(crate) client: Client,
}

pub(crate) struct Failure {
    pub(crate) why: String,
    /// What this very message holds may be the cause.
    pub(crate) is_refusal: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl Endpoint {
    /// `id` is the same for each attempt.
    pub(crate) async fn send(
        &self,
        id: &str,
        body: String,
        observers: &Observers,
    ) -> Result<(), Failure> {
        let observation = observers
            .begin(&Operation::new(OperationKind::HttpRequest, "POST").with_target(&self.name));
        let (status, why, is_refusal) = match timeout(TIMEOUT, self.exchange(id, body)).await {
            Ok(Ok((status, _))) if status.is_success() => {
                observation.end(status.as_str(), None);
                return Ok(());
            }
            Ok(Ok((status, retry_after))) => {
                observation.end(status.as_str(), Some(status.as_str()));
                let is_refusal = matches!(status.as_u16(), 400 | 403 | 406 | 413 | 422 | 500);
                return Err(Failure {
                    why: format!("it answered {status}"),
                    is_refusal,
                    retry_after,
                });
            }
            Ok(Err(error)) => (
                "unreachable",
                error.to_string(),
                error.downcast_ref().is_some_and(SendError::may_have_arrived),
            ),
            Err(_) => ("timed_out", "it did not answer in time".to_owned(), false),
        };
        observation.end(status, Some(status));
        Err(Failure { why, is_refusal, retry_after: None })
    }

    async fn exchange(
        &self,
        id: &str,
        body: String,
    ) -> Result<(StatusCode, Option<Duration>), BoxError> {
        let mut request = Request::post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        if self.format == Format::Json {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            request = request.header("webhook-id", id).header("webhook-timestamp", now);
            if let Some(secret) = &self.secret {
                request = request.header("webhook-signature", secret.sign(id, now, &body));
            }
        }
        let answer = self.client.send(request.body(Bytes::from(body))?).await?;
        let head = (answer.status(), retry_after(&answer));
        // Only so that the connection can be used again.
        let _ = timeout(Duration::from_secs(1), answer.whole_body(MAX_ANSWER_BYTES)).await;
        Ok(head)
    }
}

fn retry_after(answer: &Response) -> Option<Duration> {
    let text = answer.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
