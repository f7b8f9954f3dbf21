//! One supervised child or session, and the calls that go through it.

use std::{collections::HashMap, sync::Arc};

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Endpoint, Forwarded, Pin, PinKind, conversation::Conversation, failure::Failure, inbox::Answer,
    request::Request, session::Session, supervisor::Supervisor,
};

pub(crate) struct Instance {
    pub(crate) supervisor: Arc<Supervisor>,
    /// What is pinned, and of which the server takes no call until then.
    held_back: Mutex<HashMap<String, Instant>>,
}

impl Instance {
    /// Its supervisor does not run yet.
    pub(crate) fn new(name: String, endpoint: Endpoint, pin: Arc<Pin>) -> Self {
        Self {
            supervisor: Arc::new(Supervisor::new(name, endpoint, pin)),
            held_back: Mutex::default(),
        }
    }

    /// Gives the answer, with the session in which it came. The error is of a call that was not sent.
    pub(crate) async fn forward(
        &self,
        Forwarded { kind, key, replaced, .. }: &Forwarded,
        mut request: Request,
        conversation: &Conversation<'_>,
        latest: Option<Instant>,
    ) -> Result<(Arc<Session>, Answer), Failure> {
        let until = self.held_back.lock().get(key).copied();
        if let Some(wait) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Failure::Busy(Some(wait), true));
        }
        let compared = self.supervisor.condition.compared(latest).await?;
        let mut changes =
            compared.changed.get(kind).and_then(|changed| changed.get(key)).into_iter().flatten();
        let is_changed = changes.any(|pointer| !replaced.contains(pointer));
        let pinned =
            self.supervisor.pin.get(*kind, key).filter(|_| !is_changed).ok_or(Failure::Changed)?;
        let session = &compared.session;
        if *kind == PinKind::Tool && session.link.is_http() {
            request.repeat_in_headers(&pinned["inputSchema"]);
        }
        let answer = match conversation.run(session, request).await {
            Err(failure) => Err(self.heed(failure, key, session).await),
            answer => answer,
        };
        Ok((session.clone(), answer))
    }

    /// Draws from a failed call what follows for the next, and gives what its caller is to be told.
    async fn heed(&self, failure: Failure, key: &str, session: &Arc<Session>) -> Failure {
        let condition = &self.supervisor.condition;
        match &failure {
            Failure::Busy(Some(wait), _) => {
                let until = Instant::now() + *wait;
                self.held_back.lock().insert(key.to_owned(), until);
                condition.keep_quiet_until(until);
            }
            // Many servers say so of a session that they have forgotten, as they do of one bad call.
            Failure::Rejected(StatusCode::BAD_REQUEST) => {
                if !condition.outlasts_a_look(session).await {
                    return Failure::NotRun(failure.to_string());
                }
            }
            Failure::Rejected(StatusCode::PAYLOAD_TOO_LARGE) | Failure::Asks => {}
            _ if failure.is_explained() || !session.link.is_http() => {}
            _ => session.link.inbox.doubt.notify_one(),
        }
        failure
    }
}
