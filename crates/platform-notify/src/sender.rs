//! Empties one queue, beside the calls and beside the other replicas.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use platform_hosting::{
    BoxError, LogThrottle, diagnostics::causes, observe::Observers, state::State,
};
use sha2::{Digest, Sha256};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    endpoint::{Endpoint, Failure},
    notice::Notice,
    queue::Queue,
    turn::{Pace, Turn},
};

/// A command such as `call` is over by then, and leaves its notices to a server.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A firewall may refuse a message for what a caller wrote in it. That must not hold up all that follow.
const FAILURES_WITH_ARGUMENTS: u32 = 2;

pub(crate) struct Sender {
    pub(crate) queue: Arc<Queue>,
    /// `None` in a process that lacks the URL. It only stores.
    pub(crate) endpoint: Option<Arc<Endpoint>>,
    pub(crate) state: State,
    pub(crate) observers: Observers,
}

impl Sender {
    /// It goes on with a message that is under way when `stop` is cancelled.
    pub(crate) async fn run(self, stop: CancellationToken) {
        let outages = LogThrottle::new(1, Duration::from_secs(60));
        while stop.run_until_cancelled(sleep(BETWEEN_LOOKS)).await.is_some() {
            if let Err(error) = self.look().await
                && outages.permit().is_some()
            {
                tracing::warn!(error = causes(&*error), "notifications wait for the store");
            }
        }
    }

    async fn look(&self) -> Result<(), BoxError> {
        self.queue.store_count(&self.state).await?;
        let Some(endpoint) = &self.endpoint else { return Ok(()) };
        if self.queue.is_empty(&self.state).await? {
            return Ok(());
        }
        let Some(turn) = Turn::take(&self.state, &self.queue.key).await? else { return Ok(()) };
        let sent = self.send_next(endpoint, &turn.pace).await;
        let next = sent.as_ref().unwrap_or(&turn.pace).clone();
        turn.end(&self.state, &next).await?;
        sent.map(drop)
    }

    /// Sends the oldest notice. If more are waiting than may be sent one by one, it sends them all as one.
    async fn send_next(&self, endpoint: &Endpoint, pace: &Pace) -> Result<Pace, BoxError> {
        // Only now, since whoever had the turn before may have sent some.
        let waiting = self.queue.waiting(&self.state).await?;
        let mut notices = Vec::from_iter(waiting.iter().map(|entry| Notice::read(&entry.text)));
        if notices.is_empty() {
            return Ok(pace.clone());
        }
        let count: u64 = notices.iter().map(|notice| notice.count).sum();
        let tried = pace
            .failed_up_to
            .as_ref()
            .and_then(|last| waiting.iter().position(|entry| entry.id == *last));
        let is_flood = count > pace.allowance(SystemTime::now()).into();
        notices.truncate(match tried {
            Some(last) => last + 1,
            None if is_flood => endpoint.format.to_fold(self.queue.kind, &notices),
            None => 1,
        });
        let is_folded = notices.len() > 1 || notices[0].count > 1;
        let ids = Vec::from_iter(waiting.iter().take(notices.len()).map(|entry| entry.id.as_str()));
        let id = format!("msg_{}", hex::encode(&Sha256::digest(ids.join(" "))[..16]));
        match self.send(endpoint, &id, &mut notices, pace).await {
            Ok(()) => {
                self.queue.remove(&self.state, &ids).await?;
                if pace.failures > 0 {
                    tracing::info!(to = endpoint.name, "notifications arrive again");
                }
                Ok(pace.after_success(is_folded, SystemTime::now()))
            }
            Err(failure) => {
                let (to, error) = (&endpoint.name, &failure.why);
                tracing::warn!(
                    to,
                    error,
                    waiting = count,
                    "a notification has not arrived, and is tried again"
                );
                Ok(pace.after_failure(&failure, ids[ids.len() - 1], SystemTime::now()))
            }
        }
    }

    /// The whole message is always tried first, so a receiver that is mended gets that.
    async fn send(
        &self,
        endpoint: &Endpoint,
        id: &str,
        notices: &mut [Notice],
        pace: &Pace,
    ) -> Result<(), Failure> {
        let body = |notices: &[Notice]| endpoint.format.body(self.queue.kind, notices).to_string();
        let Err(failure) = endpoint.send(id, body(notices), &self.observers).await else {
            return Ok(());
        };
        if !failure.is_refusal || pace.failures < FAILURES_WITH_ARGUMENTS {
            return Err(failure);
        }
        let mut has_changed = false;
        for notice in notices.iter_mut() {
            has_changed |= notice.withhold_arguments();
        }
        if has_changed {
            endpoint.send(id, body(notices), &self.observers).await
        } else {
            Err(failure)
        }
    }
}
