//! A server that speaks Streamable HTTP. No request is repeated, and no redirect is followed.

use std::{
    io,
    pin::pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use platform_hosting::Principal;
use platform_outbound::Response;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::timeout;

use crate::{
    HttpEndpoint,
    failure::{Failure, MAX_MESSAGE_BYTES},
    headers,
    inbox::{self, Delivered, Inbox},
};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// For a message that no caller waits for.
const BRIEFLY: Duration = Duration::from_secs(3);
const MAX_REFUSAL_BYTES: usize = 64 << 10;

pub(crate) struct Http {
    endpoint: Arc<HttpEndpoint>,
    inbox: Arc<Inbox>,
    session: OnceLock<HeaderValue>,
}

impl Http {
    pub(crate) fn new(endpoint: Arc<HttpEndpoint>, inbox: Arc<Inbox>) -> Self {
        Self { endpoint, inbox, session: OnceLock::new() }
    }

    /// Posts a request, and delivers what comes back until that has answered it.
    pub(crate) async fn request(
        &self,
        id: u64,
        headers: HeaderMap,
        message: Vec<u8>,
    ) -> Result<(), Failure> {
        self.inbox.mark_sent(id);
        let ended = self.exchange(id, headers, message).await;
        if ended.is_err() {
            self.inbox.doubt.notify_one();
        }
        ended
    }

    async fn exchange(&self, id: u64, headers: HeaderMap, message: Vec<u8>) -> Result<(), Failure> {
        let revision = headers.get(headers::REVISION).cloned();
        let response = self.send(Method::POST, headers, message).await?;
        if !response.status().is_success() {
            return Err(self.refusal(id, response).await);
        }
        // Only the answer to the handshake may begin a session.
        if let Some(session) = response.headers().get(SESSION).filter(|_| revision.is_none()) {
            self.session.get_or_init(|| session.clone());
        }
        if is_stream(&response) {
            return self.read_events(response, Some(id), revision).await;
        }
        self.inbox.deliver(whole_body(response, MAX_MESSAGE_BYTES).await?).await;
        if self.inbox.is_waiting(id) { Err(Failure::Malformed) } else { Ok(()) }
    }

    /// Posts a notification or a reply.
    pub(crate) async fn tell(&self, revision: Option<&'static str>, message: &Value) {
        self.post_briefly(headers::of_revision(revision), message).await;
    }

    async fn post_briefly(&self, headers: HeaderMap, message: &Value) {
        let _ =
            timeout(BRIEFLY, self.send(Method::POST, headers, message.to_string().into())).await;
    }

    pub(crate) async fn listen(&self, revision: &'static str) {
        let headers = headers::of_revision(Some(revision));
        if let Ok(response) = self.send(Method::GET, headers, Vec::new()).await
            && response.status().is_success()
            && is_stream(&response)
        {
            let _ =
                self.read_events(response, None, Some(HeaderValue::from_static(revision))).await;
        }
    }

    pub(crate) async fn close(&self, revision: Option<&'static str>) {
        if self.session.get().is_some() && !self.inbox.lost.is_cancelled() {
            let headers = headers::of_revision(revision);
            let _ = timeout(BRIEFLY, self.send(Method::DELETE, headers, Vec::new())).await;
        }
    }

    async fn send(
        &self,
        method: Method,
        own: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, Failure> {
        let HttpEndpoint { url, headers, client, tokens } = &*self.endpoint;
        let mut request = Request::new(Bytes::from(body));
        *request.method_mut() = method;
        *request.uri_mut() = url.clone();
        let all = request.headers_mut();
        *all = headers.clone();
        all.extend(own);
        all.extend(self.session.get().map(|session| (SESSION, session.clone())));
        all.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        all.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));

        let mut token = None;
        if let Some(tokens) = tokens {
            let not_sent =
                |why: &dyn std::fmt::Display| Failure::NotRun(format!("no token: {why}"));
            let fetched =
                tokens.for_caller(&Principal::local()).await.map_err(|why| not_sent(&why))?;
            let mut value = HeaderValue::try_from(format!("Bearer {}", fetched.expose_secret()))
                .map_err(|why| not_sent(&why))?;
            value.set_sensitive(true);
            all.insert(AUTHORIZATION, value);
            token = Some(fetched);
        }
        let response = client.send(request).await.map_err(|error| {
            let failure =
                if error.may_have_arrived() { Failure::NoAnswer } else { Failure::NotRun };
            failure(error.to_string())
        })?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some((tokens, token)) = tokens.as_ref().zip(token)
        {
            tokens.discard(&token);
        }
        Ok(response)
    }

    async fn refusal(&self, id: u64, response: Response) -> Failure {
        let status = response.status();
        let body = whole_body(response, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        let message = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let refusal = inbox::refusal(&message).filter(|_| message["id"] == id);
        let has_session = self.session.get().is_some();
        let answered = format!("it answered HTTP {status}");
        match (status.as_u16(), refusal) {
            // Many servers have 400 for this, as they do for one bad call. The listing that follows
            // each failure tells the two apart.
            (404, _) if has_session => {
                self.inbox.lose("it has ended the session".to_owned());
                Failure::NotRun(self.inbox.why_lost())
            }
            (401 | 403, _) => Failure::NotRun(format!("{answered}; check its credential")),
            (_, Some(refusal)) => refusal,
            (307 | 308, None) => {
                Failure::NotRun(format!("{answered}; give the URL that it leads to"))
            }
            (400..500, None) => Failure::NotRun(answered),
            _ => Failure::NoAnswer(answered),
        }
    }

    /// Delivers the messages of a stream. With an `id`, that must answer the request.
    async fn read_events(
        &self,
        response: Response,
        id: Option<u64>,
        revision: Option<HeaderValue>,
    ) -> Result<(), Failure> {
        let unread = Arc::new(AtomicUsize::new(0));
        let mut events = Box::pin(SseStream::from_bytes_stream(chunks(response, unread.clone())));
        while let Some(event) = events.next().await {
            let is_too_large = unread.swap(0, Ordering::Relaxed) > MAX_MESSAGE_BYTES;
            let event = match event {
                Ok(event) => event,
                Err(_) if is_too_large => return Err(Failure::TooLarge),
                Err(_) => break,
            };
            let message = event.data.unwrap_or_default().into_bytes();
            if let Delivered::Reply(reply) = self.inbox.deliver(message).await {
                let headers = revision.clone().map(|revision| (headers::REVISION, revision));
                self.post_briefly(HeaderMap::from_iter(headers), &reply).await;
            }
            if id.is_some_and(|id| !self.inbox.is_waiting(id)) {
                // A connection is used again only if its stream was read to the end.
                tokio::spawn(async move { drop(timeout(BRIEFLY, pin!(events.next())).await) });
                return Ok(());
            }
            tokio::task::consume_budget().await;
        }
        Err(Failure::NoAnswer("its stream ended before the answer".to_owned()))
    }
}

/// A body that breaks off once `unread`, which its reader sets back at each event, is too much.
fn chunks(
    response: Response,
    unread: Arc<AtomicUsize>,
) -> impl stream::Stream<Item = io::Result<Bytes>> {
    stream::try_unfold((response, unread), async |(mut response, unread)| {
        let Some(chunk) = response.chunk().await.map_err(io::Error::other)? else {
            return Ok(None);
        };
        if unread.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(Some((chunk, (response, unread))))
    })
}

async fn whole_body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|why| Failure::NoAnswer(why.to_string()))?
    {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(Failure::TooLarge);
        }
    }
    Ok(body)
}

fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    media_type.unwrap_or_default().to_ascii_lowercase().starts_with(b"text/event-stream")
}
