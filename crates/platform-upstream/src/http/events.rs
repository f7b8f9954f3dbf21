//! One stream of events, which may go on over several connections.

use std::{num::NonZero, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, header::CONTENT_TYPE};
use platform_outbound::Response;
use sse_core::{SseDecoder, SseEvent};

use crate::failure::{Failure, MAX_MESSAGE_BYTES};

/// Before a stream is resumed, if the server does not say how long. It doubles while no message comes.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LIMIT: NonZero<usize> = NonZero::new(MAX_MESSAGE_BYTES).unwrap();

pub(super) struct Events {
    response: Response,
    decoder: SseDecoder,
    unread: Bytes,
    /// Since the last event. The decoder skips a line that is no field, however long it is.
    bytes_read: usize,
    asked_pause: Option<Duration>,
    own_pause: Duration,
}

pub(super) fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    media_type.unwrap_or_default().to_ascii_lowercase().starts_with(b"text/event-stream")
}

impl Events {
    pub(super) fn new(response: Response) -> Self {
        let decoder = SseDecoder::with_limit(LIMIT);
        Self {
            response,
            decoder,
            unread: Bytes::new(),
            bytes_read: 0,
            asked_pause: None,
            own_pause: FIRST_PAUSE,
        }
    }

    /// The next message, or `None` once the connection has ended or broken.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        loop {
            tokio::task::consume_budget().await;
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) => {
                    self.bytes_read = 0;
                    if !event.data.is_empty() {
                        self.own_pause = FIRST_PAUSE;
                    }
                    return Ok(Some(event.data.into_bytes()));
                }
                Some(Ok(SseEvent::Retry(millis))) => {
                    self.asked_pause =
                        Some(Duration::from_millis(millis.into()).max(SHORTEST_PAUSE));
                }
                Some(Err(_)) => return Err(Failure::TooLarge),
                None if self.bytes_read > 2 * MAX_MESSAGE_BYTES => return Err(Failure::TooLarge),
                None => {
                    let Ok(Some(chunk)) = self.response.chunk().await else { return Ok(None) };
                    self.bytes_read += chunk.len();
                    self.unread = chunk;
                }
            }
        }
    }

    /// With it, the server can go on where the connection has ended.
    pub(super) fn last_id(&self) -> Option<HeaderValue> {
        let id = self.decoder.last_event_id().filter(|id| !id.is_empty())?;
        HeaderValue::from_bytes(id.as_bytes()).ok()
    }

    pub(super) fn next_pause(&mut self) -> Duration {
        let own = self.own_pause;
        self.own_pause = LONGEST_PAUSE.min(2 * own);
        self.asked_pause.unwrap_or(own)
    }

    pub(super) fn go_on_with(&mut self, response: Response) {
        self.decoder.reconnect();
        self.response = response;
    }
}
