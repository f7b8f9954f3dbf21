//! A connection on which a revision has been agreed.

use std::{future::pending, sync::atomic::Ordering, time::Duration};

use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::{
    Endpoint, PinKind,
    failure::Failure,
    inbox::Answer,
    link::Link,
    request::{Request, STATELESS, client_info},
};

/// Those with a handshake, latest first.
const EARLIER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// Some earlier servers never answer the question of which revisions they speak.
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
const SLOW_START: Duration = Duration::from_secs(45);
/// A package runner may first have to fetch the program.
pub(crate) const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Session {
    pub(crate) link: Link,
    pub(crate) revision: &'static str,
    /// What the server has said that it can do, and how it is to be used.
    pub(crate) capabilities: Value,
    pub(crate) instructions: Option<String>,
    /// Those that are under way.
    pub(crate) calls: TaskTracker,
}

/// What a server says of itself when it is first asked.
struct Greeting {
    revision: &'static str,
    result: Value,
}

#[derive(Clone, Copy)]
pub(crate) enum Era {
    Stateless,
    Handshake,
}

impl Session {
    /// For a server whose era is not known yet.
    pub(crate) async fn probe(endpoint: &Endpoint) -> Result<Self, Failure> {
        let link = Link::open(endpoint)?;
        match timeout(PROBE_TIMEOUT, discover(&link)).await {
            Ok(Ok(greeting)) => return Ok(Self::new(link, greeting)),
            Ok(Err(failure @ Failure::Busy(..))) => return Err(failure),
            Ok(Err(_)) if !link.inbox.lost.is_cancelled() => {
                return Self::greet(link, Era::Handshake).await;
            }
            // A runner that is ended while it fetches a package leaves a lock, for which the next would wait.
            Err(_) if !link.is_http() => {
                if let Ok(Ok(session)) =
                    timeout(SLOW_START, Self::greet(link, Era::Handshake)).await
                {
                    return Ok(session);
                }
            }
            // The question may have ended the program, so a new one is asked.
            _ => link.close(None).await,
        }
        Self::greet(Link::open(endpoint)?, Era::Handshake).await
    }

    /// Tries the era that is expected, and then the other, since a server may have been upgraded.
    pub(crate) async fn greet(link: Link, expected: Era) -> Result<Self, Failure> {
        let attempt = async |era| match era {
            Era::Stateless => discover(&link).await,
            Era::Handshake => initialize(&link).await,
        };
        let other = match expected {
            Era::Stateless => Era::Handshake,
            Era::Handshake => Era::Stateless,
        };
        let greeted = match attempt(expected).await {
            Ok(greeting) => Ok(greeting),
            Err(failure) if failure.is_explained() => Err(failure),
            Err(first) => match attempt(other).await {
                Err(second) if !second.is_explained() => Err(first),
                greeted => greeted,
            },
        };
        match greeted {
            Ok(greeting) => Ok(Self::new(link, greeting)),
            Err(failure) => {
                link.close(None).await;
                Err(failure)
            }
        }
    }

    fn new(link: Link, Greeting { revision, mut result }: Greeting) -> Self {
        let calls = TaskTracker::new();
        // Waiting for it then ends whenever it is empty.
        calls.close();
        let instructions = result["instructions"].as_str().map(str::to_owned);
        Self { link, revision, capabilities: result["capabilities"].take(), instructions, calls }
    }

    /// Whether it has said that it has such a list.
    pub(crate) fn offers(&self, kind: PinKind) -> bool {
        self.capabilities[kind.capability()].is_object()
    }

    /// Those that count, and of whose changes it tells, each by its capability.
    fn lists_with_notices(&self) -> impl Iterator<Item = &'static str> {
        let heeded = self.link.inbox.heeded.get().into_iter().flatten().chain([&PinKind::Tool]);
        heeded
            .map(|kind| kind.capability())
            .filter(|list| self.capabilities[list]["listChanged"] == true)
    }

    pub(crate) fn gives_notice(&self) -> bool {
        self.lists_with_notices().next().is_some()
    }

    pub(crate) async fn request(&self, request: &mut Request) -> Answer {
        request.revision = Some(self.revision);
        self.link.request(request).await
    }

    /// Takes its notices and pings, until the stream of them ends.
    pub(crate) async fn listen(&self) -> Result<(), Failure> {
        if self.revision == STATELESS && self.gives_notice() {
            let wanted = Value::from_iter(
                self.lists_with_notices().map(|list| (format!("{list}ListChanged"), true)),
            );
            let params = json!({ "notifications": wanted });
            let mut request = Request::new(self.link.next_id(), "subscriptions/listen", params);
            self.link.inbox.subscription.store(request.id, Ordering::SeqCst);
            self.request(&mut request).await.map(drop)
        } else if self.gives_notice() || self.link.has_http_session() {
            self.link.listen(self.revision).await
        } else {
            pending().await
        }
    }

    pub(crate) async fn close(&self) {
        // Over HTTP a call that is under way may still be answered.
        if !self.link.is_http() || self.calls.is_empty() {
            self.link.close(Some(self.revision)).await;
        }
    }
}

async fn discover(link: &Link) -> Result<Greeting, Failure> {
    let mut request = Request::new(link.next_id(), "server/discover", json!({}));
    request.revision = Some(STATELESS);
    let result = link.request(&request).await?;
    if !result["supportedVersions"].as_array().is_some_and(|all| all.contains(&STATELESS.into())) {
        return Err(no_common_revision());
    }
    Ok(Greeting { revision: STATELESS, result })
}

async fn initialize(link: &Link) -> Result<Greeting, Failure> {
    let capabilities = if link.endpoint.may_ask { json!({ "elicitation": {} }) } else { json!({}) };
    let params = json!({ "protocolVersion": EARLIER[0], "capabilities": capabilities, "clientInfo": client_info() });
    let result = link.request(&Request::new(link.next_id(), "initialize", params)).await?;
    let revision = EARLIER.into_iter().find(|revision| result["protocolVersion"] == *revision);
    let revision = revision.ok_or_else(no_common_revision)?;
    link.notify(revision, "notifications/initialized").await;
    Ok(Greeting { revision, result })
}

fn no_common_revision() -> Failure {
    Failure::NotRun(format!("it speaks no revision of MCP from {} to {STATELESS}", EARLIER[3]))
}
