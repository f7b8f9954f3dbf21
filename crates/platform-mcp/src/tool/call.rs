use std::{
    num::NonZero,
    sync::{Arc, LazyLock},
    time::Instant,
};

use futures_util::future::BoxFuture;
use platform_hosting::{
    Principal, Slots,
    observe::{Observation, Observers, Operation, TraceContext},
    state::State,
};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{Answer, Interview, Progress, Question, Relay, ToolError};

/// The turns at [`ToolCall::compute`]. They belong to the process, as its cores do.
static TURNS: LazyLock<Slots> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    Slots::new(2 * cores, cores)
});

pub(crate) type ProgressSink = Arc<dyn Fn(Progress) -> BoxFuture<'static, ()> + Send + Sync>;

/// Passes on only a report that is further than every earlier one, as the protocol demands.
pub(crate) fn only_advancing(
    send: impl Fn(Progress) -> BoxFuture<'static, ()> + Send + Sync + 'static,
) -> ProgressSink {
    let furthest = parking_lot::Mutex::new(f64::NEG_INFINITY);
    Arc::new(move |progress: Progress| {
        let mut furthest = furthest.lock();
        if !progress.done.is_finite() || progress.done <= *furthest {
            return Box::pin(async {});
        }
        *furthest = progress.done;
        send(progress)
    })
}

/// What a handler knows of the call that it serves. Cheap to clone.
///
/// A test makes one with [`TestCall`](crate::TestCall).
#[derive(Clone)]
pub struct ToolCall {
    pub(crate) caller: Principal,
    pub(crate) correlation: Arc<str>,
    pub(crate) cancellation: CancellationToken,
    pub(crate) progress: Option<ProgressSink>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) trace: Option<TraceContext>,
    /// The client's span.
    pub(crate) parent: Option<TraceContext>,
    pub(crate) observers: Observers,
    /// `None` unless this is the handler of a tool that has questions.
    pub(crate) interview: Option<Arc<Interview>>,
    pub(crate) relay: Option<Arc<Relay>>,
    pub(crate) state: Option<State>,
}

impl ToolCall {
    /// Who is calling.
    pub fn caller(&self) -> &Principal {
        &self.caller
    }

    /// The `correlation` of this call's audit records.
    pub fn correlation(&self) -> &str {
        &self.correlation
    }

    /// Where accounts are kept, if the tool [has one](crate::ToolBuilder::account).
    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    /// Runs `work` that keeps a core busy on a thread of its own, so that no other call waits for it.
    /// A caller who has much of it queues behind themselves.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ToolError> {
        let turn = TURNS.take(&self.caller, 1).await;
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        Ok(working.await?)
    }

    /// The call's own span, if the host traces calls. Send it on with a request to another server.
    pub fn trace(&self) -> Option<&TraceContext> {
        self.trace.as_ref()
    }

    /// The span that the client named, whether or not this host traces anything itself.
    pub fn client_trace(&self) -> Option<&TraceContext> {
        self.parent.as_ref()
    }

    /// Whether anybody gets what is [reported](Self::report).
    pub fn wants_progress(&self) -> bool {
        self.progress.is_some()
    }

    /// Has a request that the handler makes counted, and traced as a child of this call. If
    /// the call times out first, so does the request.
    pub fn observe(&self, operation: Operation<'_>) -> Observation {
        let observation = match &self.trace {
            Some(parent) => self.observers.begin(&operation.with_parent(parent)),
            None => self.observers.begin(&operation),
        };
        match self.deadline {
            Some(deadline) => observation.with_deadline(deadline),
            None => observation,
        }
    }

    /// Completes when the caller has left or cancelled, or the call has timed out. The handler
    /// then has one second to tidy up before its future is dropped.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }

    /// Whether [`cancelled`](Self::cancelled) would complete at once.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// When the call times out, if it has a limit.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Tells the client how far the work is, if it asked to know. Each report must be further
    /// along than the last; one that is not is dropped.
    pub async fn report(&self, progress: Progress) {
        if let Some(sink) = &self.progress {
            sink(progress).await;
        }
    }

    /// `None` unless the tool [relays questions](crate::ToolBuilder::relays_questions), and its client takes
    /// or brings some.
    pub fn relay(&self) -> Option<&Relay> {
        self.relay.as_deref()
    }

    /// The user's answer to a question that the tool [declares](crate::ToolBuilder::asks).
    ///
    /// While there is none it gives an error, which the handler must return, as `?` does. The client
    /// is then shown `message` and the form, and **the handler runs again from its start**, perhaps on
    /// another replica. So ask before anything has an effect. Questions that are asked before the first
    /// such error is returned are put together.
    ///
    /// An answer is the client's word, as arguments are. To demand that a person agrees, give the
    /// grant `confirm` or `approved_by`.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        question: Question<T>,
        message: impl Into<String>,
    ) -> Result<Answer<T>, ToolError> {
        match &self.interview {
            Some(interview) => interview.ask(question.key, message.into()),
            None => Err(ToolError::internal(format!(
                "the question `{}` is asked outside a handler, or its tool lacks `.asks(…)`",
                question.key
            ))),
        }
    }
}

impl std::fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolCall").field("caller", &self.caller).finish_non_exhaustive()
    }
}
