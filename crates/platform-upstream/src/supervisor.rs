//! Keeps one server connected, and compares its definitions with the pin.

use std::{
    collections::BTreeSet, convert::Infallible, future::pending, pin::pin, sync::Arc,
    time::Duration,
};

use http::StatusCode;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Endpoint, Pin, PinKind,
    failure::Failure,
    link::Link,
    listing::{LIST_TIMEOUT, Lists, list},
    session::{GREETING_TIMEOUT, Session},
    state::{CONNECTING_WAIT, Compared, Condition, State},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// A connection that has lasted this long also ends the backoff.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// For a server that is busy, or refuses our credential.
const SHORTEST_REST: Duration = Duration::from_secs(1);
const BETWEEN_COMPARISONS: Duration = Duration::from_millis(100);
/// A server behind a URL can be replaced with no sign on any connection.
const COMPARE_OVER_HTTP: Duration = Duration::from_secs(30);
/// A session may hold what callers have done, so it is kept through so long an outage.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);
/// A program that has listed its tools before is taken to hang after this, or thrice its slowest list.
const LEAST_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Supervisor {
    pub(crate) name: String,
    pub(crate) pin: Arc<Pin>,
    pub(crate) endpoint: Endpoint,
    pub(crate) condition: Condition,
}

/// What the log has been told, so that it is not told again at each attempt.
#[derive(Default)]
struct Reported {
    cause: Option<String>,
    changed: BTreeSet<(PinKind, String)>,
}

impl Supervisor {
    pub(crate) fn new(name: String, endpoint: Endpoint, pin: Arc<Pin>) -> Self {
        Self { name, pin, endpoint, condition: Condition::new() }
    }

