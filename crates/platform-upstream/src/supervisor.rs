//! Keeps one server connected, and compares its definitions with the pin.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Endpoint, Pin,
    failure::Failure,
    link::Link,
    session::{GREETING_TIMEOUT, LIST_TIMEOUT, Session, in_words, silent_for},
};

/// For so long after an attempt to connect has begun, calls wait for it.
const CONNECTING_WAIT: Duration = Duration::from_secs(3);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// A connection that has lasted this long also ends the backoff.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const BETWEEN_COMPARISONS: Duration = Duration::from_millis(100);
/// A server behind a URL can be replaced with no sign on any connection.
const COMPARE_OVER_HTTP: Duration = Duration::from_secs(30);

pub(crate) struct Supervisor {
    pub(crate) name: String,
    pub(crate) pin: Pin,
    endpoint: Endpoint,
    state: watch::Sender<State>,
}

#[derive(Clone)]
enum State {
    NotStarted,
    Connecting { since: Instant },
    Up(Arc<Compared>),
    Down,
}

/// A connection, and how its definitions stood against the pin.
pub(crate) struct Compared {
    pub(crate) session: Arc<Session>,
    /// The pinned tools that differ or are gone.
    pub(crate) changed: BTreeSet<String>,
    /// How many notices of change had come before the list was asked for.
    notices: u64,
}

/// What the log has been told, so that it is not told again at each attempt.
#[derive(Default)]
struct Reported {
    cause: Option<String>,
    changed: BTreeSet<String>,
}

impl Supervisor {
    pub(crate) fn new(name: String, endpoint: Endpoint, pin: Pin) -> Self {
        let state = watch::Sender::new(State::NotStarted);
        Self { name, pin, endpoint, state }
    }

    pub(crate) async fn first_attempt(&self) {
        let has_ended = |state: &State| matches!(state, State::Up(_) | State::Down);
        let _ = self.state.subscribe().wait_for(has_ended).await;
    }

    /// The connection, once every notice of change that has come by now is looked into.
    pub(crate) async fn compared(&self) -> Result<Arc<Compared>, Failure> {
        let mut states = self.state.subscribe();
        let mut needed = u64::MAX;
        loop {
            let state = states.borrow_and_update().clone();
            let deadline = match state {
                State::NotStarted => return Err(Failure::NotRun("it is not started".to_owned())),
                State::Down => return Err(Failure::NotRun("it is down".to_owned())),
                State::Connecting { since } => since + CONNECTING_WAIT,
                State::Up(compared) => {
                    let inbox = &compared.session.link.inbox;
                    needed = needed.min(inbox.notices());
                    if compared.notices >= needed && !inbox.lost.is_cancelled() {
                        return Ok(compared);
                    }
                    Instant::now() + LIST_TIMEOUT
                }
            };
            if timeout_at(deadline, states.changed()).await.is_err() {
                return Err(Failure::NotRun("it has not answered yet".to_owned()));
            }
        }
    }

    pub(crate) async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let mut reported = Reported::default();
        let mut backoff = Duration::ZERO;
        while !stopping.is_cancelled() {
            let since = Instant::now();
            self.state.send_replace(State::Connecting { since });
            let Some(opened) = stopping.run_until_cancelled(self.open()).await else { break };
            let (cause, session) = match opened.map(Arc::new) {
                Ok(session) => {
                    let held = stopping.run_until_cancelled(self.hold(&session, &mut reported));
                    (held.await, Some(session))
                }
                Err(cause) => (Some(cause), None),
            };
            if since.elapsed() >= LONGEST_BACKOFF && session.is_some() {
                backoff = Duration::ZERO;
            }
            if let Some(cause) = cause {
                self.go_down(&cause, backoff, &mut reported);
            }
            if let Some(session) = session {
                session.close().await;
            }
            stopping.run_until_cancelled(sleep(backoff)).await;
            backoff = (backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        }
        self.state.send_replace(State::NotStarted);
    }

