//! One supervised child or session, and the calls that go through it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use http::StatusCode;
use parking_lot::Mutex;
use platform_mcp::{Content, ToolResult};
use tokio::time::{Instant, sleep};

use crate::{
    Endpoint, Forwarded, Pin, failure::Failure, inbox::Answer, request::Request, result,
    session::Session, supervisor::Supervisor,
};

/// Between the rounds of a call that the server has not finished.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Instance {
    pub(crate) supervisor: Arc<Supervisor>,
    /// The pinned tools of which the server takes no call until then.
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

    pub(crate) async fn forward(
        &self,
        Forwarded { tool, replaced }: &Forwarded,
        request: Request<'_>,
        latest: Option<Instant>,
    ) -> Result<ToolResult, Failure> {
        let until = self.held_back.lock().get(tool).copied();
        if let Some(wait) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Failure::Busy(Some(wait), true));
        }
        let compared = self.supervisor.condition.compared(latest).await?;
        let mut changes = compared.changed.get(tool).into_iter().flatten();
        let is_changed = changes.any(|pointer| !replaced.contains(pointer));
        let pinned =
            self.supervisor.pin.tool(tool).filter(|_| !is_changed).ok_or(Failure::Changed)?;
        let request = Request { schema: Some(&pinned["inputSchema"]), ..request };
        let result = match run_to_its_end(&compared.session, request).await {
            Err(failure) => result::read(Err(self.heed(failure, tool, &compared.session).await)),
            answer => result::read(answer),
        };
        Ok(self.explained(result?, &compared.session))
    }

    /// Says so, to the caller and in the log, if a tool has failed for its sandbox.
    fn explained(&self, result: ToolResult, session: &Session) -> ToolResult {
        if !result.is_error() {
            return result;
        }
        let Some(refusal) = session.link.refusal(&result.to_text()) else { return result };
        let server = &self.supervisor.name;
        tracing::warn!(server, cause = refusal.for_log(), "a program has failed for its sandbox");
        result.with(Content::text(refusal.for_caller()))
    }

    /// Draws from a failed call what follows for the next, and gives what its caller is to be told.
    async fn heed(&self, failure: Failure, tool: &str, session: &Arc<Session>) -> Failure {
        let condition = &self.supervisor.condition;
        match &failure {
            Failure::Busy(Some(wait), _) => {
                let until = Instant::now() + *wait;
                self.held_back.lock().insert(tool.to_owned(), until);
                condition.keep_quiet_until(until);
            }
            // Many servers say so of a session that they have forgotten, as they do of one bad call.
            Failure::Rejected(StatusCode::BAD_REQUEST) => {
                if !condition.outlasts_a_look(session).await {
                    return Failure::NotRun(failure.to_string());
                }
            }
            Failure::Rejected(StatusCode::PAYLOAD_TOO_LARGE) => {}
            _ if failure.is_explained() || !session.link.is_http() => {}
            _ => session.link.inbox.doubt.notify_one(),
        }
        failure
    }
}

/// A server may answer that it needs another round. The call's timeout bounds how many.
async fn run_to_its_end(session: &Session, mut request: Request<'_>) -> Answer {
    let _running = session.calls.token();
    let mut answer = session.request(&mut request).await;
    let mut pause = Duration::ZERO;
    while let Some(state) = result::state_to_go_on_with(&answer) {
        request.params["requestState"] = state.clone();
        request.id = session.link.next_id();
        sleep(pause).await;
        pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        // Whatever becomes of this round, an earlier one has run.
        answer = session.request(&mut request).await.map_err(|failure| match failure {
            Failure::Refused { .. } => failure,
            other => Failure::NoAnswer(other.to_string()),
        });
    }
    answer
}
