//! What is counted of all calls, whichever generation serves them.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use platform_hosting::{LogThrottle, Slots};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{deposits::Deposits, rate::RateLimit, running::RunningCalls};
use crate::options::Limits;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Traffic {
    pub(super) call_rate: Option<Arc<RateLimit>>,
    pub(super) list_rate: Option<Arc<RateLimit>>,
    pub(super) calls: RunningCalls,
    pub(super) deposits: Arc<Deposits>,
    /// One for each caller, so that a flood of calls to be held queues behind itself.
    pub(super) turns_to_hold: Arc<Slots>,
    /// Any caller can cause such a line, so they have a bounded rate.
    pub(super) refusal_lines: Arc<LogThrottle>,
    /// Calls and handlers that shutdown waits for.
    pub(super) running: TaskTracker,
    /// Shutdown can wait no longer.
    pub(super) overdue: CancellationToken,
}

impl Traffic {
    pub(crate) fn new() -> Self {
        Self {
            call_rate: None,
            list_rate: None,
            calls: RunningCalls::default(),
            deposits: Arc::default(),
            turns_to_hold: Arc::new(Slots::new(usize::MAX, 1)),
            refusal_lines: Arc::new(LogThrottle::new(50, Duration::from_millis(500))),
            running: TaskTracker::new(),
            overdue: CancellationToken::new(),
        }
    }

    /// The same under other limits. Only a rate that has changed is counted anew.
    pub(crate) fn under(&self, limits: &Limits) -> Self {
        Self {
            call_rate: kept_or_new(self.call_rate.as_ref(), limits.calls_per_second),
            list_rate: kept_or_new(self.list_rate.as_ref(), limits.lists_per_second),
            ..self.clone()
        }
    }

    /// Completes once shutdown has begun, and no call runs.
    pub(crate) async fn drained(&self) {
        self.running.wait().await;
    }
}

fn kept_or_new(
    before: Option<&Arc<RateLimit>>,
    per_second: Option<NonZeroU32>,
) -> Option<Arc<RateLimit>> {
    let per_second = per_second?;
    match before {
        Some(rate) if rate.per_second == per_second => Some(rate.clone()),
        _ => Some(Arc::new(RateLimit::new(per_second))),
    }
}