    async fn open(&self) -> Result<Session, String> {
        let link = Link::open(&self.endpoint).map_err(in_words)?;
        let greeted = timeout(GREETING_TIMEOUT, Session::greet(link, self.pin.era())).await;
        greeted.unwrap_or_else(|_| Err(silent_for(GREETING_TIMEOUT)))
    }

    fn go_down(&self, cause: &str, backoff: Duration, reported: &mut Reported) {
        let cause = self.endpoint.masked(cause);
        if reported.cause.as_ref() != Some(&cause) {
            tracing::warn!(
                server = self.name,
                cause,
                "a server is down, and its tools are unavailable"
            );
        }
        reported.cause = Some(cause);
        // One that has been serving is tried again at once, and calls wait for that.
        let was_up = matches!(*self.state.borrow(), State::Up(_));
        self.state.send_replace(if was_up && backoff <= FIRST_BACKOFF {
            State::Connecting { since: Instant::now() }
        } else {
            State::Down
        });
    }

    /// Serves with this connection for as long as it lasts, and says why it did not.
    async fn hold(&self, session: &Arc<Session>, reported: &mut Reported) -> String {
        let inbox = &session.link.inbox;
        tokio::select! {
            biased;
            () = inbox.lost.cancelled() => inbox.why_lost(),
            never = keep_listening(session) => match never {},
            Err(cause) = self.keep_comparing(session, reported) => cause,
        }
    }

    async fn keep_comparing(
        &self,
        session: &Arc<Session>,
        reported: &mut Reported,
    ) -> Result<Infallible, String> {
        loop {
            let compared = self.compare(session).await?;
            self.report(&compared.changed, reported);
            self.state.send_replace(State::Up(Arc::new(compared)));
            sleep(BETWEEN_COMPARISONS).await;
            tokio::select! {
                () = session.link.inbox.doubt.notified() => {}
                () = sleep(COMPARE_OVER_HTTP), if session.link.is_http() => {}
            }
        }
    }

    async fn compare(&self, session: &Arc<Session>) -> Result<Compared, String> {
        let notices = session.link.inbox.notices();
        let listed = match self.list(session).await {
            // It may refuse to list while it is busy, which must not end somebody's call.
            Err(_) if !session.calls.is_empty() => {
                self.state.send_replace(State::Down);
                session.calls.wait().await;
                self.list(session).await
            }
            listed => listed,
        }?;
        let changed = self.pin.differing(&listed);
        Ok(Compared { session: session.clone(), changed, notices })
    }

    async fn list(&self, session: &Session) -> Result<BTreeMap<String, Value>, String> {
        let mut listing = pin!(session.list());
        match timeout(LIST_TIMEOUT, &mut listing).await {
            Ok(listed) => listed,
            // It may do one thing at a time, and is not ended in the middle of somebody's call.
            Err(_) => {
                self.state.send_replace(State::Down);
                let idle = async {
                    session.calls.wait().await;
                    sleep(CONNECTING_WAIT).await;
                };
                tokio::select! {
                    listed = listing => listed,
                    () = idle => Err(silent_for(LIST_TIMEOUT)),
                }
            }
        }
    }

    fn report(&self, changed: &BTreeSet<String>, reported: &mut Reported) {
        let server = &self.name;
        if reported.cause.take().is_some() {
            tracing::info!(server, "a server is up again");
        }
        for tool in changed.difference(&reported.changed) {
            tracing::warn!(
                server,
                tool,
                "a tool has changed upstream, and is unavailable; `pin` shows the change for review"
            );
        }
        reported.changed.clone_from(changed);
    }
}

async fn keep_listening(session: &Session) -> Infallible {
    let mut pause = FIRST_BACKOFF;
    loop {
        let since = Instant::now();
        session.listen().await;
        if since.elapsed() >= LONGEST_BACKOFF {
            pause = FIRST_BACKOFF;
        }
        sleep(pause).await;
        pause = (pause * 2).min(COMPARE_OVER_HTTP);
        // A notice may have been missed, or the server may be another by now.
        session.link.inbox.doubt.notify_one();
    }
}
