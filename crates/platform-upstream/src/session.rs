//! A connection on which a revision has been agreed.

use std::{collections::BTreeMap, future::pending, time::Duration};

use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::{
    Endpoint,
    failure::Failure,
    inbox::Answer,
    link::Link,
    request::{Request, STATELESS, client_info},
};

/// Those with a handshake, latest first.
const EARLIER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// Some earlier servers never answer the question of which revisions they speak.
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;

pub(crate) struct Session {
    pub(crate) link: Link,
    pub(crate) revision: &'static str,
    /// It says so when its tools change.
    gives_notice: bool,
    /// Those that are under way.
    pub(crate) calls: TaskTracker,
}

/// What a server says of itself when it is first asked.
struct Greeting {
    revision: &'static str,
    gives_notice: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Era {
    Stateless,
    Handshake,
}

impl Session {
    /// For a server whose era is not known yet.
    pub(crate) async fn probe(endpoint: &Endpoint) -> Result<Self, String> {
        let link = Link::open(endpoint).map_err(in_words)?;
        match timeout(PROBE_TIMEOUT, discover(&link)).await {
            Ok(Ok(greeting)) => return Ok(Self::new(link, greeting)),
            Ok(Err(_)) if !link.inbox.lost.is_cancelled() => {
                return Self::greet(link, Era::Handshake).await;
            }
            // A program may be slow, or be ended by the question. Either way a new one is asked.
            _ => link.close(None).await,
        }
        Self::greet(Link::open(endpoint).map_err(in_words)?, Era::Handshake).await
    }

    /// Tries the era that is expected, and then the other, since a server may have been upgraded.
    pub(crate) async fn greet(link: Link, expected: Era) -> Result<Self, String> {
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
            Err(first) => attempt(other).await.or(Err(first)),
        };
        match greeted {
            Ok(greeting) => Ok(Self::new(link, greeting)),
            Err(failure) => {
                link.close(None).await;
                Err(in_words(failure))
            }
        }
    }

    fn new(link: Link, Greeting { revision, gives_notice }: Greeting) -> Self {
        let calls = TaskTracker::new();
        // Waiting for it then ends whenever it is empty.
        calls.close();
        Self { link, revision, gives_notice, calls }
    }

    pub(crate) async fn request(&self, request: Request<'_>) -> Answer {
        self.link.request(Request { revision: Some(self.revision), ..request }).await
    }

    /// All of its definitions, by name, as a pin holds them.
    pub(crate) async fn list(&self) -> Result<BTreeMap<String, Value>, String> {
        let mut definitions = Vec::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let listed = self.request(Request::new("tools/list", params)).await;
            let mut page = listed.map_err(|failure| format!("it lists no tools: {failure}"))?;
            let Some(Value::Array(tools)) = page.get_mut("tools").map(Value::take) else {
                return Err("its list has no `tools`".to_owned());
            };
            bytes += tools.iter().map(|tool| tool.to_string().len()).sum::<usize>();
            if bytes > MAX_LIST_BYTES {
                return Err(format!("its list is larger than {} MiB", MAX_LIST_BYTES >> 20));
            }
            definitions.extend(tools);
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return crate::definitions::by_name(definitions),
            }
        }
        Err(format!("its list goes on for more than {MAX_PAGES} pages"))
    }

    /// Takes its notices, until the stream of them ends.
    pub(crate) async fn listen(&self) {
        if !self.gives_notice {
            pending().await
        } else if self.revision == STATELESS {
            let params = json!({ "notifications": { "toolsListChanged": true } });
            let _ = self.request(Request::new("subscriptions/listen", params)).await;
        } else {
            self.link.listen(self.revision).await;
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
    let request =
        Request { revision: Some(STATELESS), ..Request::new("server/discover", json!({})) };
    let result = link.request(request).await?;
    if !result["supportedVersions"].as_array().is_some_and(|all| all.contains(&STATELESS.into())) {
        return Err(no_common_revision());
    }
    Ok(Greeting { revision: STATELESS, gives_notice: gives_notice(&result) })
}

async fn initialize(link: &Link) -> Result<Greeting, Failure> {
    let params =
        json!({ "protocolVersion": EARLIER[0], "capabilities": {}, "clientInfo": client_info() });
    let result = link.request(Request::new("initialize", params)).await?;
    let revision = EARLIER.into_iter().find(|revision| result["protocolVersion"] == *revision);
    let revision = revision.ok_or_else(no_common_revision)?;
    link.notify(revision, "notifications/initialized").await;
    Ok(Greeting { revision, gives_notice: gives_notice(&result) })
}

fn gives_notice(greeting: &Value) -> bool {
    greeting["capabilities"]["tools"]["listChanged"] == true
}

fn no_common_revision() -> Failure {
    Failure::NotRun(format!("it speaks no revision of MCP from {} to {STATELESS}", EARLIER[3]))
}

/// For a failure of the greeting, when the server has seen no argument that it could quote.
pub(crate) fn in_words(failure: Failure) -> String {
    match &failure {
        Failure::Refused { message, .. } if message.len() <= 1000 => {
            format!("{failure}: {message}")
        }
        _ => failure.to_string(),
    }
}

/// A package runner may first have to fetch the program.
pub(crate) const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn silent_for(time: Duration) -> String {
    format!("it has not answered for {} s", time.as_secs())
}