    pub(crate) async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let mut reported = Reported::default();
        let mut backoff = Duration::ZERO;
        loop {
            let since = Instant::now();
            self.condition.set(State::Connecting { since });
            let Some(opened) = stopping.run_until_cancelled(self.open()).await else { break };
            let (failure, session) = match opened.map(Arc::new) {
                Ok(session) => {
                    let held = stopping.run_until_cancelled(self.hold(&session, &mut reported));
                    (held.await, Some(session))
                }
                Err(failure) => (Some(failure), None),
            };
            if since.elapsed() >= LONGEST_BACKOFF && session.is_some() {
                backoff = Duration::ZERO;
            }
            if let Some(failure) = &failure {
                self.report_down(failure, &mut reported);
                // One that has been serving is tried again at once, and calls wait for that.
                if self.condition.was_serving()
                    && backoff <= FIRST_BACKOFF
                    && !failure.is_explained()
                {
                    self.condition.set(State::Connecting { since: Instant::now() });
                } else {
                    self.condition.set_down(failure);
                }
            }
            match session {
                // Its calls finish, while the next one starts.
                Some(session) if session.link.is_retired() => drop(tokio::spawn(async move {
                    session.calls.wait().await;
                    session.close().await;
                })),
                Some(session) => session.close().await,
                None => {}
            }
            let Some(failure) = failure else { break };
            if stopping.run_until_cancelled(self.rest(&failure, backoff)).await.is_none() {
                break;
            }
            backoff = doubled(backoff);
        }
        self.condition.set(State::NotStarted);
    }

    async fn open(&self) -> Result<Session, Failure> {
        let link = Link::open(&self.endpoint)?;
        let greeted = timeout(GREETING_TIMEOUT, Session::greet(link, self.pin.era())).await;
        greeted.unwrap_or_else(|_| Err(Failure::silent_for(GREETING_TIMEOUT)))
    }

    /// Waits until the server is to be asked again. No token is fetched, and no credential offered
    /// again, until a call has a use for it.
    async fn rest(&self, failure: &Failure, backoff: Duration) {
        let least = match failure {
            Failure::Busy(Some(wait), _) => SHORTEST_REST.max(*wait),
            _ if failure.is_explained() => SHORTEST_REST,
            _ => Duration::ZERO,
        };
        sleep(backoff.max(least)).await;
        if failure.is_of_credentials() || self.endpoint.lacks_token() {
            self.condition.sleep_until_wanted().await;
        }
    }

    /// Serves with this connection for as long as it lasts, and says why it did not.
    async fn hold(&self, session: &Arc<Session>, reported: &mut Reported) -> Failure {
        let inbox = &session.link.inbox;
        inbox.heeded.get_or_init(|| self.pin.kinds());
        self.condition.set(State::Listing);
        tokio::select! {
            biased;
            () = inbox.lost.cancelled() => Failure::NotRun(inbox.why_lost()),
            never = self.keep_listening(session) => match never {},
            Err(failure) = self.keep_comparing(session, reported) => failure,
        }
    }

    async fn keep_comparing(
        &self,
        session: &Arc<Session>,
        reported: &mut Reported,
    ) -> Result<Infallible, Failure> {
        let mut slowest = None;
        loop {
            let compared = self.compare(session, &mut slowest, reported).await?;
            self.report_up(&compared, reported);
            self.condition.set(State::Up(Arc::new(compared)));
            sleep(BETWEEN_COMPARISONS).await;
            tokio::select! {
                () = session.link.inbox.doubt.notified() => {}
                () = sleep(COMPARE_OVER_HTTP), if session.link.is_http() => {}
            }
            self.condition.quiet_time().await;
            if self.endpoint.lacks_token() {
                self.condition.sleep_until_wanted().await;
            }
        }
    }

    /// Over HTTP it goes on trying through what says nothing against the session.
    async fn compare(
        &self,
        session: &Arc<Session>,
        slowest: &mut Option<Duration>,
        reported: &mut Reported,
    ) -> Result<Compared, Failure> {
        let mut failing_since = None;
        let mut backoff = FIRST_BACKOFF;
        loop {
            let notices = session.link.inbox.notices();
            let failure = match self.list(session, slowest).await {
                Ok(listed) => {
                    let changed = self.pin.differing(&listed);
                    return Ok(Compared { session: session.clone(), changed, notices });
                }
                Err(failure) => failure,
            };
            if session.link.inbox.lost.is_cancelled() {
                return Err(failure);
            }
            let is_outage = failure.is_of_credentials()
                || matches!(failure, Failure::NotRun(_) | Failure::NoAnswer(_));
            let may_pass = failure.is_of_load()
                || is_outage
                    && failing_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_OUTAGE;
            if session.link.is_http() && may_pass {
                if !failure.is_of_load() || !self.condition.is_current() {
                    self.report_down(&failure, reported);
                    self.condition.set_down(&failure);
                }
                self.rest(&failure, backoff).await;
                backoff = doubled(backoff);
            } else if session.calls.is_empty() {
                return Err(failure);
            } else {
                // It may refuse to list while it is busy, which must not end somebody's call.
                self.condition.set_down(&failure);
                session.calls.wait().await;
            }
        }
    }

    async fn list(
        &self,
        session: &Session,
        slowest: &mut Option<Duration>,
    ) -> Result<Lists, Failure> {
        let patience = match *slowest {
            Some(slowest) if !session.link.is_http() => {
                (3 * slowest).clamp(LEAST_PATIENCE, LIST_TIMEOUT)
            }
            _ => LIST_TIMEOUT,
        };
        let since = Instant::now();
        let kinds = self.pin.kinds();
        let mut listing = pin!(list(session, &kinds));
        if let Ok(listed) = timeout(patience, &mut listing).await {
            *slowest = (*slowest).max(Some(since.elapsed()));
            return listed;
        }
        // It may do one thing at a time, and is not ended in the middle of somebody's call.
        let silent = Failure::silent_for(patience);
        self.condition.set_down(&silent);
        let idle = async {
            session.calls.wait().await;
            sleep(CONNECTING_WAIT).await;
        };
        tokio::select! {
            listed = listing => listed,
            () = idle => Err(silent),
        }
    }

    async fn keep_listening(&self, session: &Session) -> Infallible {
        let inbox = &session.link.inbox;
        let mut pause = FIRST_BACKOFF;
        loop {
            let since = Instant::now();
            let ended = session.listen().await;
            if since.elapsed() >= LONGEST_BACKOFF {
                pause = FIRST_BACKOFF;
            }
            let may_miss_notices =
                session.gives_notice() && matches!(ended, Ok(()) | Err(Failure::NoAnswer(_)));
            if may_miss_notices {
                inbox.take_notice();
            }
            match &ended {
                // It has no such stream.
                Err(Failure::Rejected(StatusCode::METHOD_NOT_ALLOWED)) => pending().await,
                Err(Failure::Busy(Some(wait), _)) => sleep(pause.max(*wait)).await,
                Err(failure) if failure.is_of_credentials() => self.condition.next_change().await,
                _ => sleep(pause).await,
            }
            pause = (pause * 2).min(COMPARE_OVER_HTTP);
            // A notice may have been missed, or the server may be another by now.
            match ended {
                _ if may_miss_notices => inbox.take_notice(),
                Err(failure) if failure.is_explained() => {}
                _ => inbox.doubt.notify_one(),
            }
            while self.endpoint.lacks_token() {
                self.condition.next_change().await;
            }
        }
    }

    fn report_down(&self, failure: &Failure, reported: &mut Reported) {
        // That is one person's trouble, and their call reports it.
        if self.endpoint.own_credential().is_some() && failure.is_of_credentials() {
            return;
        }
        let cause = self.endpoint.masked(&failure.in_words());
        if reported.cause.as_ref() != Some(&cause) {
            tracing::warn!(
                server = self.name,
                cause,
                "a server is down, and its tools are unavailable"
            );
        }
        reported.cause = Some(cause);
    }

    fn report_up(&self, compared: &Compared, reported: &mut Reported) {
        let server = &self.name;
        if reported.cause.take().is_some() {
            tracing::info!(server, "a server is up again");
        }
        let each = compared
            .changed
            .iter()
            .flat_map(|(kind, changed)| changed.keys().map(|key| (*kind, key.clone())));
        let changed = BTreeSet::from_iter(each);
        for (kind, tool) in changed.difference(&reported.changed) {
            tracing::warn!(
                server,
                tool,
                "a {} has changed upstream, and is unavailable unless its entry replaces all that has; `pin` shows the change for review",
                kind.as_str()
            );
        }
        reported.changed = changed;
    }
}

fn doubled(backoff: Duration) -> Duration {
    (backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF)
}
