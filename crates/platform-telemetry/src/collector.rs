//! The way to the collector. The exporter has a thread of its own, and no call waits for it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use platform_outbound::{Client, Tls};
use tokio::{runtime::Handle, time::timeout};

const MAX_ANSWER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Collector {
    client: Arc<Client>,
    runtime: Handle,
    timeout: Duration,
    is_failing: AtomicBool,
}

impl Collector {
    pub(crate) fn new(tls: Tls, timeout: Duration) -> Self {
        let client = Arc::new(Client::new(tls));
        Self { client, runtime: Handle::current(), timeout, is_failing: AtomicBool::new(false) }
    }

    /// An outage is logged once, and not for each batch.
    fn report(&self, sent: &Result<Response<Bytes>, HttpError>) {
        let failure = match sent {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("it answered {}", answer.status())),
            Err(error) => Some(error.to_string()),
        };
        let was_failing = self.is_failing.swap(failure.is_some(), Ordering::Relaxed);
        match failure {
            Some(error) if !was_failing => {
                tracing::warn!(%error, "traces do not reach the collector, and are dropped until they do");
            }
            None if was_failing => tracing::info!("traces reach the collector again"),
            _ => {}
        }
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.client.clone();
        let limit = self.timeout;
        let sending = async move {
            let sent = timeout(limit, exchange(&client, request)).await;
            sent.map_err(|_| "it did not answer in time")?
        };
        let sent = self.runtime.spawn(sending).await?;
        self.report(&sent);
        sent
    }
}

async fn exchange(client: &Client, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
    let answer = client.send(request).await?;
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = answer.status();
    *response.headers_mut() = answer.headers().clone();
    *response.body_mut() = answer.whole_body(MAX_ANSWER_BYTES).await?;
    Ok(response)
}
