//! A server that speaks Streamable HTTP. No request that may have run is sent again.

mod events;
mod sender;
mod status;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, StatusCode};
use platform_outbound::Response;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    HttpEndpoint,
    failure::{Failure, MAX_MESSAGE_BYTES},
    headers,
    inbox::{self, Delivered, Inbox},
    request::STATELESS,
};
use events::{Events, is_stream};
use sender::{SESSION, Sender};

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// For a message that no caller waits for.
const BRIEFLY: Duration = Duration::from_secs(3);
const MAX_REFUSAL_BYTES: usize = 64 << 10;
/// So many attempts running may fail to resume a stream.
const ATTEMPTS_TO_RESUME: u32 = 4;

type Revision = Option<&'static str>;

/// No token is fetched for a stream that no call waits for.
#[derive(PartialEq)]
enum Need {
    OfACall,
    OfNoCall,
}

pub(crate) struct Http {
    sender: Sender,
    inbox: Arc<Inbox>,
}

impl Http {
    pub(crate) fn new(endpoint: Arc<HttpEndpoint>, inbox: Arc<Inbox>) -> Self {
        Self { sender: Sender::new(endpoint), inbox }
    }

    pub(crate) fn has_session(&self) -> bool {
        self.sender.session.get().is_some()
    }

    /// Posts a request, and delivers what comes back until that has answered it.
    pub(crate) async fn request(
        &self,
        id: u64,
        revision: Revision,
        headers: HeaderMap,
        message: Vec<u8>,
    ) -> Result<(), Failure> {
        self.inbox.mark_sent(id);
        let response = self.sender.send(Method::POST, headers, message.into()).await?;
        if !response.status().is_success() {
            return Err(self.refusal(id, response).await);
        }
        // Only the answer to the handshake may begin a session.
        if let Some(session) = response.headers().get(SESSION).filter(|_| revision.is_none()) {
            self.sender.session.get_or_init(|| session.clone());
        }
        if is_stream(&response) {
            return self.read_answer(id, revision, Events::new(response)).await;
        }
        self.inbox.deliver(whole_body(response, MAX_MESSAGE_BYTES).await?, Some(id)).await;
        if self.inbox.is_waiting(id) { Err(Failure::Malformed) } else { Ok(()) }
    }

    /// Posts a notification or a reply.
    pub(crate) async fn tell(&self, revision: Revision, message: &Value) {
        let headers = headers::of_revision(revision);
        let posting = self.sender.send(Method::POST, headers, message.to_string().into());
        let _ = timeout(BRIEFLY, posting).await;
    }

    /// Delivers what the server says between requests, until that stream cannot be resumed.
    pub(crate) async fn listen(&self, revision: Revision) -> Result<(), Failure> {
        let mut events = Events::new(self.open_stream(headers::of_revision(revision)).await?);
        loop {
            match events.next().await? {
                Some(message) => self.deliver(revision, message, None).await,
                None if self.resume(revision, &mut events, Need::OfNoCall).await => {}
                None => return Ok(()),
            }
        }
    }

    pub(crate) async fn close(&self, revision: Revision) {
        if self.has_session() && !self.inbox.lost.is_cancelled() {
            let headers = headers::of_revision(revision);
            let _ = timeout(BRIEFLY, self.sender.send(Method::DELETE, headers, Bytes::new())).await;
        }
    }

    async fn refusal(&self, id: u64, response: Response) -> Failure {
        let (status, headers) = (response.status(), response.headers().clone());
        if status == StatusCode::NOT_FOUND && self.has_session() {
            self.inbox.lose("it has ended the session".to_owned());
            return Failure::NotRun(self.inbox.why_lost());
        }
        let body = whole_body(response, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        let message = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        status::failure(status, &headers, inbox::refusal(&message).filter(|_| message["id"] == id))
    }

    async fn read_answer(
        &self,
        id: u64,
        revision: Revision,
        mut events: Events,
    ) -> Result<(), Failure> {
        while self.inbox.is_waiting(id) {
            match events.next().await? {
                Some(message) => self.deliver(revision, message, Some(id)).await,
                None if self.resume(revision, &mut events, Need::OfACall).await => {}
                None => {
                    return Err(Failure::NoAnswer("its stream ended before the answer".to_owned()));
                }
            }
        }
        // A connection is used again only if its stream was read to the end.
        tokio::spawn(async move { drop(timeout(BRIEFLY, events.next()).await) });
        Ok(())
    }

    async fn deliver(&self, revision: Revision, message: Vec<u8>, stream: Option<u64>) {
        if let Delivered::Reply(reply) = self.inbox.deliver(message, stream).await {
            self.tell(revision, &reply).await;
        }
    }

    /// Asks for the rest of a stream whose connection has ended. False if there is no way to.
    async fn resume(&self, revision: Revision, events: &mut Events, need: Need) -> bool {
        let Some(last_id) = events.last_id().filter(|_| revision != Some(STATELESS)) else {
            return false;
        };
        let mut headers = headers::of_revision(revision);
        headers.insert(LAST_EVENT_ID, last_id);
        let mut pause = events.next_pause();
        for _ in 0..ATTEMPTS_TO_RESUME {
            sleep(pause).await;
            if need == Need::OfNoCall && self.sender.endpoint.lacks_token() {
                break;
            }
            match self.open_stream(headers.clone()).await {
                Ok(response) => {
                    events.go_on_with(response);
                    return true;
                }
                Err(Failure::Busy(Some(wait), _)) => pause = wait.max(pause),
                Err(Failure::Rejected(_) | Failure::Unauthorised { .. }) => break,
                Err(_) => pause *= 2,
            }
        }
        false
    }

    async fn open_stream(&self, headers: HeaderMap) -> Result<Response, Failure> {
        let response = self.sender.send(Method::GET, headers, Bytes::new()).await?;
        match response.status() {
            status if !status.is_success() => {
                Err(status::failure(status, response.headers(), None))
            }
            _ if is_stream(&response) => Ok(response),
            // It comes to the same.
            _ => Err(Failure::Rejected(StatusCode::METHOD_NOT_ALLOWED)),
        }
    }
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
